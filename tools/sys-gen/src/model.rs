//! What a set of headers declares.

use std::collections::HashMap;

#[derive(Clone, Debug)]
pub(crate) enum Type {
    /// A Rust primitive, or a name that the headers define.
    Named(String),
    /// `struct X`, `union X` or `enum X`, which a typedef may name later.
    Tagged(String),
    Pointer {
        to: Box<Type>,
        constant: bool,
    },
    Array(Box<Type>, i128),
    Function(Box<Signature>),
}

impl Type {
    pub(crate) fn is_void(&self) -> bool {
        matches!(self, Type::Named(name) if name == "c_void")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub params: Vec<Field>,
    pub result: Type,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub union: bool,
    pub align: Option<i128>,
    pub fields: Vec<Field>,
    /// How C spells the type. `None` for one declared in place inside another.
    pub spelling: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Definition {
    Alias(Type),
    Record(Record),
    Constant(Type, i128),
}

#[derive(Default)]
pub(crate) struct Api {
    /// In the order of the headers.
    pub definitions: Vec<(String, Definition)>,
    pub functions: Vec<(String, Signature)>,
    /// The name under which each tag was defined.
    pub tags: HashMap<String, String>,
    /// For each base name, the CUDA versions that changed the function.
    pub versions: HashMap<String, Vec<u32>>,
}

impl Api {
    pub(crate) fn definition(&self, name: &str) -> Option<&Definition> {
        self.definitions.iter().find(|(known, _)| known == name).map(|(_, definition)| definition)
    }

    /// The size in bytes of a pointer or an integer, on a 64-bit Unix.
    pub(crate) fn size_of(&self, ty: &Type) -> Option<i128> {
        match ty {
            Type::Pointer { .. } => Some(8),
            Type::Named(name) => match (name.as_str(), self.definition(name)) {
                (_, Some(Definition::Alias(ty))) => self.size_of(ty),
                ("c_int" | "c_uint", _) => Some(4),
                ("c_long" | "c_ulong", _) => Some(8),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.iter().any(|(known, _)| known == name)
    }

    /// The symbol that does the same as `name` with the per-thread default stream.
    pub(crate) fn twin(&self, name: &str) -> Option<String> {
        ["_ptsz", "_ptds"].iter().map(|suffix| format!("{name}{suffix}")).find(|twin| self.has_function(twin))
    }
}

pub(crate) fn is_twin(name: &str) -> bool {
    name.ends_with("_ptsz") || name.ends_with("_ptds")
}
