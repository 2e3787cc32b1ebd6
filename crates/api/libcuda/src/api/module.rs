//! Modules and libraries.

use std::os::unix::ffi::OsStrExt;

use anywarp_ptx::Image;

use super::options::{Keys, Options, Values};
use super::prelude::*;

fn image<'a>(start: *const c_void) -> Result<Image<'a>> {
    ensure(!start.is_null())?;
    // SAFETY: the caller passes an image, and loading keeps nothing that points into it.
    Ok(unsafe { Image::from_ptr(start) }?)
}

pub(super) fn read_file(path: &CStr, code: CUresult) -> Result<Vec<u8>> {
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
    let library = Library::load(&options.apply(image?))?;
    // A bad image goes in the log now, and fails the calls that use the library.
    let _ = options.watch(|| library.kernels());
    out.handle(library.handle)
}

impl Api {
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
        let options = Options::read(count, keys, values)?;
        options.check_for_module()?;
        options.watch(|| {
            module.handle(Module::load(Context::working()?, &options.apply(image(start)?))?.handle())
        })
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
        give_variable(library.managed(&name.to_string_lossy())?, address, size)
    }
}
