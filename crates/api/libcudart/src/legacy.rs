//! Launches that are configured in one call and made in another, and the other calls that CUDA 13 dropped.
//!
//! The arguments of `<<<>>>` are evaluated between the two calls, and may launch kernels themselves. So each
//! thread has a stack.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use crate::error::refuse;
use crate::launch::Launch;
use crate::prelude::*;

const MAX_ARGUMENT_BYTES: usize = anywarp_launch::Signature::MAX_SIZE as usize;

struct Pending {
    grid: dim3,
    block: dim3,
    shared: usize,
    stream: cudaStream_t,
    arguments: Vec<u8>,
}

thread_local! {
    /// Never dropped, since static destructors launch kernels after a thread's own destructors have run.
    static STACK: ManuallyDrop<RefCell<SmallVec<[Pending; 4]>>> = ManuallyDrop::default();
}

fn unconfigured<T>(call: &str) -> Result<T> {
    let help = "launch a kernel with `<<<grid, block>>>`, or call `cudaConfigureCall` first";
    refuse(cudaErrorMissingConfiguration, format_args!("{call} has no launch configuration\n  help: {help}"))
}

fn pop(call: &str) -> Result<Pending> {
    let top = STACK.with(|stack| {
        let mut stack = stack.borrow_mut();
        let top = stack.pop();
        if stack.is_empty() {
            stack.shrink_to_fit();
        }
        top
    });
    top.inspect(|_| crate::checked::next_drops_its_error()).map_or_else(|| unconfigured(call), Ok)
}

impl Api {
    pub fn cudaConfigureCall(&self, grid: dim3, block: dim3, shared: usize, stream: cudaStream_t) -> Result {
        STACK.with(|stack| {
            stack.borrow_mut().push(Pending { grid, block, shared, stream, arguments: Vec::new() })
        });
        Ok(())
    }

    pub fn __cudaPushCallConfiguration(
        &self,
        grid: dim3,
        block: dim3,
        shared: usize,
        stream: cudaStream_t,
    ) -> Result {
        self.cudaConfigureCall(grid, block, shared, stream)
    }

    pub fn __cudaPopCallConfiguration(
        &self,
        grid: Out<dim3>,
        block: Out<dim3>,
        shared: Out<usize>,
        stream: Out<c_void>,
    ) -> Result {
        let pending = pop("a call of a kernel")?;
        grid.write(pending.grid)?;
        block.write(pending.block)?;
        shared.write(pending.shared)?;
        stream.cast().write(pending.stream)
    }

    pub fn cudaSetupArgument(&self, argument: In<c_void>, size: usize, offset: usize) -> Result {
        let end = offset.saturating_add(size);
        if end > MAX_ARGUMENT_BYTES {
            let problem = format!("`cudaSetupArgument` puts {size} bytes at offset {offset}");
            let limit = format!("a kernel's parameters end by {MAX_ARGUMENT_BYTES}");
            return refuse(
                cudaErrorInvalidValue,
                format_args!("{problem}, and {limit}\n  help: pass large data by pointer"),
            );
        }
        let bytes = argument.cast::<u8>().read_array(size)?;
        STACK.with(|stack| {
            let mut stack = stack.borrow_mut();
            let Some(Pending { arguments, .. }) = stack.last_mut() else {
                return unconfigured("`cudaSetupArgument`");
            };
            arguments.resize(arguments.len().max(end), 0);
            arguments[offset..end].copy_from_slice(&bytes);
            Ok(())
        })
    }

    pub fn cudaLaunch(&self, function: *const c_void) -> Result {
        let Pending { grid, block, shared, stream, arguments } = pop("`cudaLaunch`")?;
        let size = arguments.len();
        let (buffer, size_address) =
            (arguments.as_ptr().cast_mut().cast(), (&raw const size).cast_mut().cast());
        let mut list = [
            CU_LAUNCH_PARAM_BUFFER_POINTER,
            buffer,
            CU_LAUNCH_PARAM_BUFFER_SIZE,
            size_address,
            CU_LAUNCH_PARAM_END,
        ];
        let extra = if size == 0 { null_mut() } else { list.as_mut_ptr() };
        self.launch(function, &Launch { extra, ..Launch::new(grid, block, shared, stream) })
    }

    /// Only a device without double precision needed the value changed.
    pub fn cudaSetDoubleForDevice(&self, _: *mut f64) -> Result {
        self.context().map(drop)
    }

    pub fn cudaSetDoubleForHost(&self, value: *mut f64) -> Result {
        self.cudaSetDoubleForDevice(value)
    }

    pub fn cudaThreadExit(&self) -> Result {
        self.cudaDeviceReset()
    }

    pub fn cudaThreadSynchronize(&self) -> Result {
        self.cudaDeviceSynchronize()
    }

    pub fn cudaThreadSetLimit(&self, limit: cudaLimit, value: usize) -> Result {
        self.cudaDeviceSetLimit(limit, value)
    }

    pub fn cudaThreadGetLimit(&self, value: *mut usize, limit: cudaLimit) -> Result {
        self.cudaDeviceGetLimit(value, limit)
    }

    pub fn cudaThreadGetCacheConfig(&self, config: *mut cudaFuncCache) -> Result {
        self.cudaDeviceGetCacheConfig(config)
    }

    pub fn cudaThreadSetCacheConfig(&self, config: cudaFuncCache) -> Result {
        self.cudaDeviceSetCacheConfig(config)
    }
}
