//! What a kernel says about itself, and whether arguments of some types fit it.

use std::fmt;

use anywarp_launch::{Dim3, KernelInfo, Param, ParamKind, ParamNumber};

use crate::cxx::{self, Base, CxxType};
use crate::value::Type;
use crate::{Error, ErrorKind, Result, Scalar};

/// A kernel's name, parameters and launch bounds. It displays as its C++ signature.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub(crate) info: KernelInfo,
    pub(crate) globals: Globals,
    /// Whether it has `griddepcontrol.wait`, where there is PTX to look at.
    pub(crate) waits: Option<bool>,
    name: String,
    parameters: Vec<Parameter>,
}

/// What a kernel may do with its module's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Globals {
    Unused,
    Read,
    Written,
}

/// One of a kernel's parameters. It displays as its type, in C++ where the kernel's name is mangled and
/// in PTX otherwise.
#[derive(Clone, Debug)]
pub struct Parameter {
    ptx: Param,
    cxx: Option<CxxType>,
    spelling: String,
}

/// What sort of argument a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterKind {
    /// An integer. Unless the kernel's name is mangled, one of 8 bytes could also be a pointer.
    Integer,
    /// A floating-point number.
    Float,
    /// A buffer.
    Pointer,
    /// A structure.
    Struct,
    /// Only its size is known.
    Unknown,
}

/// The type of an argument.
#[derive(Clone, Copy, Debug)]
pub enum Given {
    Value(Type),
    Bytes(usize),
    Memory { element: Type, writable: bool },
}

impl Declaration {
    /// Assumes the worst of what only the kernel's code could show.
    pub(crate) fn new(info: KernelInfo) -> Self {
        let demangled = info.display_name();
        let (name, spellings) = cxx::split(&demangled);
        let spellings = spellings.filter(|spellings| spellings.len() == info.signature.params.len());
        let parameter = |(index, ptx): (usize, &Param)| {
            let spelling = spellings.as_ref().map(|spellings| spellings[index]);
            let cxx = spelling.and_then(cxx::parse);
            Parameter { ptx: ptx.clone(), cxx, spelling: spelling.map_or_else(|| in_ptx(ptx), str::to_owned) }
        };
        let parameters = info.signature.params.iter().enumerate().map(parameter).collect();
        Self { name: name.to_owned(), parameters, globals: Globals::Written, waits: None, info }
    }

    /// The name in the source, with namespaces and template arguments.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name in the PTX.
    pub fn symbol(&self) -> &str {
        &self.info.name
    }

    /// The parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Bytes of statically sized shared memory.
    pub fn shared_memory(&self) -> u32 {
        self.info.static_shared
    }

    /// The most threads that a block may have, from `__launch_bounds__`.
    pub fn max_threads(&self) -> Option<u64> {
        self.info.max_block.map(Dim3::volume)
    }

    /// The one block size that it allows.
    pub fn required_block(&self) -> Option<Dim3> {
        self.info.required_block
    }

    /// The one cluster size that it allows, from `__cluster_dims__`.
    pub fn required_cluster(&self) -> Option<Dim3> {
        self.info.required_cluster
    }

    /// Refuses to `verb` the kernel unless the arguments fit.
    pub(crate) fn check(&self, verb: &str, given: impl ExactSizeIterator<Item = Given>) -> Result<()> {
        let refuse = |why| Error::new(ErrorKind::Signature, format!("cannot {verb} `{self}`: {why}"));
        let (expected, count) = (self.parameters.len(), given.len());
        if count != expected {
            let plural = if expected == 1 { "" } else { "s" };
            return Err(refuse(format!("it has {expected} parameter{plural}, and was given {count}")));
        }
        for (index, (parameter, given)) in self.parameters.iter().zip(given).enumerate() {
            if let Some(help) = parameter.objection(given) {
                let why = format!("parameter {} is `{parameter}`, and was given {given}", ParamNumber(index));
                return Err(refuse(why).help(help));
            }
        }
        Ok(())
    }
}

fn in_ptx(param: &Param) -> String {
    let bits = u64::from(param.size) * 8;
    match param.kind {
        ParamKind::Integer => format!(".u{bits}"),
        ParamKind::Float => format!(".f{bits}"),
        ParamKind::Pointer => ".ptr".into(),
        ParamKind::Bits if param.size <= 16 && param.size.is_power_of_two() => format!(".b{bits}"),
        ParamKind::Bits | ParamKind::Aggregate => format!(".b8[{}]", param.size),
    }
}

impl Parameter {
    /// Where it starts among the kernel's parameters, in bytes.
    pub fn offset(&self) -> usize {
        self.ptx.offset as usize
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.ptx.size as usize
    }

    /// Its alignment in bytes, or 1 for a kernel that has no PTX to say.
    pub fn align(&self) -> usize {
        self.ptx.align as usize
    }

    /// What sort of argument it takes.
    pub fn kind(&self) -> ParameterKind {
        match (self.cxx, self.ptx.kind) {
            (Some(CxxType::Pointer { .. }), _) => ParameterKind::Pointer,
            (Some(CxxType::Value(Base::Scalar(scalar))), _) if scalar.is_float() => ParameterKind::Float,
            (Some(CxxType::Value(Base::Scalar(_) | Base::Char)), _) => ParameterKind::Integer,
            (Some(CxxType::Value(Base::Vector(..))), _) | (_, ParamKind::Aggregate) => ParameterKind::Struct,
            (None, ParamKind::Pointer) => ParameterKind::Pointer,
            (_, ParamKind::Integer | ParamKind::Pointer) => ParameterKind::Integer,
            (_, ParamKind::Float) => ParameterKind::Float,
            (_, ParamKind::Bits) => ParameterKind::Unknown,
        }
    }

