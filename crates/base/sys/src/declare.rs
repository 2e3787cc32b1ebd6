//! The macros that the generated files are written in.

/// A type known only through pointers to it.
#[macro_export]
macro_rules! opaque {
    ($name:ident) => {
        #[repr(C)]
        pub struct $name([u8; 0]);
    };
}

/// A C structure or union, whose default is all zeros.
#[macro_export]
macro_rules! record {
    ($(#[$attribute:meta])* $keyword:ident $name:ident $fields:tt) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        $(#[$attribute])*
        pub $keyword $name $fields

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: a record holds numbers, raw pointers and optional functions, and zero is valid for each.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

/// How Rust lays out one C type.
#[cfg(feature = "layouts")]
pub struct Layout {
    /// The type as C++ spells it.
    pub c_type: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub align: usize,
    /// The Rust path of each member, and its offset.
    pub members: &'static [(&'static str, usize)],
}

macro_rules! layouts {
    ($($name:ident { $($($member:ident).+),* })*) => {
        /// The layout of every structure and union.
        #[cfg(feature = "layouts")]
        pub const LAYOUTS: &[crate::Layout] = &[$(crate::Layout {
            c_type: stringify!($name),
            size: size_of::<$name>(),
            align: align_of::<$name>(),
            members: &[$((stringify!($($member).+), std::mem::offset_of!($name, $($member).+))),*],
        }),*];
    };
}
