//! Which free nodes come before each node of a graph, known without walking its ancestors.
//!
//! Free nodes are strung into chains, in which each is an ancestor of the next. So a node need only know the last
//! that it follows in each chain.

use std::collections::HashMap;
use std::sync::Arc;

use super::Dependency;
use crate::Handle;

/// A node knows of this many chains at most. Forgetting the oldest only keeps their memory from being used again.
const REMEMBERED: usize = 32;

/// A free node: its chain, and its number among all the graph's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Free {
    pub chain: u32,
    pub number: u32,
}

/// The last free node of each chain among a node and its ancestors.
#[derive(Clone, Default)]
pub(super) struct Past(Arc<[Free]>);

impl Past {
    fn new(mut frees: Vec<Free>) -> Self {
        frees.sort_unstable_by(|a, b| b.cmp(a));
        frees.dedup_by_key(|free| free.chain);
        frees.sort_unstable_by_key(|free| !free.number);
        frees.truncate(REMEMBERED);
        Self(frees.into())
    }

    /// The newest first.
    pub fn latest(&self) -> impl Iterator<Item = Free> {
        self.0.iter().copied()
    }

    pub fn has(&self, free: Free) -> bool {
        self.latest().any(|last| last.chain == free.chain && last.number >= free.number)
    }
}

#[derive(Default)]
pub(super) struct Frees {
    /// For each node that has any.
    pasts: HashMap<Handle, Past>,
    /// The number of each chain's last.
    ends: Vec<u32>,
    count: u32,
}

impl Frees {
    /// The past of a node that runs after these.
    pub fn before(&self, after: &[Dependency]) -> Past {
        match Vec::from_iter(after.iter().filter_map(|edge| self.pasts.get(&edge.node)))[..] {
            [only] => only.clone(),
            ref several => Past::new(several.iter().flat_map(|past| past.latest()).collect()),
        }
    }

    /// Numbers a new free node, and adds it to its own past.
    pub fn add_to(&mut self, past: &mut Past) -> Free {
        let open = past.latest().find(|last| self.ends[last.chain as usize] == last.number);
        let chain = open.map_or(self.ends.len(), |last| last.chain as usize);
        self.count += 1;
        self.ends.resize(self.ends.len().max(chain + 1), 0);
        self.ends[chain] = self.count;
        let free = Free { chain: chain as u32, number: self.count };
        *past = Past::new(past.latest().chain([free]).collect());
        free
    }

    pub fn keep(&mut self, node: Handle, past: Past) {
        if !past.0.is_empty() {
            self.pasts.insert(node, past);
        }
    }
}
