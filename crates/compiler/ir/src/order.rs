//! Ordering blocks so that edges point forwards and loops are contiguous, whatever the control flow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anywarp_launch::InputLimit;

use crate::graph::Graph;
use crate::limits::LOOP_SEARCH;

/// One step of an ordering. Loops nest properly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Node(usize),
    /// The loop that started with this header ends. Only edges to a header from within its loop point backwards.
    Close(usize),
}

/// Orders the nodes that node 0 reaches. Where there is a choice, the lowest `rank` comes first.
///
/// Each strongly connected part is a loop. Removing its header leaves a graph that is ordered in the same way, so an
/// irreducible loop is merely one with forward edges into its middle.
pub(crate) fn order<R: Ord + Copy>(
    graph: &mut Graph<'_>,
    rank: &[R],
) -> Result<Vec<Step>, &'static InputLimit> {
    enum Task {
        Emit(Step),
        Part(Vec<usize>),
    }
    let (mut steps, mut work) = (Vec::new(), 0);
    let mut tasks = vec![Task::Part(graph.reachable.clone())];
    while let Some(task) = tasks.pop() {
        let nodes = match task {
            Task::Emit(step) => {
                steps.push(step);
                continue;
            }
            Task::Part(nodes) => nodes,
        };
        for (header, mut component) in sorted_components(graph, &nodes, rank).into_iter().rev() {
            if component.len() == 1 && !graph.successors[header].contains(&header) {
                tasks.push(Task::Emit(Step::Node(header)));
            } else {
                component.retain(|&node| node != header);
                work += component.iter().map(|&node| graph.predecessors[node].len()).sum::<usize>();
                LOOP_SEARCH.check(work)?;
                tasks.push(Task::Emit(Step::Close(header)));
                tasks.extend([Task::Part(component), Task::Emit(Step::Node(header))]);
            }
        }
    }
    Ok(steps)
}

/// The components of `nodes` in topological order, each with the node chosen as its header.
fn sorted_components<R: Ord + Copy>(
    graph: &mut Graph<'_>,
    nodes: &[usize],
    rank: &[R],
) -> Vec<(usize, Vec<usize>)> {
    let mut components = graph.components(nodes);
    let mut blockers = vec![0; components.len()];
    let mut headers = Vec::new();
    for (number, members) in components.iter().enumerate() {
        let from_elsewhere = |node: usize| {
            graph.predecessors[node]
                .iter()
                .map(|&from| graph.component(from))
                .filter(|&it| it != Some(number))
        };
        blockers[number] = members.iter().flat_map(|&node| from_elsewhere(node)).flatten().count();
        let header = members.iter().min_by_key(|&&node| (from_elsewhere(node).next().is_none(), rank[node]));
        headers.extend(header.copied());
    }
    let entry = |number: usize| Reverse((rank[headers[number]], number));
    let mut ready: BinaryHeap<_> = (0..components.len()).filter(|&n| blockers[n] == 0).map(entry).collect();
    let mut sorted = Vec::new();
    while let Some(Reverse((_, number))) = ready.pop() {
        let members = std::mem::take(&mut components[number]);
        let successors = members.iter().flat_map(|&node| &graph.successors[node]);
        for next in successors.filter_map(|&next| graph.component(next)).filter(|&next| next != number) {
            blockers[next] -= 1;
            if blockers[next] == 0 {
                ready.push(entry(next));
            }
        }
        sorted.push((headers[number], members));
    }
    graph.forget(nodes);
    sorted
}

#[cfg(test)]
mod tests {
    use super::Step::{Close, Node};
    use super::*;

    fn ordered(successors: &[&[usize]]) -> Vec<Step> {
        let successors: Vec<_> = successors.iter().map(|next| next.to_vec()).collect();
        order(&mut Graph::new(&successors), &(0..successors.len()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_loop_is_contiguous_although_its_exit_was_written_inside_it() {
        let steps = ordered(&[&[1], &[2, 3], &[], &[1]]);
        assert_eq!(steps, [Node(0), Node(1), Node(3), Close(1), Node(2)]);
    }

    #[test]
    fn an_irreducible_loop_gets_one_header() {
        let steps = ordered(&[&[1, 2], &[2], &[1, 3], &[]]);
        assert_eq!(steps, [Node(0), Node(1), Node(2), Close(1), Node(3)]);
    }

    #[test]
    fn inner_loops_nest_and_unreachable_blocks_are_dropped() {
        let steps = ordered(&[&[1], &[2], &[2, 3], &[1, 5], &[1], &[]]);
        let inner = [Node(2), Close(2)];
        assert_eq!(steps, [&[Node(0), Node(1)][..], &inner, &[Node(3), Close(1), Node(5)]].concat());
    }
}
