//! The directives that say where in its source the code came from.

use std::collections::HashMap;

use super::Parser;
use crate::error::Result;
use crate::lex::Token;
use crate::syntax::SourceLine;

/// What `.loc` has said so far in the current function.
#[derive(Default)]
pub(super) struct Lines {
    pub current: Option<SourceLine>,
    /// The call that each file, line and column was last said to be inlined at.
    inlined: HashMap<[u32; 3], Option<u32>>,
}

impl Parser<'_> {
    fn file_index(&mut self) -> Result<u32> {
        let number = self.count()?;
        let files = &mut self.unit.files;
        Ok(*self.files.entry(number).or_insert_with(|| {
            files.push(String::new());
            files.len() as u32 - 1
        }))
    }

    pub(super) fn file(&mut self) -> Result<()> {
        let index = self.file_index()?;
        let mut path = self.string()?;
        // LLVM can give the folder and the name apart.
        if let Token::Text(_) = self.token {
            path = std::path::Path::new(&path).join(self.string()?).to_string_lossy().into_owned();
        }
        self.unit.files[index as usize] = path;
        while self.eat(",")? {
            self.integer()?;
        }
        Ok(())
    }

    pub(super) fn loc(&mut self) -> Result<()> {
        let place @ [file, line, column] = [self.file_index()?, self.count()?, self.count()?];
        let mut inlined_at = None;
        while self.eat(",")? {
            if self.eat_token(Token::Name("inlined_at"))? {
                let call @ [file, line, column] = [self.file_index()?, self.count()?, self.count()?];
                let outer = self.lines.inlined.get(&call).copied().flatten();
                inlined_at = Some(self.function.inlined_calls.len() as u32);
                self.function.inlined_calls.push(SourceLine { file, line, column, inlined_at: outer });
            } else if self.eat_token(Token::Name("function_name"))? {
                self.advance()?;
                if self.eat("+")? {
                    self.count()?;
                }
            } else {
                return self.expected("`function_name` or `inlined_at`");
            }
        }
        self.lines.inlined.insert(place, inlined_at);
        self.lines.current = (line != 0).then_some(SourceLine { file, line, column, inlined_at });
        Ok(())
    }

    /// Skips a section of DWARF data.
    pub(super) fn section(&mut self) -> Result<()> {
        while let Token::Dotted(_) | Token::Name(_) = self.token {
            self.advance()?;
        }
        self.expect("{")?;
        while !self.eat("}")? {
            if self.advance()? == Token::End {
                return self.expected("`}` to close the `.section`");
            }
        }
        Ok(())
    }
}
