//! Modules, libraries and linking.

use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use anywarp_ptx::Image;
use parking_lot::Mutex;

use super::prelude::*;

static LINKERS: Table<Arc<Mutex<(Linker, Options)>>> = Table::new();

/// The JIT options that ask for something back. The others steer NVIDIA's compiler, and are ignored.
struct Options {
    /// The caller's array of values, which CUDA writes the answers into.
    values: usize,
    wall_time: Option<usize>,
    /// For the information and the error log: its buffer, its size, and the index of its size.
    logs: [(usize, usize, Option<usize>); 2],
}

impl Options {
    fn read(count: c_uint, keys: List<CUjit_option>, values: *mut *mut c_void) -> Result<Self> {
        let mut options = Self { values: values as usize, wall_time: None, logs: [(0, 0, None); 2] };
        for (index, (key, value)) in
            keys.read(count as usize)?.zip(options.values().read(count as usize)?).enumerate()
        {
            let log = &mut options.logs[usize::from(key >= CU_JIT_ERROR_LOG_BUFFER)];
            match key {
                CU_JIT_WALL_TIME => options.wall_time = Some(index),
                CU_JIT_INFO_LOG_BUFFER | CU_JIT_ERROR_LOG_BUFFER => log.0 = value,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES | CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => {
                    (log.1, log.2) = (value as u32 as usize, Some(index));
                }
                _ => ensure(key < CU_JIT_NUM_OPTIONS)?,
            }
        }
        Ok(options)
    }

    fn values(&self) -> List<usize> {
        // SAFETY: CUDA requires the array to last for the call, or for the life of a link.
        unsafe { List::new(self.values as *const usize) }
    }

    /// Does `work`, and reports its time and its error.
    fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (start, result) = (Instant::now(), work());
        if let Some(index) = self.wall_time {
            self.values().at(index)?.set((start.elapsed().as_secs_f32() * 1e3).to_bits() as usize)?;
        }
        let error = result.as_ref().err().and_then(Error::message).unwrap_or_default();
        for (&(buffer, size, index), text) in self.logs.iter().zip(["", error]) {
            // SAFETY: the caller gave this buffer with this size, to last as the array does.
            let written = unsafe { write_text(buffer as *mut c_char, size, text) };
            index.map_or(Ok(()), |index| self.values().at(index)?.set(written))?;
        }
        result
    }
}

fn image<'a>(start: *const c_void) -> Result<Image<'a>> {
    ensure(!start.is_null())?;
    // SAFETY: the caller passes an image, and loading keeps nothing that points into it.
    Ok(unsafe { Image::from_ptr(start) }?)
}

fn read_file(path: &CStr, code: CUresult) -> Result<Vec<u8>> {
    let path = std::path::Path::new(OsStr::from_bytes(path.to_bytes()));
    anywarp_ptx::read_file(path)
        .map_err(|error| Error::explained(code, format_args!("cannot read {}: {error}", path.display())))
}

fn give_variable(variable: Variable, address: Option<Out<u64>>, size: Option<Out<usize>>) -> Result {
    ensure(address.is_some() || size.is_some())?;
    address.set(variable.address).and(size.set(variable.size as usize))
}

fn load_library(
    out: Out<CUlibrary>,
    image: Result<Image>,
    options: Options,
    own: List<CUlibraryOption>,
    count: c_uint,
) -> Result {
    ensure(own.read(count as usize)?.all(|option| option < CU_LIBRARY_NUM_OPTIONS))?;
    let library = Library::load(&image?)?;
    // A bad image goes in the log now, and fails the calls that use the library.
    let _ = options.watch(|| library.kernels());
    out.handle(library.handle)
}

fn link<T>(linker: Handle, step: impl FnOnce(&mut Linker) -> Result<T>) -> Result<T> {
    let linker = LINKERS.get(linker).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
    let (linker, options) = &mut *linker.lock();
    options.watch(|| step(linker))
}

