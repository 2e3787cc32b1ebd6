//! Parses one PTX text into a [`Unit`], resolving names and checking operands on the way.

mod body;
mod declare;
mod expr;
mod function;
mod operand;
mod scope;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::lex::{Lexer, Token};
use crate::module::{Target, Unit, Version};
use crate::syntax::{Form, Function, Linkage, SourceLine, Symbol};
use scope::{Binding, Scope};

/// How deeply scopes, brackets and operators may nest. It bounds the parser's stack.
const MAX_DEPTH: u32 = 64;

struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    /// Where the token before this one ends.
    previous_end: usize,
    depth: u32,
    unit: Unit,
    /// The module's scope, then those open in the current function.
    scopes: Vec<Scope<'a>>,
    /// The function being parsed.
    function: Function,
    /// The instruction that each mention of a label in the current function leads to.
    label_uses: Vec<usize>,
    source: Option<SourceLine>,
    /// The call that each file, line and column was last said to be inlined at.
    inlined: HashMap<[u32; 3], Option<u32>>,
    /// The index in `unit.files` of each number that `.file` and `.loc` use.
    files: HashMap<u32, u32>,
    /// Each spelling seen, with its row of the operand table.
    forms: HashMap<&'a [u8], (Arc<Form>, &'static str)>,
}

/// The text as bytes that are ASCII where it matters, without a byte order mark or what follows a NUL.
pub(crate) fn normalise(bytes: &[u8]) -> Cow<'_, [u8]> {
    let decode = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = units.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).take_while(|&unit| unit != 0);
        Cow::Owned(String::from_utf16_lossy(&units.collect::<Vec<_>>()).into_bytes())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            Cow::Borrowed(std::ffi::CStr::from_bytes_until_nul(rest).map_or(rest, |text| text.to_bytes()))
        }
    }
}

