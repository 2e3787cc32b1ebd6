//! Decides, before any code is made, how each function that a kernel reaches is called and where its memory is.

use std::collections::HashMap;
use std::rc::Rc;

use anywarp_ptx::syntax::{Function, Instruction, Operand, Reg, Symbol};
use anywarp_ptx::{Module, SharedLayout};

use super::LowerError;
use super::facts::{Facts, live_across_calls};
use super::special::{RESERVED_SHARED, is_reserved_shared};

/// Inlining stops short of a kernel with more PTX instructions than this.
const INLINING_BUDGET: u64 = 100_000;
/// The most local memory that CUDA gives a thread.
const MAX_LOCAL: u64 = 512 << 10;
/// A frame here also holds the registers that a GPU would keep, so the stack is this many times a GPU's.
const STACK_FACTOR: u64 = 16;

pub(super) struct Routine {
    pub facts: Rc<Facts>,
    /// Whether all calls share one copy of the body.
    pub shared_body: bool,
    /// The cycle of calls that it is on, if it is recursive.
    pub cycle: Option<usize>,
    /// The registers to save around each call, if it is recursive.
    pub live: HashMap<usize, Vec<Reg>>,
    /// Where each slot that is in memory starts in its frame.
    pub offsets: Vec<u64>,
    pub size: u64,
    pub align: u64,
    /// Where its frame starts, unless it is recursive.
    pub base: u64,
    /// Whether it moves the stack pointer.
    pub allocates: bool,
    /// The functions with a body that it calls, once for each call.
    callees: Vec<usize>,
}

pub(super) struct Plan {
    pub kernel: usize,
    pub routines: HashMap<usize, Routine>,
    shared: SharedLayout,
    /// The bytes at the start of shared memory that belong to the system.
    pub reserved_shared: u32,
    pub shared_size: u32,
    pub stack_start: u32,
    pub local_size: u32,
}

/// The functions that a call may reach.
pub(super) fn targets(module: &Module, caller: &Function, call: &Instruction) -> Vec<usize> {
    match call.as_call() {
        Some((_, &Operand::Symbol(Symbol::Function(callee), _), _)) => vec![callee],
        Some((results, _, arguments)) => {
            let fits = |&index: &usize| module.functions()[index].accepts(caller, results, arguments);
            module.address_taken().iter().copied().filter(fits).collect()
        }
        None => Vec::new(),
    }
}

impl Routine {
    fn new(module: &Module, function: &Function) -> Self {
        let facts = Facts::new(function);
        let (mut size, mut align) = (0_u64, 16);
        let mut offsets = Vec::new();
        for (index, slot) in function.slots.iter().enumerate() {
            let is_argument = function.kernel.is_some() && index < function.params.len();
            let in_frame = facts.in_memory[index] && !is_argument;
            // Parameters are copied eight bytes at a time.
            let slot_align = if in_frame { u64::from(slot.align).max(8) } else { 1 };
            offsets.push(size.next_multiple_of(slot_align));
            size = offsets[index] + if in_frame { u64::from(slot.size).next_multiple_of(8) } else { 0 };
            align = align.max(slot_align);
        }
        let called = function.body.iter().flat_map(|instruction| targets(module, function, instruction));
        Self {
            facts: facts.into(),
            shared_body: false,
            cycle: None,
            live: HashMap::new(),
            offsets,
            size,
            align,
            base: 0,
            allocates: function.body.iter().any(|instruction| instruction.form.opcode == "alloca"),
            callees: called.filter(|&callee| module.functions()[callee].defined).collect(),
        }
    }
}

/// Every routine that the kernel reaches, and their indices with callees before callers.
fn explore(module: &Module, kernel: usize) -> (HashMap<usize, Routine>, Vec<usize>) {
    let routine = |index: usize| Routine::new(module, &module.functions()[index]);
    let mut routines = HashMap::from([(kernel, routine(kernel))]);
    let (mut path, mut finished) = (vec![(kernel, 0)], Vec::new());
    while let Some((function, next)) = path.pop() {
        let Some(&callee) = routines[&function].callees.get(next) else {
            finished.push(function);
            continue;
        };
        path.push((function, next + 1));
        routines.entry(callee).or_insert_with(|| {
            path.push((callee, 0));
            routine(callee)
        });
    }
    (routines, finished)
}

/// The strongly connected components of the call graph, callers first, by Kosaraju's algorithm.
fn components(routines: &HashMap<usize, Routine>, finished: &[usize]) -> Vec<Vec<usize>> {
    let mut callers: HashMap<usize, Vec<usize>> =
        finished.iter().map(|&function| (function, Vec::new())).collect();
    for &function in finished {
        routines[&function]
            .callees
            .iter()
            .for_each(|&callee| callers.entry(callee).or_default().push(function));
    }
    let component = |&root: &usize| {
        let (mut pending, mut members) = (vec![root], Vec::new());
        while let Some(function) = pending.pop() {
            if let Some(callers) = callers.remove(&function) {
                members.push(function);
                pending.extend(callers);
            }
        }
        (!members.is_empty()).then_some(members)
    };
    finished.iter().rev().filter_map(component).collect()
}

