//! Writes an [`Api`] as Rust.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::model::{Api, Definition, Field, Record, Signature, Type, is_twin};

const KEYWORDS: [&str; 4] = ["type", "fn", "ref", "mod"];

fn identifier(name: &str) -> String {
    if KEYWORDS.contains(&name) { format!("r#{name}") } else { name.to_owned() }
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

fn lines(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().map(|part| part + "\n").collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

impl Api {
    fn rust(&self, ty: &Type) -> String {
        match ty {
            Type::Named(name) => name.clone(),
            Type::Tagged(tag) => self.tags.get(tag).unwrap_or(tag).clone(),
            Type::Pointer { to, constant } => {
                format!("*{} {}", if *constant { "const" } else { "mut" }, self.rust(to))
            }
            Type::Array(element, length) => format!("[{}; {length}]", self.rust(element)),
            Type::Function(signature) => {
                format!(
                    "Option<unsafe extern \"C\" fn{}>",
                    self.signature(signature).trim_end_matches(" -> ()")
                )
            }
        }
    }

    fn field(&self, field: &Field) -> String {
        format!("{}: {}", identifier(&field.name), self.rust(&field.ty))
    }

    fn signature(&self, signature: &Signature) -> String {
        let result = if signature.result.is_void() { "()".to_owned() } else { self.rust(&signature.result) };
        format!("({}) -> {result}", join(signature.params.iter().map(|param| self.field(param)), ", "))
    }

    fn is_pointer(&self, ty: &Type) -> bool {
        match ty {
            Type::Named(name) => {
                matches!(self.definition(name), Some(Definition::Alias(ty)) if self.is_pointer(ty))
            }
            other => matches!(other, Type::Pointer { .. }),
        }
    }

    fn item(&self, name: &str, definition: &Definition) -> String {
        match definition {
            Definition::Alias(ty) => format!("pub type {name} = {};", self.rust(ty)),
            Definition::Constant(ty, value) if self.is_pointer(ty) => {
                format!("pub const {name}: {} = std::ptr::without_provenance_mut({value});", self.rust(ty))
            }
            Definition::Constant(ty, value) => format!("pub const {name}: {} = {value};", self.rust(ty)),
            Definition::Record(record) => {
                let align = record.align.map(|align| format!("#[repr(align({align}))] ")).unwrap_or_default();
                let keyword = if record.union { "union" } else { "struct" };
                let fields =
                    lines(record.fields.iter().map(|field| format!("    pub {},", self.field(field))));
                format!("record! {{ {align}{keyword} {name} {{\n{fields}}} }}")
            }
        }
    }

    /// Every type and constant by name, with an empty type for each tag that is never defined.
    fn items(&self) -> Vec<(String, String)> {
        fn opaque<'a>(api: &Api, ty: &'a Type, found: &mut BTreeSet<&'a String>) {
            match ty {
                Type::Tagged(tag) if !api.tags.contains_key(tag) => drop(found.insert(tag)),
                Type::Pointer { to, .. } => opaque(api, to, found),
                _ => {}
            }
        }
        let mut tags = BTreeSet::new();
        for (_, definition) in &self.definitions {
            match definition {
                Definition::Alias(ty) => opaque(self, ty, &mut tags),
                Definition::Record(record) => {
                    record.fields.iter().for_each(|field| opaque(self, &field.ty, &mut tags))
                }
                Definition::Constant(..) => {}
            }
        }
        let handles = tags.into_iter().map(|tag| (tag.clone(), format!("opaque!({tag});")));
        let defined =
            self.definitions.iter().map(|(name, definition)| (name.clone(), self.item(name, definition)));
        handles.chain(defined).collect()
    }

    /// The types and constants that `base`, which the module imports, lacks or defines otherwise.
    pub(crate) fn types(&self, base: &Api) -> String {
        let inherited: BTreeMap<_, _> = base.items().into_iter().collect();
        let mut own = BTreeSet::new();
        let mut text = String::new();
        for (name, item) in self.items() {
            if inherited.get(&name) != Some(&item) || words(&item).any(|word| own.contains(word)) {
                text += &item;
                text.push('\n');
                own.insert(name);
            }
        }
        text
    }

    fn member_paths(&self, record: &Record, prefix: &str) -> Vec<String> {
        let paths = record.fields.iter().flat_map(|field| {
            let path = format!("{prefix}{}", identifier(&field.name));
            let inner = match self.definition(&self.rust(&field.ty)) {
                Some(Definition::Record(inner)) if inner.spelling.is_none() => {
                    self.member_paths(inner, &format!("{path}."))
                }
                _ => Vec::new(),
            };
            (field.name != crate::parse::UNNAMED).then_some(path).into_iter().chain(inner)
        });
        paths.collect()
    }

    pub(crate) fn layouts(&self) -> String {
        let rows = self.definitions.iter().filter_map(|(name, definition)| match definition {
            Definition::Record(record @ Record { spelling: Some(spelling), .. }) => {
                Some(format!("    {name} {spelling:?} {{ {} }}", self.member_paths(record, "").join(", ")))
            }
            _ => None,
        });
        format!("layouts! {{\n{}}}\n", lines(rows))
    }

    /// Each value of the enum `ty` with its name, and a description made from the name.
    pub(crate) fn errors(&self, ty: &str) -> String {
        let rows = self.definitions.iter().filter_map(|(name, definition)| match definition {
            Definition::Constant(of, _) if self.rust(of) == ty => {
                Some(format!("    ({name}, c{name:?}, c{:?}),", describe(name)))
            }
            _ => None,
        });
        format!("pub(crate) const ERRORS: &[({ty}, &CStr, &CStr)] = &[\n{}];\n", lines(rows))
    }

    pub(crate) fn function_macro(&self, name: &str) -> Result<String> {
        let mut rows = Vec::new();
        for (function, signature) in &self.functions {
            if !is_twin(function) {
                let twin = self.twin(function).map(|twin| format!(" [{twin}] ")).unwrap_or_default();
                rows.push(format!("    {function}{twin}{};", self.signature(signature)));
            } else if !self.has_function(&function[..function.len() - "_ptsz".len()]) {
                return Err(format!("`{function}` has no form for the legacy stream").into());
            }
        }
        let symbols = lines(self.functions.iter().map(|(function, _)| format!("    {function:?},")));
        Ok(format!(
            "/// Calls a macro with every function. The crate's documentation gives the form.\n\
             #[macro_export]\nmacro_rules! {name} {{ ($each:ident) => {{ $each! {{\n{}}} }} }}\n\n\
             /// Every exported symbol.\npub const SYMBOLS: &[&str] = &[\n{symbols}];\n",
            lines(rows)
        ))
    }

    /// Pairs the versions in which a function changed with its symbols: `f`, `f_v2`, `f_v3` and so on.
    pub(crate) fn entry_points(&self) -> Result<String> {
        let mut rows = Vec::new();
        for (base, versions) in self.versions.iter().collect::<BTreeMap<_, _>>() {
            let names = (1..10).map(|n| if n == 1 { base.clone() } else { format!("{base}_v{n}") });
            let symbols: Vec<_> = names.filter(|name| self.has_function(name)).collect();
            let versions: BTreeSet<_> = versions.iter().collect();
            if symbols.len() != versions.len() {
                return Err(
                    format!("`{base}` changed in {versions:?}, but its symbols are {symbols:?}").into()
                );
            }
            for (since, symbol) in versions.into_iter().zip(symbols) {
                rows.push(format!("    ({base:?}, {since}, {symbol:?}, {:?}),", self.twin(&symbol)));
            }
        }
        Ok(format!(
            "pub(crate) const ENTRY_POINTS: &[(&str, i32, &str, Option<&str>)] = &[\n{}];\n",
            lines(rows)
        ))
    }
}

/// `cudaErrorInvalidPitchValue` and `CUDA_ERROR_INVALID_PITCH_VALUE` both become "invalid pitch value".
fn describe(name: &str) -> String {
    let Some(camel) = name.strip_prefix("cuda") else {
        return name
            .trim_start_matches("CUDA_")
            .trim_start_matches("ERROR_")
            .replace('_', " ")
            .to_lowercase();
    };
    let letters: Vec<char> = camel.trim_start_matches("Error").chars().collect();
    let mut text = String::new();
    for (i, letter) in letters.iter().enumerate() {
        let beside_lowercase = |j: usize| letters.get(j).is_some_and(|c| c.is_lowercase());
        if i > 0 && letter.is_uppercase() && (beside_lowercase(i - 1) || beside_lowercase(i + 1)) {
            text.push(' ');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}
