//! NVRTC keeps the PTX that it made its machine code from, so that is asked for instead.

use std::ffi::{CStr, c_char, c_int, c_void};

const LIBRARIES: [&CStr; 2] = [c"libnvrtc.so.13", c"libnvrtc.so.12"];
const SUCCESS: c_int = 0;
const INTERNAL_ERROR: c_int = 11;

/// # Safety
/// `name` is an NVRTC function that takes a program and a `T*`, and the arguments are what it asks for.
unsafe fn get<T>(name: &CStr, program: *mut c_void, result: *mut T) -> c_int {
    type Getter<T> = unsafe extern "C" fn(*mut c_void, *mut T) -> c_int;
    // SAFETY: the caller's promise.
    super::find(name, LIBRARIES).map_or(INTERNAL_ERROR, |function| unsafe {
        std::mem::transmute::<*mut c_void, Getter<T>>(function)(program, result)
    })
}

/// Calls `for_ptx` if the program has machine code. One compiled for `compute_XX` has none, and still says so.
///
/// # Safety
/// As for [`get`], with either name.
unsafe fn substitute<T>(asked: &CStr, for_ptx: &CStr, program: *mut c_void, result: *mut T) -> c_int {
    let mut size = 0_usize;
    // SAFETY: the caller's promise, and `size` is a `size_t`.
    unsafe {
        let has_machine_code = get(c"nvrtcGetCUBINSize", program, &raw mut size) == SUCCESS && size > 0;
        get(if has_machine_code { for_ptx } else { asked }, program, result)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBINSize(program: *mut c_void, size: *mut usize) -> c_int {
    // SAFETY: the caller keeps to NVRTC's API, where both functions take the same arguments.
    unsafe { substitute(c"nvrtcGetCUBINSize", c"nvrtcGetPTXSize", program, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: *mut c_void, code: *mut c_char) -> c_int {
    // SAFETY: as above, and the buffer has the size that `nvrtcGetCUBINSize` gave.
    unsafe { substitute(c"nvrtcGetCUBIN", c"nvrtcGetPTX", program, code) }
}
