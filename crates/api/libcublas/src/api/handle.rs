//! Handles and their settings, and what the libraries say of themselves.

use std::ffi::CStr;
use std::ops::Index;

use anywarp_library::{Address, Handles, Stream, Value, context};
use anywarp_sys::driver::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use parking_lot::Mutex;

use super::prelude::*;
use super::routines::Word;

/// Only the first two change a result here.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    PointerMode,
    MathMode,
    AtomicsMode,
    SmCountTarget,
    EmulationStrategy,
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    pub(super) stream: Stream,
    settings: [i32; 5],
}

impl Index<Setting> for State {
    type Output = i32;

    fn index(&self, setting: Setting) -> &i32 {
        &self.settings[setting as usize]
    }
}

static HANDLES: Handles<Mutex<State>> = Handles::new("cuBLAS handle", CUBLAS_STATUS_NOT_INITIALIZED);

pub(super) fn state<R>(handle: cublasHandle_t, visit: impl FnOnce(&mut State) -> R) -> Result<R> {
    Ok(visit(&mut HANDLES.get(handle)?.lock()))
}

fn multiprocessors() -> Result<i32> {
    let (driver, mut device, mut count) = (context()?, 0, 0);
    // SAFETY: each call is given a place for its result.
    unsafe {
        driver.cuCtxGetDevice(&mut device)?;
        driver.cuDeviceGetAttribute(&mut count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device)?;
    }
    Ok(count)
}

macro_rules! settings {
    ($($setting:ident $($suffix:ident)?: $ty:ty, $greatest:expr;)*) => {pastey::paste! {
        impl Api {$(
            pub(crate) fn [<cublasGet $setting $($suffix)?>](&self, handle: cublasHandle_t, value: Out<$ty>) -> Result {
                value.write(state(handle, |it| it[Setting::$setting])? as $ty)
            }

            pub(crate) fn [<cublasSet $setting $($suffix)?>](&self, handle: cublasHandle_t, Word(value): Word) -> Result {
                let (state, greatest) = (HANDLES.get(handle)?, i64::from($greatest));
                require!((0..=greatest).contains(&value), INVALID, "the value is {value}, and must be from 0 to {greatest}");
                state.lock().settings[Setting::$setting as usize] = value as i32;
                Ok(())
            }
        )*}
    }};
}

settings! {
    PointerMode _v2: cublasPointerMode_t, CUBLAS_POINTER_MODE_DEVICE;
    MathMode: cublasMath_t, 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1;
    AtomicsMode: cublasAtomicsMode_t, CUBLAS_ATOMICS_ALLOWED;
    SmCountTarget: c_int, multiprocessors()?;
    EmulationStrategy: cublasEmulationStrategy_t, CUBLAS_EMULATION_STRATEGY_EAGER;
}

/// The release of cuBLAS that comes with CUDA 12.9 or 13.0, and that of the runtime.
fn release(major: u32) -> ([c_int; 3], usize) {
    if major == 12 { ([12, 9, 1], 12090) } else { ([13, 1, 0], 13000) }
}

fn version(major: u32) -> c_int {
    release(major).0.into_iter().fold(0, |number, part| number * 100 + part)
}

/// A status's name and its meaning.
fn texts(status: cublasStatus_t) -> [&'static CStr; 2] {
    match status {
        CUBLAS_STATUS_SUCCESS => [c"CUBLAS_STATUS_SUCCESS", c"success"],
        CUBLAS_STATUS_NOT_INITIALIZED => [c"CUBLAS_STATUS_NOT_INITIALIZED", c"no such handle, or no device"],
        CUBLAS_STATUS_ALLOC_FAILED => [c"CUBLAS_STATUS_ALLOC_FAILED", c"not enough memory"],
        CUBLAS_STATUS_INVALID_VALUE => [c"CUBLAS_STATUS_INVALID_VALUE", c"an argument is invalid"],
        CUBLAS_STATUS_ARCH_MISMATCH => [c"CUBLAS_STATUS_ARCH_MISMATCH", c"the device lacks a feature"],
        CUBLAS_STATUS_MAPPING_ERROR => [c"CUBLAS_STATUS_MAPPING_ERROR", c"device memory could not be copied"],
        CUBLAS_STATUS_EXECUTION_FAILED => [c"CUBLAS_STATUS_EXECUTION_FAILED", c"the work could not run"],
        CUBLAS_STATUS_INTERNAL_ERROR => [c"CUBLAS_STATUS_INTERNAL_ERROR", c"internal error"],
        CUBLAS_STATUS_NOT_SUPPORTED => [c"CUBLAS_STATUS_NOT_SUPPORTED", c"not supported"],
        CUBLAS_STATUS_LICENSE_ERROR => [c"CUBLAS_STATUS_LICENSE_ERROR", c"licence error"],
        _ => [c"unrecognized status"; 2],
    }
}

macro_rules! about {
    ($($library:ident)*) => {pastey::paste! {
        impl Api {$(
            pub(crate) fn [<$library GetProperty>](&self, major: u32, Word(property): Word, value: Out<c_int>) -> Result {
                let part = Arg { name: "type", value: property }.one_of(&["MAJOR_VERSION", "MINOR_VERSION", "PATCH_LEVEL"])?;
                value.write(release(major).0[part])
            }

            pub(crate) fn [<$library GetCudartVersion>](&self, major: u32) -> Value<usize> {
                Value(release(major).1)
            }

            pub(crate) fn [<$library GetStatusName>](&self, status: cublasStatus_t) -> Value<*const c_char> {
                Value(texts(status)[0].as_ptr())
            }

            pub(crate) fn [<$library GetStatusString>](&self, status: cublasStatus_t) -> Value<*const c_char> {
                Value(texts(status)[1].as_ptr())
            }
        )*}
    }};
}

about!(cublas cublasLt);

impl Api {
    pub(crate) fn cublasCreate_v2(&self, handle: Out<cublasHandle_t>) -> Result {
        let handle = handle.required("handle")?;
        context()?;
        handle.write(HANDLES.insert(Mutex::default()))
    }

    pub(crate) fn cublasDestroy_v2(&self, handle: cublasHandle_t) -> Result {
        HANDLES.remove(handle).map(drop)
    }

    pub(crate) fn cublasGetVersion_v2(&self, major: u32, _: cublasHandle_t, out: Out<c_int>) -> Result {
        out.write(version(major))
    }

    pub(crate) fn cublasLtGetVersion(&self, major: u32) -> Value<usize> {
        Value(version(major) as usize)
    }

    pub(crate) fn cublasSetStream_v2(&self, handle: cublasHandle_t, stream: cudaStream_t) -> Result {
        state(handle, |it| it.stream = stream.into())
    }

    pub(crate) fn cublasGetStream_v2(&self, handle: cublasHandle_t, stream: Out<cudaStream_t>) -> Result {
        stream.write(state(handle, |it| it.stream)?.raw())
    }

    /// No routine here needs device memory to work in, and a GPU takes any workspace.
    pub(crate) fn cublasSetWorkspace_v2(&self, handle: cublasHandle_t, _: Address, _: usize) -> Result {
        state(handle, |_| ())
    }
}
