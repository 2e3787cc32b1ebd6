//! Calling Rust for whatever has no inline code. Operands and results pass through `%stage`, a vector to a slot.

use std::mem::offset_of;

use anywarp_ir::{Ty, Var};

use super::Emitter;
use super::text::{I32, Type, line, value};
use super::values::Value;
use crate::runtime::{Action, Call, STAGE_SLOT, Site};
use crate::ssa::Node;

impl Emitter<'_> {
    /// Has Rust perform an instruction that neither touches memory directly nor needs other lanes to arrive.
    pub(super) fn call_node(&mut self, node: &Node) -> Vec<Value> {
        self.call(Action::Perform(node.op), node.line, &node.args, &node.outs, "0")
    }

    /// Calls Rust for the active lanes, and returns from the function if that faults. `base` is an extra `i64`.
    pub(super) fn call(
        &mut self,
        action: Action,
        line: u32,
        args: &[Var],
        outs: &[Var],
        base: &str,
    ) -> Vec<Value> {
        let staged = |ty: Ty| Type::int(ty.max(Ty::B8));
        let function = &self.analysis.function;
        for (position, &arg) in args.iter().enumerate() {
            let ty = staged(function.ty(arg)).times(self.analysis.width);
            let (vector, at) = (self.vector(arg), self.text.offset("%stage", position * STAGE_SLOT));
            let vector = self.text.resize(self.vector_type(arg), &vector, ty.bits, false);
            line!(self.text, "store {ty} {vector}, ptr {at}, align 8");
        }
        self.stage_size = self.stage_size.max((args.len() + outs.len()) * STAGE_SLOT);
        let types = |vars: &[Var]| vars.iter().map(|&var| function.ty(var)).collect();
        let site = if self.in_outline { "%site".into() } else { self.sites.len().to_string() };
        self.sites.push(Site { action, line, args: types(args), outs: types(outs) });
        self.enter_rust(&site, base);
        let result = |(position, &out): (usize, &Var)| {
            let at = self.text.offset("%stage", (args.len() + position) * STAGE_SLOT);
            self.read_lanes(&at, staged(function.ty(out)), out)
        };
        outs.iter().enumerate().map(result).collect()
    }

    /// The call takes one register and keeps the other integer ones, so it costs the code around it next to nothing.
    fn enter_rust(&mut self, site: &str, base: &str) {
        let fields = [
            (offset_of!(Call, message.site), "i32", site),
            (offset_of!(Call, message.first), "i32", &self.own("%first")),
            (offset_of!(Call, message.mask), "i32", &self.mask),
            (offset_of!(Call, message.stage), "ptr", "%stage"),
            (offset_of!(Call, message.base), "i64", base),
        ];
        for (offset, ty, value) in fields {
            let at = self.text.offset("%call", offset);
            line!(self.text, "store {ty} {value}, ptr {at}");
        }
        const { assert!(offset_of!(Call, perform) == 0) };
        self.text.declare(
            "define internal preserve_mostcc void @rust(ptr %call) noinline #0 {\n  %perform = load ptr, ptr %call\n  \
             call void %perform(ptr %call)\n  ret void\n}",
        );
        line!(self.text, "call preserve_mostcc void @rust(ptr %call)");
        let at = self.text.offset("%call", offset_of!(Call, message.failed));
        let failed = self.text.load(I32, &at);
        let fine = self.text.with("icmp eq", I32, &failed, 0);
        self.text.expect(&fine, "return");
    }

    /// Reads a result from an array of `element`, in which only the active lanes are meaningful.
    pub(super) fn read_lanes(&mut self, at: &str, element: Type, out: Var) -> Value {
        let bits = self.scalar_type(out).bits;
        if self.analysis.varies(out) {
            let ty = element.times(self.analysis.width);
            let lanes = value!(self.text, "load {ty}, ptr {at}, align 8");
            let lanes = value!(self.text, "freeze {ty} {lanes}");
            return Value::Vector(self.text.resize(ty, &lanes, bits, false));
        }
        let lane = self.first_active_lane();
        let at = value!(self.text, "getelementptr {element}, ptr {at}, i32 {lane}");
        let value = self.text.load(element, &at);
        Value::Scalar(self.text.resize(element, &value, bits, false))
    }
}
