//! Declares a table of functions that is filled from a shared library.

/// Optional functions are missing from older libraries, and are `None` there.
macro_rules! functions {
    ($(#[$meta:meta])* pub struct $table:ident {
        required { $($name:ident = $symbol:literal ($($argument:ty),*);)* }
        optional { $($optional:ident = $optional_symbol:literal ($($optional_argument:ty),*);)* }
    }) => {
        $(#[$meta])*
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> u32,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_argument),*) -> u32>,)*
        }

        impl $table {
            /// Each function's symbol, whether it is required, and the size of each argument.
            pub const FUNCTIONS: &[(&str, bool, &[usize])] = &[
                $(($symbol, true, &[$(size_of::<$argument>()),*]),)*
                $(($optional_symbol, false, &[$(size_of::<$optional_argument>()),*]),)*
            ];

            /// Loads the library for good.
            ///
            /// # Safety
            /// `path` must name the library that this table describes: its initialisers run.
            pub unsafe fn load(path: &std::path::Path) -> Result<Self, libloading::Error> {
                // SAFETY: the caller vouches for the library, the signatures are those of its
                // headers, and it is never unloaded, so the pointers stay valid.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(libloading::Library::new(path)?);
                    Ok(Self {
                        $($name: *library.get($symbol.as_bytes())?,)*
                        $($optional: library.get($optional_symbol.as_bytes()).ok().map(|found| *found),)*
                    })
                }
            }
        }
    };
}

pub(crate) use functions;
