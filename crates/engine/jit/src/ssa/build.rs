//! Renaming a kernel's variables into single assignments, and folding constants on the way.

use anywarp_ir::{Axis, BinOp, Inst, IntCmp, Kernel, Op, Special, Terminator, Ty, Var, WARP};
use anywarp_launch::Dim3;
use smallvec::SmallVec;

use super::{BasicBlock, Function, LINEAR_THREAD, Loops, Node};

pub(crate) fn build(kernel: &Kernel, size: Dim3) -> Function {
    let count = kernel.blocks.len();
    let mut builder = Builder {
        kernel,
        size,
        function: Function {
            blocks: vec![BasicBlock::empty(); count],
            has_locals: kernel.local_size > 0,
            ..Function::default()
        },
        live_in: kernel.live_in(),
        loops: Loops::new(kernel.blocks.iter().map(|block| &block.end)),
        current: vec![Var(0); kernel.vars.len()],
        homes: Vec::new(),
        incoming: vec![Vec::new(); count],
        phi_positions: vec![Vec::new(); count],
        block: 0,
        line: 0,
    };
    for block in 0..count {
        builder.block = block;
        if builder.enter() {
            kernel.blocks[block].insts.iter().for_each(|inst| builder.translate(inst));
            builder.leave();
        }
    }
    let Builder { mut function, incoming, phi_positions, .. } = builder;
    for (edges, positions) in incoming.iter().zip(&phi_positions) {
        for edge in edges {
            function.blocks[edge.from].passes[edge.number] =
                positions.iter().map(|&at| edge.values[at]).collect();
        }
    }
    function.clean();
    function
}

#[derive(Clone)]
struct Edge {
    from: usize,
    number: usize,
    /// The value of each variable that is live into the target.
    values: Vec<Var>,
}

struct Builder<'k> {
    kernel: &'k Kernel,
    size: Dim3,
    function: Function,
    live_in: Vec<Vec<Var>>,
    loops: Loops,
    /// The value of each of the kernel's variables at this point.
    current: Vec<Var>,
    /// The block that defines each value.
    homes: Vec<usize>,
    incoming: Vec<Vec<Edge>>,
    /// For each block, which of its live variables have phis.
    phi_positions: Vec<Vec<usize>>,
    block: usize,
    line: u32,
}

