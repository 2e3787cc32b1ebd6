//! Which functions and variables each function can reach.

use std::collections::BTreeSet;

use crate::module::Unit;
use crate::syntax::{Function, Operand, Symbol};

/// Its nodes are the variables, the functions, and one that stands for any call through a pointer.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    variables: usize,
    edges: Vec<Vec<usize>>,
}

impl Graph {
    /// The graph, and the functions that a pointer can lead to.
    pub fn new(unit: &Unit) -> (Self, Vec<usize>) {
        let variables = unit.variables.len();
        let mut graph = Self { variables, edges: vec![Vec::new(); variables + unit.functions.len() + 1] };
        let mut address_taken = BTreeSet::new();
        for (index, function) in unit.functions.iter().enumerate() {
            graph.edges[variables + index] = graph.uses(function, &mut address_taken);
        }
        for relocation in unit.variables.iter().flat_map(|variable| &variable.relocations) {
            if let Symbol::Function(index) = relocation.symbol {
                address_taken.insert(index);
            }
        }
        address_taken.retain(|&index| unit.functions[index].kernel.is_none());
        let pointer = graph.pointer();
        graph.edges[pointer] = address_taken.iter().map(|index| variables + index).collect();
        (graph, address_taken.into_iter().collect())
    }

    fn uses(&self, function: &Function, address_taken: &mut BTreeSet<usize>) -> Vec<usize> {
        let mut nodes = BTreeSet::new();
        for instruction in &function.body {
            let callee = instruction.as_call().map(|(_, callee, _)| callee);
            nodes.extend(matches!(callee, Some(Operand::Reg(_))).then_some(self.pointer()));
            for operand in &instruction.operands {
                operand.walk(&mut |part| match part.symbol() {
                    Some(Symbol::Function(index))
                        if callee.is_some_and(|callee| std::ptr::eq(callee, part)) =>
                    {
                        nodes.insert(self.variables + index);
                    }
                    Some(Symbol::Function(index)) => _ = address_taken.insert(index),
                    Some(Symbol::Variable(index)) => _ = nodes.insert(index),
                    Some(Symbol::Slot(_)) | None => {}
                });
            }
        }
        nodes.into_iter().collect()
    }

    pub fn node_count(&self) -> usize {
        self.edges.len()
    }

    fn pointer(&self) -> usize {
        self.edges.len() - 1
    }

    fn symbol(&self, node: usize) -> Option<Symbol> {
        let symbol = node.checked_sub(self.variables).map_or(Symbol::Variable(node), Symbol::Function);
        (node != self.pointer()).then_some(symbol)
    }

    /// What these functions reach, themselves included. `is_new` is given a node's number each time that it is met.
    pub fn reached(&self, functions: &[usize], mut is_new: impl FnMut(usize) -> bool) -> Vec<Symbol> {
        let mut pending: Vec<_> = functions.iter().map(|index| self.variables + index).collect();
        let mut symbols = Vec::new();
        while let Some(node) = pending.pop() {
            if is_new(node) {
                symbols.extend(self.symbol(node));
                pending.extend(&self.edges[node]);
            }
        }
        symbols
    }

    fn leading_to(&self, wanted: impl Fn(Symbol) -> bool) -> Vec<bool> {
        let mut users = vec![Vec::new(); self.edges.len()];
        for (user, used) in self.edges.iter().enumerate() {
            used.iter().for_each(|&node| users[node].push(user));
        }
        let mut leads = vec![false; users.len()];
        let mut pending: Vec<_> =
            (0..users.len()).filter(|&node| self.symbol(node).is_some_and(&wanted)).collect();
        while let Some(node) = pending.pop() {
            leads[node] = true;
            pending.append(&mut users[node]);
        }
        leads
    }

    /// For each function, whether it is or can reach a symbol that is `wanted`.
    pub fn functions_reaching(&self, wanted: impl Fn(Symbol) -> bool) -> Vec<bool> {
        self.leading_to(wanted)[self.variables..self.pointer()].to_vec()
    }

    /// The graph with only the edges that lead to a symbol that is `wanted`.
    pub fn towards(&self, wanted: impl Fn(Symbol) -> bool) -> Self {
        let leads = self.leading_to(wanted);
        let kept = |edges: &Vec<usize>| edges.iter().copied().filter(|&node| leads[node]).collect();
        Self { variables: self.variables, edges: self.edges.iter().map(kept).collect() }
    }
}
