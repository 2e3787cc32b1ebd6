//! The oldest launch calls, which set a shape and arguments on the function first.

use std::sync::Arc;

use anywarp_launch::{Arguments, Dim3, LaunchConfig, Signature};
use anywarp_sys::driver::*;

use crate::{Function, Launch, Platform, Result, ensure};

/// What `cuFuncSetBlockShape`, `cuParamSetv` and their kin have set for the next `cuLaunchGrid`.
pub(super) struct Staged {
    config: LaunchConfig,
    bytes: Vec<u8>,
    size: usize,
}

impl Function {
    fn stage<T>(&self, change: impl FnOnce(&mut Staged) -> T) -> T {
        let fresh = || Box::new(Staged { config: LaunchConfig::new(1, 1), bytes: Vec::new(), size: 0 });
        change(self.staged.lock().get_or_insert_with(fresh))
    }

    /// Changes the block or the shared memory of the old launch calls, if the rules allow the result.
    pub fn stage_config(&self, change: impl FnOnce(&mut LaunchConfig)) -> Result {
        self.stage(|staged| {
            let mut config = staged.config;
            change(&mut config);
            let checked = config.check(self.info(), &self.settings(), &Platform::started().limits);
            // The grid is not known yet, so the rules about clusters must wait.
            match checked {
                Err(refusal) if refusal.reason.code() != CUDA_ERROR_INVALID_CLUSTER_SIZE => {
                    return Err(refusal.into());
                }
                _ => staged.config = config,
            }
            Ok(())
        })
    }

    /// Writes some of their argument bytes.
    pub fn stage_bytes(&self, offset: usize, bytes: &[u8]) -> Result {
        let end = offset.saturating_add(bytes.len());
        ensure(end <= Signature::MAX_SIZE as usize)?;
        self.stage(|staged| {
            staged.bytes.resize(end.max(staged.bytes.len()), 0);
            staged.bytes[offset..end].copy_from_slice(bytes);
        });
        Ok(())
    }

    /// Sets how many argument bytes they pass.
    pub fn stage_size(&self, size: usize) -> Result {
        self.stage_bytes(size, &[])?;
        self.stage(|staged| staged.size = size);
        Ok(())
    }

    /// The launch that has been staged, on this grid.
    pub fn staged_launch(self: &Arc<Self>, grid: Dim3) -> Result<Launch> {
        let (config, arguments): (_, Result<Arguments>) = self.stage(|staged| {
            let arguments = Launch::packed(self.info(), staged.size, || &staged.bytes[..staged.size]);
            (LaunchConfig { grid, ..staged.config }, arguments)
        });
        Launch::new(self.clone(), config, arguments?).map(Launch::in_plain_blocks)
    }
}
