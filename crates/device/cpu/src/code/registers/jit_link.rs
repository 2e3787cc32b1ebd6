//! nvJitLink as the assembler, for Python's packages, which bring it and no ptxas.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::{io, ptr};

use libloading::Library;

use super::job::Job;

/// Where it is in a toolkit.
pub(super) const FILES: [&str; 3] =
    ["lib/libnvJitLink.so.13", "lib/libnvJitLink.so.12", "../nvjitlink/lib/libnvJitLink.so.12"];
/// `NVJITLINK_INPUT_PTX`
const PTX: c_int = 2;

type Handle = *mut c_void;

pub(super) fn is_library(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libnvJitLink"))
}

/// What it prints for the job. It has one set of options, so those are the first unit's.
pub(super) fn assemble(file: &Path, job: &Job) -> io::Result<String> {
    if job.has_callees && !job.is_linked {
        return Ok("it would assemble the kernel's functions apart, which takes more".into());
    }
    let passed = job.units.iter().take(1).flat_map(|(_, words)| words).map(|word| format!("-Xptxas={word}"));
    let options =
        [format!("-arch={}", job.arch), "-verbose".into(), "-no-cache".into()].into_iter().chain(passed);
    let options = options.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    // SAFETY: a library of this name is nvJitLink.
    unsafe { link(file, &options, job) }.map_err(io::Error::other)
}

/// # Safety
/// `file` is nvJitLink.
unsafe fn link(file: &Path, options: &[CString], job: &Job) -> Result<String, libloading::Error> {
    type Create = unsafe extern "C" fn(*mut Handle, u32, *const *const c_char) -> c_int;
    type Add = unsafe extern "C" fn(Handle, c_int, *const u8, usize, *const c_char) -> c_int;
    type Get<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;

    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut handle, mut log) = (ptr::null_mut(), Vec::new());
    // SAFETY: the calls have the types, and are in the order, that `nvJitLink.h` gives. Each log gets the room that it
    // asks for. The library is never unloaded, since the program may be using it.
    unsafe {
        let library = std::mem::ManuallyDrop::new(Library::new(file)?);
        let (create, add) =
            (library.get::<Create>(b"nvJitLinkCreate")?, library.get::<Add>(b"nvJitLinkAddData")?);
        let complete = library.get::<unsafe extern "C" fn(Handle) -> c_int>(b"nvJitLinkComplete")?;
        let destroy = library.get::<unsafe extern "C" fn(*mut Handle) -> c_int>(b"nvJitLinkDestroy")?;
        if create(&raw mut handle, options.len() as u32, options.as_ptr()) != 0 {
            return Ok("it does not take the options".into());
        }
        let mut texts = job.units.iter().map(|(text, _)| [text, &b"\0"[..]].concat());
        let linked = texts.all(|text| add(handle, PTX, text.as_ptr(), text.len(), c"unit".as_ptr()) == 0)
            && complete(handle) == 0;
        let name = if linked { "nvJitLinkGetInfoLog" } else { "nvJitLinkGetErrorLog" };
        let size = library.get::<Get<usize>>(format!("{name}Size").as_bytes());
        let mut length = 0;
        if let (Ok(size), Ok(read)) = (size, library.get::<Get<u8>>(name.as_bytes()))
            && size(handle, &raw mut length) == 0
        {
            log.resize(length + 1, 0);
            read(handle, log.as_mut_ptr());
        }
        destroy(&raw mut handle);
    }
    Ok(String::from_utf8_lossy(&log).trim_end_matches('\0').into())
}
