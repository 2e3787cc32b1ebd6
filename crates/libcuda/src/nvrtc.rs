//! Makes NVRTC hand over PTX where a program asks it for machine code, which the CPU cannot run.
//!
//! `anywarp run` preloads this library, so these two functions come before NVRTC's own. The driver takes either form
//! wherever it loads a module, so the program need not know.

use std::ffi::{CStr, c_char, c_int, c_void};

const SUCCESS: c_int = 0;
const INTERNAL_ERROR: c_int = 11;

/// NVRTC's own function of that name.
fn find(name: &CStr) -> Option<*mut c_void> {
    // A library that a plugin brought in is not in the global scope, and is found only by its name.
    let by_name = [c"libnvrtc.so.13", c"libnvrtc.so.12"]
        .into_iter()
        // SAFETY: the name is a C string, and `RTLD_NOLOAD` runs no code.
        .map(|library| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
        .filter(|library| !library.is_null());
    std::iter::once(libc::RTLD_NEXT)
        .chain(by_name)
        // SAFETY: each handle is valid, and the name is a C string.
        .map(|library| unsafe { libc::dlsym(library, name.as_ptr()) })
        .find(|function| !function.is_null())
}

/// # Safety
/// `name` is an NVRTC function that takes a program and a `T*`, and the arguments are what it asks for.
unsafe fn get<T>(name: &CStr, program: *mut c_void, result: *mut T) -> c_int {
    type Getter<T> = unsafe extern "C" fn(*mut c_void, *mut T) -> c_int;
    // SAFETY: the caller's promise.
    find(name).map_or(INTERNAL_ERROR, |function| unsafe {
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
