//! How values become bytes, and the macros that derive both directions from one declaration.

pub(crate) trait Wire<'a>: Sized {
    fn put(&self, out: &mut impl Out);
    fn get(input: &mut &'a [u8]) -> Option<Self>;
}

/// Where bytes are written to.
pub(crate) trait Out {
    fn push(&mut self, byte: u8);
    fn extend(&mut self, bytes: &[u8]);
    /// Leaves room for the length of what follows, and gives the position of that room.
    fn begin_sized(&mut self) -> usize;
    fn end_sized(&mut self, start: usize);
}

impl Out for Vec<u8> {
    #[inline]
    fn push(&mut self, byte: u8) {
        Vec::push(self, byte);
    }

    #[inline]
    fn extend(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn begin_sized(&mut self) -> usize {
        Vec::push(self, 0);
        self.len() - 1
    }

    #[inline]
    fn end_sized(&mut self, start: usize) {
        let length = self.len() - start - 1;
        if length < 0x80 {
            self[start] = length as u8;
        } else {
            self.remove(start);
            (length as u64).put(self);
            let prefix = self.len() - start - length;
            self[start..].rotate_right(prefix);
        }
    }
}

/// The room for a short record. It is twice what one may fill, since an index wraps at a byte for free.
pub const SHORT: usize = 256;

/// Writes a short record without a check for each byte. One that is too long wraps around and
/// spoils the bytes, which `used` then tells.
pub(crate) struct Short<'a> {
    pub bytes: &'a mut [u8; SHORT],
    pub used: usize,
}

impl Out for Short<'_> {
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.bytes[self.used % SHORT] = byte;
        self.used += 1;
    }

    #[inline(always)]
    fn extend(&mut self, bytes: &[u8]) {
        if let Some(room) = self.bytes.get_mut(self.used..self.used + bytes.len()) {
            room.copy_from_slice(bytes);
        }
        self.used += bytes.len();
    }

    #[inline(always)]
    fn begin_sized(&mut self) -> usize {
        self.used += 1;
        self.used - 1
    }

    #[inline(always)]
    fn end_sized(&mut self, start: usize) {
        self.bytes[start % SHORT] = (self.used - start - 1) as u8;
    }
}

impl Wire<'_> for u64 {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &[u8]) -> Option<Self> {
        let value;
        (value, *input) = match **input {
            [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
            [low, high @ ..0x80, ref rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(high) << 7, rest)
            }
            [low, middle, high @ ..0x80, ref rest @ ..] => {
                let digits = u64::from(low & 0x7f) | u64::from(middle & 0x7f) << 7;
                (digits | u64::from(high) << 14, rest)
            }
            _ => long_number(input)?,
        };
        Some(value)
    }
}

/// A number of any length, and the bytes after it. Most numbers take three bytes at most.
#[inline(never)]
fn long_number(mut input: &[u8]) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((value, input));
        }
    }
    None
}

impl Wire<'_> for i64 {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        (((self << 1) ^ (self >> 63)) as u64).put(out);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &[u8]) -> Option<Self> {
        u64::get(input).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}

/// Tells the compiler to keep a branch out of the way of the usual one.
#[cold]
#[inline(always)]
fn rarely() {}

impl Wire<'_> for u32 {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        if *self < 0x80 {
            out.push(*self as u8);
        } else {
            rarely();
            u64::from(*self).put(out);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &[u8]) -> Option<Self> {
        u64::get(input)?.try_into().ok()
    }
}

impl Wire<'_> for bool {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        out.push(u8::from(*self));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &[u8]) -> Option<Self> {
        u64::get(input).map(|value| value != 0)
    }
}

impl Wire<'_> for [u32; 3] {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        self[0].put(out);
        if (self[1] | self[2]) < 0x80 {
            out.push(self[1] as u8);
            out.push(self[2] as u8);
        } else {
            rarely();
            self[1].put(out);
            self[2].put(out);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &[u8]) -> Option<Self> {
        Some([u32::get(input)?, u32::get(input)?, u32::get(input)?])
    }
}

