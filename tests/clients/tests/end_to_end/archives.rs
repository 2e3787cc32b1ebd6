//! The driver links objects and static libraries.

use std::process::Command;

use anywarp_clients::{Nvcc, Run, Runtime, Tool};

const PROGRAM: Nvcc = Nvcc { runtime: Runtime::Anywarp, ..Nvcc::new(&["linked_archives.cu"]) };

#[test]
fn every_object_of_an_archive_is_linked() {
    let Some(program) = PROGRAM.build() else { return };
    let [kernel, first, second] = ["-DKERNEL", "-DFIRST", "-DSECOND"]
        .map(|part| Nvcc { flags: &["-arch=sm_90", "-dc", part], ..PROGRAM }.build().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("libparts.a");
    xtask::run(Command::new("ar").arg("rcs").args([&archive, &second, &first])).unwrap();
    let run = Run::new(&[], program).arg("archive").env("OBJECT", kernel).env("ARCHIVE", archive);
    let run = run.env("DEVICE_RUNTIME", Tool::Cuda13.root().join("lib/libcudadevrt.a"));
    run.finish().printed("42\n7\npassed\n").said_nothing();
}
