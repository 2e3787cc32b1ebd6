//! How much of a GPU's stack a call takes, so that recursion which overflows there does so here.
//!
//! Only ptxas can say. Without it, a frame counts as the least that it can be: the function's local variables, the return
//! address and the registers that are live across its calls.

use std::collections::HashMap;

use anywarp_ptx::isa::{Float, Integer, Memory, Opcode};
use anywarp_ptx::syntax::{Function, Operand, Space, Type};

use crate::flow::{destination_and_sources, each_register};
use crate::kept::Kept;

const RETURN_ADDRESS: u64 = 8;

/// A thread's stack on a GPU.
#[derive(Clone, Copy)]
pub struct Stack<'a> {
    /// Its size in bytes.
    pub limit: u32,
    /// The frame that ptxas gives the function with this name, if that can be had. Only recursion and `alloca` ask.
    pub frame: &'a dyn Fn(&str) -> Option<u32>,
}

impl From<u32> for Stack<'_> {
    fn from(limit: u32) -> Self {
        Self { limit, frame: &|_| None }
    }
}

pub(crate) fn local_bytes(function: &Function) -> u64 {
    function.slots.iter().filter(|slot| slot.space == Space::Local).map(|slot| u64::from(slot.size)).sum()
}

/// For each register, the one that must be kept in order to have its value again. That is none for a constant or the
/// address of a variable, and the original for what differs from another by a copy, a conversion or a constant.
fn origins(function: &Function) -> Vec<Option<usize>> {
    let mut writes = vec![0_u32; function.registers.len()];
    each_register(&function.params, |reg| writes[reg] += 1);
    for instruction in &function.body {
        each_register(destination_and_sources(instruction).0, |reg| writes[reg] += 1);
    }
    let mut origins: Vec<_> = (0..writes.len()).map(Some).collect();
    for instruction in &function.body {
        let [Operand::Reg(result), sources @ ..] = &instruction.operands[..] else { continue };
        let (result, mut read) = (result.0 as usize, Vec::new());
        each_register(sources, |reg| read.push(reg));
        let is_cheap = matches!(
            instruction.form.opcode,
            Opcode::Memory(Memory::Mov | Memory::Cvta | Memory::CvtaTo)
                | Opcode::Conversion(_)
                | Opcode::Integer(Integer::Add)
                | Opcode::Float(Float::Add)
        );
        match read[..] {
            _ if !is_cheap || writes[result] != 1 => {}
            [] => origins[result] = None,
            [only] if writes[only] == 1 => origins[result] = origins[only],
            _ => {}
        }
    }
    origins
}

/// The frame of a recursive function, given what it keeps across the calls that can come round to it.
pub(crate) fn recursive_frame<'k>(function: &Function, calls: impl Iterator<Item = &'k Kept>) -> u64 {
    let origins = origins(function);
    let saved = |kept: &Kept| {
        let mut sizes = HashMap::new();
        for reg in kept.registers.iter().map(|reg| reg.0 as usize) {
            let (Some(origin), ty) = (origins[reg], function.registers[reg]) else { continue };
            // Predicates share one register.
            let bytes = ty.bytes().min(function.registers[origin].bytes());
            sizes.insert(origin, if ty == Type::Pred { 0 } else { u64::from(bytes) });
        }
        sizes.values().sum::<u64>()
    };
    (local_bytes(function) + RETURN_ADDRESS + calls.map(saved).max().unwrap_or(0)).next_multiple_of(8)
}
