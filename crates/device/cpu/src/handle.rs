//! The numbers by which C names objects.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;

/// An object's name. No two objects of a process ever share one, so a stale or mistyped handle finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Handle(pub u64);

impl Handle {
    /// No object.
    pub const NULL: Self = Self(0);

    /// A handle that has never been used.
    pub fn fresh() -> Self {
        // Far from where Linux puts programs and heaps, so that a host pointer is not mistaken for a handle.
        static NEXT: AtomicU64 = AtomicU64::new(0x0a77_0000_0000);
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

/// The live objects of one kind. Nothing is dropped under its lock, since dropping may need another table.
pub struct Table<T>(RwLock<BTreeMap<Handle, T>>);

impl<T: Clone> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Clone> Table<T> {
    /// An empty table.
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    /// Lists an object, and gives it back.
    pub fn insert(&self, handle: Handle, object: T) -> T {
        let _replaced = self.0.write().insert(handle, object.clone());
        object
    }

    /// The object with this handle.
    pub fn get(&self, handle: Handle) -> Option<T> {
        self.0.read().get(&handle).cloned()
    }

    /// Unlists it.
    pub fn remove(&self, handle: Handle) -> Option<T> {
        self.0.write().remove(&handle)
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.read().values().cloned().collect()
    }

    pub(crate) fn remove_if(&self, doomed: impl Fn(&T) -> bool) -> Vec<T> {
        let mut table = self.0.write();
        let handles: Vec<_> =
            table.iter().filter(|(_, object)| doomed(object)).map(|(handle, _)| *handle).collect();
        handles.iter().filter_map(|handle| table.remove(handle)).collect()
    }
}
