//! Declares a C struct together with a description that a test can hold against the headers.

/// A Rust struct that mirrors the start of a C struct, or all of it.
#[derive(Debug)]
pub struct Layout {
    pub c_name: &'static str,
    pub size: usize,
    /// The C name, offset and size of each field that is not padding.
    pub fields: &'static [(&'static str, usize, usize)],
}

/// Each field that is used names its C counterpart after `=`.
macro_rules! layouts {
    ($($(#[$meta:meta])* pub struct $name:ident = $c_name:literal {
        $($visibility:vis $field:ident: $type:ty $(= $c_field:literal)?,)*
    })*) => {
        $(
            $(#[$meta])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name { $($visibility $field: $type,)* }
        )*

        /// The structs of this module.
        pub const LAYOUTS: &[$crate::layout::Layout] = &[$($crate::layout::Layout {
            c_name: $c_name,
            size: size_of::<$name>(),
            fields: &[$($(($c_field, std::mem::offset_of!($name, $field), size_of::<$type>()),)?)*],
        }),*];
    };
}

/// Each constant names its C counterpart after `as`.
macro_rules! constants {
    ($($name:ident = $value:literal as $c_name:literal;)*) => {
        $(pub const $name: u32 = $value;)*

        /// The C name and value of each constant of this module.
        pub const CONSTANTS: &[(&str, u32)] = &[$(($c_name, $name)),*];
    };
}

pub(crate) use {constants, layouts};
