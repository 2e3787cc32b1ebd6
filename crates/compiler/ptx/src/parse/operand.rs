//! The operands of instructions.

use super::Parser;
use super::scope::Binding;
use crate::error::Result;
use crate::isa::Sreg;
use crate::lex::Token;
use crate::limits::ELEMENTS;
use crate::syntax::{Operand, Reg, Symbol, Type};

/// Whether a token names something, and is not the constant `WARP_SZ`.
pub(super) fn is_name(token: Token<'_>) -> bool {
    matches!(token, Token::Name(name) if name != "WARP_SZ")
}

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let first = self.nested(Self::single_operand)?;
        if !self.eat("|")? {
            return Ok(first);
        }
        Ok(Operand::Pair(vec![first, self.nested(Self::single_operand)?]))
    }

    pub(super) fn is_predicate(&self, reg: Reg) -> bool {
        self.function.registers[reg.0 as usize] == Type::Pred
    }

    /// A register, or a vector of this many.
    pub(super) fn register(&mut self, first: Reg, components: u32) -> Operand {
        match components {
            1 => Operand::Reg(first),
            _ => self.vector(components, |index| Operand::Reg(Reg(first.0 + index))),
        }
    }

    fn vector(&mut self, components: u32, element: impl Fn(u32) -> Operand) -> Operand {
        self.unit.tally.operands += components as usize;
        Operand::Vector((0..components).map(element).collect())
    }

    fn single_operand(&mut self) -> Result<Operand> {
        self.unit.tally.operands += 1;
        let start = self.here();
        match self.token {
            Token::Punct("{") => {
                self.advance()?;
                let elements = self.list("}", Self::operand)?;
                ELEMENTS.check(elements.len()).or_else(|limit| self.fail(start, limit))?;
                Ok(Operand::Vector(elements))
            }
            Token::Punct("[") => {
                self.advance()?;
                let parts = self.list("]", Self::operand)?;
                self.eat_token(Token::Dotted("unified"))?;
                Ok(Operand::Address(parts))
            }
            Token::Punct(sign @ ("!" | "-")) if is_name(self.peek()?) => {
                self.advance()?;
                match (sign, self.named_operand()?) {
                    ("!", Operand::Reg(reg)) => Ok(Operand::Not(reg)),
                    ("-", inner @ (Operand::Reg(_) | Operand::Part(..))) => {
                        Ok(Operand::Negated(Box::new(inner)))
                    }
                    _ => self.fail(start, format!("`{sign}` applies to a register or a constant")),
                }
            }
            token if is_name(token) => self.named_operand(),
            _ => Ok(Operand::Constant(self.expression()?.constant)),
        }
    }

    /// Parses the `.x` that may follow a vector of `components` elements.
    fn component(&mut self, components: u32) -> Result<Option<u32>> {
        let Token::Dotted(word) = self.token else { return Ok(None) };
        let position = |names: [&str; 4]| names.iter().position(|&name| name == word);
        match position(["x", "y", "z", "w"]).or(position(["r", "g", "b", "a"])) {
            Some(index) if (index as u32) < components => self.advance().map(|_| Some(index as u32)),
            _ => self.expected(&format!("one of this vector's {components} components")),
        }
    }

    fn named_operand(&mut self) -> Result<Operand> {
        let start = self.here();
        let name = self.name()?;
        if name == "_" {
            return Ok(Operand::Sink);
        }
        Ok(match self.look_up(name) {
            Some(Binding::Reg(reg, 1)) => match self.token {
                Token::Dotted(part) => self.advance().map(|_| Operand::Part(reg, part.into()))?,
                Token::Punct("+" | "-") if !self.is_predicate(reg) => Operand::Sum(reg, self.displacement()?),
                _ => Operand::Reg(reg),
            },
            Some(Binding::Reg(first, components)) => match self.component(components)? {
                Some(index) => Operand::Reg(Reg(first.0 + index)),
                None => self.register(first, components),
            },
            Some(Binding::Symbol(symbol, stride)) if self.eat("[")? => self.element(symbol, stride)?,
            Some(Binding::Symbol(symbol, _)) => Operand::Symbol(symbol, self.displacement()?),
            Some(Binding::BranchTable(table)) => Operand::BranchTable(table),
            Some(Binding::Label(_) | Binding::Callees) => {
                return self.fail(start, format!("`{name}` is a label, which has no value"));
            }
            None => match Sreg::find(name).map(|(known, number)| (known, known.kind(), number)) {
                Some((known, special, number)) => {
                    self.need(start, format_args!("`{name}`"), special.need)?;
                    match special.is_vector.then(|| self.component(4)).transpose()? {
                        None => Operand::Special(known, number),
                        Some(Some(index)) => Operand::Special(known, index as u8),
                        Some(None) => self.vector(4, |index| Operand::Special(known, index as u8)),
                    }
                }
                None => return self.fail(start, format!("`{name}` is not declared")),
            },
        })
    }

    fn element(&mut self, array: Symbol, stride: u32) -> Result<Operand> {
        let start = self.here();
        self.has_element = true;
        let element = if is_name(self.token) {
            match self.nested(Self::named_operand)? {
                Operand::Reg(index) if !self.is_predicate(index) => Operand::Element(array, stride, index, 0),
                Operand::Sum(index, more) => Operand::Element(array, stride, index, more as i32),
                _ => return self.fail(start, "an index is a constant, a register, or their sum"),
            }
        } else {
            Operand::Symbol(array, self.integer()?.wrapping_mul(stride.into()) as i64)
        };
        self.expect("]").map(|()| element)
    }
}