impl Plan {
    pub fn new(module: &Module, kernel: usize, stack_limit: u32) -> Result<Self, LowerError> {
        let (routines, finished) = explore(module, kernel);
        let functions = || finished.iter().map(|&index| &module.functions()[index]);
        if let Some((directive, line)) = functions().find_map(|function| function.unmodelled) {
            return Err(LowerError::at(line, directive, "this directive is not supported"));
        }
        let shared = module.shared_layout(kernel);
        let mut operands = functions().flat_map(|function| &function.body).flat_map(|each| &each.operands);
        let strictest = shared.offsets.keys().map(|&variable| module.variables()[variable].align).max();
        let reserved_shared = match operands.any(is_reserved_shared) {
            true => RESERVED_SHARED.max(strictest.unwrap_or(1)),
            false => 0,
        };
        let shared_size = reserved_shared + shared.size as u32;
        let mut plan =
            Self { kernel, routines, shared, reserved_shared, shared_size, stack_start: 0, local_size: 0 };

        let fixed = plan.place_frames(module, &finished);
        if fixed > MAX_LOCAL {
            let Function { name, line, .. } = &module.functions()[kernel];
            let why = format!(
                "it needs {fixed} bytes of local memory for each thread, and the limit is {MAX_LOCAL}"
            );
            return Err(LowerError::at(*line, name, why));
        }
        let has_stack = plan.routines.values().any(|routine| routine.allocates);
        let stack = if has_stack { (u64::from(stack_limit) * STACK_FACTOR).min(MAX_LOCAL) } else { 0 };
        plan.stack_start = fixed.next_multiple_of(16) as u32;
        plan.local_size = plan.stack_start + stack.next_multiple_of(16) as u32;
        plan.choose_shared_bodies(module, &finished);
        Ok(plan)
    }

    /// Finds the recursive routines, and gives each other one a frame above those of all its callers.
    fn place_frames(&mut self, module: &Module, finished: &[usize]) -> u64 {
        let mut starts = HashMap::<usize, u64>::new();
        let mut highest = 0;
        for (cycle, members) in components(&self.routines, finished).into_iter().enumerate() {
            let mut end = members.iter().filter_map(|member| starts.get(member)).copied().max().unwrap_or(0);
            for &member in &members {
                let Some(routine) = self.routines.get_mut(&member) else { continue };
                if members.len() > 1 || routine.callees.contains(&member) {
                    (routine.cycle, routine.allocates) = (Some(cycle), true);
                    routine.live = live_across_calls(&module.functions()[member]);
                } else if routine.size > 0 {
                    routine.base = end.next_multiple_of(routine.align);
                    end = routine.base + routine.size;
                }
                for &callee in &routine.callees {
                    starts.entry(callee).and_modify(|start| *start = end.max(*start)).or_insert(end);
                }
            }
            highest = highest.max(end);
        }
        highest
    }

    /// Inlines everything but recursion if the budget allows, and otherwise only ever smaller functions.
    fn choose_shared_bodies(&mut self, module: &Module, finished: &[usize]) {
        let mut calls = HashMap::<usize, u32>::new();
        self.routines
            .values()
            .flat_map(|routine| &routine.callees)
            .for_each(|&callee| *calls.entry(callee).or_default() += 1);
        for largest in [u64::MAX, 16_384, 4096, 1024, 256] {
            // What a call adds to its caller, for each routine.
            let mut inlined = HashMap::<usize, u64>::new();
            let mut total = 0_u64;
            for &function in finished {
                let Some(routine) = self.routines.get_mut(&function) else { continue };
                let own = module.functions()[function].body.len() as u64;
                let size = routine
                    .callees
                    .iter()
                    .filter_map(|callee| inlined.get(callee))
                    .fold(own, |sum, &more| sum.saturating_add(more));
                routine.shared_body =
                    routine.cycle.is_some() || size > largest && calls.get(&function) > Some(&1);
                if routine.shared_body || function == self.kernel {
                    total = total.saturating_add(size);
                } else {
                    inlined.insert(function, size);
                }
            }
            if total <= INLINING_BUDGET {
                break;
            }
        }
    }

    pub fn shared_offset(&self, variable: usize) -> Option<u32> {
        self.shared.offsets.get(&variable).map(|&offset| self.reserved_shared + offset as u32)
    }
}
