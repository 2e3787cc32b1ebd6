//! Modules: code in one context, with its own variables.

use std::sync::Arc;

use anywarp_ir::Global;
use anywarp_ptx::Image;
use anywarp_sys::driver::*;

use super::settings::Settings;
use super::{Code, Function};
use crate::handle::Table;
use crate::memory::Block;
use crate::{Allocation, Context, Handle, Kind, Platform, Result, watch};

static MODULES: Table<Arc<Module>> = Table::new();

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
    pub code: Arc<Code>,
    pub variables: Block,
}

/// A module's variable.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// Its address.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Whether it is `__managed__`.
    pub managed: bool,
}

impl Instance {
    fn variable(&self, name: &str) -> Option<Variable> {
        let Global { offset, size, managed } = self.code.globals.get(name)?;
        Some(Variable { address: self.variables.address + offset, size, managed })
    }

    /// Those that have a name and bytes.
    fn variables(&self) -> impl Iterator<Item = Variable> {
        let named = self.code.ptx.variables().iter().filter_map(|variable| self.variable(&variable.name));
        named.filter(|variable| variable.size > 0)
    }
}

impl Module {
    /// Loads an image into a context.
    pub fn load(context: Arc<Context>, image: &Image) -> Result<Arc<Self>> {
        Self::instantiate(context, Code::load(image)?, false, |_| Settings::default())
    }

    pub(super) fn instantiate(
        context: Arc<Context>,
        code: Arc<Code>,
        in_library: bool,
        settings: impl Fn(usize) -> Settings,
    ) -> Result<Arc<Self>> {
        let mut variables = Block::aligned(code.globals.size(), code.globals.align())?;
        code.globals.initialise(&code.ptx, variables.address, variables.zeroed());
        let instance = Arc::new(Instance { handle: Handle::fresh(), context, code, variables });
        let (owner, device) = (instance.context.handle, instance.context.device.ordinal);
        for Variable { address, size, managed } in instance.variables() {
            Platform::started().memory.insert(Allocation::new(
                address,
                size,
                Kind::Variable { managed },
                owner,
                device,
            ));
        }
        if let Some(checker) = watch::checker() {
            for variable in instance.code.ptx.variables() {
                if let Some(place) = instance.code.globals.get(&variable.name) {
                    checker.named(instance.variables.address + place.offset, &variable.name);
                }
            }
        }
        let function = |index| Function::create(instance.clone(), index, settings(index));
        let functions = (0..instance.code.entries.len()).map(function).collect();
        Ok(MODULES.insert(instance.handle, Arc::new(Self { functions, instance, in_library })))
    }

    /// The module with this handle, or its context's sticky error.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let module = MODULES.get(handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        module.instance.context.check()?;
        Ok(module)
    }

    /// Its handle.
    pub fn handle(&self) -> Handle {
        self.instance.handle
    }

    /// Ends the module's handles. Launches that are queued still run.
    pub fn unload(&self) -> Result {
        if self.in_library {
            refuse!(
                CUDA_ERROR_NOT_PERMITTED,
                "this module belongs to a library\n  help: call cuLibraryUnload"
            );
        }
        self.retire();
        Ok(())
    }

    pub(super) fn retire(&self) {
        if MODULES.remove(self.handle()).is_some() {
            self.functions.iter().for_each(|function| function.retire());
            for variable in self.instance.variables() {
                let _ = Platform::started().memory.remove(variable.address);
            }
        }
    }

    pub(crate) fn forget(context: &Context) {
        MODULES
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
        Ok(self.instance.variable(name).ok_or(CUDA_ERROR_NOT_FOUND)?)
    }
}
