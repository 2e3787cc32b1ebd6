//! Reads what a demangled C++ name says: the names that a kernel goes by, and its parameters' types.

use crate::Scalar;

/// A C++ type, less its qualifiers and any pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
    Scalar(Scalar),
    /// Plain `char`, which has either sign.
    Char,
    /// `float4` and its like.
    Vector(Scalar, usize),
    /// A structure or an enumeration: a name does not say which.
    Named,
    /// `void`, or a type that depends on a template's argument and so could be any.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CxxType {
    Value(Base),
    Pointer { to: Base, constant: bool },
}

/// The byte positions of characters outside all brackets, and of the outermost brackets.
fn top_level(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0usize;
    text.char_indices().filter(move |(_, c)| {
        depth = depth.saturating_sub(usize::from(matches!(c, '>' | ')' | ']' | '}')));
        let outside = depth == 0;
        depth += usize::from(matches!(c, '<' | '(' | '[' | '{'));
        outside
    })
}

/// Splits `ns::scale<float>(float*, int)` into its name and, if it has a list, its parameters.
pub(crate) fn split(declaration: &str) -> (&str, Option<Vec<&str>>) {
    let open = top_level(declaration).filter(|(_, c)| *c == '(').last().map(|(at, _)| at);
    let (Some(open), Some(body)) = (open, declaration.strip_suffix(')')) else { return (declaration, None) };
    let list = &body[open + 1..];
    let ends = top_level(list).filter(|(_, c)| *c == ',').map(|(at, _)| at).chain([list.len()]);
    let mut start = 0;
    let parameters = ends.map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim());
    (&body[..open], Some(parameters.filter(|parameter| !parameter.is_empty()).collect()))
}

/// The ways to say `a::b::scale<float>`: with or without its template arguments and leading namespaces.
pub(crate) fn spellings(name: &str) -> Vec<&str> {
    let scopes = top_level(name).filter(|(at, _)| name[*at..].starts_with("::")).map(|(at, _)| at + 2);
    let starts: Vec<usize> = [0].into_iter().chain(scopes).collect();
    let last = starts[starts.len() - 1];
    let template = name[last..].find('<').map(|at| last + at);
    let ends = [name.len()].into_iter().chain(template);
    ends.flat_map(|end| starts.iter().map(move |start| &name[*start..end])).collect()
}

/// `None` for a type that tells nothing.
pub(crate) fn parse(text: &str) -> Option<CxxType> {
    let (text, _) = unqualified(text);
    // A pointer to an array, as in `float const (*) [4]`, points at its elements.
    let to_array = text.ends_with(']').then(|| text.split_once("(*")).flatten().map(|(element, _)| element);
    let Some(pointee) = to_array.or_else(|| text.strip_suffix(['*', '&'])) else {
        return Some(base(text)).filter(|base| *base != Base::Any).map(CxxType::Value);
    };
    let (pointee, constant) = unqualified(pointee);
    Some(CxxType::Pointer { to: base(pointee), constant })
}

/// The type without the qualifiers that the demangler puts after it, and whether one was `const`.
fn unqualified(mut text: &str) -> (&str, bool) {
    let mut constant = false;
    loop {
        text = text.trim_end();
        match text.rsplit_once(' ') {
            Some((rest, word @ ("const" | "volatile" | "restrict" | "__restrict"))) => {
                (text, constant) = (rest, constant || word == "const");
            }
            _ => return (text, constant),
        }
    }
}

fn base(name: &str) -> Base {
    use Scalar::*;
    Base::Scalar(match name {
        "bool" => Bool,
        "signed char" => I8,
        "unsigned char" => U8,
        "short" => I16,
        "unsigned short" => U16,
        "int" => I32,
        "unsigned int" => U32,
        "long" | "long long" => I64,
        "unsigned long" | "unsigned long long" => U64,
        "__half" | "_Float16" => F16,
        "__nv_bfloat16" => BF16,
        "float" => F32,
        "double" => F64,
        "char" => return Base::Char,
        "void" => return Base::Any,
        _ if name.ends_with('*') => U64,
        _ if name.contains(">::") || name.contains("decltype") || name.ends_with([')', '.']) => {
            return Base::Any;
        }
        _ => return vector(name).unwrap_or(Base::Named),
    })
}

fn vector(name: &str) -> Option<Base> {
    use Scalar::*;
    let name = name.trim_end_matches("_16a").trim_end_matches("_32a");
    let count = name.chars().last()?.to_digit(5).filter(|count| *count > 0)?;
    let scalar = match &name[..name.len() - 1] {
        "char" => I8,
        "uchar" => U8,
        "short" => I16,
        "ushort" => U16,
        "int" => I32,
        "uint" | "dim" => U32,
        "long" | "longlong" => I64,
        "ulong" | "ulonglong" => U64,
        "__half" => F16,
        "__nv_bfloat16" => BF16,
        "float" => F32,
        "double" => F64,
        _ => return None,
    };
    Some(Base::Vector(scalar, count as usize))
}

#[cfg(test)]
mod tests {
    use anywarp_launch::demangle;

    use super::*;

    fn types(symbol: &str) -> Vec<Option<CxxType>> {
        split(&demangle(symbol)).1.unwrap().into_iter().map(parse).collect()
    }

    fn pointer(to: Base, constant: bool) -> Option<CxxType> {
        Some(CxxType::Pointer { to, constant })
    }

    #[test]
    fn const_belongs_to_what_is_pointed_at() {
        let (float, address) = (Base::Scalar(Scalar::F32), Base::Scalar(Scalar::U64));
        // k(const float*, volatile float*, const float**, float* const*, const float (*)[4], const void*)
        assert_eq!(
            types("_Z1kPKfPVfPS0_PKPfPA4_S_PKv"),
            [
                pointer(float, true),
                pointer(float, false),
                pointer(address, false),
                pointer(address, true),
                pointer(float, true),
                pointer(Base::Any, true)
            ]
        );
    }

    #[test]
    fn template_arguments_are_substituted_and_dependent_types_tell_nothing() {
        // template <class T> void k(const T*, typename Of<T>::type, Pair<T, int>, float4), with T = double
        assert_eq!(
            types("_Z1kIdEvPKT_N2OfIS0_E4typeE4PairIS0_iE6float4"),
            [
                pointer(Base::Scalar(Scalar::F64), true),
                None,
                Some(CxxType::Value(Base::Named)),
                Some(CxxType::Value(Base::Vector(Scalar::F32, 4)))
            ]
        );
    }

    #[test]
    fn a_name_may_drop_its_namespaces_and_template_arguments() {
        let (name, parameters) = split("(anonymous namespace)::k<a::B, 4>()");
        assert_eq!(parameters, Some(vec![]));
        assert_eq!(spellings(name), [name, "k<a::B, 4>", "(anonymous namespace)::k", "k"]);
        assert_eq!(split("plain"), ("plain", None));
    }
}
