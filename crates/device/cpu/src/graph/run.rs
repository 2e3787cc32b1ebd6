//! One launch of a graph.

use std::collections::HashMap;
use std::sync::Arc;

use anywarp_check::{Moment, Ticket};

use super::plan::{Plan, Step, TRACKS};
use crate::event::Promise;
use crate::marker::{Marker, Progress};
use crate::queue::Queue;
use crate::{Context, Handle, Operation, Stream};

/// Each step's place in the checker's order, which comes from the graph's edges and not from its tracks.
/// `end` moves on from the last launch's end to this one's.
fn tickets(plan: &Plan, stream: &Stream, end: &mut Moment) -> Vec<Option<Ticket>> {
    let Some(mut start) = stream.moment() else { return Vec::new() };
    start.join(end);
    end.join(&start);
    let (mut tickets, mut ends) = (Vec::new(), Vec::<Moment>::new());
    for (index, step) in plan.steps.iter().enumerate() {
        let mut moment = start.clone();
        moment.join_all(step.after.iter().map(|&earlier| &ends[earlier]));
        match &step.operation {
            Operation::Wait(event) => event.moment.lock().iter().for_each(|recorded| moment.join(recorded)),
            Operation::Record(event) => *event.moment.lock() = Some(moment.clone()),
            _ => {}
        }
        let ticket = stream.context.ticket(&moment, || format!("node {} of a graph", index + 1));
        ends.push(ticket.as_ref().map_or(moment, Ticket::end));
        tickets.push(ticket);
    }
    end.join_all(&ends);
    stream.reach(end);
    tickets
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
    /// By step, if the launch is checked.
    tickets: Vec<Option<Ticket>>,
    context: Arc<Context>,
    stream: Handle,
    done: [Progress; TRACKS],
}

impl Run {
    /// From now on the events that the plan records stand for this launch. See [`tickets`] for `end`.
    pub(super) fn new(plan: Arc<Plan>, stream: &Stream, end: &mut Moment) -> Self {
        let signal = |(index, step): (usize, &Step)| match &step.operation {
            Operation::Record(event) => Some((index, Signal::Record(event.promise()))),
            Operation::Wait(event) => Some((index, Signal::Wait(event.pending()?))),
            _ => None,
        };
        let signals = plan.steps.iter().enumerate().filter_map(signal).collect();
        let (tickets, context) = (tickets(&plan, stream, end), stream.context.clone());
        Self { plan, signals, tickets, context, stream: stream.handle(), done: Default::default() }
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
                    let ticket = self.tickets.get(index).and_then(Option::as_ref);
                    step.operation.run(&self.context, self.stream, ticket);
                }
                None => {}
            }
            self.done[step.track].advance();
        }
    }
}
