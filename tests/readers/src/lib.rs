//! Gives the readers of PTX and fatbins damaged, huge and hostile input. The tests themselves are in `tests/`.
//!
//! This crate may use any other.

pub mod container;
pub mod mutate;
pub mod samples;
pub mod shapes;

use anywarp_engine_tests::{Engine, TestDevice, run};
use anywarp_exec::Job;
use anywarp_ir::{BuildError, Kernel};
use anywarp_launch::Dim3;
use anywarp_lower::{Globals, LowerError, lower, lower_annotated};
use anywarp_ptx::{Image, Module};

/// The bytes of variables, and of other memory, that a kernel is given.
const ROOM: usize = 1 << 20;

/// How many inputs got through each stage.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reached {
    /// Modules that loaded.
    pub loaded: usize,
    /// Kernels that an engine took.
    pub prepared: usize,
}

/// Takes a file as far as it will go: each kernel in it is lowered and prepared, and run if it is sure to end.
///
/// # Panics
/// If anything on the way does, or makes code that breaks the IR's rules. Errors and faults are fine.
pub fn exercise(file: &[u8], engine: Engine, reached: &mut Reached) {
    let images = Image::all_in_file(file).unwrap_or_default();
    for module in images.iter().filter_map(|image| Module::load(image, 90).map_err(|it| it.to_string()).ok())
    {
        reached.loaded += 1;
        let globals = Globals::new(&module);
        for name in module.kernels().map(|kernel| &kernel.name) {
            let annotated = lower_annotated(&module, &globals, name, 1024).map(|(kernel, _)| kernel);
            match annotated.and_then(|_| lower(&module, &globals, name)) {
                Ok(kernel) => {
                    launch(&module, &globals, &kernel, engine);
                    reached.prepared += 1;
                }
                Err(error) => {
                    assert!(!matches!(error, LowerError::Build(BuildError::Malformed { .. })), "{error}")
                }
            }
        }
    }
}

fn launch(module: &Module, globals: &Globals, kernel: &Kernel, engine: Engine) {
    let program = engine.prepare(kernel, Dim3::new(34, 1, 1));
    let mut blocks = kernel.blocks.iter().enumerate();
    let loops = blocks.any(|(index, block)| block.end.targets().iter().any(|target| target.index() <= index));
    if loops || globals.size() > ROOM as u64 {
        return;
    }
    let device = TestDevice::new(2 * ROOM);
    let mut variables = vec![0; globals.size() as usize];
    let module_base = device.arena().start;
    globals.initialise(module, module_base, &mut variables);
    device.upload(&variables);
    let pointer = (module_base + ROOM as u64).to_le_bytes();
    let params: Vec<_> = pointer.into_iter().cycle().take(kernel.param_size as usize).collect();
    _ = run(&*program, Job { module_base, ..device.job(Dim3::ONE, &params) }, 1);
}

/// A PTX text with these statements.
pub fn ptx(statements: &str) -> String {
    format!(".version 8.7\n.target sm_90\n.address_size 64\n{statements}")
}
