//! Lowers one kernel of a PTX module to the core IR.
//!
//! [`plan`] decides how each reachable function is called and where its memory is, [`context`] lays down the bodies,
//! and each instruction goes through [`instruction`] to the file for its family. A family takes the modifiers that
//! it understands from the [`Step`], and whatever is left refuses the kernel.
//!
//! This crate may use `ptx` and `ir`.
#![forbid(unsafe_code)]

mod annotate;
pub mod annotations;
mod approx;
mod atomic;
mod bits;
mod builtin;
mod call;
mod compare;
mod context;
mod convert;
mod depth;
mod error;
mod facts;
mod float;
mod flow;
mod format;
mod frame;
mod fusion;
mod globals;
mod integer;
mod jump;
mod kept;
mod limits;
mod matrix;
mod memory;
mod plan;
mod pure;
mod rounding;
mod special;
mod stack;
mod step;
mod sync;
mod texture;
mod transfer;
mod value;
mod video;
mod writer;

use std::cell::RefCell;

use anywarp_ir::Kernel;
use anywarp_launch::InputLimit;
use anywarp_ptx::Module;

use crate::annotations::Annotations;
pub use crate::error::LowerError;
pub use crate::globals::{Global, Globals};
use crate::step::Step;

/// CUDA's default for `cudaLimitStackSize`.
const DEFAULT_STACK_LIMIT: u32 = 1024;

/// Why lowering stops at the instruction at hand.
enum Refusal {
    Unsupported(String),
    TooLarge(&'static InputLimit),
}

impl From<&'static InputLimit> for Refusal {
    fn from(limit: &'static InputLimit) -> Self {
        Self::TooLarge(limit)
    }
}

type Lowered<T = ()> = Result<T, Refusal>;

fn refuse<T>(why: impl Into<String>) -> Lowered<T> {
    Err(Refusal::Unsupported(why.into()))
}

/// For types, modifiers or operands that do not go together.
fn unknown_form<T>() -> Lowered<T> {
    refuse("anywarp knows no such form of this instruction")
}

/// Lowers the kernel with this symbol name, and everything that it calls.
pub fn lower(module: &Module, globals: &Globals, kernel: &str) -> Result<Kernel, LowerError> {
    lower_with_stack(module, globals, kernel, DEFAULT_STACK_LIMIT)
}

/// Like [`lower`], with room for the recursion and `alloca` that fit a GPU's stack of `stack_limit` bytes.
pub fn lower_with_stack(
    module: &Module,
    globals: &Globals,
    kernel: &str,
    stack_limit: u32,
) -> Result<Kernel, LowerError> {
    lower_noting(module, globals, kernel, stack_limit, None)
}

/// Like [`lower_with_stack`], for a checker: see [`Annotations`].
pub fn lower_annotated(
    module: &Module,
    globals: &Globals,
    kernel: &str,
    stack_limit: u32,
) -> Result<(Kernel, Annotations), LowerError> {
    let notes = RefCell::default();
    let kernel = lower_noting(module, globals, kernel, stack_limit, Some(&notes))?;
    Ok((kernel, notes.into_inner()))
}

fn lower_noting(
    module: &Module,
    globals: &Globals,
    kernel: &str,
    stack_limit: u32,
    notes: Option<&RefCell<Annotations>>,
) -> Result<Kernel, LowerError> {
    let index = module.kernel_index(kernel).ok_or_else(|| LowerError::NoSuchKernel(kernel.into()))?;
    let plan = plan::Plan::new(module, index, stack_limit)?;
    let param_size = module.kernel(kernel).map_or(0, |info| info.signature.size());
    let code = writer::Writer::new(kernel, param_size);
    context::Context::new(module, globals, &plan, &code, notes).lower_kernel()?;
    Ok(code.finish(plan.shared_size, plan.local_size)?)
}

type Family = for<'a> fn(&Step<'a>) -> Lowered;

/// The family of an instruction that only computes values, so that a guard can be a choice of results.
fn computation(step: &Step<'_>) -> Option<Family> {
    let float = step.types().first().is_some_and(|ty| ty.is_float());
    Some(match step.opcode() {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if float => float::arithmetic,
        "abs" | "neg" | "copysign" if float => float::sign,
        "min" | "max" if float => float::extreme,
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => approx::function,
        "add" | "sub" | "addc" | "subc" => integer::add,
        "mul" | "mad" | "madc" | "mul24" | "mad24" => integer::multiply,
        "div" | "rem" | "min" | "max" | "abs" | "neg" | "sad" => integer::simple,
        "dp4a" | "dp2a" => integer::dot,
        "and" | "or" | "xor" | "not" | "cnot" => bits::logic,
        "lop3" => bits::lop3,
        "shl" | "shr" | "shf" => bits::shift,
        "popc" | "clz" | "brev" | "bfind" | "fns" => bits::count,
        "bfe" | "bfi" | "bmsk" | "szext" => bits::field,
        "prmt" => bits::permute,
        "setp" | "set" => compare::set,
        "selp" | "slct" => compare::select,
        "testp" => compare::classify,
        "cvt" => convert::convert,
        "mov" => memory::mov,
        "cvta" | "isspacep" | "mapa" | "getctarank" => memory::address,
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => video::scalar,
        "vmad" => video::multiply_add,
        simd if simd.starts_with('v') && simd.ends_with(['2', '4']) => video::simd,
        _ => return None,
    })
}

/// The family of an instruction that has an effect.
fn effect(step: &Step<'_>) -> Lowered<Family> {
    Ok(match step.opcode() {
        "st" | "red" if step.instruction.form.has("async") => transfer::store,
        "st" if step.instruction.form.has("bulk") => return refuse("it needs a device after sm_90"),
        "ld" | "ldu" => memory::load,
        "st" => memory::store,
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => memory::hint,
        "atom" | "red" => atomic::atomic,
        "bar" | "barrier" => sync::barrier,
        "membar" | "fence" => sync::fence,
        "shfl" => sync::shuffle,
        "vote" | "match" | "redux" | "elect" | "activemask" => sync::collective,
        "nanosleep" | "griddepcontrol" | "pmevent" | "setmaxnreg" => sync::schedule,
        "mbarrier" => transfer::mbarrier,
        "cp" => transfer::copy,
        "ldmatrix" | "stmatrix" | "movmatrix" => matrix::tiles,
        "mma" | "wmma" => matrix::multiply,
        "call" => call::call,
        "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" => jump::jump,
        "alloca" | "stacksave" | "stackrestore" => stack::stack,
        "tex" | "tld4" => texture::sample,
        "txq" | "suq" => texture::query,
        "suld" | "sust" => texture::surface,
        "wgmma" => {
            return refuse("warpgroup products are not supported: compile for sm_80, which uses `mma`");
        }
        _ => return refuse("this instruction is not supported"),
    })
}

fn instruction(step: &Step<'_>) -> Lowered {
    if !step.instruction.is_known {
        return refuse(
            "anywarp knows the instructions of PTX 9.0 for targets up to sm_90a, and this is not one",
        );
    }
    let guard = step.guard();
    if let Some(address) = step.note_local_variable() {
        return step.result(address).and_then(|()| step.commit(guard));
    }
    if let Some(family) = computation(step) {
        family(step)?;
        return step.commit(guard);
    }
    let family = effect(step)?;
    let run = || family(step).and_then(|()| step.commit(None));
    match guard {
        Some(guard) if step.opcode() != "bra" => step.code.when(guard, run),
        _ => run(),
    }
}
