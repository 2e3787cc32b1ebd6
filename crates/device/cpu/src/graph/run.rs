//! One launch of a graph.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::{Plan, Step, TRACKS};
use crate::event::Promise;
use crate::listener::{self, Moment, Place, Queued};
use crate::marker::{Marker, Progress};
use crate::queue::Queue;
use crate::{Context, Operation, Stream, tell};

/// Tells of each step, in the order that comes from the graph's edges and not from its tracks.
/// `end` moves on from the last launch's end to this one's.
fn announce(plan: &Plan, stream: &Stream, end: &mut Moment) -> Vec<Queued> {
    end.join(&stream.moment());
    let mut works = Vec::<Queued>::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let mut moment = end.clone();
        moment.join_all(step.after.iter().map(|&earlier| &works[earlier].end));
        match &step.operation {
            Operation::Wait(event) => moment.join(&event.moment()),
            Operation::Record(event) => *event.moment.lock() = moment.clone(),
            _ => {}
        }
        works.push(Queued::new(Place::Node(stream, index, &moment)));
    }
    end.join_all(works.iter().map(|work| &work.end));
    works
}

enum Signal {
    Record(Promise),
    Wait(Marker),
}

/// One launch.
pub(super) struct Run {
    plan: Arc<Plan>,
    /// By step.
    signals: HashMap<usize, Signal>,
    /// By step. Where nobody listens, one stands for all.
    works: Vec<Queued>,
    context: Arc<Context>,
    done: [Progress; TRACKS],
}

impl Run {
    /// From now on the events that the plan records stand for this launch. See [`announce`] for `end`.
    pub(super) fn new(plan: Arc<Plan>, stream: &Stream, end: &mut Moment) -> Self {
        let signal = |(index, step): (usize, &Step)| match &step.operation {
            Operation::Record(event) => Some((index, Signal::Record(event.promise()))),
            Operation::Wait(event) => Some((index, Signal::Wait(event.pending()?))),
            _ => None,
        };
        let signals = plan.steps.iter().enumerate().filter_map(signal).collect();
        let works = if listener::any() { announce(&plan, stream, end) } else { vec![Queued::untold(stream)] };
        tell(|it| it.ordered_after(stream, end));
        Self { plan, signals, works, context: stream.context.clone(), done: Default::default() }
    }

    pub(super) fn all(self: Arc<Self>, helpers: &[Arc<Queue>]) {
        let (mut own, mut ends) = ([true; TRACKS], Vec::new());
        for (track, helper) in (1..).zip(helpers) {
            let run = self.clone();
            // A track that gets no thread is run here, in its place among the first track's steps.
            if let Ok(end) = helper.push(move || run.tracks(std::array::from_fn(|other| other == track))) {
                own[track] = false;
                ends.push(end);
            }
        }
        self.tracks(own);
        ends.iter().for_each(Marker::wait);
    }

    fn tracks(&self, own: [bool; TRACKS]) {
        for (index, step) in self.plan.steps.iter().enumerate().filter(|(_, step)| own[step.track]) {
            for (done, &needed) in self.done.iter().zip(&step.needs).filter(|(_, needed)| **needed > 0) {
                done.wait(needed.into(), None);
            }
            match self.signals.get(&index) {
                Some(Signal::Record(promise)) => promise.keep(),
                Some(Signal::Wait(marker)) => marker.wait(),
                None if step.enabled => {
                    step.operation.run(&self.context, self.works.get(index).unwrap_or(&self.works[0]))
                }
                None => {}
            }
            self.done[step.track].advance();
        }
    }
}
