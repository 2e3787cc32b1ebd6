//! Modules: code in one context, with its own variables.

use std::sync::Arc;

use anywarp_ptx::Image;
use anywarp_sys::driver::*;

use super::settings::Settings;
use super::variables::{Variable, Variables};
use super::{Function, ModuleCode};
use crate::{Context, Handle, Result, process};

/// A loaded module.
pub struct Module {
    /// Its functions, in the order of their declarations.
    pub functions: Vec<Arc<Function>>,
    pub(super) instance: Arc<Instance>,
    in_library: bool,
}

/// What a launch needs of its module, and keeps alive after the module is unloaded.
pub(super) struct Instance {
    pub handle: Handle,
    pub context: Arc<Context>,
    pub code: Arc<ModuleCode>,
    pub variables: Variables,
    pub managed: Arc<Variables>,
}

impl Module {
    /// Loads an image into a context.
    pub fn load(context: Arc<Context>, image: &Image) -> Result<Arc<Self>> {
        Self::instantiate(context, ModuleCode::load(image)?, None, |_| Settings::default())
    }

    /// A library's module is given the library's `managed` variables, and any other has its own.
    pub(super) fn instantiate(
        context: Arc<Context>,
        code: Arc<ModuleCode>,
        managed: Option<Arc<Variables>>,
        settings: impl Fn(usize) -> Settings,
    ) -> Result<Arc<Self>> {
        let (mut variables, in_library) = (Variables::allocate(&code, Some(&context))?, managed.is_some());
        let managed = match managed {
            Some(shared) => shared,
            None => {
                let mut own = Variables::allocate(&code, None)?;
                own.publish(variables.base(), Some(&context));
                Arc::new(own)
            }
        };
        variables.publish(managed.base(), Some(&context));
        let instance = Arc::new(Instance { handle: Handle::fresh(), context, code, variables, managed });
        let function = |index| Function::create(instance.clone(), index, settings(index));
        let functions = (0..instance.code.entries.len()).map(function).collect();
        Ok(process().modules.insert(instance.handle, Arc::new(Self { functions, instance, in_library })))
    }

    /// The module with this handle, or its context's sticky error.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let module = process().modules.get(handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        module.instance.context.check()?;
        Ok(module)
    }

    /// Its handle.
    pub fn handle(&self) -> Handle {
        self.instance.handle
    }

    /// Ends the module's handles, once its context's work is done.
    pub fn unload(&self) -> Result {
        if self.in_library {
            refuse!(
                CUDA_ERROR_NOT_PERMITTED,
                "this module belongs to a library\n  help: call cuLibraryUnload"
            );
        }
        // The Vulkan layer's kernels may be waiting for the thread that destroys another module.
        if !self.instance.context.is_isolated() {
            // A failure has been reported already, and does not keep a module loaded.
            let _ = self.instance.context.wait_unseen();
        }
        self.retire();
        Ok(())
    }

    pub(super) fn retire(&self) {
        if process().modules.remove(self.handle()).is_some() {
            self.functions.iter().for_each(|function| function.retire());
            self.instance.variables.withdraw();
            if !self.in_library {
                self.instance.managed.withdraw();
            }
        }
    }

    pub(crate) fn forget(context: &Context) {
        process()
            .modules
            .all()
            .iter()
            .filter(|module| module.instance.context.id == context.id)
            .for_each(|module| module.retire());
        super::Library::forget(context);
    }

    /// The kernel with this symbol name.
    pub fn function(&self, name: &str) -> Result<Arc<Function>> {
        Ok(self.functions[self.instance.code.index(name)?].clone())
    }

    /// The `.global` or `.const` variable with this symbol name.
    pub fn variable(&self, name: &str) -> Result<Variable> {
        let Instance { variables, managed, .. } = &*self.instance;
        Ok(variables.get(name).or_else(|| managed.get(name)).ok_or(CUDA_ERROR_NOT_FOUND)?)
    }
}
