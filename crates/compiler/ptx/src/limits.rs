//! How much a module may ask of the reader, so that no input takes time or memory out of proportion to its use.

use anywarp_launch::InputLimit;

pub(crate) const FILE: InputLimit =
    InputLimit { most: 4 << 30, what: "bytes in a fatbin, program or library" };
pub(crate) const TEXT: InputLimit =
    InputLimit { most: 256 << 20, what: "bytes of PTX in a module, once decompressed" };
pub(crate) const UNITS: InputLimit = InputLimit { most: 1 << 16, what: "units of device code in a file" };
const SYMBOLS: InputLimit =
    InputLimit { most: 1 << 20, what: "functions, variables and instruction forms in a module" };
const INSTRUCTIONS: InputLimit = InputLimit { most: 1 << 23, what: "instructions in a module" };
const OPERANDS: InputLimit = InputLimit { most: 1 << 25, what: "operands in a module" };
pub(crate) const NAMES: InputLimit =
    InputLimit { most: 1 << 22, what: "registers, labels and variables in a function" };
/// It bounds the parser's stack.
pub(crate) const NESTING: InputLimit = InputLimit { most: 64, what: "nested scopes, brackets and operators" };
pub(crate) const DIMENSIONS: InputLimit = InputLimit { most: 16, what: "dimensions of an array" };
pub(crate) const MODIFIERS: InputLimit = InputLimit { most: 32, what: "modifiers of an instruction" };
pub(crate) const ELEMENTS: InputLimit = InputLimit { most: 512, what: "elements of a vector operand" };
/// With [`SYMBOLS`], it keeps sums of sizes from overflowing.
pub(crate) const GLOBAL_VARIABLE: InputLimit =
    InputLimit { most: 1 << 40, what: "bytes in a global or constant variable" };
pub(crate) const OTHER_VARIABLE: InputLimit =
    InputLimit { most: 1 << 30, what: "bytes in any other variable" };
pub(crate) const SHARED_SEARCH: InputLimit =
    InputLimit { most: 1 << 26, what: "steps to find the shared variables of a module's kernels" };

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

    pub fn check(&self) -> Result<(), &'static InputLimit> {
        SYMBOLS.check(self.symbols)?;
        INSTRUCTIONS.check(self.instructions)?;
        OPERANDS.check(self.operands)
    }
}
