//! Random C++ expressions. None has a side effect or undefined behaviour, so every compiler must give one value.

use fastrand::Rng;

pub const TYPES: [&str; 10] = ["u8", "i8", "u16", "i16", "i16", "u32", "u32", "i32", "u64", "i64"];
const EDGES: [u64; 12] = [0, 1, 2, 7, 0x80, 0xff, 0x7fff, 0xffff, 0x7fff_ffff, 1 << 31, 1 << 63, u64::MAX];

/// An integer variable or member, or an array of them.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub length: Option<u32>,
}

impl Place {
    pub fn new(name: impl Into<String>, length: Option<u32>) -> Self {
        Self { name: name.into(), length }
    }

    pub fn elements(&self) -> Vec<String> {
        let each = |length| (0..length).map(|index| format!("{}[{index}]", self.name)).collect();
        self.length.map_or_else(|| vec![self.name.clone()], each)
    }
}

/// What a function's code can name.
pub struct Scope {
    pub random: Rng,
    pub places: Vec<Place>,
    /// Those that may only be read.
    pub values: Vec<String>,
}

impl Scope {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.random.u32(..times) == 0
    }

    pub fn place(&mut self) -> String {
        let Place { name, length } = self.places[self.random.usize(..self.places.len())].clone();
        match length {
            None => name,
            Some(length) if self.one_in(3) => format!("{name}[{}]", self.random.u32(..length)),
            Some(length) => format!("{name}[{}]", self.below(length)),
        }
    }

    /// A number less than `limit`.
    pub fn below(&mut self, limit: impl std::fmt::Display) -> String {
        let depth = self.random.u32(..2);
        format!("(u32){} % {limit}", self.value(depth))
    }

    fn leaf(&mut self) -> String {
        match self.random.u8(..16) {
            0 => format!("{:#x}ull", self.pick(&EDGES)),
            1 => format!("{}", self.random.u8(..)),
            2 => format!("{:#x}u", self.random.u32(..)),
            3 => format!("in[(tid * {} + {}) & 1023]", self.pick(&[0, 1, 1, 2, 5]), self.random.u8(..40)),
            4..=7 => self.values[self.random.usize(..self.values.len())].clone(),
            _ => self.place(),
        }
    }

    pub fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.leaf();
        }
        let (ty, second_depth) = (self.pick(&TYPES), self.random.u32(..depth));
        let (a, b) = (self.value(depth - 1), self.value(second_depth));
        let (unsigned, shifts) = if ty.ends_with("64") { ("u64", 63) } else { ("u32", 31) };
        let inner = match self.random.u8(..20) {
            0..=7 => {
                format!("({unsigned}){a} {} ({unsigned}){b}", self.pick(&["+", "-", "*", "&", "|", "^"]))
            }
            8 => format!("({unsigned}){a} << ({b} & {shifts})"),
            9 => format!("({ty}){a} >> ({b} & {shifts})"),
            10 | 11 => format!("{}<{ty}>({a}, {b})", self.pick(&["quotient", "rest", "least", "most"])),
            12 => format!("({ty}){a} {} {}", self.pick(&["/", "%", ">>"]), self.pick(&[2, 3, 7, 8, 10])),
            13 => format!("{}({a})", self.pick(&["__popc", "__popcll", "__ffs", "__clz", "~", "!"])),
            14 => format!("{}({a}, {b})", self.pick(&["__umulhi", "__umul64hi"])),
            15 => format!("{} ? ({ty}){a} : ({ty}){b}", self.condition(depth - 1)),
            16 => format!("{}[{a} & 7]", self.pick(&["TABLE", "in", "((const i8*)in)", "((const u16*)in)"])),
            17 => {
                let (real, op) = (self.pick(&["float", "double"]), self.pick(&["+", "-", "*", "/"]));
                format!("(i64)(({real})(i32){a} {op} (({real})(i16){b} + 0.375f))")
            }
            _ => self.condition(depth - 1),
        };
        format!("({ty})({inner})")
    }

    pub fn condition(&mut self, depth: u32) -> String {
        match self.random.u8(..8) {
            0 | 1 if depth > 0 => {
                let op = self.pick(&["&&", "||", "&", "|", "!=", "&& !"]);
                format!("({} {op} {})", self.condition(depth - 1), self.condition(depth - 1))
            }
            0..=4 => {
                let (bits, op) = (self.pick(&[1, 2, 3, 4, 16]), self.pick(&["==", "!="]));
                format!("(({} & {bits}) {op} 0)", self.value(depth))
            }
            _ => {
                let (ty, op) = (self.pick(&TYPES), self.pick(&["<", "<=", ">", ">=", "!="]));
                format!("(({ty}){} {op} ({ty}){})", self.value(depth), self.value(0))
            }
        }
    }
}
