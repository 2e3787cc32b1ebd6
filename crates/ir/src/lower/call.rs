//! Control flow: bodies, jumps, calls and the stack.
//!
//! A call jumps to a copy of the body, which is its own unless the plan says to share one. A shared copy returns
//! through a switch. Around a recursive call, the caller keeps what it still needs on a stack in local memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anywarp_ptx::Module;
use anywarp_ptx::syntax::{Function, Operand, Symbol, Type};

use super::code::Code;
use super::frame::{Frame, Home, cell};
use super::plan::{Plan, Routine, targets};
use super::step::Step;
use super::value::Value;
use super::{LowerError, Lowered, Refusal, builtin, refuse, special, unknown_form};
use crate::annotations::Annotations;
use crate::globals::function_pointer;
use crate::{Globals, Space, Stop, Terminator, Ty, Var};

/// A kernel that needs more variables than this would take too long to compile.
const MAX_VARIABLES: usize = 8 << 20;

/// What all the instructions of a kernel share.
pub(super) struct Context<'a> {
    pub module: &'a Module,
    pub globals: &'a Globals,
    pub plan: &'a Plan,
    pub code: &'a Code,
    /// What a checker is told, if the kernel is for one.
    pub notes: Option<&'a RefCell<Annotations>>,
    /// The carry flag.
    pub carry: Var,
    /// The first free byte of the stack, a multiple of 16.
    stack: Var,
    /// Every copy of a function, in the order in which they are lowered.
    frames: RefCell<Vec<Rc<Frame>>>,
    shared_bodies: RefCell<HashMap<usize, Rc<Frame>>>,
}

impl<'a> Context<'a> {
    pub fn new(
        module: &'a Module,
        globals: &'a Globals,
        plan: &'a Plan,
        code: &'a Code,
        notes: Option<&'a RefCell<Annotations>>,
    ) -> Self {
        let (carry, stack) = (code.variable(Ty::B1), code.variable_with(code.word(plan.stack_start)));
        Self {
            module,
            globals,
            plan,
            code,
            notes,
            carry,
            stack,
            frames: RefCell::default(),
            shared_bodies: RefCell::default(),
        }
    }

    fn parts(&self, function: usize) -> (&'a Function, &'a Routine) {
        (&self.module.functions()[function], &self.plan.routines[&function])
    }

    /// The copy of a function that a new call goes to.
    fn frame(&self, index: usize) -> Rc<Frame> {
        if let Some(frame) = self.shared_bodies.borrow().get(&index) {
            return frame.clone();
        }
        let (function, routine) = self.parts(index);
        let frame = Rc::new(Frame::new(self.code, index, function, routine));
        self.frames.borrow_mut().push(frame.clone());
        if routine.shared_body {
            self.shared_bodies.borrow_mut().insert(index, frame.clone());
        }
        frame
    }

    pub fn lower_kernel(&self) -> Result<(), LowerError> {
        special::clear_reserved_shared(self);
        let kernel = self.frame(self.plan.kernel);
        self.code.builder().jump(kernel.entry);
        let frame = |index: usize| self.frames.borrow().get(index).cloned();
        for frame in (0..).map_while(frame) {
            self.body(&frame)?;
        }
        for frame in self.frames.borrow().iter() {
            let mut builder = self.code.builder();
            builder.enter(frame.exit);
            match frame.returns.borrow().split_last() {
                Some((&last, others)) => builder.switch(frame.return_index, others, last),
                None => builder.end(Terminator::Exit),
            }
        }
        Ok(())
    }

    fn body(&self, frame: &Frame) -> Result<(), LowerError> {
        let (function, _) = self.parts(frame.function);
        self.code.builder().enter(frame.entry);
        for index in 0..=function.body.len() {
            if let Some(&label) = frame.labels.get(&index) {
                self.code.builder().fall_into(label);
            }
            let Some(instruction) = function.body.get(index) else { break };
            self.code.builder().line = self.line(frame.function, index);
            if self.code.builder().var_count() > MAX_VARIABLES {
                return Err(LowerError::at(function.line, &function.name, "it makes the kernel too large"));
            }
            super::instruction(&Step::new(self, frame, index)).map_err(|Refusal(why)| {
                let file = |index: u32| &self.module.files()[index as usize];
                let source_line = instruction.source.map(|at| format!("{}:{}", file(at.file), at.line));
                LowerError::Unsupported {
                    what: instruction.form.text.clone(),
                    why,
                    line: instruction.line,
                    source_line,
                }
            })?;
        }
        self.code.builder().jump(frame.exit);
        Ok(())
    }

