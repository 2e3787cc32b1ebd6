//! NVRTC keeps the PTX that it made its machine code from, so that is given instead, with the options for ptxas.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;

use anywarp_ptx::{assembled_with, plain_text};
use parking_lot::Mutex;

const LIBRARIES: [&CStr; 2] = [c"libnvrtc.so.13", c"libnvrtc.so.12"];
const SUCCESS: c_int = 0;
const INTERNAL_ERROR: c_int = 11;

/// NVRTC's options that it hands on to ptxas. Each has a value, after `=` or as the next option.
const FOR_PTXAS: [&str; 8] = [
    "-fmad",
    "--fmad",
    "-maxrregcount",
    "--maxrregcount",
    "-Ofc",
    "--Ofast-compile",
    "-Xptxas",
    "--ptxas-options",
];

/// Those options, by the address of the program. The next program at an address replaces them.
static OPTIONS: Mutex<BTreeMap<usize, String>> = Mutex::new(BTreeMap::new());

/// # Safety
/// `name` is an NVRTC function that takes a program and a `T*`, and the arguments are what it asks for.
unsafe fn get<T>(name: &CStr, program: *mut c_void, result: *mut T) -> c_int {
    type Getter<T> = unsafe extern "C" fn(*mut c_void, *mut T) -> c_int;
    // SAFETY: the caller's promise.
    super::find(name, LIBRARIES).map_or(INTERNAL_ERROR, |function| unsafe {
        transmute::<*mut c_void, Getter<T>>(function)(program, result)
    })
}

/// What stands for a program's machine code. One compiled for `compute_XX` has none, and still says so.
///
/// # Safety
/// `program` is null or a program.
unsafe fn substitute(program: *mut c_void) -> Option<Vec<u8>> {
    let size = |name| {
        let mut size = 0_usize;
        // SAFETY: the caller's promise, and `size` is a `size_t`.
        (unsafe { get(name, program, &raw mut size) } == SUCCESS && size > 0).then_some(size)
    };
    size(c"nvrtcGetCUBINSize")?;
    let mut text = vec![0_u8; size(c"nvrtcGetPTXSize")?];
    // SAFETY: the buffer has the size that NVRTC has just given.
    (unsafe { get(c"nvrtcGetPTX", program, text.as_mut_ptr()) } == SUCCESS).then(|| {
        let options = OPTIONS.lock().get(&program.addr()).cloned().unwrap_or_default();
        [&*assembled_with(plain_text(&text), &options), b"\0"].concat()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCompileProgram(
    program: *mut c_void,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    type Compile = unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int;
    let Some(function) = super::find(c"nvrtcCompileProgram", LIBRARIES) else { return INTERNAL_ERROR };
    // SAFETY: the caller keeps to NVRTC's API.
    let status = unsafe { transmute::<*mut c_void, Compile>(function)(program, count, options) };
    if status == SUCCESS {
        let (mut kept, mut is_value) = (Vec::new(), false);
        for index in 0..usize::try_from(count).unwrap_or(0) {
            // SAFETY: NVRTC has read this many strings.
            let option = unsafe { CStr::from_ptr(*options.add(index)) }.to_string_lossy();
            let is_kept = is_value || FOR_PTXAS.iter().any(|name| option.trim_start().starts_with(name));
            is_value = FOR_PTXAS.contains(&option.trim());
            kept.extend(is_kept.then_some(option));
        }
        OPTIONS.lock().insert(program.addr(), kept.join(" "));
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBINSize(program: *mut c_void, size: *mut usize) -> c_int {
    // SAFETY: the caller keeps to NVRTC's API, so `size` is null or points at a `size_t`.
    unsafe {
        match substitute(program).filter(|_| !size.is_null()) {
            Some(text) => *size = text.len(),
            None => return get(c"nvrtcGetCUBINSize", program, size),
        }
    }
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: *mut c_void, code: *mut c_char) -> c_int {
    // SAFETY: as above, and the buffer is null or has the size that `nvrtcGetCUBINSize` gave.
    unsafe {
        match substitute(program).filter(|_| !code.is_null()) {
            Some(text) => code.copy_from_nonoverlapping(text.as_ptr().cast(), text.len()),
            None => return get(c"nvrtcGetCUBIN", program, code),
        }
    }
    SUCCESS
}
