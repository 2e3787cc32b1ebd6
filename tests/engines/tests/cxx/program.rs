//! A random kernel in C++, with the structure that it uses and the functions that it calls.
//!
//! Each thread folds what it computes into `h`, and stores that at the end.

use std::fmt::Write;

use anywarp_launch::Dim3;
use fastrand::Rng;

use crate::expression::{Place, Scope, TYPES};

pub const BLOCKS: u32 = 2;
const SHAPES: [(u32, u32, u32); 8] =
    [(32, 1, 1), (64, 1, 1), (96, 1, 1), (37, 1, 1), (1, 37, 1), (16, 4, 1), (8, 4, 2), (5, 3, 3)];

/// A kernel named `k` and its seed, which takes `(const u32* in, u64* out, u32 p)`.
pub struct Program {
    pub seed: u64,
    pub source: String,
    pub block: Dim3,
    /// 1,024 words.
    pub input: Vec<u8>,
    pub argument: u32,
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let input = (0..4096).map(|_| [random.u8(..), random.u8(..), 0, 0xff][random.usize(..4)]).collect();
        let (block, argument) = (SHAPES[random.usize(..SHAPES.len())].into(), random.u32(..));
        let mut scope = Scope { random, places: Vec::new(), values: Vec::new() };
        let parameter = scope.pick(&TYPES);
        let mut writer = Writer { scope, members: Vec::new(), parameter, functions: 0, names: 0, budget: 0 };
        let mut source = format!("namespace n{seed} {{\n{}", writer.structure());
        for _ in 0..writer.scope.random.u32(1..4) {
            source += &writer.function();
        }
        source += &writer.kernel(seed);
        Self { seed, source: source + "}\n", block, input, argument }
    }
}

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Position {
    depth: u32,
    /// Whether every thread of the block comes here.
    converged: bool,
    may_break: bool,
    may_return: bool,
}

struct Writer {
    scope: Scope,
    members: Vec<Place>,
    /// The type of the functions' argument `p`. They have one signature, so that a pointer can choose among them.
    parameter: &'static str,
    /// How many functions can be called.
    functions: u32,
    names: u32,
    /// How many more statements the current function may have.
    budget: u32,
}

impl Writer {
    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn structure(&mut self) -> String {
        let mut text = String::from("struct S {");
        for number in 0..self.scope.random.u32(2..7) {
            let length = self.scope.one_in(4).then(|| self.scope.random.u32(2..5));
            let shape = match length {
                Some(length) => format!("[{length}]"),
                None if self.scope.one_in(6) => format!(" : {}", self.scope.random.u32(2..8)),
                None => String::new(),
            };
            write!(text, " {} m{number}{shape};", self.scope.pick(&TYPES)).unwrap();
            self.members.push(Place::new(format!("m{number}"), length));
        }
        text + " };\n"
    }

    /// A statement for each element of the structure `of`.
    fn each_member(&mut self, of: &str, mut statement: impl FnMut(&mut Scope, String) -> String) -> String {
        let elements = self.members.iter().flat_map(Place::elements);
        elements.map(|element| statement(&mut self.scope, format!("{of}.{element}"))).collect()
    }

    /// Declares variables, runs statements on them, and folds them all into `h`. `s` is to be set by `start`.
    fn body(&mut self, values: &[&str], start: &str, budget: u32, position: Position) -> String {
        self.scope.values = values.iter().map(ToString::to_string).collect();
        self.scope.places = vec![Place::new("x", None)];
        let mut text = String::from("u64 h = 1; u32 x = in[tid];\n");
        for number in 0..self.scope.random.u32(2..7) {
            let (ty, length) =
                (self.scope.pick(&TYPES), self.scope.one_in(4).then(|| self.scope.pick(&[2, 3, 8])));
            let (place, value) = (Place::new(format!("v{number}"), length), self.scope.value(1));
            match length {
                Some(n) => writeln!(
                    text,
                    "{ty} v{number}[{n}]; for (u32 j = 0; j < {n}; j++) v{number}[j] = in[j] ^ {value};"
                ),
                None => {
                    writeln!(text, "{} v{number} = {value};", if self.scope.one_in(8) { "bool" } else { ty })
                }
            }
            .unwrap();
            self.scope.places.push(place);
        }
        if !start.is_empty() {
            text += start;
            text += &self.each_member("s", |scope, member| format!("{member} = {};\n", scope.value(0)));
        }
        let members = self.members.iter().map(|it| Place::new(format!("s.{}", it.name), it.length));
        self.scope.places.extend(members);
        self.budget = budget;
        while self.budget > 0 {
            text += &self.statement(position);
        }
        text.extend(self.scope.places.iter().flat_map(Place::elements).map(|it| fold(&it)));
        text
    }

