//! The stack in local memory, which `alloca` and recursion use.

use anywarp_ir::{Stop, Ty};
use anywarp_ptx::syntax::Type;

use crate::context::Context;
use crate::step::Step;
use crate::value::Value;
use crate::{Lowered, refuse};

impl<'a> Context<'a> {
    /// Takes `size` bytes from the stack, and returns where they start.
    pub fn allocate(&self, size: Value<'a>, align: u64) -> Value<'a> {
        let code = self.code;
        let limit = u64::from(self.plan.local_size);
        let top = code.get(self.stack);
        let start =
            code.get(code.variable_with(if align > 16 { (top + (align - 1)) & !(align - 1) } else { top }));
        let end = start + ((size.min(limit + 1, false).to(Ty::B32) + 15) & !15);
        code.stop_when(end.like(limit).less(end, false), Stop::StackOverflow);
        code.set(self.stack, end);
        start
    }

    /// Notes that a GPU's stack has grown by this much more than ours.
    pub fn grow_gpu_stack(&self, bytes: u64) {
        if self.plan.gpu_stack.is_some() && bytes != 0 {
            self.code.set(self.gpu_offset, self.code.get(self.gpu_offset) + bytes);
        }
    }

    /// Ends the launch if a GPU's stack has overflowed.
    pub fn check_gpu_stack(&self) {
        if let Some(limit) = self.plan.gpu_stack {
            let used = self.code.get(self.stack) + self.code.get(self.gpu_offset);
            self.code.stop_when(self.code.word(limit).less(used, false), Stop::StackOverflow);
        }
    }
}

pub(crate) fn stack(step: &Step<'_>) -> Lowered {
    let (context, ty) = (step.context, step.ty(&[Type::U32, Type::U64])?);
    match step.opcode() {
        "stacksave" => step.result(step.code.get(context.stack)),
        "stackrestore" => {
            step.set(context.stack, step.source(0, ty)?.to(Ty::B32));
            Ok(())
        }
        _ => match step
            .operands()
            .get(2)
            .map_or(Ok(Some(8)), |align| step.read(align, Type::U32).map(Value::known))?
        {
            Some(align) if align.is_power_of_two() && align <= 1 << 23 => {
                let start = context.allocate(step.source(1, ty)?, align);
                context.check_gpu_stack();
                step.result(start)
            }
            _ => refuse("its alignment is not a constant power of two up to 2^23"),
        },
    }
}
