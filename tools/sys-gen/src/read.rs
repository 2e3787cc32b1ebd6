//! Has `bindgen` read a header, and gives its items the names that C programs use.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bindgen::callbacks::{ParseCallbacks, Token};
use quote::ToTokens;
use regex::{Captures, Regex};
use syn::{ForeignItem, Item};
use xtask::Tool;

use crate::Result;

/// Names, each with some Rust, in the order of the headers.
pub type List = Vec<(String, String)>;

#[derive(Default)]
pub struct Api {
    /// Types and constants.
    pub items: List,
    /// The type of each member of each structure and union.
    pub records: Vec<(String, List)>,
    /// Signatures, as `(x: T) -> R`.
    pub functions: List,
}

/// The body of every macro, since `bindgen` leaves out those that are casts or enumerators.
#[derive(Clone, Debug, Default)]
struct Macros(Rc<RefCell<List>>);

impl ParseCallbacks for Macros {
    fn modify_macro(&self, name: &str, tokens: &mut Vec<Token>) {
        let body = tokens.iter().skip(1).map(|token| String::from_utf8_lossy(&token.raw));
        self.0.borrow_mut().push((name.into(), body.collect()));
    }
}

impl Api {
    /// Only what the toolkits and our own headers declare is kept.
    pub fn read(header: &str, toolkits: &[Tool], flags: &[&str]) -> Result<Self> {
        let (ours, macros) = (xtask::workspace().join("tools/sys-gen/c"), Macros::default());
        let mut builder =
            bindgen::builder().clang_args(flags).header_contents("all.h", &format!("#include <{header}>"));
        for folder in [ours.join("foreign"), ours]
            .into_iter()
            .chain(toolkits.iter().map(|it| it.root().join("include")))
        {
            let folder = folder.to_string_lossy();
            builder = builder.clang_args(["-I", &folder]).allowlist_file(regex::escape(&folder) + ".*");
        }
        // PyPI's libclang lacks the compiler's own headers, and Zig's clang has them.
        let builtin = Tool::Clang.install()?.join("lib/include");
        let bindings = builder
            .clang_args(["-w", "-isystem", &builtin.to_string_lossy()])
            .allowlist_recursively(false)
            .detect_include_paths(false)
            .generate_comments(false)
            .layout_tests(false)
            .prepend_enum_name(false)
            .formatter(bindgen::Formatter::None)
            .parse_callbacks(Box::new(macros.clone()))
            .generate()?;
        let mut api = Self::default();
        for item in syn::parse_file(&with_c_names(&bindings.to_string())?)?.items {
            api.add(item)?;
        }
        api.add_macros(&macros.0.take())?;
        Ok(api)
    }

    pub fn add_functions(&mut self, other: Self) {
        add_new(&mut self.functions, other.functions);
    }

    fn add(&mut self, item: Item) -> Result<()> {
        let (name, keyword, attributes, fields) = match &item {
            Item::Struct(it) => (it.ident.to_string(), "struct", &it.attrs, Vec::from_iter(&it.fields)),
            Item::Union(it) => (it.ident.to_string(), "union", &it.attrs, Vec::from_iter(&it.fields.named)),
            Item::Type(it) if text(&it.ident) == text(&it.ty) => return Ok(()),
            Item::Type(syn::ItemType { ident, .. }) | Item::Const(syn::ItemConst { ident, .. }) => {
                self.items.push((ident.to_string(), text(&item)));
                return Ok(());
            }
            Item::ForeignMod(block) if matches!(block.items[..], [ForeignItem::Fn(_)]) => {
                let ForeignItem::Fn(syn::ForeignItemFn { sig, .. }) = &block.items[0] else { unreachable!() };
                let result = Some(text(&sig.output)).filter(|it| !it.is_empty()).unwrap_or("-> ()".into());
                self.functions.push((sig.ident.to_string(), format!("({}) {result}", text(&sig.inputs))));
                return Ok(());
            }
            other => return Err(format!("cannot use `{}`", text(other)).into()),
        };
        let fields: List = fields.iter().map(|field| (text(&field.ident), text(&field.ty))).collect();
        if find(&fields, "_unused").is_some() {
            self.items.push((name.clone(), format!("opaque!({name});")));
            return Ok(());
        }
        let align = attributes.iter().map(text).find(|it| it.contains("align")).map(|it| it + " ");
        let members: String = fields.iter().map(|(name, ty)| format!("    pub {name}: {ty},\n")).collect();
        let record = format!("record! {{ {}{keyword} {name} {{\n{members}}} }}", align.unwrap_or_default());
        self.items.push((name.clone(), record));
        self.records.push((name, fields));
        Ok(())
    }

