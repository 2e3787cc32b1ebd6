//! nvJitLink keeps no PTX. So a program's link runs as it asked, with its own errors and logs, while its inputs are
//! noted. Their PTX is then added to the result, and a second link makes it of those that are LTO-IR.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};
use std::{fs, ptr, slice};

use anywarp_cpu::report;
use anywarp_ptx::{CodeKind, Image, assembled_with, plain_text};
use parking_lot::Mutex;

use super::{Compiler, Library};

const LIBRARIES: [&CStr; 2] = [c"libnvJitLink.so.13", c"libnvJitLink.so.12"];

// `nvJitLinkResult`
const SUCCESS: c_int = 0;
const INTERNAL_ERROR: c_int = 6;
// `nvJitLinkInputType`
const LTO_IR: c_int = 3;

type Handle = *mut c_void;

static LINKS: Mutex<BTreeMap<usize, Arc<Link>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Link {
    options: Vec<CString>,
    /// Each with its `nvJitLinkInputType`.
    inputs: Mutex<Vec<(c_int, Vec<u8>)>>,
    /// The machine code with its PTX, unless there is none.
    image: OnceLock<Option<Vec<u8>>>,
}

macro_rules! in_every_spelling {
    ($($minor:literal)*; $($functions:tt)*) => {
        stand_ins! {
            [("nvJitLink", "") $(, ("__nvJitLink", concat!("_12_", $minor)), ("__nvJitLink", concat!("_13_", $minor)))*];
            $($functions)*
        }
    };
}

// Each unsafe function below takes what nvJitLink's does, under the same rules.
in_every_spelling! {
    0 1 2 3 4 5 6 7 8 9;
    "Create" => create(handle: *mut Handle, count: u32, options: *const *const c_char);
    "Destroy" => destroy(handle: *mut Handle);
    "AddData" => add_data(handle: Handle, kind: c_int, data: *const u8, size: usize, name: *const c_char);
    "AddFile" => add_file(handle: Handle, kind: c_int, path: *const c_char);
    "GetLinkedCubinSize" => cubin_size(handle: Handle, size: *mut usize);
    "GetLinkedCubin" => cubin(handle: Handle, code: *mut u8);
}

unsafe fn create(linker: Compiler, handle: *mut Handle, count: u32, options: *const *const c_char) -> c_int {
    // SAFETY: nvJitLink has read the options and filled the handle when it succeeds.
    unsafe {
        let status = theirs!(linker, "Create", handle, count, options);
        if status == SUCCESS {
            let options =
                (0..count as usize).map(|index| CStr::from_ptr(*options.add(index)).into()).collect();
            LINKS.lock().insert(*handle as usize, Arc::new(Link { options, ..Link::default() }));
        }
        status
    }
}

unsafe fn destroy(linker: Compiler, handle: *mut Handle) -> c_int {
    // SAFETY: the pointer is null or valid.
    unsafe {
        handle.as_ref().and_then(|handle| LINKS.lock().remove(&(*handle as usize)));
        theirs!(linker, "Destroy", handle)
    }
}

unsafe fn add_data(
    linker: Compiler,
    handle: Handle,
    kind: c_int,
    data: *const u8,
    size: usize,
    name: *const c_char,
) -> c_int {
    // SAFETY: the data is null or has that size.
    unsafe {
        let bytes = if data.is_null() { &[] } else { slice::from_raw_parts(data, size) };
        let status = theirs!(linker, "AddData", handle, kind, data, size, name);
        note(status, handle, kind, bytes.to_vec())
    }
}

unsafe fn add_file(linker: Compiler, handle: Handle, kind: c_int, path: *const c_char) -> c_int {
    // SAFETY: the path is null or a C string.
    unsafe {
        let file = (!path.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(path).to_bytes()));
        let bytes = file.and_then(|file| fs::read(file).ok()).unwrap_or_default();
        note(theirs!(linker, "AddFile", handle, kind, path), handle, kind, bytes)
    }
}

unsafe fn cubin_size(linker: Compiler, handle: Handle, size: *mut usize) -> c_int {
    // SAFETY: nvJitLink has written to `size` when it succeeds.
    unsafe {
        let status = theirs!(linker, "GetLinkedCubinSize", handle, size);
        if let Some(image) =
            link_of(handle).filter(|_| status == SUCCESS).as_ref().and_then(|it| it.image(linker, handle))
        {
            *size = image.len();
        }
        status
    }
}

unsafe fn cubin(linker: Compiler, handle: Handle, cubin: *mut u8) -> c_int {
    let link = link_of(handle).filter(|_| !cubin.is_null());
    // SAFETY: the buffer has the size that `cubin_size` gave, which has made the image if there is to be one.
    unsafe {
        let Some(Some(image)) = link.as_ref().and_then(|link| link.image.get()) else {
            return theirs!(linker, "GetLinkedCubin", handle, cubin);
        };
        ptr::copy_nonoverlapping(image.as_ptr(), cubin, image.len());
    }
    SUCCESS
}

