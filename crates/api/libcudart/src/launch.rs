//! Every spelling of a launch becomes one [`Launch`], and one function gives that to the driver.

use crate::api::driver_is_silent;
use crate::prelude::*;
use crate::same::Same;
use crate::{checked, explain, fault};

/// A launch as the caller gave it. Its pointers are the caller's, and last for the call.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    pub grid: dim3,
    pub block: dim3,
    pub shared: c_uint,
    pub stream: cudaStream_t,
    pub cooperative: bool,
    pub attributes: *mut CUlaunchAttribute,
    pub attribute_count: c_uint,
    pub params: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

impl Launch {
    pub fn new(grid: dim3, block: dim3, shared: usize, stream: cudaStream_t) -> Self {
        // A size too large for the driver's type stays too large.
        Self { grid, block, shared: shared.try_into().unwrap_or(c_uint::MAX), stream, ..Self::default() }
    }

    /// Says whatever there is to say about the driver's answer, and passes it on.
    #[inline]
    pub fn review(&self, driver: &Table, kernel: CUkernel, answer: Result) -> Result {
        match answer {
            Ok(()) if self.extra.is_null() => {}
            Ok(()) => explain::warn_of_short_arguments(driver, kernel, self),
            Err(error) => explain::refused(driver, kernel, self, error),
        }
        answer
    }

    pub fn config(&self) -> CUlaunchConfig {
        CUlaunchConfig {
            gridDimX: self.grid.x,
            gridDimY: self.grid.y,
            gridDimZ: self.grid.z,
            blockDimX: self.block.x,
            blockDimY: self.block.y,
            blockDimZ: self.block.z,
            sharedMemBytes: self.shared,
            hStream: self.stream,
            attrs: self.attributes,
            numAttrs: self.attribute_count,
        }
    }
}

impl From<cudaLaunchConfig_t> for Launch {
    fn from(config: cudaLaunchConfig_t) -> Self {
        let plain = Self::new(config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream);
        Self { attributes: config.attrs.same(), attribute_count: config.numAttrs, ..plain }
    }
}

impl Api {
    #[inline]
    pub fn launch(&self, function: *const c_void, launch: &Launch) -> Result {
        checked::launch(function, || self.submit(function, launch))
    }

    #[inline]
    fn submit(&self, function: *const c_void, launch: &Launch) -> Result {
        let driver = self.context()?;
        // The driver takes a kernel in place of a function, and finds it in the stream's context.
        let kernel: CUfunction = self.kernel(function)?.cast();
        let &Launch { grid: g, block: b, shared, stream, params, extra, .. } = launch;
        // The kernel may have failed by the time the launch returns, and then the driver would not describe it.
        // But a handle from the program is not asked about until the driver has accepted it.
        let describe = || driver_is_silent().then(|| fault::known_kernel(driver, kernel.cast())).flatten();
        let described = (!std::ptr::addr_eq(kernel, function)).then(describe);
        let answer = if launch.cooperative {
            call!(
                driver,
                cuLaunchCooperativeKernel(kernel, g.x, g.y, g.z, b.x, b.y, b.z, shared, stream, params)
            )
        } else if launch.attribute_count > 0 {
            call!(driver, cuLaunchKernelEx(&launch.config(), kernel, params, extra))
        } else {
            call!(driver, cuLaunchKernel(kernel, g.x, g.y, g.z, b.x, b.y, b.z, shared, stream, params, extra))
        };
        if answer.is_ok()
            && let Some(suspect) = described.unwrap_or_else(describe)
        {
            fault::remember(suspect, launch);
        }
        self.conclude(driver, kernel.cast(), launch, answer)
    }

    /// Explains the driver's answer to a launch, and gives this version's code for it.
    #[inline]
    fn conclude(&self, driver: &Table, kernel: CUkernel, launch: &Launch, answer: Result) -> Result {
        match launch.review(driver, kernel, answer) {
            Err(Error(cudaErrorInvalidValue))
                if self.major == 12 && explain::has_bad_shape(driver, kernel, launch) =>
            {
                Err(Error(cudaErrorInvalidConfiguration))
            }
            answer => answer,
        }
    }

    pub fn cudaLaunchKernel(
        &self,
        function: *const c_void,
        grid: dim3,
        block: dim3,
        params: *mut *mut c_void,
        shared: usize,
        stream: cudaStream_t,
    ) -> Result {
        self.launch(function, &Launch { params, ..Launch::new(grid, block, shared, stream) })
    }

    pub fn __cudaLaunchKernel(
        &self,
        kernel: cudaKernel_t,
        grid: dim3,
        block: dim3,
        params: *mut *mut c_void,
        shared: usize,
        stream: cudaStream_t,
    ) -> Result {
        self.cudaLaunchKernel(kernel.cast(), grid, block, params, shared, stream)
    }

    pub fn cudaLaunchKernelExC(
        &self,
        config: In<cudaLaunchConfig_t>,
        function: *const c_void,
        params: *mut *mut c_void,
    ) -> Result {
        self.launch(function, &Launch { params, ..config.read()?.into() })
    }

    pub fn cudaLaunchCooperativeKernel(
        &self,
        function: *const c_void,
        grid: dim3,
        block: dim3,
        params: *mut *mut c_void,
        shared: usize,
        stream: cudaStream_t,
    ) -> Result {
        self.launch(
            function,
            &Launch { params, cooperative: true, ..Launch::new(grid, block, shared, stream) },
        )
    }

    pub fn cudaLaunchCooperativeKernelMultiDevice(
        &self,
        list: In<cudaLaunchParams>,
        count: c_uint,
        flags: c_uint,
    ) -> Result {
        let (driver, mut devices) = (self.context()?, 0);
        call!(driver, cuDeviceGetCount(&mut devices))?;
        require((1..=devices as c_uint).contains(&count), cudaErrorInvalidValue)?;
        let list = list.read_array(count as usize)?;
        let launch = |one: &cudaLaunchParams| Launch {
            params: one.args,
            cooperative: true,
            ..Launch::new(one.gridDim, one.blockDim, one.sharedMem, one.stream)
        };
        let translate = |one: &cudaLaunchParams| {
            let config = launch(one).config();
            Ok(CUDA_LAUNCH_PARAMS {
                function: self.function_for_stream(one.func, one.stream)?,
                gridDimX: config.gridDimX,
                gridDimY: config.gridDimY,
                gridDimZ: config.gridDimZ,
                blockDimX: config.blockDimX,
                blockDimY: config.blockDimY,
                blockDimZ: config.blockDimZ,
                sharedMemBytes: config.sharedMemBytes,
                hStream: one.stream,
                kernelParams: one.args,
            })
        };
        let mut translated = list.iter().map(translate).collect::<Result<Vec<_>>>()?;
        let answer =
            call!(driver, cuLaunchCooperativeKernelMultiDevice(translated.as_mut_ptr(), count, flags));
        // The launches must all have one shape, so the first speaks for them.
        self.conclude(driver, self.kernel(list[0].func)?, &launch(&list[0]), answer)
    }

    fn function_for_stream(&self, function: *const c_void, stream: cudaStream_t) -> Result<CUfunction> {
        let (driver, mut context) = (self.driver()?, null_mut());
        call!(driver, cuStreamGetCtx(stream, &mut context))?;
        call!(driver, cuCtxPushCurrent_v2(context))?;
        let found = self.function(function);
        call!(driver, cuCtxPopCurrent_v2(&mut context))?;
        Ok(found?.1)
    }
}
