//! Every way in which the driver API spells a launch.

use anywarp_launch::{ArgumentSource, Arguments, AttributeId, Dim3, KernelInfo, LaunchConfig, Reason};

use super::prelude::*;
use super::stream::attribute_bytes;

/// `kernelParams` or `extra`.
pub(super) type Words = *mut *mut c_void;

pub(super) fn shape(grid: [u32; 3], block: [u32; 3], dynamic_shared: u32) -> LaunchConfig {
    LaunchConfig { dynamic_shared, ..LaunchConfig::new(grid, block) }
}

/// The shape in any of the structures that spell one out.
macro_rules! shape_of {
    ($p:expr) => {
        super::launch::shape(
            [$p.gridDimX, $p.gridDimY, $p.gridDimZ],
            [$p.blockDimX, $p.blockDimY, $p.blockDimZ],
            $p.sharedMemBytes,
        )
    };
}
pub(super) use shape_of;

pub(super) fn read_arguments(kernel: &KernelInfo, pointers: Words, extra: Words) -> Result<Arguments> {
    // SAFETY: `choose` reads the list up to its end marker, and the size that the list points to.
    let word = |address: usize| unsafe { (address as *const usize).read_unaligned() };
    let source = ArgumentSource::choose(&kernel.signature, !pointers.is_null(), extra as usize, word);
    match source.map_err(|reason| reason.refuse(kernel))? {
        ArgumentSource::Buffer { address, size } => {
            // SAFETY: the list describes a buffer of this size.
            Launch::packed(kernel, size, || unsafe { bytes(address, size) })
        }
        ArgumentSource::Pointers => {
            // SAFETY: there is a pointer for each parameter, to a value of the parameter's size.
            let read = |index, size| unsafe {
                let address = word(pointers.add(index) as usize);
                (address != 0).then(|| bytes(address, size))
            };
            Ok(Arguments::gather(&kernel.signature, read).map_err(|reason| reason.refuse(kernel))?)
        }
    }
}

/// # Safety
/// `address` has `size` bytes that last for the call.
unsafe fn bytes<'a>(address: usize, size: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u8, size) }
}

fn attributes(config: &CUlaunchConfig) -> Result<impl Iterator<Item = CUlaunchAttribute>> {
    // SAFETY: the configuration has `numAttrs` attributes.
    unsafe { List::new(config.attrs) }.read(config.numAttrs as usize)
}

fn apply(config: &mut LaunchConfig, attribute: &CUlaunchAttribute) -> std::result::Result<(), Reason> {
    let id = AttributeId::try_from(attribute.id)?;
    if !id.applies_to_launches() {
        return Err(Reason::UnknownAttribute { id: attribute.id });
    }
    config.attributes.set(id, &attribute_bytes(attribute.value))
}

fn read_config_or(c: &CUlaunchConfig, refuse: impl Fn(Reason) -> Error) -> Result<LaunchConfig> {
    let mut config = shape_of!(c);
    attributes(c)?.try_for_each(|attribute| apply(&mut config, &attribute)).map_err(refuse)?;
    Ok(config)
}

pub(super) fn read_config(config: &CUlaunchConfig) -> Result<LaunchConfig> {
    read_config_or(config, Error::from)
}

fn prepare(
    stream: &Stream,
    function: Handle,
    config: impl FnOnce(&KernelInfo) -> Result<LaunchConfig>,
    pointers: Words,
    extra: Words,
) -> Result<Launch> {
    let function = Function::resolve(function, || Ok(stream.context.clone()))?;
    anywarp_cpu::refusals::attempt(function.info());
    let (config, arguments) = (config(function.info())?, read_arguments(function.info(), pointers, extra)?);
    Launch::new(function, config, arguments)
}

/// A refused launch spoils the capture that it was meant for.
fn submit(stream: &Stream, launch: Result<Launch>) -> Result {
    launch.and_then(|launch| stream.launch(launch)).inspect_err(|_| stream.invalidate_capture())
}

fn cooperative(mut config: LaunchConfig) -> LaunchConfig {
    config.attributes.cooperative = true;
    config
}

fn natural(value: c_int) -> Result<u32> {
    ensure(value >= 0).map(|()| value as u32)
}

