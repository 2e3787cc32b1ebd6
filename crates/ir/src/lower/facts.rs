//! What is true of a function's registers and slots throughout its body.

use std::collections::HashMap;
use std::ops::Range;

use anywarp_ptx::syntax::{Function, Instruction, Operand, Reg, Space, Symbol, Type};

use super::fusion::{Fusion, fusions};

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

pub(super) struct Facts {
    registers: Vec<Fact>,
    /// Whether each slot needs an address.
    pub in_memory: Vec<bool>,
    /// For each slot, the instructions from its first mention to its last.
    pub mentions: Vec<Range<usize>>,
    /// The product that each sum absorbs, by the sum's index.
    pub fusions: HashMap<usize, Fusion>,
}

/// The operand that an instruction writes, and those that it reads.
pub(super) fn destination_and_sources(instruction: &Instruction) -> (Option<&Operand>, &[Operand]) {
    let only_reads = match instruction.form.opcode {
        "bar" | "barrier" => !instruction.form.has("red"),
        opcode => matches!(opcode, "brx" | "nanosleep" | "stackrestore"),
    };
    match instruction.operands.split_first() {
        Some((first, rest))
            if !only_reads && !matches!(first, Operand::Address(_) | Operand::Element(..)) =>
        {
            (Some(first), rest)
        }
        _ => (None, &instruction.operands),
    }
}

pub(super) fn each_register<'a>(
    operands: impl IntoIterator<Item = &'a Operand>,
    mut visit: impl FnMut(usize),
) {
    for operand in operands {
        operand.walk(&mut |part| match part {
            Operand::Reg(reg) | Operand::Not(reg) | Operand::Part(reg, _) => visit(reg.0 as usize),
            Operand::Sum(reg, _) | Operand::Element(_, _, reg, _) => visit(reg.0 as usize),
            _ => {}
        });
    }
}

/// The slot and offset, if this loads or stores one aligned piece of a parameter by its name.
pub(super) fn direct_access(function: &Function, instruction: &Instruction) -> Option<(usize, u32)> {
    let form = &instruction.form;
    let address = instruction.operands.get(["st", "ld"].iter().position(|&opcode| opcode == form.opcode)?)?;
    let Operand::Address(inside) = address else { return None };
    let &[Operand::Symbol(Symbol::Slot(slot), offset)] = &inside[..] else { return None };
    let (offset, element) = (u32::try_from(offset).ok()?, form.types.first()?.bytes());
    let end = offset.checked_add(element * form.vector_length().unwrap_or(1) as u32)?;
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
            let fact = match (instruction.form.opcode, &instruction.form.types[..], &instruction.operands[..])
            {
                ("mov", &[ty], [Operand::Reg(_), Operand::Constant(value)]) => {
                    Fact::Constant(value.to_bits(ty))
                }
                ("cvt", [Type::F32, Type::F32], _) if instruction.form.has("sat") => Fact::Saturated,
                ("add" | "sub" | "mul" | "fma" | "div" | "ex2" | "rcp", [Type::F32], _)
                    if instruction.form.has("ftz") =>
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

/// The instructions that can run just before each one, and before the function's end.
fn predecessors(function: &Function) -> Vec<Vec<usize>> {
    let end = function.body.len();
    let mut before = vec![Vec::new(); end + 1];
    for (index, instruction) in function.body.iter().enumerate() {
        let targets = match (instruction.form.opcode, instruction.operands.last()) {
            ("ret", _) => Some(std::slice::from_ref(&end)),
            (_, Some(Operand::Label(target))) => Some(std::slice::from_ref(target)),
            (_, Some(Operand::BranchTable(table))) => Some(&function.branch_tables[*table][..]),
            _ => None,
        };
        if targets.is_none() || instruction.guard.is_some() {
            before[index + 1].push(index);
        }
        targets.into_iter().flatten().for_each(|&target| before[target].push(index));
    }
    before
}

/// For each call, by its index, the registers whose present values are read after it returns.
pub(super) fn live_across_calls(function: &Function) -> HashMap<usize, Vec<Reg>> {
    let before = predecessors(function);
    let mut readers = vec![Vec::new(); function.registers.len()];
    let mut writers = readers.clone();
    each_register(&function.results, |reg| readers[reg].push(function.body.len()));
    for (index, instruction) in function.body.iter().enumerate() {
        let (destination, sources) = destination_and_sources(instruction);
        each_register(sources, |reg| readers[reg].push(index));
        match instruction.guard {
            Some((guard, _)) => readers[guard.0 as usize].push(index),
            None => each_register(destination, |reg| writers[reg].push(index)),
        }
    }
    let mut live = HashMap::<usize, Vec<Reg>>::new();
    let mut seen = vec![usize::MAX; before.len()];
    for (reg, mut pending) in readers.into_iter().enumerate() {
        writers[reg].iter().for_each(|&writer| seen[writer] = reg);
        while let Some(index) = pending.pop() {
            for &earlier in before[index].iter() {
                if std::mem::replace(&mut seen[earlier], reg) != reg {
                    pending.push(earlier);
                    if function.body[earlier].as_call().is_some() {
                        live.entry(earlier).or_default().push(Reg(reg as u32));
                    }
                }
            }
        }
    }
    live
}
