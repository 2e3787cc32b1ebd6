//! Device code: parsed once, given variables in each context that uses it, and lowered a kernel at a time.

mod function;
mod library;
mod linker;
mod module;

use std::sync::Arc;

use anywarp_ir::Globals;
use anywarp_launch::KernelInfo;
use anywarp_ptx::Image;
use anywarp_sys::driver::*;
use parking_lot::Mutex;

pub use self::function::Function;
pub use self::library::{Kernel, Library};
pub use self::linker::Linker;
pub use self::module::{Module, Variable};
use crate::engine::KernelCode;
use crate::{Error, Platform, Result};

/// What every instance of a module shares.
struct Code {
    ptx: anywarp_ptx::Module,
    globals: Globals,
    entries: Vec<Entry>,
}

struct Entry {
    /// Its index among the PTX module's functions.
    function: usize,
    info: KernelInfo,
    name: std::ffi::CString,
    /// For each stack size that it has been launched with.
    lowered: Mutex<Vec<(u32, Result<Arc<KernelCode>>)>>,
}

impl Code {
    fn load(image: &Image) -> Result<Arc<Self>> {
        let ptx = anywarp_ptx::Module::load(image, Platform::get()?.arch.number())?;
        let entry = |info: &KernelInfo| {
            let (function, name) = (ptx.kernel_index(&info.name)?, std::ffi::CString::new(&*info.name).ok()?);
            Some(Entry { function, info: info.clone(), name, lowered: Mutex::default() })
        };
        let entries = ptx.kernels().filter_map(entry).collect();
        Ok(Arc::new(Self { globals: Globals::new(&ptx), entries, ptx }))
    }

    fn index(&self, name: &str) -> Result<usize> {
        let function = self.ptx.kernel_index(name);
        Ok(self
            .entries
            .iter()
            .position(|entry| Some(entry.function) == function)
            .ok_or(CUDA_ERROR_NOT_FOUND)?)
    }

    /// A kernel that the device cannot run fails only here, when it is first needed.
    fn lowered(&self, index: usize, stack: u32) -> Result<Arc<KernelCode>> {
        let Entry { info, lowered, .. } = &self.entries[index];
        let mut lowered = lowered.lock();
        if let Some((_, code)) = lowered.iter().find(|(size, _)| *size == stack) {
            return code.clone();
        }
        let code = match anywarp_ir::lower_with_stack(&self.ptx, &self.globals, &info.name, stack) {
            Ok(kernel) => Ok(Arc::new(KernelCode::new(kernel))),
            Err(why) => {
                let message = format!("cannot run `{}` on the CPU: {why}", info.display_name());
                Err(Error::explained(CUDA_ERROR_NOT_SUPPORTED, message))
            }
        };
        lowered.push((stack, code.clone()));
        code
    }
}
