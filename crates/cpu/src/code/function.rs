//! Functions: kernels in one context, and their attributes.

use std::ffi::CStr;
use std::sync::Arc;

use anywarp_launch::{Arguments, Dim3, KernelInfo, KernelSettings, LaunchConfig, Occupancy};
use anywarp_ptx::syntax::Space;
use anywarp_sys::driver::*;
use parking_lot::Mutex;

use super::module::Instance;
use super::{Code, Kernel};
use crate::engine::KernelCode;
use crate::handle::Table;
use crate::{Context, Handle, Launch, Platform, Result, ensure};

static FUNCTIONS: Table<Arc<Function>> = Table::new();

/// What the device reports for each thread: the most that never limits occupancy.
const REGISTERS: i32 = 32;
/// The most argument bytes that a kernel can have.
const MAX_ARGUMENTS: usize = 32764;

/// The attributes that a program can set.
#[derive(Clone, Copy, Default)]
pub(super) struct Settings {
    rules: KernelSettings,
    carveout: Option<i32>,
    cluster_scheduling: i32,
}

impl Settings {
    pub fn get(&self, attribute: CUfunction_attribute, code: &Code, index: usize) -> Result<i32> {
        let (platform, kernel) = (Platform::started(), &code.entries[index].info);
        let cluster = self.rules.cluster(kernel).map_or([0; 3], Dim3::to_array);
        Ok(match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => {
                Occupancy { kernel, settings: &self.rules, limits: &platform.limits }.max_threads() as i32
            }
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => kernel.static_shared as i32,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => {
                let constants = code.ptx.variables().iter().filter(|variable| variable.space == Space::Const);
                constants.map(|variable| variable.size as i32).sum()
            }
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => {
                let slots = code.ptx.functions()[code.entries[index].function].slots.iter();
                slots.filter(|slot| slot.space == Space::Local).map(|slot| slot.size as i32).sum()
            }
            CU_FUNC_ATTRIBUTE_NUM_REGS => REGISTERS,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => code.ptx.target().capability as i32,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => platform.arch.number() as i32,
            CU_FUNC_ATTRIBUTE_CACHE_MODE_CA => 0,
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => kernel.explicit_cluster.into(),
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                self.rules.dynamic_shared_limit(kernel, &platform.limits) as i32
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => self.carveout.unwrap_or(-1),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..=CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => {
                cluster[(attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) as usize] as i32
            }
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => self.rules.non_portable_cluster.into(),
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => self.cluster_scheduling,
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        })
    }

    pub fn set(&mut self, attribute: CUfunction_attribute, value: i32, kernel: &KernelInfo) -> Result {
        match (attribute, value) {
            (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0..) => {
                if let Err(reason) = self.rules.opt_in(value as u32, kernel, &Platform::started().limits) {
                    let (name, help) = (kernel.display_name(), reason.help());
                    refuse!(
                        reason.code(),
                        "cannot raise the shared memory of `{name}`: {reason}\n  help: {help}"
                    );
                }
            }
            (CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, -1..=100) => self.carveout = Some(value),
            (CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..=CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, 0..) => {
                let axis = (attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) as usize;
                ensure(
                    kernel.required_cluster.is_none_or(|compiled| compiled.to_array()[axis] == value as u32),
                )?;
                self.rules.required_cluster[axis] = value as u32;
            }
            (CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, _) => {
                self.rules.non_portable_cluster = value != 0
            }
            (CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 0..=2) => {
                self.cluster_scheduling = value
            }
            _ => refuse!(CUDA_ERROR_INVALID_VALUE, "function attribute {attribute} cannot be set to {value}"),
        }
        Ok(())
    }
}

/// What `cuFuncSetBlockShape`, `cuParamSetv` and their kin have set for the next `cuLaunchGrid`.
struct Staged {
    config: LaunchConfig,
    bytes: Vec<u8>,
    size: usize,
}

/// A kernel in one context.
pub struct Function {
    /// Its handle.
    pub handle: Handle,
    instance: Arc<Instance>,
    index: usize,
    /// With a bit for each attribute set on the function itself, which then ignores its library's kernel.
    settings: Mutex<(Settings, u32)>,
    staged: Mutex<Option<Box<Staged>>>,
}

impl Function {
    pub(super) fn create(instance: Arc<Instance>, index: usize, settings: Settings) -> Arc<Self> {
        let (handle, settings) = (Handle::fresh(), Mutex::new((settings, 0)));
        FUNCTIONS
            .insert(handle, Arc::new(Self { handle, instance, index, settings, staged: Mutex::default() }))
    }

