//! Handles that are looked up and never followed, so that a stale or wild one is an error.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

use crate::{Error, Result, Status};

/// The C type of a handle.
pub trait Key: Copy {
    /// The handle with this serial number.
    fn numbered(serial: usize) -> Self;
    /// Its value.
    fn bits(self) -> usize;
}

impl<T> Key for *mut T {
    /// Aligned as a pointer would be, at addresses that no process maps.
    fn numbered(serial: usize) -> Self {
        std::ptr::without_provenance_mut((0xa7 << 48) + serial * 64)
    }

    fn bits(self) -> usize {
        self.addr()
    }
}

impl Key for c_int {
    fn numbered(serial: usize) -> Self {
        serial as Self
    }

    fn bits(self) -> usize {
        self as u32 as usize
    }
}

/// The live objects of one kind.
pub struct Handles<T> {
    kind: &'static str,
    invalid: Status,
    live: RwLock<BTreeMap<usize, Arc<T>>>,
}

impl<T> Handles<T> {
    /// Messages call one a `kind`, and a call with any other handle gets the status `invalid`.
    pub const fn new(kind: &'static str, invalid: Status) -> Self {
        Self { kind, invalid, live: RwLock::new(BTreeMap::new()) }
    }

    /// Gives a handle that no other object has had, of this kind or another.
    pub fn insert<K: Key>(&self, value: T) -> K {
        static SERIAL: AtomicUsize = AtomicUsize::new(1);
        let key = K::numbered(SERIAL.fetch_add(1, Ordering::Relaxed));
        self.live.write().insert(key.bits(), Arc::new(value));
        key
    }

    /// The object, which stays alive while it is used.
    pub fn get(&self, key: impl Key) -> Result<Arc<T>> {
        self.live.read().get(&key.bits()).cloned().ok_or_else(|| self.unknown(key.bits()))
    }

    /// Makes the handle invalid.
    pub fn remove(&self, key: impl Key) -> Result<Arc<T>> {
        self.live.write().remove(&key.bits()).ok_or_else(|| self.unknown(key.bits()))
    }

    fn unknown(&self, bits: usize) -> Error {
        let message = format!("{bits:#x} is no {}: it was never created, or has been destroyed", self.kind);
        Error::new(self.invalid, message)
    }
}
