//! Declarations of registers and variables.

use super::Parser;
use super::scope::Binding;
use crate::error::Result;
use crate::isa::{Modifier, Need};
use crate::lex::Token;
use crate::limits::{DIMENSIONS, GLOBAL_VARIABLE, OTHER_VARIABLE};
use crate::syntax::{Linkage, Reg, Slot, Space, Symbol, Type, Variable};

/// What a declaration says of a name.
#[derive(Clone)]
pub(super) struct Declared {
    pub space: Space,
    pub linkage: Linkage,
    pub ty: Type,
    pub components: u32,
    align: u32,
    managed: bool,
    /// Whether it is marked `.ptr`.
    pub pointer: bool,
    /// Array dimensions, outermost first. 0 stands for `[]`.
    pub dimensions: Vec<u64>,
    line: u32,
}

impl Declared {
    fn element_size(&self) -> u32 {
        self.ty.bytes() * self.components
    }

    pub fn size(&self) -> u64 {
        self.dimensions.iter().fold(self.element_size().into(), |size, &count| size.saturating_mul(count))
    }

    pub fn align(&self) -> u32 {
        self.align.max(self.element_size())
    }

    pub fn is_aggregate(&self) -> bool {
        self.components > 1 || !self.dimensions.is_empty()
    }
}

