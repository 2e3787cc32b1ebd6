//! A graph's edges, which can be found from either end.

use std::collections::BTreeMap;

use super::Dependency;
use crate::Handle;

#[derive(Default)]
pub(super) struct Edges {
    /// By the node that each leads to, and then in the order in which they were added.
    arriving: BTreeMap<(Handle, u64), Dependency>,
    /// Each edge's place in that order, by its two ends.
    leaving: BTreeMap<(Handle, Handle), u64>,
    added: u64,
}

impl Edges {
    /// The two nodes must not have an edge yet.
    pub fn add(&mut self, from: Dependency, to: Handle) {
        self.added += 1;
        self.arriving.insert((to, self.added), from);
        self.leaving.insert((from.node, to), self.added);
    }

    pub fn get(&self, from: Handle, to: Handle) -> Option<Dependency> {
        self.leaving.get(&(from, to)).map(|&place| self.arriving[&(to, place)])
    }

    pub fn remove(&mut self, from: Handle, to: Handle) {
        if let Some(place) = self.leaving.remove(&(from, to)) {
            self.arriving.remove(&(to, place));
        }
    }

    /// Removes every edge of a node.
    pub fn isolate(&mut self, node: Handle) {
        let arriving = self.dependencies(node).map(|from| (from.node, node));
        let all = Vec::from_iter(arriving.chain(self.dependents(node).map(|to| (node, to.node))));
        all.into_iter().for_each(|(from, to)| self.remove(from, to));
    }

    /// The nodes that a node runs after.
    pub fn dependencies(&self, node: Handle) -> impl DoubleEndedIterator<Item = Dependency> {
        self.arriving.range((node, 0)..=(node, u64::MAX)).map(|(_, from)| *from)
    }

    /// The nodes that run after it.
    pub fn dependents(&self, node: Handle) -> impl Iterator<Item = Dependency> {
        let leaving = self.leaving.range((node, Handle::NULL)..=(node, Handle(u64::MAX)));
        leaving.map(|(&(_, to), &place)| Dependency { node: to, ..self.arriving[&(to, place)] })
    }

    /// Where each comes from, and where it goes.
    pub fn all(&self) -> impl Iterator<Item = (Dependency, Handle)> {
        self.arriving.iter().map(|(&(to, _), from)| (*from, to))
    }
}
