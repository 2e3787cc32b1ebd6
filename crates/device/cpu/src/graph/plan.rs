//! A graph made ready to run: its nodes in order, its children's among them, and shared out between threads.

use std::collections::HashMap;
use std::sync::Arc;

use anywarp_sys::driver::*;

use super::{Graph, State, UserObject};
use crate::{Handle, Operation, Result};

/// The most branches that run side by side.
pub(super) const TRACKS: usize = 8;

#[derive(Clone)]
pub(super) struct Step {
    /// The node, or null for the step that ends a child.
    pub node: Handle,
    pub operation: Operation,
    pub enabled: bool,
    /// The earlier steps that it depends on.
    pub after: Vec<usize>,
    /// For a child's node, how many steps follow as its contents.
    pub contents: usize,
    pub track: usize,
    /// How many steps of each track must be done before it starts.
    pub needs: [u32; TRACKS],
}

#[derive(Clone, Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// How many steps each track has.
    pub lengths: [u32; TRACKS],
    pub user_objects: Vec<Arc<UserObject>>,
}

impl Plan {
    pub fn new(graph: &Graph) -> Result<Self> {
        let mut plan = Self::default();
        plan.append(graph, None)?;
        plan.assign_tracks();
        Ok(plan)
    }

    /// The steps that a node holding `child` has.
    pub fn of_child(child: &Graph) -> Result<Self> {
        let mut plan = Self::default();
        plan.push(Handle::NULL, Operation::Empty, Vec::new());
        plan.append(child, Some(0))?;
        Ok(plan)
    }

    /// Adds a graph's nodes after step `start`, and gives the step that ends each of them.
    fn append(&mut self, graph: &Graph, start: Option<usize>) -> Result<Vec<usize>> {
        let state = graph.state.lock();
        self.user_objects.extend(state.user_objects.values().map(|(object, _)| object.clone()));
        let (mut end_of, mut ends) = (HashMap::new(), Vec::new());
        for node in order(&state)? {
            let entry = &state.nodes[&node];
            let mut after: Vec<_> = state.edges.dependencies(node).map(|edge| end_of[&edge.node]).collect();
            after.extend(start.filter(|_| after.is_empty()));
            let mut end = self.push(node, entry.operation.clone(), after);
            if let Operation::Child(child) = &entry.operation {
                let (begin, mut inner) = (end, self.append(child, Some(end))?);
                self.steps[begin].contents = self.steps.len() - begin - 1;
                inner.push(begin);
                end = self.push(Handle::NULL, Operation::Empty, inner);
            }
            end_of.insert(node, end);
            ends.push(end);
        }
        Ok(ends)
    }

    fn push(&mut self, node: Handle, operation: Operation, after: Vec<usize>) -> usize {
        self.steps.push(Step {
            node,
            operation,
            enabled: true,
            after,
            contents: 0,
            track: 0,
            needs: [0; TRACKS],
        });
        self.steps.len() - 1
    }

    /// Puts each step on a track where it waits for nothing but its own ancestors, while there is one.
    fn assign_tracks(&mut self) {
        let mut positions = Vec::with_capacity(self.steps.len());
        for index in 0..self.steps.len() {
            let mut needs = [0; TRACKS];
            for &earlier in &self.steps[index].after {
                let step = &self.steps[earlier];
                needs = std::array::from_fn(|track| needs[track].max(step.needs[track]));
                needs[step.track] = needs[step.track].max(positions[earlier]);
            }
            let track = (0..TRACKS).min_by_key(|&track| self.lengths[track] - needs[track]).unwrap_or(0);
            self.lengths[track] += 1;
            positions.push(self.lengths[track]);
            (self.steps[index].track, self.steps[index].needs) = (track, needs);
        }
    }
}

/// The nodes, each after its dependencies. The order depends only on that of the last nodes and of each node's edges,
/// which is how CUDA pairs the nodes of two graphs in an update.
fn order(state: &State) -> Result<Vec<Handle>> {
    let is_last = |node: &&Handle| state.edges.dependents(**node).next().is_none();
    let mut stack: Vec<_> = state.nodes.keys().rev().filter(is_last).map(|node| (*node, false)).collect();
    let (mut order, mut finished) = (Vec::new(), HashMap::new());
    while let Some((node, leaving)) = stack.pop() {
        match (finished.get(&node), leaving) {
            (_, true) => {
                finished.insert(node, true);
                order.push(node);
            }
            (None, _) => {
                finished.insert(node, false);
                stack.push((node, true));
                stack.extend(state.edges.dependencies(node).rev().map(|edge| (edge.node, false)));
            }
            (Some(true), _) => {}
            (Some(false), _) => break,
        }
    }
    if order.len() < state.nodes.len() {
        refuse!(CUDA_ERROR_INVALID_VALUE, "the graph's dependencies form a cycle");
    }
    Ok(order)
}