    /// Takes `size` bytes from the stack, and returns where they start.
    fn allocate(&self, size: Value<'a>, align: u64) -> Value<'a> {
        let code = self.code;
        let limit = u64::from(self.plan.local_size);
        let top = code.get(self.stack);
        let start =
            code.get(code.variable_with(if align > 16 { (top + (align - 1)) & !(align - 1) } else { top }));
        let end = start + ((size.min(limit + 1, false).to(Ty::B32) + 15) & !15);
        code.stop_when(end.like(limit).less(end, false), Stop::StackOverflow);
        code.set(self.stack, end);
        start
    }
}

pub(super) fn jump(step: &Step<'_>) -> Lowered {
    let (code, frame) = (step.code, step.frame);
    step.take("uni");
    match (step.opcode(), step.operands()) {
        ("bra", [Operand::Label(target)]) => {
            let next = code.block();
            let (target, guard) = (frame.labels[target], step.instruction.guard);
            match guard.map_or((code.truth(true), true), |(reg, wanted)| (step.register(reg), wanted)) {
                (condition, true) => code.branch(condition, target, next),
                (condition, false) => code.branch(condition, next, target),
            }
            code.builder().enter(next);
        }
        ("brx", [index, Operand::BranchTable(table)]) if step.take("idx") => {
            let table = &step.context.parts(frame.function).0.branch_tables[*table];
            let targets: Vec<_> = table.iter().map(|target| frame.labels[target]).collect();
            let (index, outside) = (code.var_of(step.read(index, Type::U32)?), code.block());
            let mut builder = code.builder();
            builder.switch(index, &targets, outside);
            builder.enter(outside);
            builder.stop(Stop::BadTarget);
        }
        ("ret", _) if frame.function != step.context.plan.kernel => code.builder().jump(frame.exit),
        ("ret" | "exit", _) => code.builder().end(Terminator::Exit),
        ("trap" | "brkpt", _) => code.builder().stop(Stop::Trap),
        _ => return unknown_form(),
    }
    Ok(())
}

pub(super) fn stack(step: &Step<'_>) -> Lowered {
    let (context, ty) = (step.context, step.ty(&[Type::U32, Type::U64])?);
    match step.opcode() {
        "stacksave" => step.result(step.code.get(context.stack)),
        "stackrestore" => {
            step.set(context.stack, step.source(0, ty)?.to(Ty::B32));
            Ok(())
        }
        _ => match step
            .operands()
            .get(2)
            .map_or(Ok(Some(8)), |align| step.read(align, Type::U32).map(Value::known))?
        {
            Some(align) if align.is_power_of_two() && align <= 1 << 23 => {
                step.result(context.allocate(step.source(1, ty)?, align))
            }
            _ => refuse("its alignment is not a constant power of two up to 2^23"),
        },
    }
}

pub(super) fn call(step: &Step<'_>) -> Lowered {
    let code = step.code;
    step.take("uni");
    let Some((_, callee, _)) = step.instruction.as_call() else { return unknown_form() };
    if let Operand::Symbol(Symbol::Function(callee), _) = callee {
        return call_function(step, *callee);
    }
    let (pointer, after) = (step.read(callee, Type::U64)?, code.block());
    let caller = step.context.parts(step.frame.function).0;
    for callee in targets(step.context.module, caller, step.instruction) {
        code.when(pointer.equals(function_pointer(callee)), || {
            call_function(step, callee).inspect(|()| code.builder().jump(after))
        })?;
    }
    code.builder().stop(Stop::BadTarget);
    code.builder().enter(after);
    Ok(())
}

/// The width and offset of each piece in which a value of this size is passed.
fn pieces(size: u32) -> impl Iterator<Item = (Ty, u32)> {
    (0..size).step_by(8).map(move |offset| (cell(size), offset))
}

/// Reads a parameter, result or argument of `size` bytes into new variables.
fn fetch<'a>(code: &'a Code, frame: &Frame, operand: &Operand, size: u32) -> Lowered<Vec<Value<'a>>> {
    let values = match operand {
        Operand::Symbol(Symbol::Slot(slot), 0) => {
            pieces(size).map(|(ty, offset)| frame.read(code, *slot, offset, ty)).collect::<Lowered<_>>()?
        }
        Operand::Constant(constant) if size <= 8 => {
            vec![code.constant(cell(size), constant.to_bits(if size == 8 { Type::B64 } else { Type::B32 }))]
        }
        _ => {
            let parts: Vec<_> = registers(frame, operand)?.iter().map(|&var| code.get(var)).collect();
            let ty = cell(size);
            parts
                .chunks((ty.bytes() / parts[0].ty.bytes()) as usize)
                .map(|parts| Value::join(parts, ty))
                .collect()
        }
    };
    Ok(values.into_iter().map(|value: Value<'a>| code.get(code.variable_with(value))).collect())
}

/// The counterpart of [`fetch`].
fn deliver(code: &Code, frame: &Frame, operand: &Operand, values: &[Value<'_>]) -> Lowered {
    match operand {
        Operand::Sink => {}
        Operand::Symbol(Symbol::Slot(slot), 0) => {
            (0..)
                .step_by(8)
                .zip(values)
                .try_for_each(|(offset, &value)| frame.write(code, *slot, offset, value))?;
        }
        _ => {
            let vars = registers(frame, operand)?;
            let ty = code.get(vars[0]).ty;
            let parts = values.iter().flat_map(|value| value.split(ty));
            vars.iter().zip(parts).for_each(|(&var, part)| code.set(var, part));
        }
    }
    Ok(())
}

/// The variables of a register, or of a vector of like registers.
fn registers(frame: &Frame, operand: &Operand) -> Lowered<Vec<Var>> {
    let mut vars = Vec::new();
    for element in super::step::elements(operand) {
        let Operand::Reg(reg) = element else {
            return refuse("one of its arguments is of a kind that it cannot pass");
        };
        vars.extend(frame.register(*reg));
    }
    if vars.is_empty() { unknown_form() } else { Ok(vars) }
}

fn call_function(step: &Step<'_>, callee: usize) -> Lowered {
    let (context, code) = (step.context, step.code);
    let Some((results, _, arguments)) = step.instruction.as_call() else { return unknown_form() };
    let function = &context.module.functions()[callee];
    let size = |formal| function.size_of(formal).unwrap_or(0);
    if function.params.iter().any(|formal| size(formal) == 0) {
        return refuse(format!("`{}` has a parameter of unknown length", function.name));
    }
    // Numba declares every external function with a result. One that has none leaves it unset.
    let results = if function.results.is_empty() { &[] } else { results };
    if !function.accepts(context.parts(step.frame.function).0, results, arguments) {
        return refuse(format!("its arguments do not match the definition of `{}`", function.name));
    }
    let given = arguments
        .iter()
        .zip(&function.params)
        .map(|(actual, formal)| fetch(code, step.frame, actual, size(formal)));
    let given = given.collect::<Lowered<Vec<_>>>()?;
    let returned = if function.defined {
        enter_and_return(step, callee, &given)?
    } else {
        let sizes: Vec<_> = function.results.iter().map(size).collect();
        builtin::call(code, &function.name, &given.concat(), &sizes)?
            .into_iter()
            .map(|value| vec![value])
            .collect()
    };
    results.iter().zip(&returned).try_for_each(|(result, values)| deliver(code, step.frame, result, values))
}

fn enter_and_return<'a>(
    step: &Step<'a>,
    callee: usize,
    given: &[Vec<Value<'a>>],
) -> Lowered<Vec<Vec<Value<'a>>>> {
    let (context, code) = (step.context, step.code);
    let (function, routine) = context.parts(callee);
    let frame = context.frame(callee);
    let recursive = routine.cycle.is_some() && routine.cycle == context.parts(step.frame.function).1.cycle;
    let saved = if recursive { kept_across(step) } else { Vec::new() };
    let place = |var: Var| cell(code.get(var).ty.bytes());
    // The widest come first, so each is aligned.
    let mut offsets = vec![0];
    saved.iter().for_each(|&var| offsets.push(offsets[offsets.len() - 1] + u64::from(place(var).bytes())));
    let saved_size = offsets[saved.len()].next_multiple_of(16);
    if recursive {
        let area = context.allocate(code.constant(Ty::B32, saved_size), 16);
        saved
            .iter()
            .zip(&offsets)
            .for_each(|(&var, &at)| code.store(Space::Local, area + at, code.get(var).to(place(var))));
    }

    if routine.allocates {
        code.set(frame.entry_stack, code.get(context.stack));
    }
    if let Some(base) = frame.base.filter(|_| routine.size > 0) {
        code.set(base, context.allocate(code.constant(Ty::B64, routine.size), routine.align));
    }
    function
        .params
        .iter()
        .zip(given)
        .try_for_each(|(formal, values)| deliver(code, &frame, formal, values))?;
    let resume = code.block();
    code.set(frame.return_index, code.word(frame.returns.borrow().len() as u32));
    frame.returns.borrow_mut().push(resume);
    code.builder().jump(frame.entry);

    code.builder().enter(resume);
    let results = function
        .results
        .iter()
        .map(|formal| fetch(code, &frame, formal, function.size_of(formal).unwrap_or(0)));
    let results = results.collect::<Lowered<_>>()?;
    if routine.allocates {
        code.set(context.stack, code.get(frame.entry_stack) - saved_size);
    }
    for (&var, &at) in saved.iter().zip(&offsets) {
        code.set(var, code.load(Space::Local, code.get(context.stack) + at, place(var)).to(code.get(var).ty));
    }
    Ok(results)
}

/// The caller's variables that a recursive call could overwrite and that it still needs, widest first.
fn kept_across(step: &Step<'_>) -> Vec<Var> {
    let frame = step.frame;
    let (function, routine) = step.context.parts(frame.function);
    let mut vars = vec![frame.return_index, frame.entry_stack];
    vars.extend(frame.base.filter(|_| routine.size > 0));
    vars.extend(routine.live.get(&step.index).into_iter().flatten().flat_map(|&reg| frame.register(reg)));
    for (slot, home) in frame.homes.iter().enumerate() {
        let is_formal = function
            .params
            .iter()
            .chain(&function.results)
            .any(|formal| formal.symbol() == Some(Symbol::Slot(slot)));
        let mentions = &frame.facts.mentions[slot];
        if let Home::Cells(cells) = home
            && (is_formal || mentions.start < step.index && step.index + 1 < mentions.end)
        {
            vars.extend(cells);
        }
    }
    vars.sort_by_key(|&var| std::cmp::Reverse(step.code.get(var).ty));
    vars
}
