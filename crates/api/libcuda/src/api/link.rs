//! Linking.

use anywarp_ptx::Image;
use parking_lot::Mutex;

use super::module::read_file;
use super::options::{Keys, Options, Values};
use super::prelude::*;

static LINKERS: Table<Arc<Mutex<(Linker, Options)>>> = Table::new();

fn link<T>(linker: Handle, step: impl FnOnce(&mut Linker, &Options) -> Result<T>) -> Result<T> {
    let linker = LINKERS.get(linker).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
    let (linker, options) = &mut *linker.lock();
    options.watch(|| step(linker, options))
}

fn add_input(linker: Handle, kind: CUjitInputType, bytes: &[u8], options: Options) -> Result {
    ensure(!options.has_fma)?;
    options.watch(|| {
        link(linker, |linker, shared| match kind {
            CU_JIT_INPUT_CUBIN | CU_JIT_INPUT_PTX | CU_JIT_INPUT_FATBINARY => {
                linker.add(&options.apply(shared.apply(Image::from_bytes(bytes)?)))
            }
            CU_JIT_INPUT_OBJECT | CU_JIT_INPUT_LIBRARY => {
                linker.add_optional(bytes, |image| options.apply(shared.apply(image)));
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
        link(linker, |linker, _| {
            let bytes = linker.complete()?;
            image.set(bytes.as_ptr().cast_mut().cast()).and(size.set(bytes.len()))
        })
    }

    pub fn cuLinkDestroy(self, linker: Handle) -> Result {
        Ok(LINKERS.remove(linker).map(drop).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }
}
