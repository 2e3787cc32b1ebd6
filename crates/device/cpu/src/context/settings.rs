//! What a program can set on a context: its flags, limits, hints and peers.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use anywarp_sys::driver::*;

use crate::{Context, Handle, Platform, Result, ensure, process};

pub(super) struct Settings {
    /// By `CUlimit`.
    limits: [usize; 7],
    cache_config: u32,
    peers: BTreeSet<Handle>,
}

/// The part of the L2 cache that is set aside grows in ten steps.
fn persisting_step() -> usize {
    let most = Platform::started().devices[0].attribute(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
    most.map_or(0, |most| most as usize / 10)
}

impl Default for Settings {
    fn default() -> Self {
        let persisting = 3 * persisting_step();
        Self {
            limits: [1024, 132 << 16, 8 << 20, 2, 2048, 64, persisting],
            cache_config: 0,
            peers: BTreeSet::new(),
        }
    }
}

impl Context {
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

    /// Keeps the limits with these bits as they are.
    pub(crate) fn fix_limits(&self, limits: u32) {
        if limits != 0 {
            self.fixed_limits.fetch_or(limits, Relaxed);
        }
    }

    /// Sets a `CUlimit`, rounded as an H100 rounds it.
    pub fn set_limit(&self, limit: CUlimit, mut value: usize) -> Result {
        self.limit(limit)?;
        if self.fixed_limits.load(Relaxed) & 1 << limit != 0 {
            let call = if limit == CU_LIMIT_PRINTF_FIFO_SIZE { "printf" } else { "malloc" };
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "the size of {call}'s memory cannot change once a kernel that has a call to it has been launched\n  \
                 help: set the limit before the first launch"
            );
        }
        match limit {
            CU_LIMIT_STACK_SIZE => {
                ensure(value <= 512 << 10)?;
                value = value.next_multiple_of(16);
            }
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => ensure(value <= 128)?,
            CU_LIMIT_PRINTF_FIFO_SIZE => value = value.clamp(512 << 10, 2 << 30).next_multiple_of(256),
            CU_LIMIT_MALLOC_HEAP_SIZE => value = value.clamp(4 << 20, 16 << 30).next_multiple_of(64 << 10),
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => value = value.max(32),
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE => {
                ensure(value <= 10 * persisting_step())?;
                value = value.next_multiple_of(persisting_step().max(1));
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

    /// Refuses a number that is not a `CUfunc_cache`.
    pub fn check_cache_config(config: CUfunc_cache) -> Result {
        ensure(config <= CU_FUNC_CACHE_PREFER_EQUAL)
    }

    /// Sets the hint.
    pub fn set_cache_config(&self, config: CUfunc_cache) -> Result {
        Self::check_cache_config(config)?;
        self.settings.lock().cache_config = config;
        Ok(())
    }

    /// Lets this context's kernels use `peer`'s memory.
    pub fn enable_peer(&self, peer: &Self) -> Result {
        if peer.device.ordinal == self.device.ordinal {
            return Err(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED.into());
        }
        let added = self.settings.lock().peers.insert(peer.id);
        if added { Ok(()) } else { Err(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED.into()) }
    }

    pub(crate) fn has_peer(&self, peer: Handle) -> bool {
        process().contexts.get(peer).is_some_and(|peer| self.settings.lock().peers.contains(&peer.id))
    }

    /// Undoes [`Self::enable_peer`].
    pub fn disable_peer(&self, peer: &Self) -> Result {
        let memory = &Platform::started().memory;
        if self.has_peer(peer.handle) {
            memory.before_withdrawing()?;
        }
        let removed = self.settings.lock().peers.remove(&peer.id);
        memory.withdrawn();
        if removed { Ok(()) } else { Err(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED.into()) }
    }
}
