//! Finding the generic accesses that always fall in one window, which inlined functions that take pointers leave.

use anywarp_ir::{Access, BinOp, Convert, Op, Space, Ty, Var};

use crate::ssa::{Function, Node};

/// Makes each generic access whose address is an offset from a window into an access to that space.
///
/// An offset that carries an address out of its window then wraps round instead. It is still checked.
pub(super) fn infer(function: &mut Function) {
    let window = |var| {
        function
            .constant(Var(var))
            .filter(|_| function.ty(Var(var)) == Ty::B64)
            .map(|at| Space::resolve(at).0)
    };
    // `None` is not yet known, and `Global` is anything that is not known to be in a window.
    let mut spaces: Vec<Option<Space>> = (0..function.types.len() as u32).map(window).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut learn = |spaces: &mut [Option<Space>], var: Var, new: Option<Space>| {
            let joined = meet(spaces[var.index()], new);
            changed |= std::mem::replace(&mut spaces[var.index()], joined) != joined;
        };
        for (index, block) in function.blocks.iter().enumerate() {
            for node in &block.nodes {
                let of = |position: usize| spaces[node.args[position].index()];
                let space = match node.op {
                    Op::Select => meet(of(1), of(2)),
                    Op::Binary(op @ (BinOp::Add | BinOp::Sub | BinOp::Or)) => {
                        of(0).zip(of(1)).map(|pair| match pair {
                            (space, Space::Global) => space,
                            (Space::Global, space) if op != BinOp::Sub => space,
                            _ => Space::Global,
                        })
                    }
                    _ => Some(Space::Global),
                };
                node.outs.iter().for_each(|&out| learn(&mut spaces, out, space));
            }
            for (_, phi, value) in function.transfers(index) {
                let space = spaces[value.index()];
                learn(&mut spaces, phi, space);
            }
        }
    }
    for index in 0..function.blocks.len() {
        for mut node in std::mem::take(&mut function.blocks[index].nodes) {
            if let Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) = &mut node.op
                && let (Space::Generic, Some(space @ (Space::Shared | Space::Local | Space::Param))) =
                    (access.space, spaces[node.args[0].index()])
            {
                *access = Access { space, ..*access };
                let (offset, generic) = (function.value(Ty::B32), node.args[0]);
                function.blocks[index].nodes.push(Node::new(
                    Op::Convert(Convert::Trunc),
                    &[offset],
                    &[generic],
                    node.line,
                ));
                node.args[0] = offset;
            }
            function.blocks[index].nodes.push(node);
        }
    }
}

fn meet(a: Option<Space>, b: Option<Space>) -> Option<Space> {
    match (a, b) {
        (Some(a), Some(b)) if a != b => Some(Space::Global),
        _ => a.or(b),
    }
}
