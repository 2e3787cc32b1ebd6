//! Rust signatures for kernels whose pointers are buffer device addresses.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{fmt, ptr};

use ash::vk;

use self::sealed::{Bind, Parameter};
use crate::fit::Given;
use crate::value::Type;
use crate::{Declaration, Result, Value};

/// A kernel's parameters as Rust types, and so also its arguments: a tuple of up to 24 of these.
///
/// | In the tuple | In C++ |
/// |---|---|
/// | a [`Value`] `T`, or `bool` | `T` |
/// | [`Ptr<T>`] | `const T*` |
/// | [`PtrMut<T>`] | `T*` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the signature of a kernel for Vulkan",
    note = "write a tuple of values, `Ptr<T>` and `PtrMut<T>`; one parameter is `(T,)`"
)]
pub trait Signature: Bind {}

mod sealed {
    use super::{Declaration, Given, Result, c_void};

    pub trait Bind {
        fn bind(declaration: &Declaration) -> Result<()>;
        /// Calls `borrow` with the address of each argument.
        fn lend(&self, borrow: impl FnOnce(&[*const c_void]));
    }

    /// A type whose bytes are those that the kernel takes.
    pub trait Parameter {
        const GIVEN: fn() -> Given;
    }
}

impl<T: Value> Parameter for T {
    const GIVEN: fn() -> Given = || Given::Value(Type::of::<T>());
}

impl Parameter for bool {
    const GIVEN: fn() -> Given = || Given::Value(Type::BOOL);
}

macro_rules! pointers {
    ($($(#[$doc:meta])* $name:ident, $writable:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<T>(vk::DeviceAddress, PhantomData<T>);

        impl<T: Value> $name<T> {
            /// From what `vkGetBufferDeviceAddress` returned.
            pub const fn new(address: vk::DeviceAddress) -> Self {
                Self(address, PhantomData)
            }

            /// The pointer that is so many elements further on.
            #[must_use]
            pub const fn skip(self, elements: u64) -> Self {
                Self::new(self.0.wrapping_add(elements.wrapping_mul(size_of::<T>() as u64)))
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:#x})", stringify!($name), self.0)
            }
        }

        impl<T: Value> Parameter for $name<T> {
            const GIVEN: fn() -> Given = || Given::Memory { element: Type::of::<T>(), writable: $writable };
        }
    )*};
}

pointers! {
    /// The address, in a Vulkan buffer, of elements that the kernel only reads.
    Ptr, false;
    /// The address, in a Vulkan buffer, of elements that the kernel may write.
    PtrMut, true;
}

impl<T: Value> From<PtrMut<T>> for Ptr<T> {
    fn from(pointer: PtrMut<T>) -> Self {
        Self::new(pointer.0)
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($each:ident)*) => {
        impl<$($each: Parameter),*> Signature for ($($each,)*) {}

        impl<$($each: Parameter),*> Bind for ($($each,)*) {
            fn bind(declaration: &Declaration) -> Result<()> {
                declaration.check("bind", [$($each::GIVEN()),*].into_iter())
            }

            #[inline]
            #[allow(non_snake_case)]
            fn lend(&self, borrow: impl FnOnce(&[*const c_void])) {
                let ($($each,)*) = self;
                borrow(&[$(ptr::from_ref($each).cast()),*]);
            }
        }
    };
}

tuples! { P0 P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12 P13 P14 P15 P16 P17 P18 P19 P20 P21 P22 P23 }
