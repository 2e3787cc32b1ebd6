//! The streams of a context that may have work, so that idle ones cost the others nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Markers, StreamCore};
use crate::Handle;

#[derive(Default)]
pub(crate) struct Busy(Mutex<State>);

#[derive(Default)]
struct State {
    cores: BTreeMap<Handle, Arc<Listed>>,
    /// How many there were after the last sweep.
    swept: usize,
}

/// It is shared only with the calls that are adding work to the stream.
struct Listed(Arc<StreamCore>);

fn has_work(listed: &mut Arc<Listed>) -> bool {
    Arc::get_mut(listed).is_none() || listed.0.queue.pending().is_some()
}

impl State {
    fn sweep(&mut self) {
        self.cores.retain(|_, core| has_work(core));
        self.swept = self.cores.len();
    }
}

impl Busy {
    /// Lists a stream while `add` gives it work, and then until that is done.
    pub fn adding<T>(&self, core: &Arc<StreamCore>, add: impl FnOnce() -> T) -> T {
        let mut state = self.0.lock();
        if state.cores.len() > 2 * state.swept + 16 {
            state.sweep();
        }
        let _listed =
            state.cores.entry(core.handle).or_insert_with(|| Arc::new(Listed(core.clone()))).clone();
        drop(state);
        add()
    }

    /// Whether no stream has work. It looks no further than the first that has.
    pub fn is_empty(&self) -> bool {
        let cores = &mut self.0.lock().cores;
        while let Some(mut first) = cores.first_entry() {
            if has_work(first.get_mut()) {
                return false;
            }
            first.remove();
        }
        true
    }

    /// The unfinished work of the streams that `wanted` picks.
    pub fn pending(&self, wanted: impl Fn(&StreamCore) -> bool) -> Markers {
        let mut state = self.0.lock();
        state.sweep();
        state
            .cores
            .values()
            .map(|listed| &listed.0)
            .filter(|core| wanted(core))
            .filter_map(|core| core.queue.pending())
            .collect()
    }
}
