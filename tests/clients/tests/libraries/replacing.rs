//! NVIDIA's own libraries never run on the CPU, however a program finds them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anywarp_clients::{Run, file};

/// A library with this soname and these three functions, all of which return -1.
fn mock(folder: &Path, soname: &str, [long, short, version]: [&str; 3]) -> PathBuf {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-O0", &format!("-Wl,-soname,{soname}"), "-o"]).arg(folder.join(soname));
    cc.args([format!("-DLONG={long}"), format!("-DSHORT={short}"), format!("-DVERSION={version}")]);
    xtask::run(cc.arg(file("programs/mock_library.c"))).unwrap();
    folder.join(soname)
}

/// A program that prints what each function returns, and finds `library` by an RPATH.
fn caller(library: &Path, functions: [&str; 3]) -> PathBuf {
    let (source, program) = (library.with_extension("c"), library.with_extension("out"));
    let calls = functions.map(|name| format!("int {name}(long); printf(\"%d \", {name}(0));")).concat();
    fs::write(&source, format!("#include <stdio.h>\nint main(void) {{ {calls} }}")).unwrap();
    let mut cc = Command::new("cc");
    cc.arg(source).arg(library).args(["-Wl,--disable-new-dtags,-z,now,-rpath,$ORIGIN", "-o"]).arg(&program);
    xtask::run(&mut cc).unwrap();
    program
}

const OF_CUFFT: [&str; 3] = ["cufftCreate", "cufftDestroy", "cufftOfTheFuture"];

#[test]
fn ours_win_over_an_rpath_on_the_cpu_alone() {
    let folder = tempfile::tempdir().unwrap();
    let program = caller(&mock(folder.path(), "libcufft.so.12", OF_CUFFT), OF_CUFFT);
    Run::new(&[], &program).finish().printed("4 1 16 ").said(&[
        "cufftCreate: handle is null",
        "cufftDestroy: 0x0 is no cuFFT plan",
        "cufftOfTheFuture: this function of cuFFT is not implemented",
    ]);
    Run::new(&["--device", "gpu"], &program).finish().printed("-1 -1 -1 ");
}

#[test]
fn ours_are_opened_in_place_of_a_full_path_on_the_cpu_alone() {
    let folder = tempfile::tempdir().unwrap();
    let library = mock(folder.path(), "libcufft.so.11", OF_CUFFT);
    let script = "import ctypes, sys\nprint(ctypes.CDLL(sys.argv[1]).cufftDestroy(0), sys.argv[1] in open('/proc/self/maps').read())";
    for name in ["libcufft.so.11", "libcufft.so.11.4.1.4", "libcufft.so"] {
        let path = folder.path().join(name);
        if path != library {
            fs::copy(&library, &path).unwrap();
        }
        for (device, expected) in [("cpu", "1 False\n"), ("gpu", "-1 True\n")] {
            Run::new(&["--device", device], "python3")
                .args(["-c", script])
                .arg(&path)
                .finish()
                .printed(expected);
        }
    }
}

#[test]
fn a_library_that_we_lack_loads_and_its_calls_fail_by_name() {
    let folder = tempfile::tempdir().unwrap();
    for (soname, name, status, functions) in [
        ("libcudnn.so.9", "cuDNN", 3000, ["cudnnCreate", "cudnnDestroy", "cudnnGetVersion"]),
        ("libcudnn.so.8", "cuDNN", 9, ["cudnnCreate", "cudnnDestroy", "cudnnGetErrorString"]),
        ("libcusolver.so.12", "cuSOLVER", 9, ["cusolverDnCreate", "cusolverDnSgetrf", "cusolverGetProperty"]),
        ("libcusparse.so.12", "cuSPARSE", 10, ["cusparseCreate", "cusparseSpMV", "cusparseGetErrorName"]),
        ("libnccl.so.2", "NCCL", 5, ["ncclCommInitAll", "ncclAllReduce", "ncclGetVersion"]),
    ] {
        let program = caller(&mock(folder.path(), soname, functions), functions);
        let [long, short, _] =
            functions.map(|it| format!("anywarp: {it}: this function of {name} is not implemented"));
        Run::new(&[], &program).finish().printed(&format!("{status} {status} -1 ")).said(&[&long, &short]);
        Run::new(&["--quiet"], &program).finish().succeeded().said_nothing();
    }
}
