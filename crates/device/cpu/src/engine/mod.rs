//! Choosing an engine for a kernel, and running its grid on every core.

pub(crate) mod pool;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Once};

use anywarp_exec::{Census, Fault, Grid, Job, Program};
use anywarp_interp::Interpreter;
use anywarp_ir::{Kernel, WARP};
use anywarp_jit::cache::Cache;
use anywarp_jit::{Compiled, Options};
use anywarp_launch::Dim3;
use parking_lot::Mutex;

use crate::host::Addresses;
use crate::progress::Task;
use crate::trace::{self, Work};
use crate::{Platform, report};

/// A launch is brief if its warps run no more instructions than this in all, which takes about a microsecond or two.
const BRIEF_LAUNCH: u64 = 2048;
/// It must also be this short, so that its spills fit on the stack of any thread.
const BRIEF_KERNEL: usize = 256;

/// Which engine runs kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Engine {
    /// The JIT, or the interpreter where the JIT cannot compile.
    #[default]
    Auto,
    /// The interpreter.
    Interp,
    /// The JIT alone: a kernel that it cannot compile is not launched.
    Jit,
}

impl std::str::FromStr for Engine {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "" | "auto" => Ok(Self::Auto),
            "interp" => Ok(Self::Interp),
            "jit" => Ok(Self::Jit),
            _ => Err(format!("`{name}` is not an engine; the engines are `jit` and `interp`")),
        }
    }
}

type Programs = HashMap<(Dim3, Engine), Arc<dyn Program>>;

/// A lowered kernel, with its program for each block size that it has been launched with.
pub struct KernelCode {
    kernel: Arc<Kernel>,
    programs: Mutex<Programs>,
}

impl KernelCode {
    /// Takes a kernel, and prepares nothing yet.
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel: Arc::new(kernel), programs: Mutex::default() }
    }

    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The program for blocks of this size, compiled on first use. Only [`Engine::Jit`] can fail, giving the reason.
    pub fn prepare(&self, block: Dim3, engine: Engine) -> Result<Arc<dyn Program>, String> {
        let mut programs = self.programs.lock();
        if let Some(program) = programs.get(&(block, engine)) {
            return Ok(Arc::clone(program));
        }
        let program = match engine {
            Engine::Interp => self.interpret(block),
            Engine::Jit => {
                self.compile(block).map_err(|error| format!("the JIT cannot compile it: {error}"))?
            }
            Engine::Auto => self.compile(block).unwrap_or_else(|error| {
                static SAID: Once = Once::new();
                SAID.call_once(|| {
                    report::say(&format!("interpreting kernels, which is much slower, because {error}"))
                });
                self.interpret(block)
            }),
        };
        programs.insert((block, engine), Arc::clone(&program));
        Ok(program)
    }

    fn interpret(&self, block: Dim3) -> Arc<dyn Program> {
        Arc::new(Interpreter::new(Arc::clone(&self.kernel), block))
    }

    fn compile(&self, block: Dim3) -> Result<Arc<dyn Program>, String> {
        static OPTIONS: LazyLock<Options> =
            LazyLock::new(|| Options { cache: Cache::from_env(report::say), ..Options::from_env() });
        Addresses::require("compiling", |_| Addresses::FOR_COMPILING)?;
        let name = &self.kernel.name;
        let _span = trace::in_call(|| Work::Compile { kernel: name.clone(), block: block.to_array() });
        let (_progress, _pause) = (Task::compiling(name), crate::pace::Pause::new());
        match Compiled::new(&self.kernel, block, &OPTIONS) {
            Ok(compiled) => Ok(Arc::new(compiled)),
            Err(anywarp_jit::Error::Exiting) => Ok(self.interpret(block)),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Whether a launch is sure to end sooner than it could be handed to another thread.
pub fn is_brief(program: &dyn Program, grid: Dim3) -> bool {
    let plan = program.plan();
    let warps = grid.volume().saturating_mul(plan.threads().div_ceil(WARP as u32).into());
    plan.longest_path
        .is_some_and(|steps| steps <= BRIEF_KERNEL && warps.saturating_mul(steps as u64 + 1) <= BRIEF_LAUNCH)
}

/// Runs a launch to its end, on this thread and on any of the pool's that are free.
pub fn run(program: &dyn Program, job: &Job<'_>, census: Option<&Census>) -> Result<(), Fault> {
    let grid = Grid::new(program, *job, Platform::started().workers).answering(census);
    if is_brief(program, job.grid) {
        grid.work();
    } else {
        pool::work_together(&grid);
    }
    grid.finish()
}
