//! The statements of a function's body.

use super::Parser;
use super::scope::{Binding, Scope};
use crate::error::Result;
use crate::isa::Need;
use crate::lex::Token;
use crate::syntax::{Linkage, Operand, Reg, Symbol};

impl Parser<'_> {
    /// Parses the body, and closes the scope that holds the parameters.
    pub(super) fn body(&mut self) -> Result<()> {
        self.label_uses.clear();
        self.block()?;
        self.close_scope()?;
        self.function.defined = true;
        self.function.body.shrink_to_fit();
        let labels =
            self.function.body.iter_mut().filter_map(|instruction| match &mut instruction.operands[..] {
                [Operand::Label(label)] => Some(label),
                _ => None,
            });
        for label in labels.chain(self.function.branch_tables.iter_mut().flatten()) {
            *label = self.label_uses[*label];
        }
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        self.expect("{")?;
        self.scopes.push(Scope::default());
        while !self.eat("}")? {
            match self.token {
                Token::Punct("{") => self.nested(Self::block)?,
                Token::Punct(";") => drop(self.advance()?),
                Token::Dotted(_) => {
                    if !self.annotation()? {
                        let (start, linkage) = (self.here(), self.linkage()?);
                        self.forbid(
                            start,
                            linkage != Linkage::Private,
                            "only a module's own variables can be linked",
                        )?;
                        self.declaration(linkage)?;
                    }
                }
                Token::Name(_) if self.peek()? == Token::Punct(":") => self.label()?,
                Token::Name(_) | Token::Punct("@") => self.instruction()?,
                _ => return self.expected("an instruction or `}`"),
            }
        }
        self.close_scope()
    }

    fn label(&mut self) -> Result<()> {
        let start = self.here();
        let name = self.name()?;
        self.advance()?;
        self.names += 1;
        let binding = if self.eat_token(Token::Dotted("callprototype"))? {
            self.need(start, "`.callprototype`", Need::new(20, 2.1))?;
            self.prototype()?;
            Binding::Callees
        } else if self.eat_token(Token::Dotted("calltargets"))? {
            self.need(start, "`.calltargets`", Need::new(20, 2.1))?;
            self.list(";", Self::function_name)?;
            Binding::Callees
        } else if self.eat_token(Token::Dotted("branchtargets"))? {
            self.need(start, "`.branchtargets`", Need::new(30, 6.0))?;
            let table = self.list(";", Self::label_use)?;
            self.function.branch_tables.push(table);
            Binding::BranchTable(self.function.branch_tables.len() - 1)
        } else {
            Binding::Label(self.function.body.len())
        };
        self.bind(name, binding, start)
    }

    pub(super) fn guard(&mut self) -> Result<Option<(Reg, bool)>> {
        if !self.eat("@")? {
            return Ok(None);
        }
        let wanted = !self.eat("!")?;
        let start = self.here();
        let name = self.name()?;
        match self.look_up(name) {
            Some(Binding::Reg(reg, 1)) if self.is_predicate(reg) => Ok(Some((reg, wanted))),
            _ => self.fail(start, format!("`{name}` is not a declared `.pred` register")),
        }
    }

    pub(super) fn call(&mut self, start: usize) -> Result<Vec<Operand>> {
        let (mut results, mut arguments) = (Vec::new(), Vec::new());
        if self.eat("(")? {
            results = self.list(")", Self::operand)?;
            self.expect(",")?;
        }
        let callee = self.operand()?;
        let mut more = self.eat(",")?;
        if more && self.eat("(")? {
            arguments = self.list(")", Self::operand)?;
            more = self.eat(",")?;
        }
        if more {
            let start = self.here();
            let name = self.name()?;
            if !matches!(self.look_up(name), Some(Binding::Callees | Binding::Symbol(Symbol::Variable(_), _)))
            {
                return self
                    .fail(start, format!("`{name}` is not a call prototype or a list of call targets"));
            }
        }
        self.expect(";")?;
        match callee {
            Operand::Symbol(Symbol::Function(index), 0) => {
                let function = &self.unit.functions[index];
                if !function.accepts(&self.function, &results, &arguments) {
                    let (name, line) = (&function.name, function.line);
                    return self.fail(
                        start,
                        format!("this call does not match `{name}` as line {line} declares it"),
                    );
                }
            }
            Operand::Reg(_) if more => {}
            _ => return self.fail(start, "a call needs a function, or a register and a prototype"),
        }
        Ok(vec![Operand::List(results), callee, Operand::List(arguments)])
    }
}
