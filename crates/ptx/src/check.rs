//! Holds an instruction's operands against what its opcode and types call for.

use crate::syntax::{Class, Constant, Form, Operand, Type};

/// What is wrong, and with which operand if it is one operand.
pub(crate) type Mismatch = (Option<usize>, String);

/// Checks `operands` against `letters`, a row of the table in [`crate::opcodes`].
pub(crate) fn operands(
    form: &Form,
    letters: &str,
    operands: &[Operand],
    registers: &[Type],
) -> Result<(), Mismatch> {
    if letters == "~" {
        return Ok(());
    }
    let least = letters.find('?').unwrap_or(letters.len());
    let letters = letters.chars().filter(|&letter| letter != '?');
    let most = letters.clone().count();
    if !(least..=most).contains(&operands.len()) {
        let count = if least == most { least.to_string() } else { format!("{least} to {most}") };
        return Err((
            None,
            format!("`{}` takes {count} operands, and this has {}", form.text, operands.len()),
        ));
    }
    for (index, (letter, operand)) in letters.zip(operands).enumerate() {
        let ty = match letter {
            '*' => continue,
            'm' if matches!(operand, Operand::Address(_)) || operand.symbol().is_some() => continue,
            'm' => return Err((Some(index), format!("`{}` needs an address in brackets here", form.text))),
            'p' | 'q' => Some(Type::Pred),
            'i' | 'j' => Some(Type::B32),
            'b' | 'B' => form.types.get(1).copied(),
            'w' | 'c' if form.has("wide") => form.types.first().and_then(|ty| ty.wide()),
            _ => form.types.first().copied(),
        };
        let Some(ty) = ty else { return Err((None, format!("`{}` lacks a type that it needs", form.text))) };
        let wanted =
            Wanted { ty, written: "dDwjq".contains(letter), wider: letter.is_uppercase(), registers };
        wanted.whole(form, operand).map_err(|found| {
            (Some(index), format!("`{}` needs `.{}` here, not {found}", form.text, ty.name()))
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Wanted<'a> {
    ty: Type,
    written: bool,
    wider: bool,
    registers: &'a [Type],
}

impl Wanted<'_> {
    /// Returns a description of the operand if it does not fit.
    fn whole(self, form: &Form, operand: &Operand) -> Result<(), String> {
        match (operand, form.vector_length()) {
            (Operand::Pair(parts), _) if self.written => {
                self.scalar(&parts[0])?;
                Self { ty: Type::Pred, ..self }.scalar(&parts[1])
            }
            (Operand::Vector(parts), None) if form.opcode == "mov" && parts.len() > 1 => {
                let ty = match (self.ty.bits() as usize / parts.len(), parts.len().is_power_of_two()) {
                    (8, true) => Type::B8,
                    (16, true) => Type::B16,
                    (32, true) => Type::B32,
                    (64, true) => Type::B64,
                    _ => return Err(format!("a vector of {}", parts.len())),
                };
                parts.iter().try_for_each(|part| Self { ty, ..self }.scalar(part))
            }
            (Operand::Vector(parts), length) if parts.len() == length.unwrap_or(1) => {
                // ptxas compares only the sizes of a vector's elements.
                let bits = Type::from_name(&format!("b{}", self.ty.bits())).unwrap_or(self.ty);
                parts.iter().try_for_each(|part| Self { ty: bits, ..self }.scalar(part))
            }
            (Operand::Vector(parts), _) => Err(format!("a vector of {}", parts.len())),
            (_, Some(length)) => Err(format!("one value in place of {length}")),
            _ => self.scalar(operand),
        }
    }

    fn scalar(self, operand: &Operand) -> Result<(), String> {
        let class = self.ty.class();
        let found = match operand {
            Operand::Reg(reg) => {
                let ty = self.registers[reg.0 as usize];
                return if self.holds(ty) { Ok(()) } else { Err(format!("a `.{}` register", ty.name())) };
            }
            Operand::Sink if self.written => return Ok(()),
            _ if self.written => "something that cannot be written",
            Operand::Not(reg) if class == Class::Predicate => return self.scalar(&Operand::Reg(*reg)),
            Operand::Constant(Constant::Int(_)) if matches!(self.ty, Type::F32 | Type::F64) => {
                "an integer constant"
            }
            Operand::Constant(Constant::Int(_)) | Operand::Special(..) => return Ok(()),
            Operand::Constant(_) if matches!(class, Class::Float | Class::Bits) => return Ok(()),
            Operand::Constant(_) => "a floating-point constant",
            Operand::Symbol(..) | Operand::Element(..) | Operand::Sum(..) if class != Class::Float => {
                return Ok(());
            }
            _ => "this kind of operand",
        };
        Err(found.into())
    }

    fn holds(self, register: Type) -> bool {
        let fits = register.bits() == self.ty.bits() || self.wider && register.bits() > self.ty.bits();
        match (self.ty.class(), register.class()) {
            (Class::Predicate, other) | (other, Class::Predicate) => other == Class::Predicate,
            (Class::Bits, _) | (_, Class::Bits) => fits,
            (Class::Float, Class::Float) => register.bits() == self.ty.bits(),
            // Inline assembly keeps packed and alternative formats in integer registers.
            (Class::Float, _) => fits && !matches!(self.ty, Type::F32 | Type::F64),
            (_, Class::Float) => false,
            _ => fits,
        }
    }
}