impl<'a> Wire<'a> for &'a [u8] {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        (self.len() as u64).put(out);
        out.extend(self);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &'a [u8]) -> Option<Self> {
        let length = u32::get(input)?;
        input.split_off(..length as usize)
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for Option<T> {
    #[inline(always)]
    fn put(&self, out: &mut impl Out) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &'a [u8]) -> Option<Self> {
        Some(if bool::get(input)? {
            Some(T::get(input)?)
        } else {
            None
        })
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for Vec<T> {
    fn put(&self, out: &mut impl Out) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(input: &mut &'a [u8]) -> Option<Self> {
        let count = u32::get(input)?;
        // Every item takes a byte, so a wrong count cannot ask for much memory.
        (count as usize <= input.len()).then(|| (0..count).map(|_| T::get(input)).collect())?
    }
}

/// Reads a field, which is its default if an older writer stopped before it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn field<'a, T: Wire<'a> + Default>(input: &mut &'a [u8]) -> Option<T> {
    if input.is_empty() {
        Some(T::default())
    } else {
        T::get(input)
    }
}

/// A struct that is written as its fields in order.
macro_rules! wire_struct {
    ($($(#[$meta:meta])* pub struct $name:ident $(<$life:lifetime>)? {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name $(<$life>)? { $($(#[$field_meta])* pub $field: $type,)* }

        impl<'a> Wire<'a> for $name $(<$life>)? {
            #[inline(always)]
            fn put(&self, out: &mut impl $crate::wire::Out) {
                $(self.$field.put(out);)*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn get(input: &mut &'a [u8]) -> Option<Self> {
                Some(Self { $($field: $crate::wire::field(input)?,)* })
            }
        }
    )*};
}

/// An enumeration that is written as a number. Unknown numbers read as the first variant.
macro_rules! wire_codes {
    ($($(#[$meta:meta])* pub enum $name:ident {
        $(#[$first_meta:meta])* $first:ident = 0,
        $($(#[$variant_meta:meta])* $variant:ident = $code:literal,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[$first_meta])* #[default] $first = 0,
            $($(#[$variant_meta])* $variant = $code,)*
        }

        impl Wire<'_> for $name {
            #[inline(always)]
            fn put(&self, out: &mut impl $crate::wire::Out) {
                (*self as u32).put(out);
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn get(input: &mut &[u8]) -> Option<Self> {
                Some(match u32::get(input)? { $($code => Self::$variant,)* _ => Self::$first })
            }
        }
    )*};
}

/// A union that is written as kind, length and fields, so that it can gain kinds and fields.
macro_rules! wire_union {
    ($(#[$meta:meta])* pub enum $name:ident $(<$life:lifetime>)? {
        $($(#[$variant_meta:meta])* $kind:literal => $variant:ident
            $(($inner:ident: $inner_type:ty))?
            $({ $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $name $(<$life>)? {
            $($(#[$variant_meta])* $variant $(($inner_type))?
                $({ $($(#[$field_meta])* $field: $type),* })?,)*
            /// A kind from a later release.
            Unknown(u32),
        }

        impl<'a> Wire<'a> for $name $(<$life>)? {
            #[inline(always)]
            fn put(&self, out: &mut impl $crate::wire::Out) {
                match self {
                    $(Self::$variant $(($inner))? $({ $($field),* })? => {
                        u32::put(&$kind, out);
                        let start = out.begin_sized();
                        $($inner.put(out);)?
                        $($($field.put(out);)*)?
                        out.end_sized(start);
                    })*
                    Self::Unknown(kind) => {
                        kind.put(out);
                        out.push(0);
                    }
                }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn get(input: &mut &'a [u8]) -> Option<Self> {
                Self::decode($crate::Encoded::get(input)?)
            }
        }

        impl<'a> $name $(<$life>)? {
            /// Reads the fields, or gives `None` if they are damaged.
            pub fn decode($crate::Encoded { kind, mut body }: $crate::Encoded<'a>) -> Option<Self> {
                let body = &mut body;
                Some(match kind {
                    $($kind => Self::$variant $((<$inner_type>::get(body)?))?
                        $({ $($field: $crate::wire::field(body)?),* })?,)*
                    _ => Self::Unknown(kind),
                })
            }
        }
    };
}

pub(crate) use {wire_codes, wire_struct, wire_union};
