//! Makes NVIDIA's run-time compilers hand over PTX where a program asks them for machine code, which the CPU cannot run.
//!
//! `anywarp run` preloads this library, so the functions here come before the compilers' own. The driver takes either
//! form wherever it loads a module, so the program need not know.

mod nvjitlink;
mod nvrtc;

use std::ffi::{CStr, c_void};

/// The compiler's own function of that name. `libraries` are the names that its file can have.
fn find(name: &CStr, libraries: [&CStr; 2]) -> Option<*mut c_void> {
    // A library that a plugin brought in is not in the global scope, and is found only by its name.
    let by_name = libraries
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