fn add_input(linker: Handle, kind: CUjitInputType, bytes: &[u8], options: Options) -> Result {
    options.watch(|| {
        link(linker, |linker| match kind {
            CU_JIT_INPUT_CUBIN | CU_JIT_INPUT_PTX | CU_JIT_INPUT_FATBINARY => {
                linker.add(&Image::from_bytes(bytes)?)
            }
            CU_JIT_INPUT_OBJECT | CU_JIT_INPUT_LIBRARY => {
                linker.add_optional(bytes);
                Ok(())
            }
            CU_JIT_INPUT_NVVM => {
                refuse!(CUDA_ERROR_NOT_SUPPORTED, "the CPU device links PTX, and not NVVM IR")
            }
            _ => ensure(false),
        })
    })
}

/// Defines both versions of a call, which do not differ.
macro_rules! two_names {
    ($($old:ident = $new:ident($($arg:ident: $ty:ty),*) $body:block)*) => {
        impl Api {$(
            pub fn $new(self, $($arg: $ty),*) -> Result $body

            pub fn $old(self, $($arg: $ty),*) -> Result {
                self.$new($($arg),*)
            }
        )*}
    };
}

type Keys = List<CUjit_option>;
type Values = *mut *mut c_void;

two_names! {
    cuLinkCreate = cuLinkCreate_v2(count: c_uint, keys: Keys, values: Values, out: Out<CUlinkState>) {
        let (options, handle) = (Options::read(count, keys, values)?, Handle::fresh());
        LINKERS.insert(handle, Arc::new(Mutex::new((Linker::default(), options))));
        out.handle(handle)
    }

    cuLinkAddData = cuLinkAddData_v2(
        linker: Handle, kind: CUjitInputType, data: *mut c_void, size: usize, _name: *const c_char,
        count: c_uint, keys: Keys, values: Values
    ) {
        ensure(!data.is_null() && size > 0)?;
        // SAFETY: the caller passes that many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(data.cast(), size) };
        add_input(linker, kind, bytes, Options::read(count, keys, values)?)
    }

    cuLinkAddFile = cuLinkAddFile_v2(
        linker: Handle, kind: CUjitInputType, path: &CStr, count: c_uint, keys: Keys, values: Values
    ) {
        add_input(linker, kind, &read_file(path, CUDA_ERROR_INVALID_VALUE)?, Options::read(count, keys, values)?)
    }
}

impl Api {
    pub fn cuLinkComplete(self, linker: Handle, image: Out<*mut c_void>, size: Option<Out<usize>>) -> Result {
        link(linker, |linker| {
            let bytes = linker.complete()?;
            image.set(bytes.as_ptr().cast_mut().cast()).and(size.set(bytes.len()))
        })
    }

