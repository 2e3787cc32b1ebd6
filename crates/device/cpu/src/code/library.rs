//! Libraries and kernels: code that belongs to no context, and becomes a module in each one that uses it.

use std::ffi::CStr;
use std::sync::{Arc, Weak};

use anywarp_launch::{KernelInfo, demangle};
use anywarp_ptx::Image;
use anywarp_sys::driver::*;
use parking_lot::Mutex;

use super::settings::Settings;
use super::variables::{Variable, Variables};
use super::{Function, Module, ModuleCode};
use crate::{Context, Device, Error, Handle, Platform, Result, process};

/// A loaded library.
pub struct Library {
    /// Its handle.
    pub handle: Handle,
    code: Result<Arc<ModuleCode>>,
    kernels: Vec<Arc<Kernel>>,
    modules: Mutex<Vec<Arc<Module>>>,
    /// Made on first use. They outlast every context.
    managed: Mutex<Option<Arc<Variables>>>,
}

/// A library's kernel.
pub struct Kernel {
    /// Its handle.
    pub handle: Handle,
    library: Weak<Library>,
    code: Arc<ModuleCode>,
    index: usize,
    /// By device.
    settings: Mutex<Vec<Settings>>,
}

impl Library {
    /// Loads an image. As with NVIDIA's driver, a bad one fails only when the library is used.
    pub fn load(image: &Image) -> Result<Arc<Self>> {
        let (devices, code) = (Platform::get()?.devices.len(), ModuleCode::load(image));
        let library = Arc::new_cyclic(|library: &Weak<Self>| {
            let kernel = |code: &Arc<ModuleCode>, index| {
                let (handle, settings) = (Handle::fresh(), Mutex::new(vec![Settings::default(); devices]));
                let kernel = Kernel { handle, library: library.clone(), code: code.clone(), index, settings };
                process().kernels.insert(handle, Arc::new(kernel))
            };
            let each = code.iter().flat_map(|code| (0..code.entries.len()).map(|index| kernel(code, index)));
            let (kernels, (modules, managed)) = (each.collect(), Default::default());
            Self { handle: Handle::fresh(), code, kernels, modules, managed }
        });
        Ok(process().libraries.insert(library.handle, library))
    }

    /// Ends the handles of the library, its kernels and its modules.
    pub fn unload(&self) {
        process().libraries.remove(self.handle);
        self.kernels.iter().for_each(|kernel| drop(process().kernels.remove(kernel.handle)));
        self.modules.lock().drain(..).for_each(|module| module.retire());
        self.managed.lock().take().inspect(|managed| managed.withdraw());
    }

    pub(super) fn forget(context: &Context) {
        for library in process().libraries.all() {
            library.modules.lock().retain(|module| module.instance.context.id != context.id);
        }
    }

    fn code(&self) -> Result<&Arc<ModuleCode>> {
        self.code.as_ref().map_err(Error::clone)
    }

    /// Its kernels, in the order of their declarations.
    pub fn kernels(&self) -> Result<&[Arc<Kernel>]> {
        self.code().map(|_| &self.kernels[..])
    }

    /// The kernel with this symbol name.
    pub fn kernel(&self, name: &str) -> Result<Arc<Kernel>> {
        let named = |error: Error| error.preventing(format_args!("cannot run `{}`", demangle(name)));
        Ok(self.kernels[self.code().map_err(named)?.index(name)?].clone())
    }

    /// The `__managed__` variable with this symbol name, which is the same one in every context.
    pub fn managed(&self, name: &str) -> Result<Variable> {
        Ok(self.managed_variables()?.get(name).ok_or(CUDA_ERROR_NOT_FOUND)?)
    }

    fn managed_variables(&self) -> Result<Arc<Variables>> {
        let mut managed = self.managed.lock();
        if let Some(managed) = &*managed {
            return Ok(managed.clone());
        }
        let mut made = Variables::allocate(self.code()?, None)?;
        // A device variable has no one address for an initialiser to hold. On a GPU too it is null.
        made.publish(0, None);
        Ok(managed.insert(Arc::new(made)).clone())
    }

    /// Its module in a context, made on first use.
    pub fn module(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock();
        if let Some(module) = modules.iter().find(|module| module.instance.context.id == context.id) {
            return Ok(module.clone());
        }
        let settings = |index: usize| self.kernels[index].settings.lock()[context.device.ordinal as usize];
        let (code, managed) = (self.code()?.clone(), self.managed_variables()?);
        let module = Module::instantiate(context.clone(), code, Some(managed), settings)?;
        modules.push(module.clone());
        Ok(module)
    }
}

impl Kernel {
    /// Its library.
    pub fn library(&self) -> Result<Arc<Library>> {
        Ok(self.library.upgrade().ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    /// Its declaration.
    pub fn info(&self) -> &KernelInfo {
        &self.code.entries[self.index].info
    }

    /// Its symbol name.
    pub fn name(&self) -> &CStr {
        &self.code.entries[self.index].name
    }

    /// Its function in a context.
    pub fn function(&self, context: &Arc<Context>) -> Result<Arc<Function>> {
        Ok(self.library()?.module(context)?.functions[self.index].clone())
    }

    /// The value of a `CUfunction_attribute` on a device.
    pub fn attribute(&self, attribute: CUfunction_attribute, device: &Device) -> Result<i32> {
        self.settings.lock()[device.ordinal as usize].get(attribute, &self.code, self.index)
    }

    /// Sets one for all of a device's contexts, except where it has been set on the function itself.
    pub fn set_attribute(&self, attribute: CUfunction_attribute, value: i32, device: &Device) -> Result {
        let library = self.library()?;
        let modules = library.modules.lock();
        self.settings.lock()[device.ordinal as usize].set(attribute, value, self.info())?;
        let mut on_device =
            modules.iter().filter(|module| module.instance.context.device.ordinal == device.ordinal);
        on_device.try_for_each(|module| module.functions[self.index].inherit(attribute, value))
    }
}
