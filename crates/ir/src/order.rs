//! Ordering blocks so that edges point forwards and loops are contiguous, whatever the control flow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// One step of an ordering. Loops nest properly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Block(usize),
    /// A loop starts; the next step is its header.
    Open,
    /// The loop with this header ends. Only edges to a header from within its loop point backwards.
    Close(usize),
}

/// Orders the nodes that node 0 reaches. Where there is a choice, the lowest `rank` comes first.
///
/// Each strongly connected part is a loop. Removing its header leaves a graph that is ordered in the same way, so an
/// irreducible loop is merely one with forward edges into its middle.
pub(crate) fn order<R: Ord + Copy>(successors: &[Vec<usize>], rank: &[R]) -> Vec<Step> {
    enum Task {
        Emit(Step),
        Part(Vec<usize>),
    }
    let mut graph = Graph::new(successors);
    let mut steps = Vec::new();
    let mut tasks = vec![Task::Part(graph.reachable.clone())];
    while let Some(task) = tasks.pop() {
        let nodes = match task {
            Task::Emit(step) => {
                steps.push(step);
                continue;
            }
            Task::Part(nodes) => nodes,
        };
        for (header, mut component) in graph.sorted_components(&nodes, rank).into_iter().rev() {
            if component.len() == 1 && !successors[header].contains(&header) {
                tasks.push(Task::Emit(Step::Block(header)));
            } else {
                component.retain(|&node| node != header);
                tasks.push(Task::Emit(Step::Close(header)));
                tasks.extend([
                    Task::Part(component),
                    Task::Emit(Step::Block(header)),
                    Task::Emit(Step::Open),
                ]);
            }
        }
    }
    steps
}

const OUTSIDE: usize = usize::MAX;
const UNSEEN: usize = usize::MAX - 1;
const SEEN: usize = usize::MAX - 2;

struct Graph<'a> {
    successors: &'a [Vec<usize>],
    predecessors: Vec<Vec<usize>>,
    reachable: Vec<usize>,
    /// One of the three constants, or the number of the node's component.
    state: Vec<usize>,
}

impl<'a> Graph<'a> {
    fn new(successors: &'a [Vec<usize>]) -> Self {
        let count = successors.len();
        let (predecessors, state) = (vec![Vec::new(); count], vec![UNSEEN; count]);
        let mut graph = Self { successors, predecessors, reachable: Vec::new(), state };
        graph.reachable = graph.postorder(&[0]);
        for &node in &graph.reachable {
            for &next in &successors[node] {
                graph.predecessors[next].push(node);
            }
        }
        graph.state.fill(OUTSIDE);
        graph
    }

    fn postorder(&mut self, roots: &[usize]) -> Vec<usize> {
        let mut finished = Vec::new();
        let mut stack: Vec<(usize, bool)> = roots.iter().map(|&root| (root, false)).collect();
        while let Some((node, expanded)) = stack.pop() {
            if expanded {
                finished.push(node);
            } else if self.state[node] == UNSEEN {
                self.state[node] = SEEN;
                stack.push((node, true));
                stack.extend(self.successors[node].iter().map(|&next| (next, false)));
            }
        }
        finished
    }

    /// Kosaraju's algorithm over `nodes` alone, leaving each one's component in `state`.
    fn components(&mut self, nodes: &[usize]) -> Vec<Vec<usize>> {
        nodes.iter().for_each(|&node| self.state[node] = UNSEEN);
        let mut components = Vec::new();
        for root in self.postorder(nodes).into_iter().rev() {
            let (mut members, mut stack) = (Vec::new(), vec![root]);
            while let Some(node) = stack.pop() {
                if self.state[node] == SEEN {
                    self.state[node] = components.len();
                    members.push(node);
                    stack.extend(&self.predecessors[node]);
                }
            }
            if !members.is_empty() {
                components.push(members);
            }
        }
        components
    }

    /// The components of `nodes` in topological order, each with the node chosen as its header.
    fn sorted_components<R: Ord + Copy>(&mut self, nodes: &[usize], rank: &[R]) -> Vec<(usize, Vec<usize>)> {
        let mut components = self.components(nodes);
        let mut blockers = vec![0; components.len()];
        let mut headers = Vec::new();
        for (number, members) in components.iter().enumerate() {
            let from_elsewhere =
                |node: usize| self.predecessors[node].iter().filter(|&&p| self.state[p] != number);
            for &node in members {
                blockers[number] += from_elsewhere(node).filter(|&&p| self.state[p] != OUTSIDE).count();
            }
            let header = members.iter().min_by_key(|&&node| (from_elsewhere(node).count() == 0, rank[node]));
            headers.extend(header.copied());
        }
        let entry = |number: usize| Reverse((rank[headers[number]], number));
        let mut ready: BinaryHeap<_> =
            (0..components.len()).filter(|&n| blockers[n] == 0).map(entry).collect();
        let mut sorted = Vec::new();
        while let Some(Reverse((_, number))) = ready.pop() {
            let members = std::mem::take(&mut components[number]);
            for next in members.iter().flat_map(|&node| &self.successors[node]).map(|&next| self.state[next])
            {
                if next != OUTSIDE && next != number {
                    blockers[next] -= 1;
                    if blockers[next] == 0 {
                        ready.push(entry(next));
                    }
                }
            }
            sorted.push((headers[number], members));
        }
        nodes.iter().for_each(|&node| self.state[node] = OUTSIDE);
        sorted
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Block, Close, Open};
    use super::*;

    fn ordered(successors: &[&[usize]]) -> Vec<Step> {
        let successors: Vec<_> = successors.iter().map(|next| next.to_vec()).collect();
        order(&successors, &(0..successors.len()).collect::<Vec<_>>())
    }

    #[test]
    fn a_loop_is_contiguous_although_its_exit_was_written_inside_it() {
        let steps = ordered(&[&[1], &[2, 3], &[], &[1]]);
        assert_eq!(steps, [Block(0), Open, Block(1), Block(3), Close(1), Block(2)]);
    }

    #[test]
    fn an_irreducible_loop_gets_one_header() {
        let steps = ordered(&[&[1, 2], &[2], &[1, 3], &[]]);
        assert_eq!(steps, [Block(0), Open, Block(1), Block(2), Close(1), Block(3)]);
    }

    #[test]
    fn inner_loops_nest_and_unreachable_blocks_are_dropped() {
        let steps = ordered(&[&[1], &[2], &[2, 3], &[1, 5], &[1], &[]]);
        let inner = [Open, Block(2), Close(2)];
        assert_eq!(
            steps,
            [&[Block(0), Open, Block(1)][..], &inner, &[Block(3), Close(1), Block(5)]].concat()
        );
    }
}
