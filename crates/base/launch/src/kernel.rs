//! What a kernel's declaration says about how it may be launched.

use std::fmt;

use crate::Dim3;

/// What PTX declares a parameter to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParamKind {
    /// `.uN` or `.sN`. nvcc declares signed integers and most pointers as `.uN`.
    Integer,
    /// `.fN`.
    Float,
    /// `.bN`, which may hold anything of that size.
    Bits,
    /// An integer marked `.ptr`.
    Pointer,
    /// An array, which is how a structure is passed by value.
    Aggregate,
}

/// One parameter's place in the argument bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its declared kind.
    pub kind: ParamKind,
    /// Where it starts.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment in bytes.
    pub align: u32,
}

/// The index of a parameter, from 0. It displays as every message counts parameters, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParamNumber(pub usize);

impl fmt::Display for ParamNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0 + 1).fmt(f)
    }
}

/// A kernel's parameters, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters, at increasing offsets.
    pub params: Vec<Param>,
}

impl Signature {
    /// The most argument bytes that a kernel can have.
    pub const MAX_SIZE: u32 = 32764;

    /// The size of the argument bytes. There is no padding after the last parameter.
    pub fn size(&self) -> u32 {
        self.params.last().map_or(0, |last| last.offset + last.size)
    }
}

/// Everything about a kernel that the launch rules need.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo {
    /// The symbol's name, mangled if the source was C++.
    pub name: String,
    /// The parameters.
    pub signature: Signature,
    /// Bytes of statically sized shared memory that the kernel and its callees use.
    pub static_shared: u32,
    /// `.maxntid`: only the product of the dimensions is a limit.
    pub max_block: Option<Dim3>,
    /// `.reqntid`.
    pub required_block: Option<Dim3>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<Dim3>,
    /// `.explicitcluster`: a launch must give a cluster size.
    pub explicit_cluster: bool,
    /// `.blocksareclusters`: a launch gives its grid in clusters.
    pub grid_counts_clusters: bool,
    /// `.maxclusterrank`.
    pub max_cluster_blocks: Option<u32>,
}

impl KernelInfo {
    /// The name as the source spelled it, with parameter types where the symbol records them.
    pub fn display_name(&self) -> String {
        demangle(&self.name)
    }
}

/// The C++ spelling of a mangled symbol. Any other name is returned as it is, as is one too long to read.
pub fn demangle(symbol: &str) -> String {
    // The demangler also accepts bare types, and would turn a kernel named `f` into `float`.
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    let mut spelling = Spelling(String::new());
    match parsed.map(|parsed| parsed.structured_demangle(&mut spelling, &options)) {
        Some(Ok(())) => spelling.0,
        _ => symbol.to_owned(),
    }
}

/// Text that refuses to grow past 64 KiB. A symbol can refer back to its own parts, and so double with every few letters.
struct Spelling(String);

impl std::fmt::Write for Spelling {
    fn write_str(&mut self, more: &str) -> std::fmt::Result {
        self.0 += more;
        if self.0.len() <= 64 << 10 { Ok(()) } else { Err(std::fmt::Error) }
    }
}
