//! The JIT in a process that has another LLVM loaded globally, as PoCL's is. It needs a process of its own.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use anywarp_engine_tests::{Engine, TestDevice, run};
use anywarp_ir::{Builder, Stop};
use anywarp_launch::Dim3;

/// One of LLVM's functions, and the virtual table of its pass manager with nothing in it.
const IMPOSTOR: &str = "void LLVMContextCreate(void) {} void *_ZTVN4llvm6legacy15PassManagerImplE[32] = {0};";

#[test]
fn the_jit_uses_none_of_the_other_llvms_symbols() {
    // Cargo puts the toolchain's LLVM first, which binds its own symbols. A distribution's does not.
    // SAFETY: this is the process's only test, and nothing else is reading the environment.
    unsafe { std::env::remove_var("LD_LIBRARY_PATH") };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (source, library) = (folder.path().join("impostor.c"), folder.path().join("impostor.so"));
    std::fs::write(&source, IMPOSTOR).unwrap();
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &source])
            .status()
            .unwrap()
            .success()
    );
    let name = CString::new(library.as_os_str().as_bytes()).unwrap();
    // SAFETY: the library has no initialisers.
    assert!(!unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }.is_null());

    let mut builder = Builder::new("trapping", 0);
    builder.stop(Stop::Trap);
    let program = Engine::Jit.prepare(&builder.finish(0, 0).unwrap(), Dim3::ONE);
    assert_eq!(run(&*program, TestDevice::new(4096).job(Dim3::ONE, &[]), 1).unwrap_err().reason, Stop::Trap);
}
