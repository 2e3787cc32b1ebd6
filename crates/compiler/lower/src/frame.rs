//! One copy of a function: the variables and blocks that stand for its registers, slots and labels.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anywarp_ir::{BasicBlockId, Op, Space, Ty, Var};
use anywarp_ptx::syntax::{Function, Reg, Type};
use smallvec::SmallVec;

use crate::facts::Facts;
use crate::plan::Routine;
use crate::{Lowered, Value, Writer, refuse, width};

/// Where a slot is kept.
pub(crate) enum Home {
    /// In variables of up to 64 bits, so that arguments stay visible to the engines' analyses.
    Cells(Vec<Var>),
    /// In local memory, at this offset in the frame.
    Memory(u32),
    /// Among the kernel's arguments, at this offset.
    Argument(u32),
}

pub(crate) struct Frame {
    pub function: usize,
    pub facts: Rc<Facts>,
    registers: Vec<SmallVec<[Var; 2]>>,
    pub homes: Vec<Home>,
    /// The block at each instruction that is jumped to.
    pub labels: HashMap<usize, BasicBlockId>,
    /// The factors of each `mul` that is fused into a later sum.
    pub factors: RefCell<HashMap<usize, [Var; 2]>>,
    /// The offset of each variable in its first slot, once a checker has asked.
    pub local_variables: OnceCell<BTreeSet<u64>>,
    pub entry: BasicBlockId,
    /// Where `ret` goes.
    pub exit: BasicBlockId,
    /// Where each call of this copy goes on, and the variable that says which call this is.
    pub returns: RefCell<Vec<BasicBlockId>>,
    pub return_index: Var,
    /// The stack pointer on entry.
    pub entry_stack: Var,
    /// Where the frame is on the stack, if the function is recursive.
    pub base: Option<Var>,
}

impl Frame {
    pub fn new(code: &Writer, index: usize, function: &Function, routine: &Routine) -> Self {
        let register = |&ty: &Type| (0..ty.bits().div_ceil(64)).map(|_| code.variable(width(ty))).collect();
        let arguments = function.kernel.as_ref().map_or(&[][..], |kernel| &kernel.signature.params);
        let homes = function.slots.iter().enumerate().map(|(index, slot)| match arguments.get(index) {
            Some(argument) => Home::Argument(argument.offset),
            None if routine.facts.in_memory[index] => {
                Home::Memory((routine.base + routine.offsets[index]) as u32)
            }
            None => {
                let ty = Ty::holding(slot.size);
                Home::Cells((0..slot.size.div_ceil(ty.bytes())).map(|_| code.variable(ty)).collect())
            }
        });
        let mut labels = HashMap::new();
        for target in function.jump_targets() {
            labels.entry(target).or_insert_with(|| code.block());
        }
        Self {
            function: index,
            facts: routine.facts.clone(),
            registers: function.registers.iter().map(register).collect(),
            homes: homes.collect(),
            labels,
            factors: RefCell::default(),
            local_variables: OnceCell::new(),
            entry: code.block(),
            exit: code.block(),
            returns: RefCell::default(),
            return_index: code.variable(Ty::B32),
            entry_stack: code.variable(Ty::B32),
            base: routine.cycle.map(|_| code.variable(Ty::B32)),
        }
    }

    /// One variable, or two for a `.b128`.
    pub fn register(&self, reg: Reg) -> &[Var] {
        &self.registers[reg.0 as usize]
    }

    pub fn address<'a>(&self, code: &'a Writer, slot: usize) -> Lowered<(Space, Value<'a>)> {
        match self.homes[slot] {
            Home::Memory(offset) => {
                Ok((Space::Local, self.base.map_or(code.word(0), |base| code.get(base)) + code.word(offset)))
            }
            Home::Argument(offset) => Ok((Space::Param, code.word(offset))),
            Home::Cells(_) => refuse("it needs the address of a parameter"),
        }
    }

    /// Reads an aligned piece of a slot.
    pub fn read<'a>(&self, code: &'a Writer, slot: usize, offset: u32, ty: Ty) -> Lowered<Value<'a>> {
        match &self.homes[slot] {
            Home::Cells(cells) => {
                let cell = code.get(cells[offset as usize / 8]);
                Ok((cell >> u64::from(offset % 8 * 8)).to(ty))
            }
            Home::Argument(start) => Ok(code.value(Op::Param(start + offset), ty, &[])),
            Home::Memory(_) => {
                Ok(code.load(Space::Local, self.address(code, slot)?.1 + u64::from(offset), ty))
            }
        }
    }

    /// Writes an aligned piece of a slot.
    pub fn write(&self, code: &Writer, slot: usize, offset: u32, value: Value<'_>) -> Lowered {
        match &self.homes[slot] {
            Home::Cells(cells) => {
                let cell = cells[offset as usize / 8];
                code.set(cell, code.get(cell).with_field(u64::from(offset % 8 * 8), value.bits(), value));
            }
            Home::Argument(_) => return refuse("a kernel's parameters are read-only"),
            Home::Memory(_) => {
                code.store(Space::Local, self.address(code, slot)?.1 + u64::from(offset), value)
            }
        }
        Ok(())
    }
}
