//! Which steps of a recording must wait for which.

use std::collections::VecDeque;
use std::ops::Range;

use super::lists::Lists;
use crate::order::{Span, Touch};

/// The earlier reads and writes of one resource that a later step could still have to wait for.
#[derive(Default)]
struct Live {
    reads: Vec<(usize, Span)>,
    writes: Vec<(usize, Span)>,
}

/// For each step, the earlier steps that it waits for, in increasing order. Any two steps that share
/// memory which one of them writes are joined by a path.
pub(super) fn edges(steps: &Lists<Touch>) -> Lists<usize> {
    let mut resources: Vec<Live> = Vec::new();
    let (mut conflicts, mut earlier) = (Lists::default(), Vec::new());
    for (step, touches) in steps.iter().enumerate() {
        for touch in touches.iter().filter(|touch| touch.span != Span::NONE) {
            resources.resize_with(resources.len().max(touch.resource + 1), Live::default);
            let Live { reads, writes } = &mut resources[touch.resource];
            let mut meet = |&(other, span): &(usize, Span)| {
                if other != step && span.overlaps(touch.span) {
                    earlier.push(other);
                }
                // Whatever conflicts with a covered access conflicts with this write, which follows it.
                !(touch.writes && touch.span.covers(span))
            };
            writes.retain(&mut meet);
            if touch.writes {
                reads.retain(meet);
            }
            if touch.writes { writes } else { reads }.push((step, touch.span));
        }
        earlier.sort_unstable();
        earlier.dedup();
        conflicts.push(earlier.drain(..));
    }
    without_shortcuts(&conflicts)
}

/// Drops edges that other edges imply, so that a driver sees a chain as a chain. The search from each step
/// is bounded, which keeps the time linear. An edge that it misses is harmless.
fn without_shortcuts(conflicts: &Lists<usize>) -> Lists<usize> {
    let (mut edges, mut queue) = (Lists::default(), VecDeque::<usize>::new());
    let mut reached_from = vec![usize::MAX; conflicts.len()];
    for (step, direct) in conflicts.iter().enumerate() {
        let (mut budget, mut unreached) = (256 + 8 * direct.len(), direct.len().saturating_sub(1));
        queue.clear();
        queue.extend(direct.iter().skip(1));
        while let Some(through) = queue.pop_front().filter(|_| unreached > 0) {
            let onward = conflicts.get(through).iter().rev().take_while(|it| **it >= direct[0]);
            for &implied in onward.take(budget) {
                budget -= 1;
                if std::mem::replace(&mut reached_from[implied], step) != step {
                    unreached -= usize::from(direct.binary_search(&implied).is_ok());
                    queue.push_back(implied);
                }
            }
        }
        edges.push(direct.iter().copied().filter(|other| reached_from[*other] != step));
    }
    edges
}

/// Cuts the steps into parts of at least `least`, only where all before the cut must end before any after it
/// starts. Running the parts one after another then loses no overlap.
pub(super) fn parts(edges: &Lists<usize>, least: usize) -> Vec<Range<usize>> {
    // For each step, the earliest step that it or a later one has as its last dependency.
    let mut earliest: Vec<Option<usize>> = edges.iter().map(|earlier| earlier.last().copied()).collect();
    for step in (1..earliest.len()).rev() {
        earliest[step - 1] = earliest[step - 1].min(earliest[step]);
    }
    let (mut parts, mut start) = (Vec::new(), 0);
    let (mut is_end, mut ends) = (vec![true; edges.len()], 0);
    for (step, earlier) in edges.iter().enumerate() {
        let is_cut = ends == 1 && earliest[step] == Some(step - 1);
        if is_cut && step - start >= least && edges.len() - step >= least {
            parts.push(std::mem::replace(&mut start, step)..step);
        }
        ends = ends + 1 - earlier.iter().filter(|it| std::mem::take(&mut is_end[**it])).count();
    }
    parts.extend((edges.len() > 0).then_some(start..edges.len()));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touch(resource: usize, start: u64, bytes: usize, writes: bool) -> Touch {
        Touch { resource, span: Span::new(start, bytes), writes }
    }

    fn edges_of(steps: &[Vec<Touch>]) -> Lists<usize> {
        let mut lists = Lists::default();
        steps.iter().for_each(|touches| lists.push(touches.iter().copied()));
        edges(&lists)
    }

    #[test]
    fn a_long_chain_that_reads_one_early_result_stays_a_chain() {
        let mut steps = vec![vec![touch(0, 0, 8, true)]];
        steps.extend((0..2000).map(|_| vec![touch(0, 0, 8, false), touch(1, 0, 8, true)]));
        steps.push(vec![touch(0, 0, 8, true)]);
        for (step, earlier) in edges_of(&steps).iter().enumerate().skip(1) {
            assert_eq!(earlier, &[step - 1]);
        }
    }

    #[test]
    fn a_recording_is_cut_only_where_nothing_could_overlap() {
        let write = |resources: &[usize]| resources.iter().map(|it| touch(*it, 0, 8, true)).collect();
        let cut = |steps: &[&[usize]], least| {
            parts(&edges_of(&steps.iter().map(|it| write(it)).collect::<Vec<_>>()), least)
        };
        assert_eq!(cut(&[&[0][..]; 7], 2), [0..2, 2..4, 4..7]);
        assert_eq!(cut(&[&[0], &[0], &[0], &[1], &[1], &[1]], 1).len(), 1);
        assert_eq!(cut(&[&[0, 1], &[0], &[1], &[0], &[0, 1], &[1]], 1), [0..1, 1..5, 5..6]);
    }

    #[test]
    fn steps_are_joined_by_a_path_exactly_when_conflicts_join_them() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let mut one =
                || touch(random.usize(..3), random.u64(..8), random.usize(..6), random.u8(..3) == 0);
            let steps: Vec<Vec<Touch>> = (0..60).map(|step| (0..step % 4).map(|_| one()).collect()).collect();
            let conflict = |a: &Touch, b: &Touch| {
                a.resource == b.resource && (a.writes || b.writes) && a.span.overlaps(b.span)
            };
            let (mut found, mut wanted) = (Vec::<u64>::new(), Vec::<u64>::new());
            for (step, earlier) in edges_of(&steps).iter().enumerate() {
                found.push(earlier.iter().fold(0, |set, other| set | 1 << other | found[*other]));
                let conflicting = (0..step)
                    .filter(|other| steps[*other].iter().any(|a| steps[step].iter().any(|b| conflict(a, b))));
                wanted.push(conflicting.fold(0, |set, other| set | 1 << other | wanted[other]));
            }
            assert_eq!(found, wanted);
        }
    }
}
