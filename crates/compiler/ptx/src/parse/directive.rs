//! The header, the statements of the module's scope, and the directives that may stand in any scope.

use super::Parser;
use super::scope::Binding;
use crate::error::{Error, ErrorKind, Result};
use crate::isa::Need;
use crate::lex::Token;
use crate::syntax::{Linkage, Space, Symbol};
use crate::target::{Target, Version};

/// The bytes of constant memory that a unit may have.
const MAX_CONSTANTS: u64 = 64 << 10;

impl Parser<'_> {
    pub(super) fn header(&mut self) -> Result<()> {
        self.advance()?;
        let parts = if let Token::Number(text) = self.token { text.split_once('.') } else { None };
        let Some((Ok(major), Ok(minor))) = parts.map(|(major, minor)| (major.parse(), minor.parse())) else {
            return self.expected("a version such as 8.0");
        };
        let version = Version { major, minor };
        if version > Version::LATEST {
            let message = format!(
                "this is PTX {version}, and anywarp reads up to {}: compile it with CUDA 13.5 or earlier",
                Version::LATEST
            );
            return Err(Error::new(ErrorKind::UnsupportedVersion, message).at(self.lexer.text, self.here()));
        }
        if !version.exists() {
            let message = format!("there is no PTX {version}");
            return Err(Error::new(ErrorKind::UnsupportedVersion, message).at(self.lexer.text, self.here()));
        }
        self.version = version;
        self.advance()?;
        if self.token != Token::Dotted("target") {
            return self.expected("`.target`");
        }
        let start = self.here();
        self.module_statement()?;
        if self.unit.target.capability == 0 {
            return self.fail(start, "`.target` names no architecture, such as sm_80");
        }
        Ok(())
    }

    /// Checks what can be known only at the end of the text.
    pub(super) fn finish(&self) -> Result<()> {
        let mut size = 0_u64;
        for variable in self.unit.variables.iter().filter(|variable| variable.space == Space::Const) {
            size = size.next_multiple_of(variable.align.into()) + variable.size;
            if size > MAX_CONSTANTS {
                return Err(Error::ptx(format!(
                    "PTX line {}: the constants up to `{}` take {size} bytes, and the limit is {MAX_CONSTANTS}: \
                     put the rest in global memory",
                    variable.line, variable.name
                )));
            }
        }
        Ok(())
    }

    fn target(&mut self) -> Result<()> {
        loop {
            let start = self.here();
            match self.name()? {
                "debug" => {
                    self.debug = true;
                    self.need(start, "`debug`", Need::new(0, 3.0))?;
                }
                "texmode_unified" | "texmode_independent" => {
                    self.need(start, "a texture mode", Need::new(0, 1.5))?
                }
                // Compilers for sm_10 to sm_12 wrote it whether or not there was a double to map.
                "map_f64_to_f32" if !self.has_doubles() => {
                    self.forbid(start, self.target.capability >= 13, "this is for targets before sm_13")?;
                }
                "map_f64_to_f32" => {
                    return self
                        .fail(start, "anywarp does not run `.f64` as `.f32`: compile for sm_13 or later");
                }
                name => match Target::from_name(name).and_then(|target| Some((target, target.need()?))) {
                    Some((target, need)) => {
                        (self.target, self.unit.target) = (target, self.unit.target.max(target));
                        self.need(start, format_args!("`.target {name}`"), need)?;
                    }
                    None => return self.fail(start, format!("`{name}` is not a target that anywarp knows")),
                },
            }
            if !self.eat(",")? {
                return Ok(());
            }
        }
    }

    fn has_doubles(&mut self) -> bool {
        *self.has_doubles.get_or_insert_with(|| self.lexer.text.windows(4).any(|word| word == b".f64"))
    }

    pub(super) fn linkage(&mut self) -> Result<Linkage> {
        let linkage = match self.token {
            Token::Dotted("visible") => Linkage::Visible,
            Token::Dotted("weak") => Linkage::Weak,
            Token::Dotted("common") => Linkage::Common,
            Token::Dotted("extern") => Linkage::Extern,
            _ => return Ok(Linkage::Private),
        };
        match linkage {
            Linkage::Weak => self.need(self.here(), "`.weak`", Need::new(0, 3.1))?,
            Linkage::Common => self.need(self.here(), "`.common`", Need::new(0, 5.0))?,
            _ => {}
        }
        self.advance()?;
        Ok(linkage)
    }

    pub(super) fn module_statement(&mut self) -> Result<()> {
        let start = self.here();
        if self.eat(";")? || self.annotation()? {
            return Ok(());
        }
        if self.eat_token(Token::Dotted("address_size"))? {
            self.need(start, "`.address_size`", Need::new(0, 2.3))?;
            return match self.count()? {
                64 => Ok(()),
                bits => self.fail(start, format!("addresses have 64 bits, not {bits}: compile with `-m64`")),
            };
        }
        if self.eat_token(Token::Dotted("alias"))? {
            self.need(start, "`.alias`", Need::new(30, 6.3))?;
            let alias = self.function_name()?;
            self.expect(",")?;
            let target = self.function_name()?;
            if self.unit.functions[alias].defined {
                return self.fail(start, "an alias cannot have a body of its own");
            }
            self.unit.aliases.push((alias, target));
            return self.expect(";");
        }
        let linkage = self.linkage()?;
        match self.token {
            Token::Dotted("entry" | "func") => self.function(linkage),
            _ => self.declaration(linkage),
        }
    }

    pub(super) fn function_name(&mut self) -> Result<usize> {
        let start = self.here();
        let name = self.name()?;
        match self.look_up(name) {
            Some(Binding::Symbol(Symbol::Function(index), _)) => Ok(index),
            _ => self.fail(start, format!("no function `{name}` is declared before this line")),
        }
    }

    /// Parses a directive that may stand in any scope and declares nothing, if one is here.
    pub(super) fn annotation(&mut self) -> Result<bool> {
        let parse = match self.token {
            Token::Dotted("target") => Self::target,
            Token::Dotted("pragma") => Self::pragma,
            Token::Dotted("file") => Self::file,
            Token::Dotted("loc") => Self::loc,
            Token::Dotted("section") => Self::section,
            _ => return Ok(false),
        };
        if let Token::Dotted(word @ ("pragma" | "section")) = self.token {
            self.need(self.here(), format_args!("`.{word}`"), Need::new(0, 2.0))?;
        }
        self.advance()?;
        parse(self)?;
        Ok(true)
    }

    pub(super) fn string(&mut self) -> Result<String> {
        let Token::Text(text) = self.token else { return self.expected("a string") };
        self.advance()?;
        Ok(String::from_utf8_lossy(text).replace("\\\\", "\\"))
    }

    pub(super) fn pragma(&mut self) -> Result<()> {
        self.list(";", Self::string).map(drop)
    }
}
