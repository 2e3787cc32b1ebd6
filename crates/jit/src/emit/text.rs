//! Writing LLVM IR as text, in the dialect of LLVM 15, which later versions also read.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::mem::{swap, take};

use anywarp_ir::Ty;

/// Adds an instruction with a result, and gives the result's name.
macro_rules! value {
    ($text:expr, $($format:tt)*) => { $text.value(format_args!($($format)*)) };
}

/// Adds an instruction without a result.
macro_rules! line {
    ($text:expr, $($format:tt)*) => { $text.line(format_args!($($format)*)) };
}

pub(super) use {line, value};

/// An operand as LLVM spells it: a name or a literal.
pub(super) type Name = String;

/// An integer or float type, or a vector of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub(super) bits: u32,
    /// Zero for a scalar.
    pub(super) lanes: u32,
    float: bool,
}

pub(super) const I1: Type = Type::int(Ty::B1);
pub(super) const I32: Type = Type::int(Ty::B32);
pub(super) const I64: Type = Type::int(Ty::B64);

impl Type {
    pub(super) const fn int(ty: Ty) -> Self {
        Self { bits: ty.bits(), lanes: 0, float: false }
    }

    pub(super) const fn times(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub(super) fn element(self) -> Self {
        self.times(0)
    }

    /// Integers of another width, in as many lanes.
    pub(super) fn with_bits(self, bits: u32) -> Self {
        Self { bits, float: false, ..self }
    }

    pub(super) fn float(self) -> Self {
        Self { float: true, ..self }
    }

    /// How the names of overloaded intrinsics spell it.
    pub(super) fn suffix(self) -> String {
        let lanes = if self.lanes == 0 { String::new() } else { format!("v{}", self.lanes) };
        format!("{lanes}{}{}", if self.float { 'f' } else { 'i' }, self.bits)
    }

    /// A literal with `value(n)` in lane `n`. A float's value is given as the bits of an `f64`.
    pub(super) fn literal(self, value: impl Fn(u32) -> u64) -> Name {
        let spare = 64 - self.bits.min(64);
        let one = |lane| match self.float {
            true => format!("0x{:016X}", value(lane)),
            false => ((value(lane) << spare) as i64 >> spare).to_string(),
        };
        if self.lanes == 0 {
            return one(0);
        }
        let lanes: Vec<String> =
            (0..self.lanes).map(|lane| format!("{} {}", self.element(), one(lane))).collect();
        format!("<{}>", lanes.join(", "))
    }

    /// A literal with the same value in every lane.
    pub(super) fn all(self, value: u64) -> Name {
        if value == 0 { "zeroinitializer".into() } else { self.literal(|_| value) }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.float, self.bits) {
            (1.., ..) => write!(f, "<{} x {}>", self.lanes, self.element()),
            (_, true, 16) => f.write_str("half"),
            (_, true, 32) => f.write_str("float"),
            (_, true, _) => f.write_str("double"),
            (_, false, bits) => write!(f, "i{bits}"),
        }
    }
}

/// A module, and the function that is being written.
#[derive(Default)]
pub(super) struct Text {
    body: String,
    /// What the kernel's function runs once, before its body.
    prologue: String,
    declarations: BTreeSet<String>,
    /// The parameters and body of each function that is finished.
    functions: Vec<String>,
    names: u32,
    /// The label of the basic block being written.
    pub(super) here: Name,
}

