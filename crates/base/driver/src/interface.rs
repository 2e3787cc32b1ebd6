//! The calls that only anywarp's driver has.

use std::ffi::{CStr, c_void};

use anywarp_sys::driver::{CUfunction, CUresult};
use anywarp_sys::interface::{Description, SYMBOL};

use crate::{Driver, Error, table};

impl Driver {
    /// What the CPU device has to say about this thread's last failed call. A GPU says nothing.
    pub fn last_error(&self) -> Option<String> {
        let read = self.interface?.last_error;
        // SAFETY: each call is given the size of its buffer, and returns the text's whole length.
        let text = unsafe {
            let mut text = vec![0_u8; read([0].as_mut_ptr(), 1) + 1];
            read(text.as_mut_ptr().cast(), text.len());
            text
        };
        let text = String::from_utf8_lossy(&text[..text.len() - 1]);
        (!text.is_empty()).then(|| text.into_owned())
    }

    /// Fails for a kernel that the CPU device cannot run. [`Self::last_error`] then says why.
    pub fn can_run(&self, function: CUfunction) -> Result<(), Error> {
        self.interface.map_or(Ok(()), |interface| table::check((interface.can_run)(function)))
    }

    /// Tells the CPU device that this thread's next calls make up one launch of the runtime's.
    pub fn launch_begins(&self) {
        self.interface.inspect(|interface| (interface.launch_begins)());
    }

    /// Tells it the result of that launch, and whether the program is returned it.
    pub fn launch_ends(&self, code: CUresult, returned: bool, kernel: Option<&CStr>, reason: Option<&CStr>) {
        let [kernel, reason] = [kernel, reason].map(|text| text.map_or(std::ptr::null(), CStr::as_ptr));
        // SAFETY: both are C strings or null.
        self.interface
            .inspect(|interface| unsafe { (interface.launch_ends)(code, returned, kernel, reason) });
    }

    /// Tells it that the program has read an error.
    pub fn error_read(&self, code: CUresult) {
        self.interface.inspect(|interface| (interface.error_read)(code));
    }

    /// Tells it that a kernel will not run, since this thread's last call has failed with `code`.
    pub fn kernel_lost(&self, code: CUresult) {
        self.interface.inspect(|interface| (interface.kernel_lost)(code));
    }

    /// Every CPU device, even those that `CUDA_VISIBLE_DEVICES` hides. This does not initialise the driver.
    pub fn describe(&self) -> Result<Vec<Description>, Error> {
        unsafe extern "C" fn take(all: *mut c_void, one: &Description) {
            // SAFETY: `all` is the vector below.
            unsafe { (*all.cast::<Vec<Description>>()).push(*one) }
        }
        let (interface, mut all) = (self.interface.ok_or(Error::Missing(SYMBOL))?, Vec::new());
        // SAFETY: `take` is given the vector that it expects.
        table::check(unsafe { (interface.describe)(take, (&raw mut all).cast()) }).map(|()| all)
    }

    /// Has the CPU device check the current context's work, with options in `anywarp-findings`' form.
    pub fn start_checking(&self, options: &CStr) -> Result<(), Error> {
        let start = self.interface.ok_or(Error::Missing(SYMBOL))?.start_checking;
        // SAFETY: the options are a C string.
        table::check(unsafe { start(options.as_ptr()) })
    }

    /// Waits for that context, and gives what has been found since the last call, in that crate's form.
    pub fn take_findings(&self) -> Result<String, Error> {
        unsafe extern "C" fn take(lines: *mut c_void, text: *const u8, size: usize) {
            // SAFETY: `lines` is the vector below, and the driver passes `size` bytes.
            unsafe { (*lines.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(text, size)) }
        }
        let (interface, mut lines) = (self.interface.ok_or(Error::Missing(SYMBOL))?, Vec::<u8>::new());
        // SAFETY: `take` is given the vector that it expects.
        table::check(unsafe { (interface.take_findings)(take, (&raw mut lines).cast()) })?;
        Ok(String::from_utf8_lossy(&lines).into_owned())
    }
}