    /// Adds the macros that are a cast or another constant, and drops those that are not CUDA's own.
    fn add_macros(&mut self, macros: &List) -> Result<()> {
        let is_public = |name: &str| ["CU", "cuda", "NVML"].iter().any(|start| name.starts_with(start));
        let cast = Regex::new(r"^\(\(([A-Za-z_]+\*?)\)([-A-Za-z0-9_]+)\)$")?;
        for (name, body) in macros.iter().filter(|(name, _)| is_public(name)) {
            let value = if let Some((_, [ty, value])) = cast.captures(body).map(|it| it.extract()) {
                let ty = ty.replace("void*", "*mut c_void").replace("int", "c_int");
                if ty.contains('*') || find(&self.items, &ty).is_some_and(|alias| alias.contains('*')) {
                    format!(": {ty} = std::ptr::without_provenance_mut({value} as usize);")
                } else {
                    format!(": {ty} = {value};")
                }
            } else {
                let constant = find(&self.items, body).and_then(|it| it.strip_prefix("pub const "));
                let Some(constant) = constant else { continue };
                constant[body.len()..].to_owned()
            };
            if find(&self.items, name).is_none() {
                self.items.push((name.clone(), format!("pub const {name}{value}")));
            }
        }
        self.items.retain(|(name, item)| {
            is_public(name) || !item.starts_with("pub const") || find(macros, name).is_none()
        });
        Ok(())
    }
}

pub fn add_new(list: &mut List, rows: impl IntoIterator<Item = (String, String)>) {
    for row in rows {
        if find(list, &row.0).is_none() {
            list.push(row);
        }
    }
}

pub fn find<'a>(list: &'a List, name: &str) -> Option<&'a str> {
    list.iter().find(|row| row.0 == name).map(|row| &*row.1)
}

/// A tag such as `CUuuid_st` becomes its typedef, and a type within another is called after its member.
fn with_c_names(rust: &str) -> Result<String> {
    let rust = Regex::new(r"(?-u)pub use self :: (\w+) as (\w+)")?.replace_all(rust, "pub type $2 = $1");
    let rust = rust.replace(":: std :: os :: raw :: ", "").replace(":: std :: option :: ", "");
    let mut names = HashMap::from([("__bindgen_anon_1".to_owned(), "anon".to_owned())]);
    names.extend(["type", "fn", "ref", "mod"].map(|keyword| (format!("{keyword}_"), format!("r#{keyword}"))));
    for alias in Regex::new(r"(?-u)pub type (\w+) = (\w+_(?:st|enum|union)) ;")?.captures_iter(&rust) {
        names.entry(alias[2].into()).or_insert(alias[1].into());
    }
    // An outer type comes before those in it.
    for member in Regex::new(r"(?-u)pub (\w+) : ((\w+)_(?:_bindgen_ty_\d+|CU\w+_st))\b")?.captures_iter(&rust)
    {
        let [outer, field] = [&member[3], &member[1]].map(|name| names.get(name).map_or(name, |it| it));
        let name = format!("{outer}_{field}");
        names.entry(member[2].into()).or_insert(name);
    }
    let renamed = |word: &Captures| names.get(&word[0]).map_or(&word[0], |name| name).to_owned();
    Ok(Regex::new(r"(?-u)\w+")?.replace_all(&rust, renamed).into_owned())
}

/// Rust as a person would space it.
fn text(tokens: impl ToTokens) -> String {
    let tight = [" :", " ;", " ,", " >", " < ", "* ", "- ", "# "].map(|loose| (loose, loose.trim()));
    let others = [("fn (", "fn("), ("repr (", "repr("), ("align (", "align("), ("usize]", "]"), (",>", ">")];
    let spaced = tokens.to_token_stream().to_string();
    tight.iter().chain(&others).fold(spaced, |text, (from, to)| text.replace(from, to))
}
