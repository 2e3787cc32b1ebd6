//! The pointers that C callers give, in types that check for null.

use crate::prelude::*;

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

/// Null, or a value or an array that the caller lends for reading.
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T> FromC<*const T> for In<T> {
    unsafe fn from_c(pointer: *const T) -> Self {
        Self(pointer)
    }
}

impl<T> FromC<*mut T> for In<T> {
    unsafe fn from_c(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T: Copy> In<T> {
    pub fn read(self) -> Result<T> {
        require(!self.0.is_null(), cudaErrorInvalidValue)?;
        // SAFETY: `from_c` was promised a readable value.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// Copies an array, whose `length` must be the one that the caller gave with it.
    pub fn read_array(self, length: usize) -> Result<Vec<T>> {
        (0..length).map(|index| self.read().and_then(|_| Self(self.0.wrapping_add(index)).read())).collect()
    }
}

/// Null, or a place where the caller wants a result.
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T) -> Self {
        Self(pointer)
    }
}

impl<T: Copy> Out<T> {
    /// Refuses null, ahead of work that would be lost without a place for its result.
    pub fn required(self) -> Result<*mut T> {
        require(!self.0.is_null(), cudaErrorInvalidValue).map(|()| self.0)
    }

    pub fn write(self, value: T) -> Result {
        // SAFETY: `from_c` was promised a writable place.
        self.required().map(|place| unsafe { place.write_unaligned(value) })
    }

    /// Writes the first `bytes` bytes only, for a caller whose structure is an older and shorter one.
    pub fn write_start(self, value: &T, bytes: usize) -> Result {
        let (source, place) = (std::ptr::from_ref(value).cast::<u8>(), self.required()?.cast::<u8>());
        // SAFETY: the bytes lie within `value`, and `from_c` was promised a writable place.
        unsafe { place.copy_from_nonoverlapping(source, bytes.min(size_of::<T>())) };
        Ok(())
    }

    /// What is there, for a parameter that goes both ways.
    pub fn read(self) -> Result<T> {
        In(self.0).read()
    }
}

/// Null, or a string that the caller lends.
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl FromC<*const c_char> for Text {
    unsafe fn from_c(pointer: *const c_char) -> Self {
        Self(pointer)
    }
}

impl Text {
    pub fn read(self) -> Result<CString> {
        require(!self.0.is_null(), cudaErrorInvalidValue)?;
        // SAFETY: `from_c` was promised a terminated string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_owned())
    }
}

/// A pointer as the driver takes it.
pub fn address<T>(pointer: *const T) -> CUdeviceptr {
    pointer as CUdeviceptr
}

impl In<c_void> {
    /// Gives a `void*` the type that the C function's contract says it has.
    pub fn cast<T>(self) -> In<T> {
        In(self.0.cast())
    }
}

impl Out<c_void> {
    /// Gives a `void*` the type that the C function's contract says it has.
    pub fn cast<T>(self) -> Out<T> {
        Out(self.0.cast())
    }
}