    /// The number type that it is, holds or points at, where the kernel's name says.
    pub fn scalar(&self) -> Option<Scalar> {
        let (CxxType::Value(base) | CxxType::Pointer { to: base, .. }) = self.cxx?;
        match base {
            Base::Scalar(scalar) | Base::Vector(scalar, _) => Some(scalar),
            Base::Char | Base::Named | Base::Any => None,
        }
    }

    /// Whether it is a pointer to `const`, where the kernel's name says.
    pub fn is_read_only(&self) -> bool {
        matches!(self.cxx, Some(CxxType::Pointer { constant: true, .. }))
    }

    /// What to do instead, if `given` does not fit.
    fn objection(&self, given: Given) -> Option<String> {
        let (kind, size) = (self.kind(), self.size());
        match given {
            Given::Memory { element, writable } => match self.cxx {
                Some(CxxType::Pointer { to, .. }) if !holds(to, element) => {
                    Some(format!("pass a buffer of {}", self.element()))
                }
                Some(CxxType::Pointer { constant: false, .. }) if !writable => {
                    Some("the kernel may write there: pass it as writable, or make the pointer const".into())
                }
                Some(CxxType::Pointer { .. }) => None,
                None if size == 8 && !matches!(kind, ParameterKind::Float | ParameterKind::Struct) => None,
                _ => Some(format!("it is not a pointer: pass {}", self.value())),
            },
            _ if kind == ParameterKind::Pointer => {
                Some("pass a buffer: a number here would be taken for an address, and the device cannot use host memory".into())
            }
            Given::Bytes(bytes) => {
                let fits = bytes == size && matches!(kind, ParameterKind::Struct | ParameterKind::Unknown);
                (!fits).then(|| format!("pass {}", self.value()))
            }
            Given::Value(value) => self.value_objection(value),
        }
    }

    fn value_objection(&self, value: Type) -> Option<String> {
        let (size, align) = (self.size(), self.align());
        let right_sort = match (self.cxx, self.kind(), value.number()) {
            (Some(CxxType::Value(base)), ..) if !holds(base, value) => false,
            (_, ParameterKind::Integer, number) => number.is_some_and(|number| !number.is_float()),
            (_, ParameterKind::Float, number) => number.is_some_and(Scalar::is_float),
            // In C++ the 16-bit floats are structures.
            (None, ParameterKind::Struct, number) => {
                matches!(number, None | Some(Scalar::F16 | Scalar::BF16))
            }
            (Some(CxxType::Value(Base::Named)), ParameterKind::Struct, number) => number.is_none(),
            _ => true,
        };
        if !right_sort || (value.size != size && value.number().is_some()) {
            Some(format!("pass {}", self.value()))
        } else if value.size != size {
            Some(format!(
                "the kernel takes {size} bytes, and {value} has {}: compare their fields",
                value.size
            ))
        } else if self.ptx.kind == ParamKind::Aggregate && value.align != align {
            Some(format!(
                "the kernel aligns it to {align} bytes, and {value} aligns to {}: give both sides the same \
                 fields and alignment, as with #[repr(C, align({align}))]",
                value.align
            ))
        } else {
            None
        }
    }

    fn value(&self) -> String {
        let size = self.size();
        match (self.kind(), self.scalar()) {
            (ParameterKind::Struct, _) => format!("a structure of {size} bytes"),
            (_, Some(scalar)) => format!("it as {scalar}"),
            (ParameterKind::Float, None) => format!("it as f{}", size * 8),
            (ParameterKind::Integer, None) => format!("it as i{0} or u{0}", size * 8),
            _ => format!("a value of {size} bytes"),
        }
    }

    fn element(&self) -> String {
        match (self.scalar(), self.cxx) {
            (Some(Scalar::Bool), _) | (_, Some(CxxType::Pointer { to: Base::Char, .. })) => "u8".into(),
            (Some(scalar), _) => scalar.to_string(),
            (None, _) => "a matching structure".into(),
        }
    }
}

/// Whether memory that holds `given` can be read as `base`.
fn holds(base: Base, given: Type) -> bool {
    match (base, given.scalar) {
        (Base::Any, _) | (Base::Scalar(Scalar::Bool), Some(Scalar::U8)) => true,
        (Base::Char, scalar) => matches!(scalar, Some(Scalar::I8 | Scalar::U8)),
        (Base::Vector(scalar, count), None) => given.size == scalar.size() * count,
        (Base::Scalar(wanted) | Base::Vector(wanted, _), scalar) => scalar == Some(wanted),
        // An enumeration is an integer, and an array may stand for a structure.
        (Base::Named, _) => !given.number().is_some_and(Scalar::is_float),
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<&str> = self.parameters.iter().map(|it| it.spelling.as_str()).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => write!(f, "`{value}`"),
            Self::Bytes(count) => write!(f, "{count} bytes"),
            Self::Memory { element, writable: false } => write!(f, "a read-only buffer of `{element}`"),
            Self::Memory { element, writable: true } => write!(f, "a buffer of `{element}`"),
        }
    }
}
