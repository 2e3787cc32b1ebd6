//! How much a module may ask of the reader, so that no input takes time or memory out of proportion to its use.

use std::fmt;

/// A bound on input, far above what compilers write. It displays as the refusal of input that is past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The largest count that is allowed.
    pub most: usize,
    /// What is counted.
    pub what: &'static str,
}

impl Limit {
    /// Passes a count that is allowed.
    pub fn check(&'static self, count: usize) -> Result<(), &'static Self> {
        if count <= self.most { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this is past anywarp's limit of {} {}", self.most, self.what)
    }
}

impl std::error::Error for Limit {}

pub(crate) const FILE: Limit = Limit { most: 4 << 30, what: "bytes in a fatbin, program or library" };
pub(crate) const TEXT: Limit = Limit { most: 256 << 20, what: "bytes of PTX in a module, once decompressed" };
pub(crate) const UNITS: Limit = Limit { most: 1 << 16, what: "units of device code in a file" };
const SYMBOLS: Limit =
    Limit { most: 1 << 20, what: "functions, variables and instruction forms in a module" };
const INSTRUCTIONS: Limit = Limit { most: 1 << 23, what: "instructions in a module" };
const OPERANDS: Limit = Limit { most: 1 << 25, what: "operands in a module" };
pub(crate) const NAMES: Limit =
    Limit { most: 1 << 22, what: "registers, labels and variables in a function" };
/// It bounds the parser's stack.
pub(crate) const NESTING: Limit = Limit { most: 64, what: "nested scopes, brackets and operators" };
pub(crate) const DIMENSIONS: Limit = Limit { most: 16, what: "dimensions of an array" };
pub(crate) const MODIFIERS: Limit = Limit { most: 32, what: "modifiers of an instruction" };
pub(crate) const ELEMENTS: Limit = Limit { most: 512, what: "elements of a vector operand" };
/// With [`SYMBOLS`], it keeps sums of sizes from overflowing.
pub(crate) const GLOBAL_VARIABLE: Limit =
    Limit { most: 1 << 40, what: "bytes in a global or constant variable" };
pub(crate) const OTHER_VARIABLE: Limit = Limit { most: 1 << 30, what: "bytes in any other variable" };
pub(crate) const SHARED_SEARCH: Limit =
    Limit { most: 1 << 26, what: "steps to find the shared variables of a module's kernels" };

/// What a unit holds. These decide the memory that it takes, which can be a hundred times its text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub symbols: usize,
    pub instructions: usize,
    /// Parameters, modifiers, branch targets and the addresses in initialisers count too.
    pub operands: usize,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.symbols += other.symbols;
        self.instructions += other.instructions;
        self.operands += other.operands;
    }

    pub fn check(&self) -> Result<(), &'static Limit> {
        SYMBOLS.check(self.symbols)?;
        INSTRUCTIONS.check(self.instructions)?;
        OPERANDS.check(self.operands)
    }
}
