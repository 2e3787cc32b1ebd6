//! The statements of a function's body.

use std::sync::Arc;

use super::Parser;
use super::scope::{Binding, Scope};
use crate::error::Result;
use crate::lex::Token;
use crate::limits::MODIFIERS;
use crate::syntax::{Form, Instruction, Operand, Reg, Symbol, Type};
use crate::{check, opcodes};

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
                        let linkage = self.linkage()?;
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
            self.prototype()?;
            Binding::Callees
        } else if self.eat_token(Token::Dotted("calltargets"))? {
            self.list(";", Self::function_name)?;
            Binding::Callees
        } else if self.eat_token(Token::Dotted("branchtargets"))? {
            let table = self.list(";", Self::label_use)?;
            self.function.branch_tables.push(table);
            Binding::BranchTable(self.function.branch_tables.len() - 1)
        } else {
            Binding::Label(self.function.body.len())
        };
        self.bind(name, binding, start)
    }

    fn guard(&mut self) -> Result<Option<(Reg, bool)>> {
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

    fn form(&mut self) -> Result<(Arc<Form>, &'static str)> {
        let start = self.here();
        let opcode = self.name()?;
        let mut words = Vec::new();
        while let Token::Dotted(word) = self.token {
            words.push(word);
            self.within(MODIFIERS.check(words.len()))?;
            self.advance()?;
        }
        let spelling = &self.lexer.text[start..self.previous_end];
        if let Some(known) = self.forms.get(spelling) {
            return Ok(known.clone());
        }
        let types = words.iter().filter_map(|word| Type::from_name(word)).collect();
        let others = words.iter().filter(|word| Type::from_name(word).is_none());
        let modifiers: Vec<String> = others.map(|&word| word.into()).collect();
        let Some((opcode, letters)) = opcodes::instruction(opcode, &modifiers) else {
            return self.fail(start, format!("PTX has no instruction `{opcode}`"));
        };
        self.unit.tally.symbols += 1;
        self.unit.tally.operands += words.len();
        words.insert(0, opcode);
        let form = Arc::new(Form { text: words.join("."), opcode, types, modifiers });
        self.forms.insert(spelling, (form.clone(), letters));
        Ok((form, letters))
    }

    fn instruction(&mut self) -> Result<()> {
        self.unit.tally.instructions += 1;
        let guard = self.guard()?;
        let (start, line) = (self.here(), self.lexer.line);
        let (form, letters) = self.form()?;
        let mut starts = Vec::new();
        let operands = match form.opcode {
            "call" => self.call(start)?,
            "bra" => {
                let label = self.label_use()?;
                self.expect(";")?;
                vec![Operand::Label(label)]
            }
            _ => self.list(";", |parser| {
                starts.push(parser.here());
                parser.operand()
            })?,
        };
        if let Err((index, message)) = check::operands(&form, letters, &operands, &self.function.registers) {
            return self.fail(index.and_then(|index| starts.get(index).copied()).unwrap_or(start), message);
        }
        self.function.body.push(Instruction { guard, form, operands, line, source: self.lines.current });
        Ok(())
    }

    fn call(&mut self, start: usize) -> Result<Vec<Operand>> {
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
