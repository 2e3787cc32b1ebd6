//! Loading device code, and taking its kernels and globals.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Arc;

use anywarp_ptx::syntax::Space;
use anywarp_ptx::{CodeKind, Image, Loadable};
use anywarp_sys::driver::*;
use object::{Object, ObjectSection, ObjectSegment};

use crate::buffer::byte_count;
use crate::context::{Handle, output, until_nul};
use crate::describe::{self, unreadable};
use crate::function::Function;
use crate::names::{ambiguous, choose, find};
use crate::resource::{Owned, Resource};
use crate::value::Type;
use crate::{
    Buffer, Declaration, Device, Error, ErrorKind, Kernel, Result, Signature, Value, compile_to_ptx,
};

/// Kernels and globals that are loaded on a device. They outlive the `Module` that they came from.
#[derive(Debug)]
pub struct Module {
    resource: Arc<Resource>,
    raw: Handle<CUmodule>,
    kernels: Vec<Declaration>,
    /// The symbols of its globals, where there is PTX to list them.
    globals: Vec<String>,
}

impl Device {
    /// Loads PTX text or a fatbin, or on a GPU, a cubin.
    pub fn load(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        let bytes = image.as_ref();
        let image = Image::from_bytes(bytes).map_err(unreadable)?;
        let ptx = anywarp_ptx::Module::load(&image, self.0.limits.capability());
        let is_text = matches!(image.contents().collect::<Vec<_>>()[..], [only] if only.capability.is_none());
        match &ptx {
            // A GPU may take what we cannot read. Stray bytes could pass there for a structure of pointers.
            Err(error) if self.is_cpu() || is_text && str::from_utf8(bytes).is_err() => {
                return Err(unreadable(error));
            }
            Err(_) if bytes.starts_with(b"\x7fELF") => whole_cubin(bytes)?,
            _ => {}
        }

        let has_machine_code = image.contents().any(|code| code.kind == CodeKind::Cubin);
        let raw = self.load_raw(&Loadable::new(bytes)).map_err(|refusal| match &ptx {
            Err(error) if refusal.kind() == ErrorKind::Image && !has_machine_code => unreadable(error),
            _ => refusal,
        })?;
        let resource = Resource::new(self.0, Owned::Module(Handle(raw)));
        let kernels = match &ptx {
            Ok(ptx) => describe::from_ptx(ptx),
            // SAFETY: the module has just been loaded.
            Err(_) => self.0.call("list kernels", |driver| unsafe { describe::from_driver(driver, raw) })?,
        };
        let variables = ptx.iter().flat_map(|ptx| ptx.variables());
        let globals = variables.filter(|it| matches!(it.space, Space::Global | Space::Const));
        Ok(Module {
            resource,
            raw: Handle(raw),
            kernels,
            globals: globals.map(|it| it.name.clone()).collect(),
        })
    }

    fn load_raw(&self, image: &Loadable) -> Result<CUmodule> {
        let mut log = vec![0u8; 8192];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the image is whole, as far as its own headers say, and the log's size is passed with it.
        let loaded = self.0.call("load the module", |driver| unsafe {
            let (image, options, values) =
                (image.bytes().as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
            output(|out| driver.cuModuleLoadDataEx(out, image, 2, options, values))
        });
        let log = until_nul(&log);
        loaded.map_err(|error| log.lines().fold(error, Error::line))
    }

    /// Compiles CUDA C++ for this device with [`compile_to_ptx`], and loads it.
    pub fn compile(&self, source: &str) -> Result<Module> {
        let (major, minor) = self.compute_capability();
        self.load(compile_to_ptx("kernel.cu", source, &[&format!("-arch=compute_{major}{minor}")])?)
    }
}

/// The driver is given no length, so it would read past the end of a cubin that is cut short.
fn whole_cubin(bytes: &[u8]) -> Result<()> {
    let check = |file: object::File| {
        file.sections().try_for_each(|section| section.data().map(drop))?;
        file.segments().try_for_each(|segment| segment.data().map(drop))
    };
    let checked = object::File::parse(bytes).and_then(check);
    checked.map_err(|error| unreadable(format_args!("this cubin is cut short or damaged: {error}")))
}

impl Module {
    /// Its kernels.
    pub fn kernels(&self) -> &[Declaration] {
        &self.kernels
    }

    /// Binds a kernel to the Rust signature `S`, after which launching it is safe code.
    ///
    /// `name` is its name in C++, with or without namespaces, template arguments and parameter list, or its
    /// symbol. Among overloads and instances of a template, the one that `S` fits is chosen.
    ///
    /// The parameters' count, sizes, alignments and kinds are checked against the PTX. If the name is
    /// mangled, so are their types, their element types and whether a pointer is `const`.
    ///
    /// # Safety
    /// A kernel is foreign code, and nothing can check what it does with its arguments. The caller promises
    /// that in every launch through the result or its clones, with whatever shape, values and buffers the
    /// program gives it, the kernel:
    ///
    /// - reads only the buffers and views that are passed to that launch and its module's globals, within
    ///   their bounds;
    /// - writes only the globals, and those buffers and views that are passed as writable;
    /// - in a [programmatic](crate::Shape::programmatic) launch, touches none of them before it has waited.
    ///
    /// So if a count must not exceed a buffer's length, keep the `Kernel` private to code that sees to it.
    pub unsafe fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        let declaration = choose(&self.kernels, name, S::bind)?;
        Function::load(&self.resource, self.raw.0, declaration.clone()).map(Kernel::new)
    }

    /// A `__device__`, `__constant__` or `__managed__` variable, as a buffer of as many `T` as it holds.
    /// Work on it is kept in order with the launches of kernels that name any of the module's variables.
    pub fn global<T: Value>(&self, name: &str) -> Result<Buffer<T>> {
        let found = find("global", name, self.globals.iter().map(String::as_str));
        let symbol = match found.as_deref() {
            Ok([only]) => &self.globals[*only],
            Ok(many) => {
                return Err(ambiguous("global", name, many.iter().map(|at| self.globals[*at].as_str())));
            }
            // Machine code comes with no list, so the driver is asked.
            Err(_) => name,
        };
        let symbol = CString::new(symbol).unwrap_or_default();
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module lives, the name ends in a NUL, and the other pointers are to locals.
        let located = self.resource.context.call(format_args!("find `{name}`"), |driver| unsafe {
            driver.cuModuleGetGlobal_v2(&raw mut address, &raw mut bytes, self.raw.0, symbol.as_ptr())
        });
        located
            .map_err(|error| found.err().filter(|_| error.kind() == ErrorKind::Driver).unwrap_or(error))?;
        let (element, size) = (Type::of::<T>(), byte_count::<T>(1)?);
        if !bytes.is_multiple_of(size) || !address.is_multiple_of(element.align as u64) {
            let message =
                format!("`{name}` has {bytes} bytes at {address:#x}, which is no array of {element}");
            return Err(Error::new(ErrorKind::Signature, message));
        }
        Ok(Buffer::over(Arc::clone(&self.resource), address, bytes))
    }

    /// The `CUmodule`.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.0.cast()
    }
}
