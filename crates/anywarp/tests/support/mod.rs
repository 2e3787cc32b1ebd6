//! What the tests share. They run on the device that `Device::new` chooses, so on a GPU where there is one.
#![allow(dead_code)]

use std::fmt::Debug;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use anywarp::{Block, Device, ErrorKind, Grid, Kernel, Module, Result, Shape, Signature};

pub const SOURCE: &str = include_str!("../kernels.cu");

pub fn device() -> Device {
    Device::new().unwrap()
}

/// The test kernels as nvcc compiles them with `flags`.
pub fn compiled(flags: &[&str]) -> Vec<u8> {
    compile(SOURCE, flags)
}

pub fn compile(source: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernels.cu"), source).unwrap();
    let mut nvcc = Command::new(xtask::cuda_toolkit().join("bin/nvcc"));
    xtask::run(nvcc.current_dir(&folder).args(flags).args(["kernels.cu", "-o", "image"])).unwrap();
    fs::read(folder.path().join("image")).unwrap()
}

pub static PTX: LazyLock<Vec<u8>> = LazyLock::new(|| compiled(&["-arch=compute_90", "-ptx"]));

/// A module of its own, so that no other test shares its globals.
pub fn module() -> Module {
    device().load(&*PTX).unwrap()
}

pub fn bind<S: Signature>(module: &Module, name: &str) -> Result<Kernel<S>> {
    // SAFETY: each test gives its kernels buffers that are large enough for its shapes.
    unsafe { module.kernel(name) }
}

pub fn kernel<S: Signature>(name: &str) -> Kernel<S> {
    static SHARED: LazyLock<Module> = LazyLock::new(module);
    bind(&SHARED, name).unwrap()
}

pub fn shape(blocks: u32, threads: u32) -> Shape {
    Shape::new(Grid::blocks(blocks), Block::threads(threads))
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no `{phrase}` in: {error}");
    }
}
