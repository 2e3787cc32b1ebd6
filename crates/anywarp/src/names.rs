//! Finding a kernel or a global by its C++ name.

use anywarp_launch::demangle;

use crate::{Declaration, Error, ErrorKind, Result, cxx};

/// The one kernel that `name` can mean and that `bind` accepts.
pub(crate) fn choose<'a>(
    kernels: &'a [Declaration],
    name: &str,
    bind: fn(&Declaration) -> Result<()>,
) -> Result<&'a Declaration> {
    let symbols = kernels.iter().map(Declaration::symbol);
    let named: Vec<&Declaration> = find("kernel", name, symbols)?.iter().map(|at| &kernels[*at]).collect();
    let fitting: Vec<&Declaration> = named.iter().copied().filter(|it| bind(it).is_ok()).collect();
    Ok(match (&named[..], &fitting[..]) {
        (_, [only]) => only,
        ([only], _) => bind(only).map(|()| only)?,
        (_, []) => {
            let error = Error::new(ErrorKind::Signature, format_args!("no kernel named `{name}` fits"));
            let reasons = named.iter().filter_map(|it| bind(it).err());
            return Err(reasons.fold(error, Error::line));
        }
        _ => return Err(ambiguous("kernel", name, fitting.iter().map(|it| it.symbol()))),
    })
}

/// The positions of the symbols that `name` can mean. There is at least one.
pub(crate) fn find<'a>(
    what: &str,
    name: &str,
    symbols: impl Iterator<Item = &'a str> + Clone,
) -> Result<Vec<usize>> {
    if let Some(exact) = symbols.clone().position(|symbol| symbol == name && symbol.starts_with("_Z")) {
        return Ok(vec![exact]);
    }
    let squeeze = |text: &str| text.replace(' ', "");
    let (wanted, wanted_list) = cxx::split(name.trim());
    let (wanted, wanted_list) = (squeeze(wanted), wanted_list.map(|list| squeeze(&list.join(","))));
    let demangled: Vec<String> = symbols.map(demangle).collect();
    let (mut whole, mut partial, mut near) = (Vec::new(), Vec::new(), Vec::new());
    for (index, declaration) in demangled.iter().enumerate() {
        let (full, list) = cxx::split(declaration);
        let spellings: Vec<String> = cxx::spellings(full).into_iter().map(squeeze).collect();
        let same_list = wanted_list.is_none() || wanted_list == list.map(|list| squeeze(&list.join(",")));
        match spellings.iter().position(|spelling| same_list && *spelling == wanted) {
            Some(0) => whole.push(index),
            Some(_) => partial.push(index),
            None => {
                let likeness = |it: &String| strsim::jaro_winkler(&it.to_lowercase(), &wanted.to_lowercase());
                near.push((spellings.iter().map(likeness).fold(0.0, f64::max), declaration));
            }
        }
    }
    if let Some(found) = [whole, partial].into_iter().find(|found| !found.is_empty()) {
        return Ok(found);
    }
    let error = Error::new(ErrorKind::Name, format_args!("the module has no {what} named `{name}`"));
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let alike = near.iter().filter(|(likeness, _)| *likeness >= 0.8).count();
    let names = |count: usize| {
        near.iter().take(count).map(|(_, it)| format!("`{it}`")).collect::<Vec<_>>().join(", ")
    };
    Err(match (alike, near.len()) {
        (_, 0) => error.help(format_args!("it has no {what}s at all")),
        (0, all @ ..=8) => error.help(format_args!("it has {}", names(all))),
        (0, all) => error.help(format_args!("it has {} and {} more", names(5), all - 5)),
        _ => error.help(format_args!("did you mean {}?", names(alike.min(5)))),
    })
}

pub(crate) fn ambiguous<'a>(what: &str, name: &str, symbols: impl Iterator<Item = &'a str>) -> Error {
    let error = Error::new(ErrorKind::Name, format_args!("`{name}` could be more than one {what}:"));
    symbols.map(demangle).fold(error, Error::line).help("write one of these in full")
}