    /// The function with this handle.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        Ok(FUNCTIONS.get(handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    /// The function with this handle, or that of the library's kernel with this handle in `context`.
    pub fn resolve(handle: Handle, context: impl FnOnce() -> Result<Arc<Context>>) -> Result<Arc<Self>> {
        if let Some(function) = FUNCTIONS.get(handle) {
            return Ok(function);
        }
        match Kernel::find(handle) {
            Ok(kernel) => kernel.function(&context()?),
            Err(_) => refuse!(
                CUDA_ERROR_INVALID_HANDLE,
                "{:#x} is not a kernel, or its module has been unloaded",
                handle.0
            ),
        }
    }

    pub(super) fn retire(&self) {
        FUNCTIONS.remove(self.handle);
    }

    /// Its declaration.
    pub fn info(&self) -> &KernelInfo {
        &self.instance.code.entries[self.index].info
    }

    /// Its symbol name.
    pub fn name(&self) -> &CStr {
        &self.instance.code.entries[self.index].name
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.instance.context
    }

    /// The handle of its module.
    pub fn module(&self) -> Handle {
        self.instance.handle
    }

    /// Lowers it, which fails with the reason if the device cannot run it.
    pub fn load(&self) -> Result {
        self.code().map(drop)
    }

    /// Whether it has been lowered.
    pub fn is_loaded(&self) -> bool {
        self.instance.code.entries[self.index].lowered.lock().iter().any(|(_, code)| code.is_ok())
    }

    pub(crate) fn code(&self) -> Result<Arc<KernelCode>> {
        self.instance.code.lowered(self.index, self.context().limit(CU_LIMIT_STACK_SIZE)? as u32)
    }

    pub(crate) fn checked_code(&self) -> Result<Arc<anywarp_check::Code>> {
        self.instance.code.checked(self.index, self.context().limit(CU_LIMIT_STACK_SIZE)? as u32)
    }

    pub(crate) fn module_base(&self) -> u64 {
        self.instance.variables.address
    }

    /// Calls `ask` with what the rules and occupancy need to know.
    pub fn occupancy<T>(&self, ask: impl FnOnce(Occupancy) -> T) -> T {
        let settings = self.settings.lock().0.rules;
        ask(Occupancy { kernel: self.info(), settings: &settings, limits: &Platform::started().limits })
    }

    /// The value of a `CUfunction_attribute`.
    pub fn attribute(&self, attribute: CUfunction_attribute) -> Result<i32> {
        self.settings.lock().0.get(attribute, &self.instance.code, self.index)
    }

    /// Sets one.
    pub fn set_attribute(&self, attribute: CUfunction_attribute, value: i32) -> Result {
        let (settings, own) = &mut *self.settings.lock();
        settings.set(attribute, value, self.info()).map(|()| *own |= 1 << attribute)
    }

    /// Takes a valid attribute from its library's kernel.
    pub(super) fn inherit(&self, attribute: CUfunction_attribute, value: i32) -> Result {
        let (settings, own) = &mut *self.settings.lock();
        if *own & 1 << attribute == 0 { settings.set(attribute, value, self.info()) } else { Ok(()) }
    }

    fn stage<T>(&self, change: impl FnOnce(&mut Staged) -> T) -> T {
        let fresh = || Box::new(Staged { config: LaunchConfig::new(1, 1), bytes: Vec::new(), size: 0 });
        change(self.staged.lock().get_or_insert_with(fresh))
    }

    /// Changes the block or the shared memory of the old launch calls, if the rules allow the result.
    pub fn stage_config(&self, change: impl FnOnce(&mut LaunchConfig)) -> Result {
        self.stage(|staged| {
            let mut config = staged.config;
            change(&mut config);
            let checked = self.occupancy(|on| config.check(on.kernel, on.settings, on.limits));
            // The grid is not known yet, so the rules about clusters must wait.
            match checked {
                Err(refusal) if refusal.reason.code() != CUDA_ERROR_INVALID_CLUSTER_SIZE => {
                    return Err(refusal.into());
                }
                _ => staged.config = config,
            }
            Ok(())
        })
    }

    /// Writes some of their argument bytes.
    pub fn stage_bytes(&self, offset: usize, bytes: &[u8]) -> Result {
        let end = offset.saturating_add(bytes.len());
        ensure(end <= MAX_ARGUMENTS)?;
        self.stage(|staged| {
            staged.bytes.resize(end.max(staged.bytes.len()), 0);
            staged.bytes[offset..end].copy_from_slice(bytes);
        });
        Ok(())
    }

    /// Sets how many argument bytes they pass.
    pub fn stage_size(&self, size: usize) -> Result {
        self.stage_bytes(size, &[])?;
        self.stage(|staged| staged.size = size);
        Ok(())
    }

    /// The launch that has been staged, on this grid.
    pub fn staged_launch(self: &Arc<Self>, grid: Dim3) -> Result<Launch> {
        let (config, arguments): (_, Result<Arguments>) = self.stage(|staged| {
            let arguments = Launch::packed(self.info(), staged.size, || &staged.bytes[..staged.size]);
            (LaunchConfig { grid, ..staged.config }, arguments)
        });
        Launch::new(self.clone(), config, arguments?)
    }
}
