//! Phases: the code that a group runs from one place where it starts or resumes, until it pauses again.
//!
//! A phase that has code of its own is a plain loop over the groups, which LLVM can simplify knowing where it came from.

use std::collections::BTreeSet;

use super::frames::{Frames, PauseKind};
use crate::analysis::Analysis;

/// Phases get their own copies of the blocks that they share, while that adds no more operations than this.
const GROWTH: usize = 400;
/// Each phase also costs a little for each of the kernel's values.
const MAX_PHASES: usize = 32;

pub(crate) struct Phase {
    /// The places that lead here: 0 for the kernel's start, and `n + 1` for pause `n`.
    pub(crate) points: Vec<usize>,
    pub(crate) blocks: Vec<usize>,
}

/// A phase for each place, or one for them all.
pub(super) fn find(analysis: &Analysis, frames: &Frames) -> Vec<Phase> {
    let (blocks, points) = (&analysis.function.blocks, 0..=frames.pauses.len());
    if analysis.self_scheduled() && frames.pauses.len() < MAX_PHASES {
        let apart = |point| Phase { points: vec![point], blocks: reached(analysis, frames, point) };
        let phases: Vec<Phase> = points.clone().map(apart).collect();
        let size: usize =
            phases.iter().flat_map(|phase| &phase.blocks).map(|&at| blocks[at].nodes.len()).sum();
        if size <= analysis.function.nodes().count() + GROWTH {
            return phases;
        }
    }
    vec![Phase { points: points.collect(), blocks: (0..blocks.len()).collect() }]
}

fn reached(analysis: &Analysis, frames: &Frames, point: usize) -> Vec<usize> {
    let targets = |block: usize| analysis.function.blocks[block].edges().map(|(target, _)| target);
    let mut pending = match point.checked_sub(1).map(|pause| &frames.pauses[pause]) {
        None => vec![0],
        Some(pause) if pause.kind == PauseKind::Wait => targets(pause.block).collect(),
        Some(pause) => targets(pause.block).chain(analysis.waiting[pause.block].iter().copied()).collect(),
    };
    let mut seen = BTreeSet::new();
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            pending.extend(targets(block).filter(|_| frames.pause_at(block).is_none()));
            pending.extend(&analysis.waiting[block]);
        }
    }
    seen.into_iter().collect()
}
