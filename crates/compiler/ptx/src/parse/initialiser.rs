//! The initial contents of variables.

use super::Parser;
use super::declare::Declared;
use super::operand::is_name;
use super::scope::Binding;
use crate::error::Result;
use crate::isa::Need;
use crate::lex::Token;
use crate::limits::GLOBAL_VARIABLE;
use crate::syntax::{Class, Constant, Linkage, Relocation, Space, Symbol, Type};

impl Parser<'_> {
    pub(super) fn initialiser(&mut self, binding: Binding, declared: &Declared) -> Result<()> {
        let index = match (binding, declared.space) {
            (_, Space::Opaque) => return self.opaque_fields(),
            (Binding::Symbol(Symbol::Variable(index), _), Space::Global | Space::Const)
                if declared.linkage != Linkage::Extern =>
            {
                index
            }
            _ => return self.fail(self.here(), "only `.global` and `.const` definitions have initialisers"),
        };
        let mut shape = declared.dimensions.clone();
        shape.extend((declared.components > 1).then_some(u64::from(declared.components)));
        let size = self.initial_values(index, declared.ty, &shape, &mut 0)?;
        let variable = &mut self.unit.variables[index];
        variable.size = variable.size.max(size);
        Ok(())
    }

    fn opaque_fields(&mut self) -> Result<()> {
        self.expect("{")?;
        let field = |parser: &mut Self| {
            parser.name()?;
            parser.expect("=")?;
            parser.advance()
        };
        self.list("}", field).map(drop)
    }

    /// Parses the value of an array of this shape, and returns the size of the elements that it begins.
    ///
    /// Each value goes at `offset`, just after the one before. The manual pads a short inner list, but ptxas does not.
    fn initial_values(&mut self, variable: usize, ty: Type, shape: &[u64], offset: &mut u64) -> Result<u64> {
        let Some((&count, inner)) = shape.split_first() else {
            self.initial_value(variable, ty, *offset)?;
            *offset += u64::from(ty.bytes());
            return Ok(ty.bytes().into());
        };
        let stride = inner.iter().product::<u64>() * u64::from(ty.bytes());
        if stride == 0 {
            return self.fail(self.here(), "only an array's first dimension may be left out");
        }
        let room = if count == 0 { GLOBAL_VARIABLE.most as u64 / stride } else { count };
        self.expect("{")?;
        let mut given = 0;
        self.list("}", |parser| {
            if given == room {
                return parser.fail(parser.here(), format!("this initialiser has more than {room} elements"));
            }
            given += 1;
            parser.initial_values(variable, ty, inner, offset).map(drop)
        })?;
        Ok(given * stride)
    }

    fn initial_value(&mut self, variable: usize, ty: Type, offset: u64) -> Result<()> {
        let start = self.here();
        let masked = matches!(self.token, Token::Number(_)) && self.peek()? == Token::Punct("(");
        let mut mask = u64::MAX;
        if masked {
            self.need(start, "a mask", Need::new(0, 7.1))?;
            let value = self.unary()?;
            mask = self.whole(value, start)?;
            if mask == 0 {
                return self.fail(start, "a mask selects at least one bit");
            }
            self.expect("(")?;
        }
        if is_name(self.token) {
            let (symbol, addend) = self.initial_address()?;
            self.forbid(
                start,
                !masked && (ty.bits() < 32 || ty.is_float()),
                "an address needs a wider integer, or a mask",
            )?;
            let relocation = Relocation { offset, size: ty.bytes().min(8), symbol, addend, mask };
            self.unit.tally.operands += 1;
            self.unit.variables[variable].relocations.push(relocation);
        } else {
            let constant = self.expression()?.constant;
            let fits = match constant {
                Constant::Int(_) => !ty.is_float(),
                _ => matches!(ty, Type::F32 | Type::F64) || ty.class() == Class::Bits,
            };
            self.forbid(start, !fits, format_args!("this is not a value of `.{}`", ty.name()))?;
            let bits = (constant.to_bits(ty) & mask) >> mask.trailing_zeros();
            let bytes = &u128::from(bits).to_le_bytes()[..ty.bytes() as usize];
            let data = &mut self.unit.variables[variable].data;
            match data.last_mut() {
                Some((start, run)) if *start + run.len() as u64 == offset => run.extend_from_slice(bytes),
                _ => data.push((offset, bytes.to_vec())),
            }
        }
        if masked { self.expect(")") } else { Ok(()) }
    }

    /// `generic()` leaves no trace, because global and constant addresses are generic ones already.
    fn initial_address(&mut self) -> Result<(Symbol, i64)> {
        let generic = self.token == Token::Name("generic") && self.peek()? == Token::Punct("(");
        if generic {
            self.need(self.here(), "`generic()`", Need::new(0, 3.1))?;
            self.advance()?;
            self.advance()?;
        }
        let start = self.here();
        let name = self.name()?;
        let Some(Binding::Symbol(symbol @ (Symbol::Variable(_) | Symbol::Function(_)), _)) =
            self.look_up(name)
        else {
            return self
                .fail(start, format!("no variable or function `{name}` is declared before this line"));
        };
        let is_shared =
            matches!(symbol, Symbol::Variable(index) if self.unit.variables[index].space == Space::Shared);
        self.forbid(start, is_shared, "a `.shared` variable has no address until a block starts")?;
        self.need(start, "an address in an initialiser", Need::new(0, 2.1))?;
        let inside = self.displacement()?;
        if generic {
            self.expect(")")?;
        }
        Ok((symbol, inside.wrapping_add(self.displacement()?)))
    }
}
