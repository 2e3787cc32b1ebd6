//! Removing phis that choose nothing and values that nothing needs.

use anywarp_ir::{Op, Terminator, Var};

use super::{BasicBlock, Function};

impl Function {
    pub(crate) fn clean(&mut self) {
        self.remove_unreachable();
        while self.replace_trivial_phis() {}
        self.remove_unused();
        for index in (0..self.blocks.len()).rev() {
            let block = &self.blocks[index];
            let leads_nowhere = |(target, _): (usize, _)| target > index && self.blocks[target].only_exits();
            if block.nodes.is_empty() && block.end.targets().len() == 1 && block.edges().all(leads_nowhere) {
                self.blocks[index].end = Terminator::Exit;
                self.blocks[index].passes.clear();
            }
        }
    }

    fn remove_unreachable(&mut self) {
        let (mut reached, mut pending) = (vec![false; self.blocks.len()], vec![0]);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(self.blocks[block].edges().map(|(target, _)| target));
            }
        }
        self.blocks
            .iter_mut()
            .zip(reached)
            .filter(|(_, reached)| !reached)
            .for_each(|(block, _)| *block = BasicBlock::empty());
    }

    /// Makes the users of a phi with only one input read that input. Says whether it found any.
    fn replace_trivial_phis(&mut self) -> bool {
        let (inputs, definitions, loops) = (self.phi_inputs(), self.definitions(), self.loops());
        let mut replacement: Vec<Var> = (0..self.types.len() as u32).map(Var).collect();
        let resolve = |replacement: &[Var], mut var: Var| {
            while replacement[var.index()] != var {
                var = replacement[var.index()];
            }
            var
        };
        let mut kept = vec![true; self.types.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            for &phi in &block.phis {
                let values =
                    inputs.get(&phi).into_iter().flatten().map(|&(_, value)| resolve(&replacement, value));
                let mut others = values.filter(|&value| value != phi);
                if let Some(only) = others.next()
                    && others.all(|value| value == only)
                    // A loop that is only entered in its middle gets values from later blocks, through phis.
                    && definitions[only.index()].0 < index
                    && !loops.leaves(definitions[only.index()].0, index)
                {
                    (replacement[phi.index()], kept[phi.index()]) = (only, false);
                }
            }
        }
        for block in &mut self.blocks {
            let condition = match &mut block.end {
                Terminator::Branch { condition, .. } => Some(condition),
                _ => None,
            };
            let args = block.nodes.iter_mut().flat_map(|node| &mut node.args);
            for var in args.chain(block.passes.iter_mut().flatten()).chain(condition) {
                *var = resolve(&replacement, *var);
            }
        }
        self.retain_phis(&kept);
        kept.contains(&false)
    }

    fn remove_unused(&mut self) {
        let (inputs, definitions) = (self.phi_inputs(), self.definitions());
        let removable = |op: Op| op.is_pure() || op == Op::ActiveMask;
        let mut pending: Vec<Var> = self.blocks.iter().filter_map(|block| block.end.condition()).collect();
        pending.extend(self.nodes().filter(|node| !removable(node.op)).flat_map(|node| &node.args));
        let mut needed = vec![false; self.types.len()];
        while let Some(var) = pending.pop() {
            if !std::mem::replace(&mut needed[var.index()], true) {
                pending.extend(self.node(definitions[var.index()]).into_iter().flat_map(|node| &node.args));
                pending.extend(inputs.get(&var).into_iter().flatten().map(|&(_, value)| value));
            }
        }
        for block in &mut self.blocks {
            block.nodes.retain(|node| !removable(node.op) || needed[node.outs[0].index()]);
        }
        self.retain_phis(&needed);
    }

    fn retain_phis(&mut self, keep: &[bool]) {
        let flags: Vec<Vec<bool>> = self
            .blocks
            .iter()
            .map(|block| block.phis.iter().map(|phi| keep[phi.index()]).collect())
            .collect();
        for block in &mut self.blocks {
            block.phis.retain(|phi| keep[phi.index()]);
            for (target, values) in block.end.targets().iter().zip(&mut block.passes) {
                let mut flags = flags[target.index()].iter();
                values.retain(|_| flags.next() == Some(&true));
            }
        }
    }
}
