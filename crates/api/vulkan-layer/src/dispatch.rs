//! Finding the layer's own object for a handle, its hook for a name, and the next layer's function.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, Handle};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::instance::Instance;

/// A function of any signature.
pub(crate) type Entry = unsafe extern "system" fn();

/// What a hook returns for a handle that the layer has never seen.
pub(crate) const UNKNOWN: vk::Result = vk::Result::ERROR_UNKNOWN;

/// The suffixes under which one command may go. A core name is last, since it may be there and not be enabled.
const SUFFIXES: [&str; 3] = ["KHR", "EXT", ""];

/// The name that a command shares with its aliases and with its `PFN_` type.
pub(crate) fn base_name(name: &str) -> &str {
    let name = name.strip_prefix("PFN_").unwrap_or(name);
    SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// The hook for the command `$name`, among pairs of a `PFN_` type and a function of that type.
macro_rules! hooks {
    ($name:expr; $($kind:ident => $hook:expr,)*) => {{
        let name = $crate::dispatch::base_name($name);
        None$(.or_else(|| (name == $crate::dispatch::base_name(stringify!($kind))).then(|| {
            // SAFETY: the caller casts it back to the type of the command that it asked for.
            unsafe { std::mem::transmute::<ash::vk::$kind, $crate::dispatch::Entry>($hook) }
        })))*
    }};
}

/// The next layer's function of this `PFN_` type, from a [`Next`]. It needs an `unsafe` block.
macro_rules! next {
    ($next:expr, $kind:ident) => {
        std::mem::transmute::<$crate::dispatch::Entry, ash::vk::$kind>($next.required(stringify!($kind)))
    };
}

/// The rest of the chain, for one logical device.
pub(crate) struct Next {
    pub instance: Arc<Instance>,
    pub handle: vk::Device,
    get: vk::PFN_vkGetDeviceProcAddr,
    found: RwLock<FxHashMap<&'static str, Entry>>,
}

impl Next {
    pub(crate) fn new(instance: Arc<Instance>, handle: vk::Device, get: vk::PFN_vkGetDeviceProcAddr) -> Self {
        Self { instance, handle, get, found: RwLock::default() }
    }

    /// The function with exactly this name.
    pub(crate) fn find(&self, name: &str) -> Option<Entry> {
        let name = CString::new(name).ok()?;
        // SAFETY: the device lives as long as this value is used, and the name ends in a NUL.
        unsafe { (self.get)(self.handle, name.as_ptr()) }
    }

    /// The function that a hook stands in for. A hook is handed out only where there is one.
    pub(crate) fn required(&self, kind: &'static str) -> Entry {
        if let Some(entry) = self.found.read().get(kind) {
            return *entry;
        }
        let names = SUFFIXES.map(|suffix| format!("{}{suffix}", base_name(kind)));
        // The loader asks the instance, not the device, for the commands of instance extensions.
        let entry = (names.iter().find_map(|name| self.find(name)))
            .or_else(|| names.iter().find_map(|name| self.instance.find(name)))
            .unwrap_or_else(|| panic!("the Vulkan driver has no {}", base_name(kind)));
        self.found.write().insert(kind, entry);
        entry
    }
}

/// What an instance shares with its physical devices, and a device with its queues and command buffers.
///
/// # Safety
/// `handle` is a live dispatchable handle.
pub(crate) unsafe fn key(handle: impl Handle) -> u64 {
    // SAFETY: the loader keeps the address of a dispatch table at the start of every dispatchable object.
    unsafe { *(handle.as_raw() as *const *const c_void) as u64 }
}

/// Counts removals from any registry. What a thread has looked up is good for as long as this stays the same.
static REMOVALS: AtomicU64 = AtomicU64::new(0);

/// A registry's address, a handle, and the count of removals.
type Question = (usize, u64, u64);

const REMEMBERED: usize = 64;

thread_local! {
    static RECENT: [Cell<(Question, *const ())>; REMEMBERED] = const { [const { Cell::new(((0, 0, 0), ptr::null())) }; REMEMBERED] };
}

/// The layer's objects of one kind, by handle.
pub(crate) struct Registry<T>(RwLock<FxHashMap<u64, Arc<T>>>);

impl<T> Registry<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    pub(crate) fn insert(&self, handle: u64, object: T) {
        let replaced = self.0.write().insert(handle, Arc::new(object));
        REMOVALS.fetch_add(replaced.is_some().into(), Ordering::Release);
    }

    pub(crate) fn share(&self, handle: u64) -> Option<Arc<T>> {
        self.0.read().get(&handle).cloned()
    }

    /// Takes no lock for a handle that this thread used lately. Two locks would be most of what the layer adds to
    /// the recording of a launch.
    ///
    /// # Safety
    /// The object is not removed while the result is used. Vulkan promises that of a command's arguments.
    #[inline]
    pub(crate) unsafe fn get<'a>(&self, handle: u64) -> Option<&'a T> {
        let question = (ptr::from_ref(self).addr(), handle, REMOVALS.load(Ordering::Acquire));
        // Command buffers are aligned addresses and functions are consecutive numbers, so every bit must count.
        let slot = (handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - REMEMBERED.ilog2())) as usize;
        let (asked, object) = RECENT.with(|recent| recent[slot].get());
        let object = if asked == question { object } else { self.look_up(question, slot)? };
        // SAFETY: nothing has been removed since the map held this, and the map's reference keeps it where it is.
        Some(unsafe { &*object.cast() })
    }

    #[cold]
    fn look_up(&self, question: Question, slot: usize) -> Option<*const ()> {
        let object = Arc::as_ptr(self.0.read().get(&question.1)?).cast();
        RECENT.with(|recent| recent[slot].set((question, object)));
        Some(object)
    }

    pub(crate) fn remove(&self, handle: u64) -> Option<Arc<T>> {
        let removed = self.0.write().remove(&handle);
        REMOVALS.fetch_add(1, Ordering::Release);
        removed
    }

    /// Removes the objects that `unwanted` picks. They are dropped outside the lock.
    pub(crate) fn remove_all(&self, unwanted: impl Fn(&T) -> bool) {
        let removed: Vec<_> = self.0.write().extract_if(|_, object| unwanted(object)).collect();
        REMOVALS.fetch_add(1, Ordering::Release);
        drop(removed);
    }
}

/// A C array, which may be null if it is empty.
///
/// # Safety
/// Unless it is null, `start` points to `count` values that outlive the result.
pub(crate) unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: as the caller promises.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

/// Answers by Vulkan's two-call rule: with the count if `out` is null, and otherwise with as much as fits.
///
/// # Safety
/// Unless it is null, `out` has room for `*count` values.
pub(crate) unsafe fn enumerate<T: Copy>(all: &[T], count: &mut usize, out: *mut T) -> vk::Result {
    if out.is_null() {
        *count = all.len();
        return vk::Result::SUCCESS;
    }
    *count = all.len().min(*count);
    // SAFETY: no more is written than there is room for.
    unsafe { out.copy_from_nonoverlapping(all.as_ptr(), *count) };
    if *count < all.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
}

/// Runs the body of a command, so that a panic becomes an error and does not reach the application.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> ash::prelude::VkResult<()>) -> vk::Result {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)) {
        Ok(result) => result.err().unwrap_or(vk::Result::SUCCESS),
        Err(_) => vk::Result::ERROR_UNKNOWN,
    }
}