pub(crate) fn unit(bytes: &[u8]) -> Result<Unit> {
    let text = normalise(bytes);
    let mut lexer = Lexer::new(&text);
    let token = lexer.next().unwrap_or(Token::End);
    if token != Token::Dotted("version") {
        let error = Error::image("this is not PTX, a fatbin or a cubin: PTX starts with `.version`");
        return Err(if text.is_empty() { error } else { error.at(&text, lexer.start) });
    }
    let mut parser = Parser {
        lexer,
        token,
        previous_end: 0,
        depth: 0,
        unit: Unit::default(),
        scopes: vec![Scope::default()],
        function: function::blank(),
        label_uses: Vec::new(),
        source: None,
        inlined: HashMap::new(),
        files: HashMap::new(),
        forms: HashMap::new(),
    };
    parser.header()?;
    while parser.token != Token::End {
        parser.module_statement()?;
    }
    Ok(parser.unit)
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Result<Token<'a>> {
        self.previous_end = self.lexer.at;
        Ok(std::mem::replace(&mut self.token, self.lexer.next()?))
    }

    fn peek(&self) -> Result<Token<'a>> {
        self.lexer.clone().next()
    }

    /// Where the current token starts.
    fn here(&self) -> usize {
        self.lexer.start
    }

    fn fail<T>(&self, offset: usize, message: impl Into<String>) -> Result<T> {
        Err(Error::ptx(message).at(self.lexer.text, offset))
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.token {
            Token::End => "the end of the text".into(),
            _ => format!("`{}`", String::from_utf8_lossy(&self.lexer.text[self.here()..self.lexer.at])),
        };
        self.fail(self.here(), format!("expected {what}, found {found}"))
    }

    fn eat_token(&mut self, token: Token<'_>) -> Result<bool> {
        let found = self.token == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn eat(&mut self, punct: &'static str) -> Result<bool> {
        self.eat_token(Token::Punct(punct))
    }

    fn expect(&mut self, punct: &'static str) -> Result<()> {
        if self.eat(punct)? { Ok(()) } else { self.expected(&format!("`{punct}`")) }
    }

    fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = self.token else { return self.expected("a name") };
        self.advance()?;
        Ok(name)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return self.fail(self.here(), format!("this is nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Items separated by commas, up to and including `close`.
    fn list<T>(
        &mut self,
        close: &'static str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            if !items.is_empty() && !self.eat(",")? {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn header(&mut self) -> Result<()> {
        self.advance()?;
        let parts = if let Token::Number(text) = self.token { text.split_once('.') } else { None };
        let Some((Ok(major), Ok(minor))) = parts.map(|(major, minor)| (major.parse(), minor.parse())) else {
            return self.expected("a version such as 8.0");
        };
        let version = Version { major, minor };
        if version > Version::LATEST {
            let message = format!(
                "this is PTX {version}, and anywarp reads up to {}: compile it with CUDA 13.0 or earlier",
                Version::LATEST
            );
            return Err(Error::new(ErrorKind::UnsupportedVersion, message).at(self.lexer.text, self.here()));
        }
        self.unit.version = version;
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

    fn target(&mut self) -> Result<()> {
        loop {
            let start = self.here();
            match self.name()? {
                "debug" | "texmode_unified" | "texmode_independent" => {}
                // Compilers for sm_10 to sm_12 wrote it whether or not there was a double to map.
                "map_f64_to_f32" if !self.lexer.text.windows(4).any(|word| word == b".f64") => {}
                "map_f64_to_f32" => {
                    return self
                        .fail(start, "anywarp does not run `.f64` as `.f32`: compile for sm_13 or later");
                }
                name => match Target::from_name(name) {
                    Some(target) => self.unit.target = self.unit.target.max(target),
                    None => return self.fail(start, format!("`{name}` is not a target that anywarp knows")),
                },
            }
            if !self.eat(",")? {
                return Ok(());
            }
        }
    }

    fn linkage(&mut self) -> Result<Linkage> {
        let linkage = match self.token {
            Token::Dotted("visible") => Linkage::Visible,
            Token::Dotted("weak") => Linkage::Weak,
            Token::Dotted("common") => Linkage::Common,
            Token::Dotted("extern") => Linkage::Extern,
            _ => return Ok(Linkage::Private),
        };
        self.advance()?;
        Ok(linkage)
    }

    fn module_statement(&mut self) -> Result<()> {
        let start = self.here();
        if self.eat(";")? || self.annotation()? {
            return Ok(());
        }
        if self.eat_token(Token::Dotted("address_size"))? {
            return match self.count()? {
                64 => Ok(()),
                bits => self.fail(start, format!("addresses have 64 bits, not {bits}: compile with `-m64`")),
            };
        }
        if self.eat_token(Token::Dotted("alias"))? {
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

    fn function_name(&mut self) -> Result<usize> {
        let start = self.here();
        let name = self.name()?;
        match self.look_up(name) {
            Some(Binding::Symbol(Symbol::Function(index), _)) => Ok(index),
            _ => self.fail(start, format!("no function `{name}` is declared before this line")),
        }
    }

    /// Parses a directive that may stand in any scope and declares nothing, if one is here.
    fn annotation(&mut self) -> Result<bool> {
        let parse = match self.token {
            Token::Dotted("target") => Self::target,
            Token::Dotted("pragma") => Self::pragma,
            Token::Dotted("file") => Self::file,
            Token::Dotted("loc") => Self::loc,
            Token::Dotted("section") => Self::section,
            _ => return Ok(false),
        };
        self.advance()?;
        parse(self)?;
        Ok(true)
    }

    fn string(&mut self) -> Result<String> {
        let Token::Text(text) = self.token else { return self.expected("a string") };
        self.advance()?;
        Ok(String::from_utf8_lossy(text).replace("\\\\", "\\"))
    }

    fn pragma(&mut self) -> Result<()> {
        self.list(";", Self::string).map(drop)
    }

    fn file_index(&mut self) -> Result<u32> {
        let number = self.count()?;
        let files = &mut self.unit.files;
        Ok(*self.files.entry(number).or_insert_with(|| {
            files.push(String::new());
            files.len() as u32 - 1
        }))
    }

    fn file(&mut self) -> Result<()> {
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

    fn loc(&mut self) -> Result<()> {
        let place @ [file, line, column] = [self.file_index()?, self.count()?, self.count()?];
        let mut inlined_at = None;
        while self.eat(",")? {
            if self.eat_token(Token::Name("inlined_at"))? {
                let call @ [file, line, column] = [self.file_index()?, self.count()?, self.count()?];
                let outer = self.inlined.get(&call).copied().flatten();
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
        self.inlined.insert(place, inlined_at);
        self.source = (line != 0).then_some(SourceLine { file, line, column, inlined_at });
        Ok(())
    }

    /// Skips a section of DWARF data.
    fn section(&mut self) -> Result<()> {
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