impl Text {
    pub(super) fn line(&mut self, line: fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.body, "  {line}");
    }

    pub(super) fn value(&mut self, instruction: fmt::Arguments) -> Name {
        let name = format!("%{}", self.fresh("t"));
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub(super) fn fresh(&mut self, stem: &str) -> Name {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub(super) fn label(&mut self, label: &str) {
        self.body.extend([label, ":\n"]);
        label.clone_into(&mut self.here);
    }

    pub(super) fn jump(&mut self, label: &str) {
        line!(self, "br label %{label}");
    }

    pub(super) fn branch(&mut self, condition: &str, then: &str, otherwise: &str) {
        line!(self, "br i1 {condition}, label %{then}, label %{otherwise}");
    }

    /// Carries on if `condition` holds.
    pub(super) fn require(&mut self, condition: &str, otherwise: &str) {
        let then = self.fresh("ok");
        self.branch(condition, &then, otherwise);
        self.label(&then);
    }

    /// Carries on if `condition` holds, as it nearly always does.
    pub(super) fn expect(&mut self, condition: &str, otherwise: &str) {
        let then = self.fresh("ok");
        line!(self, "br i1 {condition}, label %{then}, label %{otherwise}, !prof !1");
        self.label(&then);
    }

    pub(super) fn load(&mut self, ty: Type, pointer: &str) -> Name {
        value!(self, "load {ty}, ptr {pointer}")
    }

    pub(super) fn store(&mut self, ty: Type, value: &str, pointer: &str) {
        line!(self, "store {ty} {value}, ptr {pointer}");
    }

    pub(super) fn offset(&mut self, pointer: &str, bytes: impl Display) -> Name {
        value!(self, "getelementptr i8, ptr {pointer}, i64 {bytes}")
    }

    /// Reads memory that does not change during the call, which LLVM may read again instead of spilling.
    pub(super) fn invariant(&mut self, ty: impl Display, pointer: &str, offset: usize) -> Name {
        let at = self.offset(pointer, offset);
        value!(self, "load {ty}, ptr {at}, align 1, !invariant.load !0")
    }

    pub(super) fn binary(&mut self, op: &str, ty: Type, a: &str, b: &str) -> Name {
        value!(self, "{op} {ty} {a}, {b}")
    }

    /// An operation whose second operand is a literal.
    pub(super) fn with(&mut self, op: &str, ty: Type, a: &str, b: u64) -> Name {
        self.binary(op, ty, a, &ty.all(b))
    }

    pub(super) fn select(&mut self, condition: &str, ty: Type, then: &str, otherwise: &str) -> Name {
        value!(self, "select {} {condition}, {ty} {then}, {ty} {otherwise}", ty.with_bits(1))
    }

    pub(super) fn cast(&mut self, op: &str, from: Type, value: &str, to: Type) -> Name {
        if from == to { value.into() } else { value!(self, "{op} {from} {value} to {to}") }
    }

    pub(super) fn resize(&mut self, from: Type, value: &str, bits: u32, signed: bool) -> Name {
        let op = if bits < from.bits { "trunc" } else { ["zext", "sext"][usize::from(signed)] };
        self.cast(op, from, value, from.with_bits(bits))
    }

    /// Adds a line to the module, unless it is there.
    pub(super) fn declare(&mut self, declaration: &str) {
        self.declarations.insert(format!("{declaration}\n"));
    }

    /// Calls `llvm.NAME`, declaring it.
    pub(super) fn intrinsic(&mut self, name: &str, result: Type, args: &[(Type, &str)]) -> Name {
        let list =
            |item: &dyn Fn(&(Type, &str)) -> String| args.iter().map(item).collect::<Vec<_>>().join(", ");
        self.declare(&format!("declare {result} @llvm.{name}({})", list(&|(ty, _)| ty.to_string())));
        value!(self, "call {result} @llvm.{name}({})", list(&|(ty, value)| format!("{ty} {value}")))
    }

    /// Calls an intrinsic whose operands and result all have one type.
    pub(super) fn overloaded(&mut self, name: &str, ty: Type, args: &[&str]) -> Name {
        let args: Vec<_> = args.iter().map(|&arg| (ty, arg)).collect();
        self.intrinsic(&format!("{name}.{}", ty.suffix()), ty, &args)
    }

    /// The same integer, which LLVM cannot see through until it chooses instructions.
    pub(super) fn opaque(&mut self, ty: Type, value: &str) -> Name {
        self.overloaded("expect", ty, &[value, "0"])
    }

    /// The same integer, which LLVM can never see through, nor move.
    pub(super) fn pinned(&mut self, ty: Type, value: &str) -> Name {
        value!(self, "call {ty} asm sideeffect \"\", \"=r,0\"({ty} {value})")
    }

    /// `ctlz` or `cttz`, defined for zero too.
    pub(super) fn count_zeros(&mut self, name: &str, ty: Type, value: &str) -> Name {
        self.intrinsic(&format!("{name}.{}", ty.suffix()), ty, &[(ty, value), (I1, "false")])
    }

    /// Picks `lanes` elements from two vectors of type `ty`, laid end to end.
    pub(super) fn shuffle(
        &mut self,
        ty: Type,
        [a, b]: [&str; 2],
        lanes: u32,
        pick: impl Fn(u32) -> u32,
    ) -> Name {
        let picks = I32.times(lanes);
        value!(self, "shufflevector {ty} {a}, {ty} {b}, {picks} {}", picks.literal(|lane| pick(lane).into()))
    }

    /// Vectors of type `ty`, a power of two of them, laid end to end.
    pub(super) fn concatenate(&mut self, mut ty: Type, mut parts: Vec<Name>) -> Name {
        while parts.len() > 1 {
            parts = parts
                .chunks(2)
                .map(|two| self.shuffle(ty, [&two[0], &two[1]], 2 * ty.lanes, |n| n))
                .collect();
            ty.lanes *= 2;
        }
        parts.swap_remove(0)
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: &str) -> Name {
        if ty.lanes == 0 {
            return scalar.into();
        }
        let first = value!(self, "insertelement {ty} undef, {} {scalar}, i32 0", ty.element());
        value!(self, "shufflevector {ty} {first}, {ty} undef, {} zeroinitializer", I32.times(ty.lanes))
    }

    pub(super) fn extract(&mut self, ty: Type, vector: &str, lane: &str) -> Name {
        value!(self, "extractelement {ty} {vector}, i32 {lane}")
    }

    pub(super) fn masked_store(&mut self, ty: Type, values: &str, pointer: &str, flags: &str) {
        let (name, mask) = (format!("@llvm.masked.store.{}.p0", ty.suffix()), ty.with_bits(1));
        self.declare(&format!("declare void {name}({ty}, ptr, i32, {mask})"));
        line!(self, "call void {name}({ty} {values}, ptr {pointer}, i32 1, {mask} {flags})");
    }

    pub(super) fn prefetch(&mut self, pointer: &str) {
        self.declare("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)");
        line!(self, "call void @llvm.prefetch.p0(ptr {pointer}, i32 0, i32 3, i32 1)");
    }

    /// Writes straight code at the start of the kernel's function.
    pub(super) fn in_prologue<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        swap(&mut self.body, &mut self.prologue);
        let result = write(self);
        swap(&mut self.body, &mut self.prologue);
        result
    }

    /// Sets the current function aside, to write another.
    pub(super) fn suspend(&mut self) -> (String, u32, Name) {
        let suspended = (take(&mut self.body), take(&mut self.names), take(&mut self.here));
        self.label("entry");
        suspended
    }

    /// Ends a function that returns a pointer, and gives its name, which is an earlier one's if they are the same.
    pub(super) fn define_and_resume(&mut self, parameters: &str, suspended: (String, u32, Name)) -> Name {
        let function = format!("({parameters}) #0 {{\n{}}}\n", self.body);
        (self.body, self.names, self.here) = suspended;
        let number = self.functions.iter().position(|other| *other == function).unwrap_or_else(|| {
            self.functions.push(function);
            self.functions.len() - 1
        });
        format!("@access{number}")
    }

    /// The module, starting with `first`, and without the attribute group `#0` that names the processor.
    pub(super) fn finish(self, signature: &str, first: &str) -> String {
        let define = |(number, function)| format!("define internal fastcc ptr @access{number}{function}");
        let functions = self.functions.into_iter().enumerate().map(define);
        let declarations: String = functions.chain(self.declarations).collect();
        let metadata = "!0 = !{}\n!1 = !{!\"branch_weights\", i32 2000, i32 1}\n";
        format!(
            "define {signature} #0 {{\n  {first}\n{}{}}}\n{declarations}{metadata}",
            self.prologue, self.body
        )
    }
}