    fn function(&mut self) -> String {
        let (kind, ty, number) = (self.scope.pick(&["INLINE", "OUTLINE"]), self.parameter, self.functions);
        let position = Position { depth: 1, converged: false, may_break: false, may_return: true };
        let budget = self.scope.random.u32(1..6);
        let body = self.body(&["tid", "p", "*q"], "", budget, position);
        let again = match kind == "OUTLINE" && self.scope.one_in(4) {
            true => format!("if (more) s = f{number}(in, tid, s, h, q, more - 1);\n"),
            false => String::new(),
        };
        self.functions += 1;
        format!(
            "{kind} S f{number}(const u32* in, u32 tid, S s, {ty} p, u32* q, u32 more) {{\n\
             {body}{again}*q += h ^ h >> 32;\nreturn s;\n}}\n"
        )
    }

    fn kernel(&mut self, seed: u64) -> String {
        let position = Position { depth: 0, converged: true, may_break: false, may_return: false };
        let values = ["tid", "tid", "lane", "threadIdx.x", "threadIdx.y", "blockIdx.x", "p", "p"];
        let (budget, shared) = (self.scope.random.u32(4..18), self.scope.pick(&TYPES));
        let body = self.body(&values, "S s;\n", budget, position);
        format!(
            "extern \"C\" __global__ void k{seed}(const u32* in, u64* out, u32 p) {{\n\
             const u32 tid = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z), lane = tid & 31;\n\
             const u32 count = blockDim.x * blockDim.y * blockDim.z, lanes = least(32u, count - (tid & ~31));\n\
             const u32 warp = ~0u >> (32 - lanes);\n\
             __shared__ {shared} tile[128];\n__shared__ S records[128];\n__shared__ u32 totals[4];\n\
             {body}out[blockIdx.x * count + tid] = h;\n}}\n"
        )
    }

    fn block(&mut self, position: Position) -> String {
        let inner = Position { depth: position.depth + 1, ..position };
        let statements: String = (0..self.scope.random.u32(1..4)).map(|_| self.statement(inner)).collect();
        format!("{{\n{statements}}}\n")
    }

    /// A block that can read `name`.
    fn block_with(&mut self, name: &str, position: Position) -> String {
        self.scope.values.push(name.into());
        let block = self.block(position);
        self.scope.values.pop();
        block
    }

    fn statement(&mut self, position: Position) -> String {
        self.budget = self.budget.saturating_sub(1);
        let nests = self.budget > 0 && position.depth < 3;
        match self.scope.random.u8(..20) {
            0..=6 if nests => self.control(position),
            7..=9 if self.functions > 0 => self.call(),
            10..=13 if position.converged => self.exchange(position),
            14 | 15 if position.may_break => {
                format!("if {} {};\n", self.scope.condition(1), self.scope.pick(&["break", "continue"]))
            }
            16 if position.may_return => format!("if {} {{ *q ^= h; return s; }}\n", self.scope.condition(1)),
            _ => {
                let depth = self.scope.random.u32(1..4);
                let value = self.scope.value(depth);
                self.keep(&value)
            }
        }
    }

    fn keep(&mut self, value: &str) -> String {
        let also = if self.scope.one_in(2) { fold("t") } else { String::new() };
        format!("{{ u64 t = {value}; {} = t; {also}}}\n", self.scope.place())
    }

    fn call(&mut self) -> String {
        let [first, second] = [(); 2].map(|()| self.scope.random.u32(..self.functions));
        let callee = match self.scope.one_in(8) {
            true => format!("({} ? f{first} : f{second})", self.scope.condition(0)),
            false => format!("f{first}"),
        };
        let (value, more, member) =
            (self.scope.value(1), self.scope.below(3), self.scope.pick(&self.members.clone()).elements());
        let then = if self.scope.one_in(4) { "" } else { "s = t;" };
        format!(
            "{{ S t = {callee}(in, tid, s, {value}, &x, {more}); {}{then} }}\n",
            fold(&format!("t.{}", member[0]))
        )
    }