fn space(name: &str) -> Option<Space> {
    Some(match name {
        "reg" => Space::Reg,
        "global" => Space::Global,
        "const" => Space::Const,
        "shared" => Space::Shared,
        "local" => Space::Local,
        "param" => Space::Param,
        "tex" => Space::Opaque,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    /// Parses what follows `.attribute`, and says whether `.managed` is in it.
    pub(super) fn attributes(&mut self) -> Result<bool> {
        self.expect("(")?;
        let managed = self.list(")", |parser| {
            let start = parser.here();
            if parser.eat_token(Token::Dotted("unified"))? {
                parser.need(start, "`.unified`", Need::new(90, 8.0))?;
                parser.expect("(")?;
                parser.list(")", Self::integer).map(|_| false)
            } else if parser.eat_token(Token::Dotted("managed"))? {
                parser.need(start, "`.managed`", Need::new(30, 4.0)).map(|()| true)
            } else {
                parser.expected("`.managed` or `.unified`")
            }
        })?;
        Ok(managed.contains(&true))
    }

    /// Parses everything before the name.
    pub(super) fn specifiers(&mut self, linkage: Linkage) -> Result<Declared> {
        let (mut found_space, mut found_type) = (None, None);
        let (mut components, mut align, mut managed, mut pointer) = (1, 1, false, false);
        let (first, line) = (self.here(), self.lexer.line);
        if !matches!(self.token, Token::Dotted(_)) {
            return self.expected("a directive");
        }
        while let Token::Dotted(word) = self.token {
            let start = self.here();
            self.advance()?;
            match (
                word,
                space(word),
                Type::from_name(word),
                Modifier::from_name(word).and_then(Modifier::length),
            ) {
                ("align", ..) => {
                    let bytes = self.count()?;
                    if !bytes.is_power_of_two() {
                        return self
                            .fail(start, format!("an alignment is a power of two, and {bytes} is not"));
                    }
                    // After `.ptr`, the alignment and the space describe what is pointed at.
                    align = if pointer { align } else { bytes };
                }
                ("attribute", ..) => managed |= self.attributes()?,
                ("ptr", ..) => {
                    self.need(start, "`.ptr`", Need::new(0, 2.2))?;
                    pointer = true;
                }
                ("texref" | "samplerref" | "surfref", ..) => {
                    self.need(start, format_args!("`.{word}`"), Need::new(0, 1.5))?;
                    found_type = Some(Type::B64);
                    found_space =
                        found_space.map(|space| if space == Space::Param { space } else { Space::Opaque });
                }
                (_, Some(_), ..) if pointer => {}
                (_, Some(space), ..) if found_space.is_none() => found_space = Some(space),
                (_, _, Some(ty), _) if found_type.is_none() => found_type = Some(ty),
                (.., Some(length)) => components = length as u32,
                _ => return self.fail(start, format!("`.{word}` does not belong here")),
            }
        }
        let Some(space) = found_space else { return self.expected("a state space, such as `.reg`") };
        let Some(ty) = found_type else { return self.expected("a type, such as `.b32`") };
        let declared = Declared {
            space,
            linkage,
            ty,
            components,
            align,
            managed,
            pointer,
            dimensions: Vec::new(),
            line,
        };
        self.check_specifiers(first, &declared).map(|()| declared)
    }

    fn check_specifiers(&self, start: usize, declared: &Declared) -> Result<()> {
        use Type::{B128, F16, F16x2, F32, F64, Pred};
        let &Declared { space, linkage, ty, components, managed, .. } = declared;
        let is_plain = !ty.is_float() && ty.bits() >= 8 && ty.half().is_none();
        if !is_plain && !matches!(ty, Pred | F16 | F16x2 | F32 | F64) {
            let bits = ty.bits().max(8);
            self.forbid(
                start,
                true,
                format_args!("`.{}` is only for instructions: declare a `.b{bits}`", ty.name()),
            )?;
        }
        if matches!(ty, B128 | F16x2) {
            self.need(start, format_args!("`.{}`", ty.name()), ty.need())?;
        }
        [
            (ty == Pred && (space != Space::Reg || components > 1), "a predicate is a single register"),
            (components > 4 || declared.element_size() > 16, "a vector has at most 4 elements and 128 bits"),
            (components > 1 && space == Space::Param, "a parameter cannot be a vector: declare an array"),
            (managed && space != Space::Global, "only a `.global` variable can be `.managed`"),
            (
                linkage == Linkage::Common && space != Space::Global,
                "only a `.global` variable can be `.common`",
            ),
        ]
        .into_iter()
        .try_for_each(|(is_wrong, why)| self.forbid(start, is_wrong, why))
    }

    /// Parses the `[4][2]` after a name.
    pub(super) fn dimensions(&mut self, declared: &Declared) -> Result<Declared> {
        let start = self.here();
        let mut declared = declared.clone();
        while self.eat("[")? {
            declared.dimensions.push(if self.token == Token::Punct("]") { 0 } else { self.integer()? });
            self.expect("]")?;
            self.within(DIMENSIONS.check(declared.dimensions.len()))?;
        }
        let limit = match declared.space {
            Space::Reg if !declared.dimensions.is_empty() => {
                return self.fail(start, "a register cannot be an array");
            }
            Space::Global | Space::Const => &GLOBAL_VARIABLE,
            _ => &OTHER_VARIABLE,
        };
        let row = declared
            .dimensions
            .iter()
            .fold(declared.element_size().into(), |size: u64, &count| size.saturating_mul(count.max(1)));
        limit.check(row as usize).or_else(|limit| self.fail(start, limit))?;
        Ok(declared)
    }

    /// Makes the register, slot or variable that a declaration describes.
    pub(super) fn allocate(&mut self, name: &str, declared: &Declared, module_scope: bool) -> Binding {
        let (size, align) = (declared.size(), declared.align());
        let symbol = match declared.space {
            Space::Reg if !module_scope => {
                self.names += declared.components as usize;
                let first = Reg(self.function.registers.len() as u32);
                self.function.registers.extend((0..declared.components).map(|_| declared.ty));
                return Binding::Reg(first, declared.components);
            }
            space @ (Space::Local | Space::Param) if !module_scope => {
                self.names += 1;
                self.function.slots.push(Slot { space, size: size as u32, align });
                Symbol::Slot(self.function.slots.len() - 1)
            }
            space => {
                let &Declared { linkage, managed, line, .. } = declared;
                let (name, data, relocations) = (name.into(), Vec::new(), Vec::new());
                self.unit.tally.symbols += 1;
                self.unit.variables.push(Variable {
                    name,
                    space,
                    linkage,
                    size,
                    align,
                    managed,
                    data,
                    relocations,
                    line,
                });
                Symbol::Variable(self.unit.variables.len() - 1)
            }
        };
        Binding::Symbol(symbol, declared.element_size())
    }

    /// Parses a whole declaration, with its semicolon.
    pub(super) fn declaration(&mut self, linkage: Linkage) -> Result<()> {
        let (first, declared) = (self.here(), self.specifiers(linkage)?);
        let has_calls = Need::new(0, 3.0).is_met(self.target, self.version);
        let is_own = declared.space == Space::Param
            || has_calls && matches!(declared.space, Space::Reg | Space::Local);
        self.forbid(
            first,
            is_own && self.scopes.len() == 1,
            "this state space exists only inside a function",
        )?;
        loop {
            let start = self.here();
            let name = self.name()?;
            if self.eat("<")? {
                let count = self.count()?;
                self.expect(">")?;
                *if self.scopes.len() == 1 { &mut self.unit.tally.symbols } else { &mut self.names } += 1;
                if self.scope().families.insert(name, (count, declared.clone())).is_some() {
                    return self.fail(start, format!("`{name}<...>` is already declared in this scope"));
                }
            } else {
                let declared = self.dimensions(&declared)?;
                let binding = self.declare(name, &declared, start)?;
                if self.eat("=")? {
                    self.initialiser(binding, &declared)?;
                } else {
                    let is_wrong = declared.size() == 0 && linkage != Linkage::Extern;
                    self.forbid(start, is_wrong, "only an `.extern` array can have no length")?;
                }
            }
            if !self.eat(",")? {
                return self.expect(";");
            }
        }
    }

    fn declare(&mut self, name: &'a str, declared: &Declared, start: usize) -> Result<Binding> {
        let binding = self.allocate(name, declared, self.scopes.len() == 1);
        // An `.extern` declaration may come before or after the definition.
        if let Some(&earlier @ Binding::Symbol(Symbol::Variable(index), _)) = self.scope().names.get(name)
            && let Binding::Symbol(Symbol::Variable(_), _) = binding
            && [self.unit.variables[index].linkage, declared.linkage].contains(&Linkage::Extern)
        {
            if let Some(variable) = self.unit.variables.pop().filter(|new| new.linkage != Linkage::Extern) {
                self.unit.variables[index] = variable;
            }
            return Ok(earlier);
        }
        self.bind(name, binding, start).map(|()| binding)
    }
}
