//! Reads the subset of C that CUDA's headers use. Anything outside it is an error, never a guess.

use crate::Result;
use crate::model::{Api, Definition, Field, Record, Signature, Type};
use crate::preprocess::Source;

/// The Rust name of a member that has none in C.
pub(crate) const UNNAMED: &str = "anon";

pub(crate) fn parse(source: &Source) -> Result<Api> {
    let mut api = Api::default();
    let mut parser = Parser { tokens: &source.tokens, api: &mut api, align: None };
    while !parser.tokens.is_empty() {
        parser.declaration()?;
    }
    for (name, body) in &source.macros {
        let public = name.starts_with("CU") || name.starts_with("cuda");
        if public && api.definition(name).is_none() {
            // Most macros are not constants, and those are of no use here.
            if let Ok(constant) = (Parser { tokens: body, api: &mut api, align: None }).macro_constant() {
                api.definitions.push((name.clone(), constant));
            }
        }
    }
    Ok(api)
}

struct Parser<'a> {
    tokens: &'a [String],
    api: &'a mut Api,
    /// An alignment read since the enclosing record began.
    align: Option<i128>,
}

/// Where a type is being written, which decides the name of one defined in place.
#[derive(Clone, Copy)]
enum Place<'a> {
    Typedef,
    MemberOf(&'a str),
    Elsewhere,
}

