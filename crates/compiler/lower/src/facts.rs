//! What is true of a function's registers and slots throughout its body.

use std::collections::HashMap;
use std::ops::Range;

use anywarp_ptx::isa::Float::{Add, Div, Ex2, Fma, Mul, Rcp, Sub};
use anywarp_ptx::isa::{Memory, Modifier, Opcode};
use anywarp_ptx::syntax::{Function, Instruction, Operand, Reg, Space, Symbol, Type};

use crate::flow::{destination_and_sources, each_register};
use crate::fusion::{Fusion, fusions};

/// A `.param` variable larger than this is kept in local memory.
const MAX_PARAM_IN_VARIABLES: u32 = 256;

#[derive(Clone, Copy)]
enum Fact {
    Unwritten,
    /// Its only write gives it this value.
    Constant(u64),
    /// Its only write is an f32 between 0 and 1.
    Saturated,
    /// Every write is an f32 that is not subnormal.
    Flushed,
    Unknown,
}

pub(crate) struct Facts {
    registers: Vec<Fact>,
    /// Whether each slot needs an address.
    pub in_memory: Vec<bool>,
    /// For each slot, the instructions from its first mention to its last.
    pub mentions: Vec<Range<usize>>,
    /// The product that each sum absorbs, by the sum's index.
    pub fusions: HashMap<usize, Fusion>,
}

/// The slot and offset, if this loads or stores one aligned piece of a parameter by its name.
pub(crate) fn direct_access(function: &Function, instruction: &Instruction) -> Option<(usize, u32)> {
    let form = &instruction.form;
    let Opcode::Memory(Memory::Ld | Memory::St) = form.opcode else { return None };
    let address = instruction.operands.get(usize::from(form.has_result))?;
    let Operand::Address(inside) = address else { return None };
    let &[Operand::Symbol(Symbol::Slot(slot), offset)] = &inside[..] else { return None };
    let (offset, element) = (u32::try_from(offset).ok()?, form.types.first()?.bytes());
    let length = form.modifiers.iter().find_map(|modifier| modifier.length()).unwrap_or(1);
    let end = offset.checked_add(element * length as u32)?;
    let is_param = function.slots[slot].space == Space::Param;
    (is_param && offset % element == 0 && end <= function.slots[slot].size).then_some((slot, offset))
}

impl Facts {
    pub fn new(function: &Function) -> Self {
        let mut registers = vec![Fact::Unwritten; function.registers.len()];
        each_register(&function.params, |reg| registers[reg] = Fact::Unknown);
        let needs_address = |space, size| space == Space::Local || size > MAX_PARAM_IN_VARIABLES;
        let mut in_memory: Vec<_> =
            function.slots.iter().map(|slot| needs_address(slot.space, slot.size)).collect();
        let mut mentions = vec![0..0; function.slots.len()];
        for (index, instruction) in function.body.iter().enumerate() {
            let form = &instruction.form;
            let fact = match (form.opcode, &form.types[..], &instruction.operands[..]) {
                (Opcode::Memory(Memory::Mov), &[ty], [Operand::Reg(_), Operand::Constant(value)]) => {
                    Fact::Constant(value.to_bits(ty))
                }
                (Opcode::Conversion(_), [Type::F32, Type::F32], _) if form.has(Modifier::Sat) => {
                    Fact::Saturated
                }
                (Opcode::Float(Add | Sub | Mul | Fma | Div | Ex2 | Rcp), [Type::F32], _)
                    if form.has(Modifier::Ftz) =>
                {
                    Fact::Flushed
                }
                _ => Fact::Unknown,
            };
            each_register(destination_and_sources(instruction).0, |reg| {
                registers[reg] = match (registers[reg], fact) {
                    (Fact::Unwritten | Fact::Flushed, Fact::Flushed) => fact,
                    (Fact::Unwritten, _) if instruction.guard.is_none() => fact,
                    _ => Fact::Unknown,
                };
            });
            let by_name = instruction.as_call().is_some() || direct_access(function, instruction).is_some();
            for operand in &instruction.operands {
                operand.walk(&mut |part| {
                    if let Some(Symbol::Slot(slot)) = part.symbol() {
                        in_memory[slot] |= !by_name;
                        mentions[slot] =
                            if mentions[slot].is_empty() { index } else { mentions[slot].start }..index + 1;
                    }
                });
            }
        }
        Self { registers, in_memory, mentions, fusions: fusions(function) }
    }

    /// The value of a register that is only ever given one. Reading it before then is undefined in PTX.
    pub fn constant(&self, reg: Reg) -> Option<u64> {
        if let Fact::Constant(bits) = self.registers[reg.0 as usize] { Some(bits) } else { None }
    }

    /// Whether an operand is known to be an f32 that is not subnormal.
    pub fn is_flushed(&self, operand: &Operand) -> bool {
        matches!(operand, Operand::Reg(reg) if matches!(self.registers[reg.0 as usize], Fact::Flushed))
    }

    /// Whether an operand is known to be an f32 between 0 and 1.
    pub fn is_saturated(&self, operand: &Operand) -> bool {
        matches!(operand, Operand::Reg(reg) if matches!(self.registers[reg.0 as usize], Fact::Saturated))
    }
}