impl Builder<'_> {
    fn value(&mut self, ty: Ty) -> Var {
        let var = self.function.value(ty);
        self.homes.resize(var.index(), 0);
        self.homes.push(self.block);
        var
    }

    /// Gives each live variable its value at the block's start. False if nothing reaches the block.
    fn enter(&mut self) -> bool {
        let block = self.block;
        let body = self.loops.headed_by(block).map_or(0..0, |blocks| block..blocks.end() + 1);
        let side_entry = body.clone().skip(1).any(|inner| !self.incoming[inner].is_empty());
        if block != 0 && self.incoming[block].is_empty() && !side_entry {
            return false;
        }
        let live = self.live_in[block].clone();
        let mut assigned = vec![side_entry; live.len()];
        for out in self.kernel.blocks[body].iter().flat_map(|inner| &inner.insts).flat_map(|inst| &inst.outs)
        {
            live.binary_search(out).into_iter().for_each(|position| assigned[position] = true);
        }
        for (position, &var) in live.iter().enumerate() {
            let ty = self.kernel.ty(var);
            let mut values = self.incoming[block].iter().map(|edge| edge.values[position]);
            let first = values.next().unwrap_or_else(|| self.function.literal(ty, 0));
            let home = self.homes.get(first.index()).copied().unwrap_or(0);
            let merges =
                assigned[position] || values.any(|other| other != first) || self.loops.leaves(home, block);
            self.current[var.index()] = first;
            if merges {
                let phi = self.value(ty);
                self.function.blocks[block].phis.push(phi);
                self.phi_positions[block].push(position);
                self.current[var.index()] = phi;
            }
        }
        true
    }

    fn leave(&mut self) {
        let mut end = self.kernel.blocks[self.block].end.clone();
        if let Terminator::Branch { condition, targets } = &mut end {
            *condition = self.current[condition.index()];
            if let Some(taken) = self.function.constant(*condition) {
                end = Terminator::Jump(targets[usize::from(taken == 0)]);
            }
        }
        for (number, target) in end.targets().iter().enumerate() {
            let values = self.live_in[target.index()].iter().map(|var| self.current[var.index()]).collect();
            self.incoming[target.index()].push(Edge { from: self.block, number, values });
        }
        let block = &mut self.function.blocks[self.block];
        block.passes.resize(end.targets().len(), Vec::new());
        block.end = end;
    }

    fn translate(&mut self, inst: &Inst) {
        self.line = inst.line;
        let args: SmallVec<[Var; 4]> = inst.args.iter().map(|arg| self.current[arg.index()]).collect();
        if inst.op.is_pure() {
            let out = inst.outs[0];
            self.current[out.index()] = match inst.op {
                Op::Special(special) => self.special(special),
                op => self.pure(op, self.kernel.ty(out), &args),
            };
            return;
        }
        let outs: SmallVec<[Var; 4]> = inst.outs.iter().map(|&out| self.value(self.kernel.ty(out))).collect();
        inst.outs.iter().zip(&outs).for_each(|(var, &value)| self.current[var.index()] = value);
        self.function.blocks[self.block].nodes.push(Node::new(inst.op, &outs, &args, inst.line));
    }

    fn special(&mut self, special: Special) -> Var {
        let sizes = self.size.to_array().map(u64::from);
        let with = |builder: &mut Self, op, value, operand| {
            let operand = builder.function.literal(Ty::B32, operand);
            builder.pure(Op::Binary(op), Ty::B32, &[value, operand])
        };
        match special {
            Special::BlockSize(axis) => self.function.literal(Ty::B32, sizes[axis as usize]),
            Special::Thread(axis) if sizes[axis as usize] == 1 => self.function.literal(Ty::B32, 0),
            Special::Thread(axis) => {
                let (faster, rest) = sizes.split_at(axis as usize);
                let linear = self.pure(LINEAR_THREAD, Ty::B32, &[]);
                let row = with(self, BinOp::DivU, linear, faster.iter().product());
                let slowest = axis == Axis::Z || rest[1..].iter().all(|&size| size == 1);
                if slowest { row } else { with(self, BinOp::RemU, row, rest[0]) }
            }
            Special::Lane => {
                let linear = self.pure(LINEAR_THREAD, Ty::B32, &[]);
                with(self, BinOp::RemU, linear, WARP as u64)
            }
            _ => self.pure(Op::Special(special), special.ty(), &[]),
        }
    }

    fn pure(&mut self, op: Op, ty: Ty, args: &[Var]) -> Var {
        let constants: SmallVec<[u64; 4]> =
            args.iter().map_while(|&arg| self.function.constant(arg)).collect();
        let from = args.last().map_or(ty, |&last| self.function.ty(last));
        if constants.len() == args.len()
            && let Some(value) = op.evaluate(from, ty, &constants)
        {
            return self.function.literal(ty, value);
        }
        let mut args: SmallVec<[Var; 4]> = args.into();
        if matches!(op, Op::Binary(op) if commutes(op)) && !constants.is_empty() {
            args.swap(0, 1);
        }
        if let Some(same) = self.identity(op, ty, &args) {
            return same;
        }
        let out = self.value(ty);
        self.function.blocks[self.block].nodes.push(Node::new(op, &[out], &args, self.line));
        out
    }

    fn node(&self, var: Var) -> Option<&Node> {
        let nodes = &self.function.blocks[*self.homes.get(var.index())?].nodes;
        // Looking only at the latest keeps a long block from taking quadratic time.
        nodes.iter().rev().take(8).find(|node| node.outs.contains(&var))
    }

    /// Two signed values, if the only way into this block is by a test that the first is less than the second.
    fn known_order(&self) -> Option<(Var, Var)> {
        let [edge] = &self.incoming[self.block][..] else { return None };
        let test = self.node(self.function.blocks[edge.from].end.condition()?)?;
        match (test.op, edge.number) {
            (Op::IntCmp(IntCmp::LtS), 0) => Some((test.args[0], test.args[1])),
            (Op::IntCmp(IntCmp::LeS), 1) => Some((test.args[1], test.args[0])),
            _ => None,
        }
    }

    /// The operand that the result always equals, if there is one.
    fn identity(&self, op: Op, ty: Ty, args: &[Var]) -> Option<Var> {
        use BinOp::{Add, And, DivS, DivU, Mul, Or, Shl, ShrS, ShrU, Sub, Xor};
        match (op, args) {
            (Op::Copy, &[a]) => Some(a),
            (Op::Select, &[_, a, b]) if a == b => Some(a),
            (Op::Select, &[condition, a, b]) => {
                self.function.constant(condition).map(|c| if c != 0 { a } else { b })
            }
            // This is how nvcc starts to count a loop's iterations, just after testing that there are some.
            (Op::Binary(BinOp::MaxS), &[a, b]) => {
                let (low, high) = self.known_order()?;
                let next = |node: &Node| {
                    node.op == Op::Binary(Add)
                        && node.args[0] == low
                        && self.function.constant(node.args[1]) == Some(1)
                };
                let other = if a == high { b } else { Some(a).filter(|_| b == high)? };
                self.node(other).filter(|node| next(node)).map(|_| high)
            }
            (Op::Binary(op), &[a, b]) => match (op, self.function.constant(b)?) {
                (Add | Sub | Or | Xor | Shl | ShrS | ShrU, 0) | (Mul | DivS | DivU, 1) => Some(a),
                (Mul | And, 0) => Some(b),
                (And, ones) if ones == ty.ones() => Some(a),
                (Or, ones) if ones == ty.ones() => Some(b),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Later passes look for the constant operand of these in second place.
fn commutes(op: BinOp) -> bool {
    use BinOp::{Add, And, FMax, FMin, MaxS, MaxU, MinS, MinU, Mul, Or, Xor};
    matches!(op, Add | Mul | And | Or | Xor | MinS | MinU | MaxS | MaxU | FMin | FMax)
}
