//! A [`Builder`] that folds constants, and writes results straight into registers.

use std::cell::{RefCell, RefMut};

use anywarp_ir::{
    Access, BasicBlockId, BuildError, Builder, Inst, Kernel, Op, Space, Special, Stop, Ty, Var,
};
use anywarp_launch::InputLimit;
use smallvec::SmallVec;

use crate::limits::SIZE;
use crate::value::{Held, Value};

pub(crate) struct Writer {
    builder: RefCell<Builder>,
    /// The instructions since the last call of [`Self::builder`], each with whether its results are temporaries.
    pending: RefCell<Vec<(Inst, bool)>>,
}

impl Writer {
    pub fn new(name: &str, param_size: u32) -> Self {
        Self { builder: Builder::new(name, param_size).into(), pending: RefCell::default() }
    }

    pub fn finish(self, shared_size: u32, local_size: u32) -> Result<Kernel, BuildError> {
        drop(self.builder());
        self.builder.into_inner().finish(shared_size, local_size)
    }

    /// The builder, brought up to date, for control flow.
    pub fn builder(&self) -> RefMut<'_, Builder> {
        let mut builder = self.builder.borrow_mut();
        for (inst, _) in self.pending.borrow_mut().drain(..) {
            builder.inst(inst.op, &inst.outs, &inst.args);
        }
        builder
    }

    /// To be asked wherever code can be added without a bound.
    pub fn check_size(&self) -> Result<(), &'static InputLimit> {
        SIZE.check(self.builder.borrow().size() + self.pending.borrow().len())
    }

    pub fn variable(&self, ty: Ty) -> Var {
        self.builder.borrow_mut().var(ty)
    }

    pub fn block(&self) -> BasicBlockId {
        self.builder.borrow_mut().block()
    }

    /// What `var` holds at the time when the value is used.
    pub fn get(&self, var: Var) -> Value<'_> {
        Value { code: self, ty: self.builder.borrow().ty(var), held: Held::Var(var) }
    }

    pub fn constant(&self, ty: Ty, bits: u64) -> Value<'_> {
        Value { code: self, ty, held: Held::Known(bits & ty.ones()) }
    }

    pub fn word(&self, bits: u32) -> Value<'_> {
        self.constant(Ty::B32, bits.into())
    }

    pub fn truth(&self, value: bool) -> Value<'_> {
        self.constant(Ty::B1, value.into())
    }

    pub fn special(&self, special: Special) -> Value<'_> {
        self.value(Op::Special(special), special.ty(), &[])
    }

    fn push(&self, op: Op, outs: &[Var], args: &[Value<'_>], temporary: bool) {
        let args = args.iter().map(|&arg| self.var_of(arg)).collect();
        self.pending.borrow_mut().push((Inst { op, outs: outs.into(), args, line: 0 }, temporary));
    }

    pub fn var_of(&self, value: Value<'_>) -> Var {
        match value.held {
            Held::Var(var) => var,
            Held::Known(bits) => {
                let var = self.variable(value.ty);
                self.push(Op::Const(bits), &[var], &[], true);
                var
            }
        }
    }

    /// Adds an instruction with one result, unless the result is known already.
    pub fn value(&self, op: Op, ty: Ty, args: &[Value<'_>]) -> Value<'_> {
        let known: Option<SmallVec<[u64; 4]>> = args.iter().map(|arg| arg.known()).collect();
        if let Some(bits) = known.zip(args.last()).and_then(|(known, last)| op.evaluate(last.ty, ty, &known))
        {
            return self.constant(ty, bits);
        }
        let out = self.variable(ty);
        self.push(op, &[out], args, true);
        self.get(out)
    }

    /// Adds an instruction with `count` results of one width.
    pub fn values(&self, op: Op, ty: Ty, count: usize, args: &[Value<'_>]) -> Vec<Value<'_>> {
        let outs: SmallVec<[Var; 8]> = (0..count).map(|_| self.variable(ty)).collect();
        self.push(op, &outs, args, true);
        outs.iter().map(|&out| self.get(out)).collect()
    }

    /// Adds an instruction with no result.
    pub fn effect(&self, op: Op, args: &[Value<'_>]) {
        self.push(op, &[], args, false);
    }

    pub fn load(&self, space: Space, address: Value<'_>, ty: Ty) -> Value<'_> {
        self.value(Op::Load(Access::weak(space)), ty, &[address])
    }

    pub fn store(&self, space: Space, address: Value<'_>, value: Value<'_>) {
        self.effect(Op::Store(Access::weak(space)), &[address, value]);
    }

    pub fn set(&self, var: Var, value: Value<'_>) {
        match value.held {
            Held::Known(bits) => self.push(Op::Const(bits), &[var], &[], false),
            Held::Var(_) => self.push(Op::Copy, &[var], &[value], false),
        }
    }

    /// A new variable that starts as `value`.
    pub fn variable_with(&self, value: Value<'_>) -> Var {
        let var = self.variable(value.ty);
        self.set(var, value);
        var
    }

    /// Makes all the assignments at once. No value made before this call may be used after it.
    pub fn set_all<'a>(&'a self, writes: &mut [(Var, Value<'a>)]) {
        for index in 0..writes.len() {
            if writes[..index].iter().any(|&(var, _)| writes[index].1.held == Held::Var(var)) {
                writes[index].1 = self.value(Op::Copy, writes[index].1.ty, &[writes[index].1]);
            }
        }
        for (index, &(var, value)) in writes.iter().enumerate() {
            let reused = writes[index + 1..].iter().any(|(_, later)| later.held == value.held);
            if reused || !self.retarget(value, var) {
                self.set(var, value);
            }
        }
    }

    /// Has the instruction that made `value` write `var` instead, if nothing in between can tell.
    fn retarget(&self, value: Value<'_>, var: Var) -> bool {
        let Held::Var(temporary) = value.held else { return false };
        let mut pending = self.pending.borrow_mut();
        let made = pending.iter().rposition(|(inst, fresh)| *fresh && inst.outs.contains(&temporary));
        let Some(made) = made else { return false };
        let read_later = pending[made + 1..].iter().any(|(inst, _)| inst.args.contains(&var));
        if read_later || pending[made..].iter().any(|(inst, _)| inst.outs.contains(&var)) {
            return false;
        }
        for (inst, _) in &mut pending[made..] {
            inst.outs.iter_mut().chain(&mut inst.args).filter(|v| **v == temporary).for_each(|v| *v = var);
        }
        true
    }

    pub fn branch(&self, condition: Value<'_>, then: BasicBlockId, otherwise: BasicBlockId) {
        match condition.held {
            Held::Known(bits) => self.builder().jump(if bits != 0 { then } else { otherwise }),
            Held::Var(condition) => self.builder().branch(condition, then, otherwise),
        }
    }

    /// Adds the code that `body` builds, run only where `condition` is set.
    pub fn when<T>(&self, condition: Value<'_>, body: impl FnOnce() -> T) -> T {
        let (then, after) = (self.block(), self.block());
        self.branch(condition, then, after);
        self.builder().enter(then);
        let result = body();
        self.builder().fall_into(after);
        result
    }

    /// Ends the launch where `condition` is set.
    pub fn stop_when(&self, condition: Value<'_>, reason: Stop) {
        if condition.known() != Some(0) {
            self.when(condition, || self.builder().stop(reason));
        }
    }

    /// Runs the code that `body` builds once, and again while the value that it returns is set.
    pub fn repeat<'a>(&'a self, body: impl FnOnce() -> Value<'a>) {
        let (head, after) = (self.block(), self.block());
        self.builder().fall_into(head);
        self.branch(body(), head, after);
        self.builder().enter(after);
    }
}
