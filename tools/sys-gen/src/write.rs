//! Writes the files' parts.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::read::{Api, List, find};

const TWINS: [&str; 2] = ["_ptsz", "_ptds"];

pub fn lines(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().map(|part| part + "\n").collect()
}

impl Api {
    /// The types and constants that `base`, which the module imports, lacks or defines otherwise.
    pub fn types(&self, base: &Api) -> String {
        let wanted = || self.items.iter().filter(|(name, _)| !name.starts_with("PFN_"));
        let mut own = BTreeSet::new();
        loop {
            let uses_own = |item: &str| {
                item.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| own.contains(it))
            };
            let differing =
                wanted().filter(|(name, item)| find(&base.items, name) != Some(item) || uses_own(item));
            let more: BTreeSet<_> = differing.map(|(name, _)| name.as_str()).collect();
            if more == own {
                return lines(wanted().filter(|(name, _)| own.contains(&**name)).map(|row| row.1.clone()));
            }
            own = more;
        }
    }

    /// The path of each member, and of those within members whose type has no name in C.
    fn member_paths(&self, record: &str, fields: &List) -> Vec<String> {
        let paths =
            fields.iter().filter(|field| !field.0.starts_with("__bindgen")).flat_map(|(field, ty)| {
                let inner =
                    self.records.iter().filter(move |it| it.0 == *ty && *ty == format!("{record}_{field}"));
                let inner =
                    inner.flat_map(|it| self.member_paths(ty, &it.1)).map(move |it| format!("{field}.{it}"));
                (field != "anon").then(|| field.clone()).into_iter().chain(inner)
            });
        paths.collect()
    }

    pub fn layouts(&self) -> String {
        let inner = self
            .records
            .iter()
            .flat_map(|(name, fields)| fields.iter().map(move |it| format!("{name}_{}", it.0)));
        let inner: BTreeSet<_> = inner.collect();
        let rows = self.records.iter().filter(|(name, _)| !inner.contains(name));
        let rows = rows
            .map(|(name, fields)| format!("    {name} {{ {} }}", self.member_paths(name, fields).join(", ")));
        format!("layouts! {{\n{}}}\n", lines(rows))
    }

    /// Each value of the enum `ty` with its name, and a description made from the name.
    pub fn errors(&self, ty: &str) -> String {
        let values =
            self.items.iter().filter(|(name, item)| item.starts_with(&format!("pub const {name}: {ty} ")));
        let rows = values.map(|(name, _)| format!("    ({name}, c{name:?}, c{:?}),", describe(name)));
        format!("pub(crate) const ERRORS: &[({ty}, &CStr, &CStr)] = &[\n{}];\n", lines(rows))
    }

    /// The symbol that does the same as `name` with the per-thread default stream.
    fn twin(&self, name: &str) -> Option<String> {
        TWINS
            .iter()
            .map(|suffix| format!("{name}{suffix}"))
            .find(|twin| find(&self.functions, twin).is_some())
    }

    pub fn function_macro(&self, name: &str) -> Result<String> {
        let mut rows = Vec::new();
        for (function, signature) in &self.functions {
            match TWINS.iter().find_map(|suffix| function.strip_suffix(suffix)) {
                Some(legacy) if find(&self.functions, legacy).is_some() => {}
                Some(_) => return Err(format!("`{function}` has no form for the legacy stream").into()),
                None => {
                    let twin = self.twin(function).map(|twin| format!(" [{twin}] ")).unwrap_or_default();
                    rows.push(format!("    {function}{twin}{signature};"));
                }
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
    pub fn entry_points(&self) -> Result<String> {
        // `PFN_cuMemAlloc_v3020` says that `cuMemAlloc` changed in CUDA 3.2.
        let mut changes = BTreeMap::<_, BTreeSet<u32>>::new();
        for (base, version) in self.items.iter().filter_map(|it| it.0.strip_prefix("PFN_")?.rsplit_once("_v"))
        {
            changes.entry(base).or_default().extend(version.parse::<u32>());
        }
        let mut rows = Vec::new();
        for (base, versions) in changes {
            let names = (1..10).map(|n| if n == 1 { base.to_owned() } else { format!("{base}_v{n}") });
            let symbols: Vec<_> = names.filter(|name| find(&self.functions, name).is_some()).collect();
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
