//! Contexts: the owners of streams, modules and memory, and the scope of a sticky error.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anywarp_sys::driver::*;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use crate::handle::Table;
use crate::memory::Heap;
use crate::queue::{Marker, on_queue_thread};
use crate::stream::{Lane, Markers};
use crate::watch::{self, Watch};
use crate::{Device, Error, Event, Handle, Module, Platform, Result, Stream, capture, ensure, report};

static CONTEXTS: Table<Arc<Context>> = Table::new();

thread_local! {
    // It has no destructor, because programs call CUDA from exit handlers, which run after those destructors.
    static STACK: ManuallyDrop<RefCell<SmallVec<[Handle; 8]>>> =
        const { ManuallyDrop::new(RefCell::new(SmallVec::new_const())) };
}

/// One activation of a context. A primary context that is reset and retained again is a new one.
pub struct Context {
    /// Its handle.
    pub handle: Handle,
    /// A number that no other activation has.
    pub id: Handle,
    /// Its device.
    pub device: &'static Device,
    pub(crate) legacy: Arc<Lane>,
    /// Every other stream that exists or still has work.
    pub(crate) lanes: RwLock<Vec<Arc<Lane>>>,
    /// Held while work joins the legacy stream or one that takes turns with it, so that all agree on its place.
    pub(crate) turns: Mutex<()>,
    pub(crate) launches: AtomicU64,
    /// Set if the whole program is checked.
    pub(crate) inherited_watch: OnceLock<Watch>,
    /// Set if this context is checked on its own.
    pub(crate) own_watch: OnceLock<Watch>,
    flags: AtomicU32,
    failure: OnceLock<Error>,
    output: Mutex<Vec<u8>>,
    heap: Mutex<Option<Heap>>,
    settings: Mutex<Settings>,
}

struct Settings {
    /// By `CUlimit`.
    limits: [usize; 7],
    cache_config: u32,
    peers: BTreeSet<Handle>,
}

impl Context {
    /// The lowest and the highest stream priority.
    pub const PRIORITIES: (i32, i32) = (0, -5);

    /// Makes a context, and pushes it on this thread's stack.
    pub fn create(device: &'static Device, flags: u32) -> Result<Arc<Self>> {
        let context = Self::activate(device, Handle::fresh(), Self::valid_flags(flags)?);
        Self::push(context.handle)?;
        Ok(context)
    }

    pub(crate) fn activate(device: &'static Device, handle: Handle, flags: u32) -> Arc<Self> {
        let limits = [1024, 8 << 20, 8 << 20, 2, 2048, 64, 0];
        let context = Self {
            handle,
            id: Handle::fresh(),
            device,
            legacy: Lane::new(CU_STREAM_DEFAULT, 0),
            lanes: RwLock::default(),
            turns: Mutex::default(),
            launches: 0.into(),
            inherited_watch: Watch::inherited(),
            own_watch: OnceLock::new(),
            flags: flags.into(),
            failure: OnceLock::new(),
            output: Mutex::default(),
            heap: Mutex::default(),
            settings: Mutex::new(Settings { limits, cache_config: 0, peers: BTreeSet::new() }),
        };
        CONTEXTS.insert(handle, Arc::new(context))
    }