    fn control(&mut self, position: Position) -> String {
        let apart = Position { converged: false, ..position };
        let (looping, i) = (Position { may_break: true, ..apart }, self.fresh("c"));
        let limit = self.scope.random.u32(2..6);
        let (condition, trips) = (self.scope.condition(2), self.scope.below(limit));
        match self.scope.random.u8(..10) {
            0 => format!("if {condition} {}", self.block(apart)),
            1 | 2 => format!("if {condition} {}else {}", self.block(apart), self.block(apart)),
            3 | 4 => {
                format!("for (u32 {i} = 0, n = {trips}; {i} < n; {i}++) {}", self.block_with(&i, looping))
            }
            5 => format!(
                "{{ u32 {i} = {trips}; do {}while ({i}-- && {condition}); }}\n",
                self.block_with(&i, looping)
            ),
            6 => {
                let bound = self.scope.pick(&["3", "(p & 3)"]);
                let body = self.block_with(&i, if position.converged { position } else { looping });
                format!("for (u32 {i} = 0; {i} < {bound}; {i}++) {body}")
            }
            7 => {
                let [first, second] = [(); 2].map(|()| self.block_with(&i, apart));
                format!(
                    "{{ u32 {i} = {trips}; if {condition} goto middle_{i};\n\
                     top_{i}: {first}middle_{i}: {second}if ({i}--) goto top_{i}; }}\n"
                )
            }
            _ => {
                let case = |number| {
                    let body = if self.budget > 0 && self.scope.random.bool() {
                        self.block(apart)
                    } else {
                        fold(&i[1..])
                    };
                    format!("case {number}: {body}{}", if self.scope.one_in(4) { "" } else { "break;\n" })
                };
                format!(
                    "switch ({trips}) {{\n{}default: h ^= 5;\n}}\n",
                    (1..limit).map(case).collect::<String>()
                )
            }
        }
    }

    /// Something that the threads of a block or a warp do together.
    fn exchange(&mut self, position: Position) -> String {
        let (value, condition) = (self.scope.value(1), self.scope.condition(1));
        let (thread, lane) = (self.scope.below("count"), self.scope.below("lanes"));
        let between =
            |write: &str, read: &str| format!("{write}\n__syncthreads();\n{read}__syncthreads();\n");
        match self.scope.random.u8(..9) {
            0 => between(&format!("tile[tid] = {value};"), &self.keep(&format!("tile[{thread}]"))),
            1 => between(
                "records[tid] = s;",
                &format!("if {condition} {{ S t = records[{thread}]; s = t; }}\n"),
            ),
            2 => {
                let (op, index) = (self.scope.pick(&["Add", "Xor", "Max"]), self.scope.below(4));
                let update = format!("if {condition} atomic{op}(&totals[{index}], (u32){value});");
                let clear = "if (tid < 4) totals[tid] = tid;\n__syncthreads();\n";
                between(&format!("{clear}{update}"), &self.keep("totals[tid & 3]"))
            }
            3 => self.keep(&format!("__shfl_sync(warp, (u32){value}, {lane})")),
            4 => self.keep(&format!("__reduce_add_sync(warp, (u32){value})")),
            5 => {
                let vote = self.scope.pick(&["ballot", "any", "all"]);
                self.keep(&format!("__{vote}_sync(warp, {condition})"))
            }
            _ => self.take_turns(position),
        }
    }

    /// Lanes queue by ballot, and what they shuffle decides who leaves the queue.
    fn take_turns(&mut self, position: Position) -> String {
        let apart = Position { converged: false, ..position };
        let (waits, first, second) = (self.scope.condition(0), self.scope.condition(0), self.scope.value(0));
        let mut text = format!(
            "{{ bool waiting = {waits};\n\
             for (u32 line, left = 6; (line = __ballot_sync(warp, waiting)) && left--;) {{\n\
             u32 turn = __ffs(line) - 1;\n\
             bool hit = __shfl_sync(warp, {first}, turn), last = __shfl_sync(warp, (u32){second}, lanes - 1);\n"
        );
        for _ in 0..self.scope.random.u32(1..4) {
            let when = self.scope.pick(&["hit", "last", "last && !hit", "hit != last", "(hit || last)"]);
            let who = self.scope.pick(&["lane == turn", "lane == turn", "lane > turn", "waiting"]);
            let what = match self.scope.random.bool() {
                true => self.block_with("turn", apart),
                false => format!("{} = {};", self.scope.place(), self.scope.pick(&["0", "lane + turn"])),
            };
            writeln!(text, "if ({when} && {who}) {{ {what} waiting = false; }}").unwrap();
        }
        text + "} }\n"
    }
}

fn fold(value: &str) -> String {
    format!("h = h * 131 + {value};\n")
}