/// Links LTO-IR as far as PTX.
fn link_to_ptx(linker: Compiler, options: &[CString], inputs: &[&(c_int, Vec<u8>)]) -> Option<Vec<u8>> {
    let options: Vec<_> = options.iter().map(|it| it.as_ptr()).chain([c"-ptx".as_ptr()]).collect();
    let mut handle: Handle = ptr::null_mut();
    // SAFETY: the calls are in the order, and have the types, that `nvJitLink.h` gives.
    unsafe {
        succeeded(theirs!(linker, "Create", &raw mut handle, options.len() as u32, options.as_ptr()))?;
        let link = || {
            for (kind, bytes) in inputs {
                let (data, name) = (bytes.as_ptr(), c"input".as_ptr());
                succeeded(theirs!(linker, "AddData", handle, *kind, data, bytes.len(), name))?;
            }
            succeeded(theirs!(linker, "Complete", handle))?;
            let mut size = 0_usize;
            succeeded(theirs!(linker, "GetLinkedPtxSize", handle, &raw mut size))?;
            let mut text = vec![0_u8; size];
            succeeded(theirs!(linker, "GetLinkedPtx", handle, text.as_mut_ptr())).map(|()| text)
        };
        let text = link();
        let _ = theirs!(linker, "Destroy", &raw mut handle);
        text
    }
}

fn succeeded(status: c_int) -> Option<()> {
    (status == SUCCESS).then_some(())
}

fn link_of(handle: Handle) -> Option<Arc<Link>> {
    LINKS.lock().get(&(handle as usize)).cloned()
}

/// Notes an input that nvJitLink took.
fn note(status: c_int, handle: Handle, kind: c_int, bytes: Vec<u8>) -> c_int {
    if let Some(link) = link_of(handle).filter(|_| status == SUCCESS) {
        link.inputs.lock().push((kind, bytes));
    }
    status
}

impl Link {
    /// # Safety
    /// `handle` is this link's, which is complete.
    unsafe fn image(&self, linker: Compiler, handle: Handle) -> Option<&[u8]> {
        let made = || {
            let texts = self.texts(linker).inspect_err(|why| report::say(&format!("warning: {why}"))).ok()?;
            let mut size = 0_usize;
            // SAFETY: the caller's promise, and the buffer has the size that nvJitLink has just given.
            let cubin = unsafe {
                succeeded(theirs!(linker, "GetLinkedCubinSize", handle, &raw mut size))?;
                let mut cubin = vec![0_u8; size];
                succeeded(theirs!(linker, "GetLinkedCubin", handle, cubin.as_mut_ptr())).map(|()| cubin)?
            };
            Image::cubin_with_ptx(&cubin, &texts)
        };
        self.image.get_or_init(made).as_deref()
    }

    fn texts(&self, linker: Compiler) -> Result<Vec<Vec<u8>>, String> {
        let options = || self.options.iter().filter_map(|option| option.to_str().ok());
        let capability = options().find_map(|option| {
            let (_, name) = option.strip_prefix("-arch=")?.split_once('_')?;
            name.trim_end_matches(char::is_alphabetic).parse().ok()
        });
        let is_lto = options().any(|option| option == "-lto");
        let (inputs, mut texts, mut intermediate) = (self.inputs.lock(), Vec::new(), Vec::new());
        for input @ (kind, bytes) in inputs.iter() {
            let images = if *kind == LTO_IR { Ok(Vec::new()) } else { Image::all_in_file(bytes) };
            let images = images.map_err(|why| format!("an input to nvJitLink cannot be read: {why}"))?;
            let has_ir = images.iter().flat_map(Image::contents).any(|code| code.kind == CodeKind::Other);
            if *kind == LTO_IR || is_lto && has_ir {
                intermediate.push(input);
                continue;
            }
            for image in images {
                let ptx = image.ptx(capability.unwrap_or(u32::MAX));
                // An archive is often named without need. If it was needed, loading names what is missing.
                let ptx = if bytes.starts_with(b"!<arch>") { ptx.or(Ok(Vec::new())) } else { ptx };
                let ptx = ptx.map_err(|why| format!("an input to nvJitLink cannot run on the CPU: {why}"))?;
                texts.extend(ptx.into_iter().map(|text| text.into_owned()));
            }
        }
        if !intermediate.is_empty() {
            texts.push(
                link_to_ptx(linker, &self.options, &intermediate)
                    .ok_or("nvJitLink cannot link this as PTX")?,
            );
        }
        let for_ptxas = |option: &&str| {
            ["-O", "-Xptxas", "-maxrregcount", "-arch"].iter().any(|it| option.starts_with(it))
                || *option == "-g"
        };
        // Without link-time optimisation, it compiles even one input as relocatable.
        let relocatable = intermediate.is_empty().then_some("-c");
        let for_ptxas = options().filter(for_ptxas).chain(relocatable).collect::<Vec<_>>().join(" ");
        Ok(texts.iter().map(|text| assembled_with(plain_text(text), &for_ptxas).into_owned()).collect())
    }
}