    /// The active context with this handle.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        let missing =
            if is_primary(handle) { CUDA_ERROR_CONTEXT_IS_DESTROYED } else { CUDA_ERROR_INVALID_CONTEXT };
        Ok(CONTEXTS.get(handle).ok_or(missing)?)
    }

    pub(crate) fn all() -> Vec<Arc<Self>> {
        CONTEXTS.all()
    }

    /// The top of this thread's stack, or null.
    pub fn current_handle() -> Handle {
        STACK.with(|stack| stack.borrow().last().copied().unwrap_or(Handle::NULL))
    }

    /// This thread's context, whether or not it has failed.
    pub fn current() -> Result<Arc<Self>> {
        match Self::current_handle() {
            Handle::NULL => Err(CUDA_ERROR_INVALID_CONTEXT.into()),
            handle => Ok(CONTEXTS.get(handle).ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?),
        }
    }

    /// This thread's context, or its sticky error.
    pub fn working() -> Result<Arc<Self>> {
        let context = Self::current()?;
        context.check()?;
        Ok(context)
    }

    /// Makes a context current, keeping the one that was.
    pub fn push(handle: Handle) -> Result {
        ensure(handle != Handle::NULL)?;
        if !is_primary(handle) {
            Self::find(handle)?;
        }
        STACK.with(|stack| stack.borrow_mut().push(handle));
        Ok(())
    }

    /// Returns to the context that was current before, and gives the one that was left.
    pub fn pop() -> Result<Handle> {
        Ok(STACK.with(|stack| stack.borrow_mut().pop()).ok_or(CUDA_ERROR_INVALID_CONTEXT)?)
    }

    /// Replaces the current context. Null pops it.
    pub fn set_current(handle: Handle) -> Result {
        let previous = Self::pop();
        if handle == Handle::NULL {
            return Ok(());
        }
        Self::push(handle).inspect_err(|_| STACK.with(|stack| stack.borrow_mut().extend(previous)))
    }

    /// Destroys a context that [`Self::create`] made, once its work is done.
    pub fn destroy(&self) -> Result {
        if self.handle == self.device.primary_handle {
            return Err(CUDA_ERROR_INVALID_CONTEXT.into());
        }
        self.close();
        if Self::current_handle() == self.handle {
            Self::pop()?;
        }
        Ok(())
    }

    pub(crate) fn close(&self) {
        capture::abandon(|member| member.context == self.id);
        // A failure has been reported already, and does not keep a context alive.
        let _ = self.wait_for_all();
        CONTEXTS.remove(self.handle);
        self.failure.get_or_init(|| CUDA_ERROR_CONTEXT_IS_DESTROYED.into());
        Stream::forget(self);
        Event::forget(self);
        Module::forget(self);
        Platform::started().memory.forget(self);
        *self.heap.lock() = None;
    }

    /// The sticky error, if a kernel has failed.
    pub fn check(&self) -> Result {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub(crate) fn failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Sets the sticky error, and reports it at once because the program may never ask. The first failure wins.
    pub(crate) fn fail(&self, error: impl FnOnce() -> Error) {
        self.failure.get_or_init(|| {
            self.flush_output();
            error().report()
        });
    }

    /// Waits for all work of this context.
    pub fn synchronize(&self) -> Result {
        capture::forbid(|member| member.context == self.id, "synchronising the device")?;
        self.wait_for_all()
    }

    pub(crate) fn wait_for_all(&self) -> Result {
        let moment = self.moment();
        self.wait(self.pending(|_| true)).inspect(|()| watch::host_saw(moment))
    }

    /// The unfinished work of the legacy stream and of the others that `wanted` picks.
    pub(crate) fn pending(&self, wanted: impl Fn(&Lane) -> bool) -> Markers {
        let lanes = self.lanes.read();
        let lanes = lanes.iter().filter(|lane| wanted(lane)).chain([&self.legacy]);
        lanes.filter_map(|lane| lane.queue.pending()).collect()
    }

    /// Every wait by the host ends here, which is where CUDA shows kernels' output and errors.
    pub(crate) fn wait(&self, markers: impl IntoIterator<Item = Marker>) -> Result {
        for marker in markers {
            if on_queue_thread() && !marker.reached() {
                refuse!(
                    CUDA_ERROR_NOT_PERMITTED,
                    "a host function cannot wait for the device: it would never end"
                );
            }
            marker.wait();
        }
        self.flush_output();
        self.check()
    }

    /// Waits for all work, and says whether it ended before `deadline`.
    pub(crate) fn drain(&self, deadline: Instant) -> bool {
        let patience = || Some(deadline.saturating_duration_since(Instant::now()));
        let done =
            self.pending(|_| true).iter().all(|marker| marker.progress.wait(marker.target, patience()));
        self.flush_output();
        done
    }

    /// Counts all its work as done, when the process is exiting and a kernel will not stop.
    pub(crate) fn release_waiters(&self) {
        self.pending(|_| true).iter().for_each(|marker| marker.progress.pass_everything());
    }

    pub(crate) fn flush_output(&self) {
        let mut output = self.output.lock();
        if !output.is_empty() {
            report::write_output(&std::mem::take(&mut *output));
        }
    }

    pub(crate) fn valid_flags(flags: u32) -> Result<u32> {
        ensure(flags & !CU_CTX_FLAGS_MASK == 0 && (flags & CU_CTX_SCHED_MASK).count_ones() <= 1)?;
        Ok(flags)
    }

    /// Its `CUctx_flags`. Host memory is always mapped.
    pub fn flags(&self) -> u32 {
        self.flags.load(Relaxed) | CU_CTX_MAP_HOST
    }

    /// Sets those flags.
    pub fn set_flags(&self, flags: u32) -> Result {
        self.flags.store(Self::valid_flags(flags)?, Relaxed);
        Ok(())
    }

    /// The value of a `CUlimit`.
    pub fn limit(&self, limit: CUlimit) -> Result<usize> {
        ensure(limit < CU_LIMIT_MAX)?;
        let retired = limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && Platform::started().limits.major >= 9;
        let value = self.settings.lock().limits.get(limit as usize).copied();
        Ok(value.filter(|_| !retired).ok_or(CUDA_ERROR_UNSUPPORTED_LIMIT)?)
    }

    /// Sets a `CUlimit`.
    pub fn set_limit(&self, limit: CUlimit, mut value: usize) -> Result {
        self.limit(limit)?;
        match limit {
            CU_LIMIT_STACK_SIZE => {
                ensure(value <= 512 << 10)?;
                value = value.next_multiple_of(16);
            }
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => ensure(value <= 128)?,
            CU_LIMIT_MALLOC_HEAP_SIZE if self.heap.lock().is_some() => {
                refuse!(
                    CUDA_ERROR_INVALID_VALUE,
                    "the heap's size cannot change once a kernel has called malloc"
                )
            }
            _ => {}
        }
        self.settings.lock().limits[limit as usize] = value;
        Ok(())
    }

    /// Its `CUfunc_cache`, a hint.
    pub fn cache_config(&self) -> CUfunc_cache {
        self.settings.lock().cache_config
    }

    /// Sets that hint.
    pub fn set_cache_config(&self, config: CUfunc_cache) -> Result {
        ensure(config <= CU_FUNC_CACHE_PREFER_EQUAL)?;
        self.settings.lock().cache_config = config;
        Ok(())
    }

    /// Records that this context's kernels may use `peer`'s memory.
    pub fn enable_peer(&self, peer: &Self) -> Result {
        if peer.device.ordinal == self.device.ordinal {
            return Err(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.into());
        }
        let added = self.settings.lock().peers.insert(peer.id);
        if added { Ok(()) } else { Err(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED.into()) }
    }

    pub(crate) fn has_peer(&self, peer: Handle) -> bool {
        CONTEXTS.get(peer).is_some_and(|peer| self.settings.lock().peers.contains(&peer.id))
    }

    /// Undoes [`Self::enable_peer`].
    pub fn disable_peer(&self, peer: &Self) -> Result {
        let removed = self.settings.lock().peers.remove(&peer.id);
        if removed { Ok(()) } else { Err(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED.into()) }
    }
}

