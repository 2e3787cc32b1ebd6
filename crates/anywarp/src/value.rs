//! The types that can live in a buffer or be passed by value.

use std::fmt;

use half::{bf16, f16};

/// A type that can be the element of a buffer, or be passed to a kernel by value.
///
/// Numbers and arrays have it already. For a structure, derive [`bytemuck::Pod`], which needs any padding
/// to be written out as a field, and add an empty `impl`:
///
/// ```
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 3],
///     mass: f32,
/// }
/// impl anywarp::Value for Particle {}
/// ```
pub trait Value: bytemuck::Pod + Send + Sync {
    /// The number type that it is, or is an array of. A wrapper around a number may set this, and is
    /// then accepted wherever that number is.
    const SCALAR: Option<Scalar> = None;
}

impl<T: Value, const N: usize> Value for [T; N] {
    const SCALAR: Option<Scalar> = T::SCALAR;
}

macro_rules! scalars {
    ($($variant:ident $type:ident,)*) => {
        /// A number type that Rust and CUDA C++ both have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Scalar {
            /// `bool`. A buffer holds these as `u8`.
            Bool,
            $(#[doc = concat!("`", stringify!($type), "`.")] $variant,)*
        }

        impl Scalar {
            /// Its size in bytes.
            pub const fn size(self) -> usize {
                match self {
                    Self::Bool => 1,
                    $(Self::$variant => size_of::<$type>(),)*
                }
            }
        }

        /// Rust's name for it.
        impl fmt::Display for Scalar {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    Self::Bool => "bool",
                    $(Self::$variant => stringify!($type),)*
                })
            }
        }

        $(impl Value for $type {
            const SCALAR: Option<Scalar> = Some(Scalar::$variant);
        })*
    };
}

scalars! { I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F16 f16, BF16 bf16, F32 f32, F64 f64, }

impl Value for usize {
    const SCALAR: Option<Scalar> = Some(Scalar::U64);
}

impl Value for isize {
    const SCALAR: Option<Scalar> = Some(Scalar::I64);
}

impl Scalar {
    /// Whether it is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }
}

/// What is known at run time of a type on the Rust side.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub(crate) name: &'static str,
    pub(crate) scalar: Option<Scalar>,
    pub(crate) size: usize,
    pub(crate) align: usize,
}

impl Type {
    pub(crate) const BOOL: Self = Self { name: "bool", scalar: Some(Scalar::Bool), size: 1, align: 1 };

    pub(crate) fn of<T: Value>() -> Self {
        Self {
            name: std::any::type_name::<T>(),
            scalar: T::SCALAR,
            size: size_of::<T>(),
            align: align_of::<T>(),
        }
    }

    /// The number that it is, unless it is an array or a structure.
    pub(crate) fn number(self) -> Option<Scalar> {
        self.scalar.filter(|scalar| scalar.size() == self.size)
    }
}

/// The name without its module paths.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.split_inclusive("::").try_for_each(|part| match part.strip_suffix("::") {
            Some(path) => {
                f.write_str(path.trim_end_matches(|c: char| c.is_alphanumeric() || "_{}".contains(c)))
            }
            None => f.write_str(part),
        })
    }
}