    pub fn cuLinkDestroy(self, linker: Handle) -> Result {
        Ok(LINKERS.remove(linker).map(drop).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    pub fn cuModuleLoad(self, module: Out<CUmodule>, path: &CStr) -> Result {
        let (context, bytes) = (Context::working()?, read_file(path, CUDA_ERROR_FILE_NOT_FOUND)?);
        module.handle(Module::load(context, &Image::from_bytes(&bytes)?)?.handle())
    }

    pub fn cuModuleLoadData(self, module: Out<CUmodule>, start: *const c_void) -> Result {
        module.handle(Module::load(Context::working()?, &image(start)?)?.handle())
    }

    pub fn cuModuleLoadDataEx(
        self,
        module: Out<CUmodule>,
        start: *const c_void,
        count: c_uint,
        keys: Keys,
        values: Values,
    ) -> Result {
        Options::read(count, keys, values)?.watch(|| self.cuModuleLoadData(module, start))
    }

    pub fn cuModuleLoadFatBinary(self, module: Out<CUmodule>, start: *const c_void) -> Result {
        self.cuModuleLoadData(module, start)
    }

    pub fn cuModuleUnload(self, module: Arc<Module>) -> Result {
        module.unload()
    }

    pub fn cuModuleGetLoadingMode(self, mode: Out<CUmoduleLoadingMode>) -> Result {
        mode.set(CU_MODULE_LAZY_LOADING)
    }

    pub fn cuModuleGetFunction(self, function: Out<CUfunction>, module: Arc<Module>, name: &CStr) -> Result {
        function.handle(module.function(&name.to_string_lossy())?.handle)
    }

    pub fn cuModuleGetFunctionCount(self, count: Out<c_uint>, module: Arc<Module>) -> Result {
        count.set(module.functions.len() as c_uint)
    }

    pub fn cuModuleEnumerateFunctions(
        self,
        functions: List<CUfunction>,
        room: c_uint,
        module: Arc<Module>,
    ) -> Result {
        ensure(!functions.is_null())?;
        functions.write(module.functions.iter().take(room as usize).map(|function| pointer(function.handle)))
    }

    pub fn cuModuleGetGlobal_v2(
        self,
        address: Option<Out<u64>>,
        size: Option<Out<usize>>,
        module: Arc<Module>,
        name: &CStr,
    ) -> Result {
        give_variable(module.variable(&name.to_string_lossy())?, address, size)
    }

    pub fn cuLibraryLoadData(
        self,
        library: Out<CUlibrary>,
        start: *const c_void,
        keys: Keys,
        values: Values,
        count: c_uint,
        own: List<CUlibraryOption>,
        _: Values,
        own_count: c_uint,
    ) -> Result {
        load_library(library, image(start), Options::read(count, keys, values)?, own, own_count)
    }

    pub fn cuLibraryLoadFromFile(
        self,
        library: Out<CUlibrary>,
        path: &CStr,
        keys: Keys,
        values: Values,
        count: c_uint,
        own: List<CUlibraryOption>,
        _: Values,
        own_count: c_uint,
    ) -> Result {
        let (options, bytes) =
            (Options::read(count, keys, values)?, read_file(path, CUDA_ERROR_FILE_NOT_FOUND)?);
        load_library(library, Image::from_bytes(&bytes).map_err(Error::from), options, own, own_count)
    }

    pub fn cuLibraryUnload(self, library: Arc<Library>) -> Result {
        library.unload();
        Ok(())
    }

    pub fn cuLibraryGetKernel(self, kernel: Out<CUkernel>, library: Arc<Library>, name: &CStr) -> Result {
        kernel.handle(library.kernel(&name.to_string_lossy())?.handle)
    }

    pub fn cuLibraryGetKernelCount(self, count: Out<c_uint>, library: Arc<Library>) -> Result {
        count.set(library.kernels()?.len() as c_uint)
    }

    pub fn cuLibraryEnumerateKernels(
        self,
        kernels: List<CUkernel>,
        room: c_uint,
        library: Arc<Library>,
    ) -> Result {
        ensure(!kernels.is_null())?;
        kernels.write(library.kernels()?.iter().take(room as usize).map(|kernel| pointer(kernel.handle)))
    }

    pub fn cuLibraryGetModule(self, module: Out<CUmodule>, library: Arc<Library>) -> Result {
        module.handle(library.module(&Context::working()?)?.handle())
    }

    pub fn cuLibraryGetGlobal(
        self,
        address: Option<Out<u64>>,
        size: Option<Out<usize>>,
        library: Arc<Library>,
        name: &CStr,
    ) -> Result {
        self.cuModuleGetGlobal_v2(address, size, library.module(&Context::working()?)?, name)
    }

    pub fn cuLibraryGetManaged(
        self,
        address: Option<Out<u64>>,
        size: Option<Out<usize>>,
        library: Arc<Library>,
        name: &CStr,
    ) -> Result {
        let variable = library.module(&Context::working()?)?.variable(&name.to_string_lossy())?;
        give_variable(
            Some(variable).filter(|variable| variable.managed).ok_or(CUDA_ERROR_NOT_FOUND)?,
            address,
            size,
        )
    }
}
