//! The streams of a context that may have work, so that idle ones cost the others nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Lane, Markers};
use crate::Handle;

#[derive(Default)]
pub(crate) struct Busy(Mutex<State>);

#[derive(Default)]
struct State {
    lanes: BTreeMap<Handle, Arc<Listed>>,
    /// How many there were after the last sweep.
    swept: usize,
}

/// It is shared only with the calls that are adding work to the stream.
struct Listed(Arc<Lane>);

fn has_work(listed: &mut Arc<Listed>) -> bool {
    Arc::get_mut(listed).is_none() || listed.0.queue.pending().is_some()
}

impl State {
    fn sweep(&mut self) {
        self.lanes.retain(|_, lane| has_work(lane));
        self.swept = self.lanes.len();
    }
}

impl Busy {
    /// Lists a stream while `add` gives it work, and then until that is done.
    pub fn adding<T>(&self, lane: &Arc<Lane>, add: impl FnOnce() -> T) -> T {
        let mut state = self.0.lock();
        if state.lanes.len() > 2 * state.swept + 16 {
            state.sweep();
        }
        let _listed =
            state.lanes.entry(lane.handle).or_insert_with(|| Arc::new(Listed(lane.clone()))).clone();
        drop(state);
        add()
    }

    /// Whether no stream has work. It looks no further than the first that has.
    pub fn is_empty(&self) -> bool {
        let lanes = &mut self.0.lock().lanes;
        while let Some(mut first) = lanes.first_entry() {
            if has_work(first.get_mut()) {
                return false;
            }
            first.remove();
        }
        true
    }

    /// The unfinished work of the streams that `wanted` picks.
    pub fn pending(&self, wanted: impl Fn(&Lane) -> bool) -> Markers {
        let mut state = self.0.lock();
        state.sweep();
        state
            .lanes
            .values()
            .map(|listed| &listed.0)
            .filter(|lane| wanted(lane))
            .filter_map(|lane| lane.queue.pending())
            .collect()
    }
}