fn named(name: &str) -> Type {
    Type::Named(name.to_owned())
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.first().map_or("", String::as_str)
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.tokens = self.tokens.get(1..).unwrap_or_default();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let found = self.tokens[..self.tokens.len().min(12)].join(" ");
        Err(format!("expected {wanted} at `{found}`").into())
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.unexpected(token) }
    }

    /// The tokens after the bracket that closes the one in front.
    fn after_group(&self, open: &str, close: &str) -> &'a [String] {
        let mut depth = 0;
        let end = self.tokens.iter().position(|token| {
            depth += i32::from(token == open) - i32::from(token == close);
            depth == 0
        });
        end.map_or(&[], |end| &self.tokens[end + 1..])
    }

    /// Skips qualifiers and attributes, and says whether `const` was among them.
    fn qualifiers(&mut self) -> Result<bool> {
        let mut constant = false;
        loop {
            if self.eat("const") {
                constant = true;
            } else if self.eat("__attribute__") {
                let after = self.after_group("(", ")");
                if self.tokens[2] == "aligned" {
                    self.tokens = &self.tokens[3..];
                    self.align = Some(self.operand()?);
                }
                self.tokens = after;
            } else if self.eat("_Alignas") {
                self.align = Some(self.operand()?);
            } else if !(self.eat("extern") || self.eat("volatile")) {
                return Ok(constant);
            }
        }
    }

    fn declaration(&mut self) -> Result<()> {
        if self.eat("static") {
            while !matches!(self.peek(), "{" | "") {
                self.next();
            }
            self.tokens = self.after_group("{", "}");
            return Ok(());
        }
        let typedef = self.eat("typedef");
        let (base, constant) = self.base_type(if typedef { Place::Typedef } else { Place::Elsewhere })?;
        if self.eat(";") {
            return Ok(());
        }
        for Field { name, ty } in self.declarators(&base, constant)? {
            match ty {
                _ if name.starts_with("PFN_") => self.note_version(&name),
                ty if typedef => {
                    if self.api.definition(&name).is_none() {
                        self.api.definitions.push((name, Definition::Alias(ty)));
                    }
                }
                Type::Function(signature) => {
                    if !self.api.has_function(&name) {
                        self.api.functions.push((name, *signature));
                    }
                }
                _ => return Err(format!("`{name}` is neither a type nor a function").into()),
            }
        }
        Ok(())
    }

    /// `PFN_cuMemAlloc_v3020` says that `cuMemAlloc` changed in CUDA 3.2.
    fn note_version(&mut self, typedef: &str) {
        if let Some((base, version)) = typedef["PFN_".len()..].rsplit_once("_v")
            && let Ok(version) = version.parse()
        {
            self.api.versions.entry(base.to_owned()).or_default().push(version);
        }
    }

    fn base_type(&mut self, place: Place) -> Result<(Type, bool)> {
        let constant = self.qualifiers()?;
        let mut words = Vec::new();
        while matches!(self.peek(), "signed" | "unsigned" | "char" | "short" | "int" | "long") {
            words.push(self.next());
        }
        let ty = if words.is_empty() {
            match self.next() {
                keyword @ ("struct" | "union" | "enum") => self.tagged(keyword, place)?,
                "void" => named("c_void"),
                "float" => named("f32"),
                "double" => named("f64"),
                "size_t" => named("usize"),
                "int32_t" => named("i32"),
                "uint32_t" => named("u32"),
                "uint64_t" => named("u64"),
                name if self.api.definition(name).is_some() => named(name),
                name => return self.unexpected(&format!("a type, not `{name}`,")),
            }
        } else {
            let sign = match words[0] {
                "unsigned" => "u",
                "signed" if words.contains(&"char") => "s",
                _ => "",
            };
            let width: String =
                words.into_iter().filter(|word| ["char", "short", "long"].contains(word)).collect();
            named(&format!("c_{sign}{}", if width.is_empty() { "int" } else { &width }))
        };
        Ok((ty, self.qualifiers()? || constant))
    }

    fn tagged(&mut self, keyword: &str, place: Place) -> Result<Type> {
        let outer_align = self.align.take();
        self.qualifiers()?;
        let tag = is_name(self.peek()).then(|| self.next());
        if self.peek() != "{" {
            self.align = outer_align;
            return tag.map_or_else(|| self.unexpected("a tag"), |tag| Ok(Type::Tagged(tag.to_owned())));
        }
        let following = self.after_group("{", "}").first().map(String::as_str).filter(|token| is_name(token));
        let (name, spelling) = match (place, tag, following) {
            (Place::Typedef, _, Some(name)) => (name.to_owned(), Some(name.to_owned())),
            (_, Some(tag), _) => (tag.to_owned(), Some(format!("{keyword} {tag}"))),
            (Place::MemberOf(outer), None, member) => {
                (format!("{outer}_{}", member.unwrap_or(UNNAMED)), None)
            }
            _ => return self.unexpected("a named type"),
        };
        if let Some(tag) = tag {
            self.api.tags.insert(tag.to_owned(), name.clone());
        }
        self.expect("{")?;
        if keyword == "enum" {
            self.enumerators(&name)?;
        } else {
            let fields = self.members(&name)?;
            let record = Record { union: keyword == "union", align: self.align, fields, spelling };
            self.api.definitions.push((name.clone(), Definition::Record(record)));
        }
        self.align = outer_align;
        Ok(Type::Named(name))
    }

    fn enumerators(&mut self, name: &str) -> Result<()> {
        let alias = self.api.definitions.len();
        self.api.definitions.push((name.to_owned(), Definition::Alias(named("c_uint"))));
        let mut value = 0;
        while !self.eat("}") {
            let enumerator = self.next();
            self.qualifiers()?;
            if self.eat("=") {
                value = self.expression(0)?;
            }
            if value < 0 {
                self.api.definitions[alias].1 = Definition::Alias(named("c_int"));
            }
            self.api.definitions.push((enumerator.to_owned(), Definition::Constant(named(name), value)));
            value += 1;
            self.eat(",");
        }
        Ok(())
    }

    fn members(&mut self, record: &str) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        while !self.eat("}") {
            let (base, constant) = self.base_type(Place::MemberOf(record))?;
            if self.eat(";") {
                fields.push(Field { name: UNNAMED.to_owned(), ty: base });
            } else {
                fields.extend(self.declarators(&base, constant)?);
            }
        }
        Ok(fields)
    }

    fn declarators(&mut self, base: &Type, constant: bool) -> Result<Vec<Field>> {
        let mut fields = vec![self.declarator(base.clone(), constant)?];
        while self.eat(",") {
            fields.push(self.declarator(base.clone(), constant)?);
        }
        self.expect(";")?;
        Ok(fields)
    }

    fn declarator(&mut self, mut ty: Type, mut constant: bool) -> Result<Field> {
        while self.eat("*") {
            ty = Type::Pointer { to: Box::new(ty), constant };
            constant = self.qualifiers()?;
        }
        let function_pointer = self.eat("(");
        if function_pointer {
            self.expect("*")?;
        }
        let name = if is_name(self.peek()) { self.next() } else { "" }.to_owned();
        if function_pointer {
            self.expect(")")?;
        }
        if self.eat("(") {
            ty = Type::Function(Box::new(Signature { params: self.params()?, result: ty }));
        }
        while self.eat("[") {
            ty = Type::Array(Box::new(ty), self.expression(0)?);
            self.expect("]")?;
        }
        self.qualifiers()?;
        Ok(Field { name, ty })
    }

    fn params(&mut self) -> Result<Vec<Field>> {
        let mut params = Vec::new();
        while !self.eat(")") {
            let (base, constant) = self.base_type(Place::Elsewhere)?;
            let mut param = self.declarator(base, constant)?;
            if param.name.is_empty() {
                param.name = format!("arg{}", params.len());
            }
            if !param.ty.is_void() {
                params.push(param);
            }
            self.eat(",");
        }
        Ok(params)
    }

    fn expression(&mut self, level: usize) -> Result<i128> {
        const LEVELS: [&[&str]; 4] = [&["|"], &["<<"], &["+", "-"], &["*"]];
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut value = self.expression(level + 1)?;
        while operators.contains(&self.peek()) {
            let (operator, right) = (self.next(), self.expression(level + 1)?);
            value = match operator {
                "|" => value | right,
                "<<" => value << right,
                "+" => value + right,
                "*" => value * right,
                _ => value - right,
            };
        }
        Ok(value)
    }

    fn operand(&mut self) -> Result<i128> {
        match self.next() {
            "-" => Ok(-self.operand()?),
            "(" => {
                let value = self.expression(0)?;
                self.expect(")")?;
                Ok(value)
            }
            "sizeof" => {
                let ty = self.bracketed_type()?;
                self.api.size_of(&ty).ok_or_else(|| format!("cannot take the size of {ty:?}").into())
            }
            name if is_name(name) => match self.api.definition(name) {
                Some(Definition::Constant(_, value)) => Ok(*value),
                _ => self.unexpected("a constant"),
            },
            literal => {
                let digits = literal.trim_end_matches(['u', 'U', 'l', 'L']);
                Ok(digits.strip_prefix("0x").map_or(digits.parse(), |hex| i128::from_str_radix(hex, 16))?)
            }
        }
    }

    fn macro_constant(&mut self) -> Result<Definition> {
        if let [name] = self.tokens
            && let Some(constant @ Definition::Constant(..)) = self.api.definition(name)
        {
            return Ok(constant.clone());
        }
        let whole = self.tokens;
        if let Ok(value) = self.expression(0)
            && self.tokens.is_empty()
        {
            return Ok(Definition::Constant(named(if value < 0 { "c_int" } else { "c_uint" }), value));
        }
        self.tokens = whole;
        self.expect("(")?;
        Ok(Definition::Constant(self.bracketed_type()?, self.operand()?))
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        self.expect("(")?;
        let (base, constant) = self.base_type(Place::Elsewhere)?;
        let ty = self.declarator(base, constant)?.ty;
        self.expect(")")?;
        Ok(ty)
    }
}