fn is_primary(handle: Handle) -> bool {
    Platform::get()
        .is_ok_and(|platform| platform.devices.iter().any(|device| device.primary_handle == handle))
}

// SAFETY: the arena's pages stay mapped for the life of the process and hold only what programs and kernels put
// there. Whoever registers host memory vouches for it, and unregistering waits for all running work.
unsafe impl anywarp_exec::Device for Context {
    fn arena(&self) -> Range<u64> {
        Platform::started().memory.mapped()
    }

    fn mapping(&self, address: u64, write: bool) -> Option<Range<u64>> {
        // Once it has failed, the program may take the memory away without waiting.
        Platform::started().memory.registered(address, write).filter(|_| !self.failed())
    }

    fn print(&self, text: &[u8]) {
        let mut output = self.output.lock();
        output.extend_from_slice(text);
        // A GPU overwrites the oldest text when its buffer is full. Printing early loses nothing.
        if output.len() > self.settings.lock().limits[CU_LIMIT_PRINTF_FIFO_SIZE as usize] {
            drop(output);
            self.flush_output();
        }
    }

    fn malloc(&self, size: u64) -> u64 {
        let mut heap = self.heap.lock();
        if heap.is_none() {
            *heap = self.limit(CU_LIMIT_MALLOC_HEAP_SIZE).and_then(|size| Heap::new(size as u64)).ok();
        }
        heap.as_mut().and_then(|heap| heap.allocate(size)).unwrap_or(0)
    }

    fn free(&self, address: u64) -> bool {
        self.heap.lock().as_mut().is_some_and(|heap| heap.free(address))
    }

    fn cancelled(&self) -> bool {
        self.failed()
    }
}
