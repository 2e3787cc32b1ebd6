//! Loading device code, and finding kernels and globals in it by name.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Arc;

use anywarp_launch::demangle;
use anywarp_ptx::syntax::Space;
use anywarp_ptx::{CodeKind, Image};
use anywarp_sys::driver::*;
use object::{Object, ObjectSection, ObjectSegment};

use crate::buffer::byte_count;
use crate::context::{Handle, output, until_nul};
use crate::describe::{self, unreadable};
use crate::kernel::Function;
use crate::resource::{Owned, Resource};
use crate::value::Type;
use crate::{
    Buffer, Declaration, Device, Error, ErrorKind, Kernel, Result, Signature, Value, compile_to_ptx, cxx,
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
        let mut bytes = image.as_ref();
        let image = Image::from_bytes(bytes).map_err(unreadable)?;
        let (major, minor) = self.compute_capability();
        let ptx = anywarp_ptx::Module::load(&image, major * 10 + minor);
        let is_text = matches!(image.contents().collect::<Vec<_>>()[..], [only] if only.capability.is_none());
        match &ptx {
            // A GPU may take what we cannot read. Stray bytes could pass there for a structure of pointers.
            Err(error) if self.is_cpu() || is_text && str::from_utf8(bytes).is_err() => {
                return Err(unreadable(error));
            }
            Err(_) if bytes.starts_with(b"\x7fELF") => whole_cubin(bytes)?,
            _ => {}
        }
        // NVIDIA's driver takes no byte order mark.
        let texts = image.ptx(u32::MAX).ok().filter(|_| is_text);
        if let Some([text]) = texts.as_deref() {
            bytes = text;
        }

        let has_machine_code = image.contents().any(|code| code.kind == CodeKind::Cubin);
        let raw = self.load_raw(bytes).map_err(|refusal| match &ptx {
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

    fn load_raw(&self, bytes: &[u8]) -> Result<CUmodule> {
        // The driver wants text to end in a NUL, and the rest to be aligned.
        let mut image = vec![0u64; bytes.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut image)[..bytes.len()].copy_from_slice(bytes);
        let mut log = vec![0u8; 8192];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the image is whole, as far as its own headers say, and the log's size is passed with it.
        let loaded = self.0.call("load the module", |driver| unsafe {
            let (image, options, values) = (image.as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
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

/// The one kernel that `name` can mean and that `bind` accepts.
pub(crate) fn choose<'a>(
    kernels: &'a [Declaration],
    name: &str,
    bind: fn(&Declaration) -> Result<()>,
) -> Result<&'a Declaration> {
    let symbols = kernels.iter().map(Declaration::symbol);
    let named: Vec<&Declaration> = find("kernel", name, symbols)?.iter().map(|at| &kernels[*at]).collect();
    let fitting: Vec<&Declaration> = named.iter().copied().filter(|it| bind(it).is_ok()).collect();
    Ok(match (&named[..], &fitting[..]) {
        (_, [only]) => only,
        ([only], _) => bind(only).map(|()| only)?,
        (_, []) => {
            let error = Error::new(ErrorKind::Signature, format_args!("no kernel named `{name}` fits"));
            let reasons = named.iter().filter_map(|it| bind(it).err());
            return Err(reasons.fold(error, Error::line));
        }
        _ => return Err(ambiguous("kernel", name, fitting.iter().map(|it| it.symbol()))),
    })
}

/// The positions of the symbols that `name` can mean. There is at least one.
fn find<'a>(what: &str, name: &str, symbols: impl Iterator<Item = &'a str> + Clone) -> Result<Vec<usize>> {
    if let Some(exact) = symbols.clone().position(|symbol| symbol == name && symbol.starts_with("_Z")) {
        return Ok(vec![exact]);
    }
    let squeeze = |text: &str| text.replace(' ', "");
    let (wanted, wanted_list) = cxx::split(name.trim());
    let (wanted, wanted_list) = (squeeze(wanted), wanted_list.map(|list| squeeze(&list.join(","))));
    let demangled: Vec<String> = symbols.map(demangle).collect();
    let (mut whole, mut partial, mut near) = (Vec::new(), Vec::new(), Vec::new());
    for (index, declaration) in demangled.iter().enumerate() {
        let (full, list) = cxx::split(declaration);
        let spellings: Vec<String> = cxx::spellings(full).into_iter().map(squeeze).collect();
        let same_list = wanted_list.is_none() || wanted_list == list.map(|list| squeeze(&list.join(",")));
        match spellings.iter().position(|spelling| same_list && *spelling == wanted) {
            Some(0) => whole.push(index),
            Some(_) => partial.push(index),
            None => {
                let likeness = |it: &String| strsim::jaro_winkler(&it.to_lowercase(), &wanted.to_lowercase());
                near.push((spellings.iter().map(likeness).fold(0.0, f64::max), declaration));
            }
        }
    }
    if let Some(found) = [whole, partial].into_iter().find(|found| !found.is_empty()) {
        return Ok(found);
    }
    let error = Error::new(ErrorKind::Name, format_args!("the module has no {what} named `{name}`"));
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let alike = near.iter().filter(|(likeness, _)| *likeness >= 0.8).count();
    let names = |count: usize| {
        near.iter().take(count).map(|(_, it)| format!("`{it}`")).collect::<Vec<_>>().join(", ")
    };
    Err(match (alike, near.len()) {
        (_, 0) => error.help(format_args!("it has no {what}s at all")),
        (0, all @ ..=8) => error.help(format_args!("it has {}", names(all))),
        (0, all) => error.help(format_args!("it has {} and {} more", names(5), all - 5)),
        _ => error.help(format_args!("did you mean {}?", names(alike.min(5)))),
    })
}

fn ambiguous<'a>(what: &str, name: &str, symbols: impl Iterator<Item = &'a str>) -> Error {
    let error = Error::new(ErrorKind::Name, format_args!("`{name}` could be more than one {what}:"));
    symbols.map(demangle).fold(error, Error::line).help("write one of these in full")
}
