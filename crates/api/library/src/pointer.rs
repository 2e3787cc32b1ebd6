//! The pointers that C callers give, in types that check for null.

use crate::error::{Cause, Error, Result};

/// How an argument of C type `T` reaches a method.
pub trait FromC<T> {
    /// # Safety
    /// `value` must be what the C function's contract asks for, until that function returns.
    unsafe fn from_c(value: T) -> Self;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(value: T) -> T {
        value
    }
}

/// A pointer to device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub u64);

/// Null, or a value or an array in host memory that the caller lends for reading.
pub struct In<T>(*mut T);

/// Null, or a place in host memory where the caller wants a result.
pub struct Out<T>(*mut T);

macro_rules! from_c {
    ($($pointer:ty => $ours:ty, $value:expr;)*) => {$(
        impl<T> FromC<$pointer> for $ours {
            unsafe fn from_c(pointer: $pointer) -> Self {
                Self(($value)(pointer))
            }
        }
    )*};
}

from_c! {
    *const T => Address, |it| it as u64;
    *mut T => Address, |it| it as u64;
    *const T => In<T>, <*const T>::cast_mut;
    *mut T => In<T>, |it| it;
    *mut T => Out<T>, |it| it;
}

macro_rules! readable {
    ($($name:ident)*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> $name<T> {
            /// Whether the caller gave none.
            pub fn is_null(self) -> bool {
                self.0.is_null()
            }

            /// For a parameter that may point to device memory instead.
            pub fn address(self) -> u64 {
                self.0 as u64
            }

            /// Gives it the type that the C function's contract says it has.
            pub fn cast<U>(self) -> $name<U> {
                $name(self.0.cast())
            }

            /// Refuses null, under the parameter's name.
            pub fn required(self, name: &str) -> Result<Self> {
                if self.is_null() {
                    return Err(Error::shared(Cause::NullPointer, format_args!("{name} is null, and must not be")));
                }
                Ok(self)
            }
        }

        impl<T: Copy> $name<T> {
            /// What is there.
            pub fn read(self) -> Result<T> {
                // SAFETY: `from_c` was promised a readable value.
                self.required("a pointer").map(|it| unsafe { it.0.read_unaligned() })
            }

            /// Copies an array, whose `length` must be the one that the caller gave with it.
            pub fn read_array(self, length: usize) -> Result<Vec<T>> {
                (0..length).map(|index| $name(self.required("a pointer")?.0.wrapping_add(index)).read()).collect()
            }
        }
    )*};
}

readable!(In Out);

impl<T: Copy> Out<T> {
    /// Gives the caller its result.
    pub fn write(self, value: T) -> Result {
        self.write_array(&[value])
    }

    /// There must be room for them all, by the length that the caller gave.
    pub fn write_array(self, values: &[T]) -> Result {
        let place = self.required("the pointer for the result")?.0.cast::<u8>();
        // SAFETY: `from_c` was promised a writable place. It is copied as bytes, so it need not be aligned.
        unsafe { place.copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }
}

impl In<std::ffi::c_char> {
    /// Copies a C string.
    pub fn read_text(self) -> Result<String> {
        // SAFETY: `from_c` was promised a terminated string.
        Ok(unsafe { std::ffi::CStr::from_ptr(self.required("the string")?.0) }.to_string_lossy().into_owned())
    }
}