impl Api {
    pub fn cuLaunchKernel(
        self,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Stream,
        pointers: Words,
        extra: Words,
    ) -> Result {
        let config = shape([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared);
        submit(&stream, prepare(&stream, function, |_| Ok(config), pointers, extra))
    }

    pub fn cuLaunchCooperativeKernel(
        self,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: Stream,
        pointers: Words,
    ) -> Result {
        let config = cooperative(shape([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared));
        submit(&stream, prepare(&stream, function, |_| Ok(config), pointers, std::ptr::null_mut()))
    }

    pub fn cuLaunchKernelEx(
        self,
        In(given): In<CUlaunchConfig>,
        function: Handle,
        pointers: Words,
        extra: Words,
    ) -> Result {
        let stream = self.stream(given.hStream)?;
        let mut updatable = None;
        let config = |kernel: &KernelInfo| {
            for (index, attribute) in attributes(&given)?.enumerate() {
                match attribute.id {
                    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT | CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT
                        if attribute_bytes(attribute.value).starts_with(&[0; 8]) =>
                    {
                        refuse!(
                            CUDA_ERROR_INVALID_HANDLE,
                            "cannot launch `{}`: an attribute's event is null",
                            kernel.display_name()
                        )
                    }
                    CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE if !stream.is_capturing()? => refuse!(
                        CUDA_ERROR_NOT_SUPPORTED,
                        "cannot launch `{}`: only a launch that is being captured can be device-updatable",
                        kernel.display_name()
                    ),
                    CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => updatable = Some(index),
                    _ => {}
                }
            }
            read_config_or(&given, |reason| reason.refuse(kernel).into())
        };
        submit(&stream, prepare(&stream, function, config, pointers, extra))?;
        if let Some(index) = updatable
            && let Some(capture) = stream.capture_info()?
        {
            // SAFETY: this attribute is also a result, and the capture's one dependency is now the launch's node.
            unsafe {
                (*given.attrs.add(index)).value.deviceUpdatableKernelNode.devNode =
                    pointer((*capture.nodes)[0])
            };
        }
        Ok(())
    }

    pub fn cuLaunchCooperativeKernelMultiDevice(
        self,
        list: List<CUDA_LAUNCH_PARAMS>,
        count: c_uint,
        flags: c_uint,
    ) -> Result {
        let (skip_before, skip_after) = (
            CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC,
            CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC,
        );
        ensure(flags & !(skip_before | skip_after) == 0 && count as usize <= Platform::get()?.devices.len())?;
        let launches = list.read(count as usize)?.map(|p| {
            let stream = Stream::find(handle(p.hStream))?;
            let config = shape_of!(p);
            let launch = prepare(
                &stream,
                handle(p.function),
                |_| Ok(cooperative(config)),
                p.kernelParams,
                std::ptr::null_mut(),
            )?;
            Ok((stream, launch))
        });
        Stream::launch_together(
            launches.collect::<Result<_>>()?,
            flags & skip_before == 0,
            flags & skip_after == 0,
        )
    }

    pub fn cuFuncSetBlockShape(self, function: Arc<Function>, x: c_int, y: c_int, z: c_int) -> Result {
        let block = Dim3::new(natural(x)?, natural(y)?, natural(z)?);
        function.stage_config(|config| config.block = block)
    }

    pub fn cuFuncSetSharedSize(self, function: Arc<Function>, bytes: c_uint) -> Result {
        function.stage_config(|config| config.dynamic_shared = bytes)
    }

    pub fn cuParamSetSize(self, function: Arc<Function>, size: c_uint) -> Result {
        function.stage_size(size as usize)
    }

    pub fn cuParamSeti(self, function: Arc<Function>, offset: c_int, value: c_uint) -> Result {
        function.stage_bytes(natural(offset)? as usize, &value.to_ne_bytes())
    }

    pub fn cuParamSetf(self, function: Arc<Function>, offset: c_int, value: f32) -> Result {
        self.cuParamSeti(function, offset, value.to_bits())
    }

    pub fn cuParamSetv(self, function: Arc<Function>, offset: c_int, address: u64, size: c_uint) -> Result {
        ensure(address != 0)?;
        // SAFETY: the caller passes that many bytes.
        function.stage_bytes(natural(offset)? as usize, unsafe { bytes(address as usize, size as usize) })
    }

    pub fn cuLaunch(self, function: Arc<Function>) -> Result {
        self.cuLaunchGrid(function, 1, 1)
    }

    pub fn cuLaunchGrid(self, function: Arc<Function>, width: c_int, height: c_int) -> Result {
        self.cuLaunchGridAsync(function, width, height, self.default_stream()?)
    }

    pub fn cuLaunchGridAsync(
        self,
        function: Arc<Function>,
        width: c_int,
        height: c_int,
        stream: Stream,
    ) -> Result {
        submit(&stream, function.staged_launch((width as u32, height as u32).into()))
    }
}
