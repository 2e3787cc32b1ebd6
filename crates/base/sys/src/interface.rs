//! The one export that anywarp's driver has and NVIDIA's lacks. It carries what CUDA has no call for.

use std::ffi::{c_char, c_void};

use crate::driver::{CUfunction, CUresult};

/// Its name.
pub const SYMBOL: &str = "anywarpGetInterface";

/// A flag of `cuCtxCreate` that only anywarp's driver takes. Such a context and the others never share a fault, and
/// while there is one, the driver works to the very end of the process.
pub const CTX_ISOLATED: u32 = 1 << 30;

/// What `const Interface *anywarpGetInterface(void)` points to. Later versions only add members.
#[repr(C)]
pub struct Interface {
    /// The size of this structure in bytes, which says which members it has.
    pub size: usize,
    /// Explains the calling thread's last failed call: a refusal, or the fault behind a sticky error. Like `snprintf`
    /// it writes at most `size` bytes, a NUL included, and returns the whole length. That is 0 if the code says it all.
    pub last_error: unsafe extern "C" fn(buffer: *mut c_char, size: usize) -> usize,
    /// Succeeds if the CPU device can run a `CUfunction` or `CUkernel`. Otherwise `last_error` says why not.
    pub can_run: extern "C" fn(function: CUfunction) -> CUresult,
    /// Checks the current context's work from now on. The options are in the form that `anywarp-findings` gives them.
    pub start_checking: unsafe extern "C" fn(options: *const c_char) -> CUresult,
    /// Waits for that context, and hands `take` what has been found since the last call, in that crate's form.
    pub take_findings: unsafe extern "C" fn(take: Take, data: *mut c_void) -> CUresult,
    /// Under `anywarp check`, the runtime calls this before the driver's calls that make up one of its launches.
    pub launch_begins: extern "C" fn(),
    /// It calls this after them, with its own result and whether the program is returned that. The Vulkan layer calls it
    /// for a launch that it refuses itself. The kernel's symbol and the reason may be null.
    pub launch_ends:
        unsafe extern "C" fn(code: CUresult, returned: bool, kernel: *const c_char, reason: *const c_char),
    /// It calls this when the program is given an error as its thread's last, or asks what one means.
    pub error_read: extern "C" fn(code: CUresult),
}

/// Receives `size` bytes of text.
pub type Take = unsafe extern "C" fn(data: *mut c_void, text: *const u8, size: usize);
