//! Where lanes may be waiting while others run.
//!
//! A group always runs the earliest block that has lanes. So after a block, the candidates are its successors and the
//! blocks that were already waiting; the earliest is tried next, and the rest wait during it. This is partial
//! linearisation (Moll and Hack, 2018), which leaves uniform branches as real branches.

use crate::ssa::Function;

pub(super) fn solve(function: &Function, diverges: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let mut waiting: Vec<Vec<usize>> = vec![Vec::new(); function.blocks.len()];
    let mut index = 0;
    while let Some(block) = function.blocks.get(index) {
        // Lanes with nothing left to do are dropped on the spot.
        let targets: Vec<usize> = block
            .edges()
            .map(|(target, _)| target)
            .filter(|&target| !function.blocks[target].only_exits())
            .collect();
        let outcomes = targets.chunks(if diverges(index) { 2 } else { 1 });
        let mut next_index = index + 1;
        // With no successor, the block was skipped, or its lanes exited or were parked.
        for outcome in outcomes.chain([&[][..]]) {
            let candidates = union(&waiting[index], outcome);
            let Some((&next, rest)) = candidates.split_first() else { continue };
            let grown = union(&waiting[next], rest);
            if grown.len() > waiting[next].len() {
                waiting[next] = grown;
                next_index = next_index.min(next);
            }
        }
        index = next_index;
    }
    waiting
}

pub(crate) fn union(a: &[usize], b: &[usize]) -> Vec<usize> {
    let mut all = [a, b].concat();
    all.sort();
    all.dedup();
    all
}
