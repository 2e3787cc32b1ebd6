//! Bundles: runs of one shape at known distances from the first, which share a check and a pointer.

use super::checks::MAX_SPAN;
use super::{Memory, Part, Pending, RunCheck, Shape};
use crate::passes::steps::Draft;

/// How many pointers are checked together. Each takes a register until its last load.
const MAX_BUNDLES: usize = 6;
/// How many levels of arithmetic are moved up, to have an address early.
const DEPTH: u32 = 6;

pub(crate) struct Bundle {
    pub(crate) parts: Vec<Part>,
    pub(crate) check: RunCheck,
    /// Where on the stage its buffer ends, or `None` if a failed check starts the basic block over.
    pub(crate) buffer_end: Option<usize>,
    /// How far from its pointer to prefetch.
    pub(crate) prefetch: Option<i64>,
}

struct Members {
    shapes: Vec<(Shape, i64)>,
    /// The least distance and the greatest.
    extent: [i64; 2],
}

impl Members {
    /// With this extent: how far before lane 0 of the first the lowest byte is, and how many there are from there.
    fn reach(&self, [below, above]: [i64; 2], width: u32) -> (usize, usize) {
        let (stride, size) = (self.shapes[0].0.pitch(), self.shapes[0].0.size as i64);
        let before = -below - stride.min(0) * i64::from(width - 1);
        (before as usize, (above - below + stride.abs() * i64::from(width) + size) as usize)
    }
}

impl<'a> Memory<'a> {
    /// Sorts `first` and the runs among the loads `ahead` into bundles, computing their addresses now.
    pub(super) fn bundles(
        &mut self,
        draft: &mut Draft<'a>,
        pending: &mut Pending,
        first: Shape,
        ahead: Vec<Shape>,
    ) -> Vec<Bundle> {
        let start = |shape| Members { shapes: vec![(shape, 0)], extent: [0, 0] };
        let mut all = vec![start(first)];
        for shape in ahead {
            let args = shape.node.args.clone();
            if shape.run.is_none() || !args.iter().all(|&arg| draft.can_compute(arg, DEPTH)) {
                continue;
            }
            if !all.iter_mut().any(|members| self.admit(members, &shape)) {
                if all.len() == MAX_BUNDLES {
                    break;
                }
                all.push(start(shape));
            }
            draft.compute(args);
        }
        let finish = |mut members: Members| {
            let (before, size) = members.reach(members.extent, self.analysis.width);
            let first = &mut members.shapes[0].0;
            let check = self.check_run(draft, first, members.extent);
            let (window, prefetch, buffer) =
                (first.window, self.along_row(draft.block, first), pending.buffer(size));
            let part = |(shape, distance): (Shape, i64)| Part {
                shape: Shape { window, ..shape },
                distance,
                buffer: (buffer + before).wrapping_add_signed(distance as isize),
            };
            let parts = members.shapes.into_iter().map(part).collect();
            Bundle { parts, check, buffer_end: (!draft.tentative).then_some(buffer + size), prefetch }
        };
        all.into_iter().map(finish).collect()
    }

    /// Adds a run to a bundle, if it belongs there.
    fn admit(&self, members: &mut Members, shape: &Shape) -> bool {
        let first = &members.shapes[0].0;
        // Runs that overlap share places in the buffer, which is also wrong if an index wraps between their lanes.
        let fits = |distance: &i64| {
            shape.run == first.run
                && shape.node.indexing.is_none()
                && !shape.may_be_private
                && distance.unsigned_abs() < MAX_SPAN
        };
        let Some(distance) = first.distance_to(shape, self.analysis).filter(fits) else { return false };
        let extent = [members.extent[0].min(distance), members.extent[1].max(distance)];
        if members.reach(extent, self.analysis.width).1 as u64 > MAX_SPAN {
            return false;
        }
        members.extent = extent;
        members.shapes.push((shape.clone(), distance));
        true
    }
}
