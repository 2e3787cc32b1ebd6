//! A Vulkan device's own context on the CPU device. A fault there harms no other Vulkan device, and none of the
//! CUDA work that the application may do itself.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use anywarp_driver::{Driver, Error};
use anywarp_sys::driver::*;
use anywarp_sys::interface::CTX_ISOLATED;

use super::Launch;
use crate::report::Problem;

pub(crate) struct Context {
    driver: &'static Driver,
    /// The driver looks handles up and never reuses one, so these are safe to pass after they have ended.
    raw: usize,
    closed: AtomicBool,
}

impl Context {
    pub(crate) fn new(driver: &'static Driver) -> Result<Self, Problem> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointers are to a local. Creation makes the context current, which the pop undoes.
        unsafe {
            driver
                .cuCtxCreate_v2(&mut raw, CTX_ISOLATED, 0)
                .and_then(|()| driver.cuCtxPopCurrent_v2(&mut raw))
        }
        .map_err(|error| Problem::new(format_args!("cannot start the CPU device: {error}")))?;
        Ok(Self { driver, raw: raw as usize, closed: false.into() })
    }

    /// Calls the driver with this context current. A failure comes with the driver's explanation.
    fn call<T>(&self, call: impl FnOnce(&Driver) -> Result<T, Error>) -> Result<T, String> {
        let explain = |error: Error| self.driver.last_error().unwrap_or_else(|| error.to_string());
        // SAFETY: the thread's stack of contexts is left as it was.
        unsafe {
            self.driver.cuCtxPushCurrent_v2(self.raw as CUcontext).map_err(|_| "the device is lost")?;
            let result = call(self.driver).map_err(explain);
            let _ = self.driver.cuCtxPopCurrent_v2(&mut ptr::null_mut());
            result
        }
    }

    /// # Safety
    /// `image` is a whole fatbin, or text that ends in a NUL.
    pub(crate) unsafe fn load(&self, image: *const c_void) -> Result<u64, String> {
        let mut module = ptr::null_mut();
        // SAFETY: as the caller promises.
        self.call(|driver| unsafe { driver.cuModuleLoadData(&mut module, image) }).map(|()| module as u64)
    }

    /// Tells `anywarp check` of a launch that the layer has refused.
    pub(crate) fn note_refusal(&self, reason: &str) {
        let reason = std::ffi::CString::new(reason).ok();
        self.driver.launch_ends(CUDA_ERROR_INVALID_VALUE, true, None, reason.as_deref());
    }

    pub(crate) fn unload(&self, module: u64) {
        // SAFETY: the call takes only a handle. If it fails the context has ended, and the module with it.
        let _ = self.call(|driver| unsafe { driver.cuModuleUnload(module as CUmodule) });
    }

    /// Fails for a kernel that the CPU cannot run, since a launch has no way to.
    pub(crate) fn function(&self, module: u64, name: &CStr) -> Result<u64, String> {
        let mut function = ptr::null_mut();
        // SAFETY: the pointers are to a local and a C string.
        self.call(|driver| unsafe {
            driver.cuModuleGetFunction(&mut function, module as CUmodule, name.as_ptr())?;
            driver.can_run(function).map(|()| function as u64)
        })
    }

    /// Lets kernels use `range`, and says whether this call is what did. The device may know the memory already,
    /// if the application imported it into Vulkan.
    ///
    /// # Safety
    /// The memory stays mapped until it is unregistered or the context is closed.
    pub(crate) unsafe fn register(&self, range: Range<u64>) -> bool {
        let (mut attribute, mut kind) = (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0_u32);
        // SAFETY: the attribute is a 32-bit number, and the caller vouches for the memory.
        let registered = self.call(|driver| unsafe {
            driver.cuPointerGetAttributes(1, &mut attribute, &mut (&raw mut kind).cast(), range.start)?;
            if kind != 0 {
                return Ok(false);
            }
            driver
                .cuMemHostRegister_v2(range.start as _, (range.end - range.start) as usize, 0)
                .map(|()| true)
        });
        registered.unwrap_or(false)
    }

    pub(crate) fn unregister(&self, address: u64) {
        // SAFETY: the address is only looked up. If the call fails the context has, and its end unregisters all.
        let _ = self.call(|driver| unsafe { driver.cuMemHostUnregister(address as _) });
    }

    /// Runs kernels one after another, to the end of the last.
    pub(crate) fn run<'a>(&self, launches: impl Iterator<Item = &'a Launch>) -> Result<(), String> {
        // SAFETY: each pointer is to the bytes of an argument, which the driver copies.
        self.call(|driver| unsafe {
            let mut pointers = Vec::new();
            for Launch { function, config, arguments } in launches {
                let starts = function.info.signature.params.iter().map(|param| param.offset as usize);
                pointers.clear();
                pointers.extend(starts.map(|start| arguments[start..].as_ptr() as *mut c_void));
                let ([x, y, z], [width, height, depth]) = (config.grid.to_array(), config.block.to_array());
                let (raw, shared, none) =
                    (function.raw as CUfunction, config.dynamic_shared, ptr::null_mut());
                let (stream, pointers) = (ptr::null_mut(), pointers.as_mut_ptr());
                driver.cuLaunchKernel(raw, x, y, z, width, height, depth, shared, stream, pointers, none)?;
            }
            driver.cuCtxSynchronize()
        })
    }

    /// Ends the context, with its modules and registrations.
    pub(crate) fn close(&self) {
        if !self.closed.swap(true, Ordering::Relaxed) {
            // SAFETY: the call takes only a handle.
            let _ = unsafe { self.driver.cuCtxDestroy_v2(self.raw as CUcontext) };
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.close();
    }
}
