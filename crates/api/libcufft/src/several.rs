//! Plans for several devices. The parts of an array are gathered on one device, transformed there, and dealt out again.

use anywarp_library::sys::cufft::*;
use anywarp_library::{Address, Error, In, Out, Result, Stream, context, on_device, require};

use crate::Api;
use crate::descriptor::{Descriptor, Toward};
use crate::execute::direction_of;
use crate::plan::PLANS;
use crate::shape::{Kind, Types};
use crate::spread::{Division, Order};

const MAX_DEVICES: c_int = 16;

/// Waits for the default stream of each device, calls `queue` to put work in `stream`, and waits for that.
fn in_step(devices: &[c_int], stream: Stream, queue: impl FnOnce() -> Result) -> Result {
    devices.iter().try_for_each(|&device| on_device(device, || Stream::default().wait()))?;
    stream.in_its_context(|| queue().and_then(|()| stream.wait()))
}

/// Calls `queue` with memory for a whole array, which lasts until the stream has done that work.
fn with_room(order: Order, stream: Stream, queue: impl FnOnce(u64) -> Result) -> Result {
    let (driver, bytes, mut address) = (context()?, order.bytes(), 0);
    // SAFETY: the pointer is to a local, and a stream's handle is only looked up.
    unsafe { driver.cuMemAllocAsync(&mut address, bytes, stream.raw()) }.map_err(|error| {
        Error::new(
            CUFFT_ALLOC_FAILED,
            format_args!("cannot allocate {bytes} bytes for the whole array: {error}"),
        )
    })?;
    let queued = queue(address);
    // SAFETY: both are only looked up.
    let freed = unsafe { driver.cuMemFreeAsync(address, stream.raw()) };
    queued.and(freed.map_err(Error::from))
}

impl Api {
    pub(crate) fn cufftXtSetGPUs(&self, handle: cufftHandle, count: c_int, devices: In<c_int>) -> Result {
        let plan = PLANS.get(handle)?;
        let mut plan = plan.lock();
        require!(
            plan.work().is_err(),
            CUFFT_INVALID_PLAN,
            "the plan has been made, and its devices must be set before that"
        );
        require!(
            (2..=MAX_DEVICES).contains(&count),
            CUFFT_INVALID_VALUE,
            "nGPUs is {count}, and must be from 2 to {MAX_DEVICES}"
        );
        let (devices, mut present) = (devices.required("whichGPUs")?.read_array(count as usize)?, 0);
        // SAFETY: the pointer is to a local.
        unsafe { context()?.cuDeviceGetCount(&mut present) }?;
        require!(
            devices.iter().all(|device| (0..present).contains(device)),
            CUFFT_INVALID_DEVICE,
            "whichGPUs is {devices:?}, and each must be below {present}, the number of devices\n  help: `anywarp run --devices N` presents more"
        );
        plan.devices = devices;
        Ok(())
    }

    pub(crate) fn cufftXtSetWorkArea(&self, handle: cufftHandle, areas: In<*mut c_void>) -> Result {
        let plan = PLANS.get(handle)?;
        let mut plan = plan.lock();
        let areas = areas.required("workArea")?.read_array(plan.devices.len().max(1))?;
        plan.work_areas = areas.into_iter().map(|area| area as u64).collect();
        Ok(())
    }

    pub(crate) fn cufftXtQueryPlan(
        &self,
        handle: cufftHandle,
        answer: Out<c_void>,
        query: cufftXtQueryType,
    ) -> Result {
        require!(
            query == CUFFT_QUERY_1D_FACTORS,
            CUFFT_INVALID_VALUE,
            "queryType is {query}, and must be CUFFT_QUERY_1D_FACTORS (0)"
        );
        let (answer, factors) =
            (answer.required("queryStruct")?, PLANS.get(handle)?.lock().spread()?.factors());
        answer.cast().write(
            factors.ok_or_else(|| Error::new(CUFFT_INVALID_PLAN, "only a plan for one line has factors"))?,
        )
    }

    /// It is done when it returns, whatever the plan's stream.
    pub(crate) fn cufftXtMemcpy(
        &self,
        handle: cufftHandle,
        to: Out<c_void>,
        from: Out<c_void>,
        kind: cufftXtCopyType,
    ) -> Result {
        let plan = PLANS.get(handle)?;
        let plan = plan.lock();
        let (spread, stream) = (plan.spread()?, plan.stream);
        let (to, from) = (to.required("dstPointer")?, from.required("srcPointer")?);
        let read = |name, place: Out<c_void>| Descriptor::read(name, place.cast(), &plan.devices);
        let order_of = |descriptor: &Descriptor, format| {
            spread.order(format).and_then(|order| descriptor.has_room_for(order).map(|()| order))
        };
        let copied = |name, place| {
            let descriptor = read(name, place)?;
            spread.allows_copy(kind, descriptor.format())?;
            order_of(&descriptor, descriptor.format()).map(|order| (order, descriptor))
        };
        match kind {
            CUFFT_COPY_HOST_TO_DEVICE => {
                let (order, target) = copied("dstPointer", to)?;
                in_step(&plan.devices, stream, || target.copy(order, Toward::Parts, from.address(), stream))
            }
            CUFFT_COPY_DEVICE_TO_HOST => {
                let (order, source) = copied("srcPointer", from)?;
                in_step(&plan.devices, stream, || source.copy(order, Toward::Whole, to.address(), stream))
            }
            CUFFT_COPY_DEVICE_TO_DEVICE => {
                require!(
                    to.address() != from.address(),
                    CUFFT_INVALID_VALUE,
                    "dstPointer and srcPointer are one descriptor, and must differ"
                );
                let ((order, source), target) = (copied("srcPointer", from)?, read("dstPointer", to)?);
                require!(
                    !matches!(spread.division, Division::Batch),
                    CUFFT_NOT_SUPPORTED,
                    "a batch is never shuffled, and NVIDIA's library would copy nothing\n  help: copy each part with cudaMemcpy"
                );
                require!(
                    matches!(spread.division, Division::Line { .. })
                        || target.format() == CUFFT_XT_FORMAT_INPLACE,
                    CUFFT_INTERNAL_ERROR,
                    "dstPointer has the format {}, and a copy between descriptors is to INPLACE (2)",
                    target.format()
                );
                let natural = order_of(&target, CUFFT_XT_FORMAT_INPLACE)?;
                in_step(&plan.devices, stream, || {
                    with_room(order, stream, |whole| {
                        source.copy(order, Toward::Whole, whole, stream)?;
                        target.copy(natural, Toward::Parts, whole, stream)
                    })
                })?;
                target.set_format(CUFFT_XT_FORMAT_INPLACE)
            }
            _ => Err(Error::new(
                CUFFT_INVALID_VALUE,
                format_args!("type is {kind}, which is no cufftXtCopyType"),
            )),
        }
    }

    /// With a stream it is work on that. With none it is done when it returns.
    pub(crate) fn cufftXtExecDescriptor(
        &self,
        handle: cufftHandle,
        input: Out<cudaLibXtDesc>,
        output: Out<cudaLibXtDesc>,
        direction: c_int,
    ) -> Result {
        let plan = PLANS.get(handle)?;
        let plan = plan.lock();
        let (spread, stream, is_in_place) =
            (plan.spread()?, plan.stream, input.address() == output.address());
        require!(
            !input.is_null() && !output.is_null(),
            CUFFT_INVALID_PLAN,
            "input or output is null, and must not be"
        );
        let kind = spread.shape.types.kind;
        let direction = direction_of(kind, direction)?;
        let (input, output) = (
            Descriptor::read("input", input, &plan.devices)?,
            Descriptor::read("output", output, &plan.devices)?,
        );
        let (formats, left) = match spread.division {
            Division::Batch if is_in_place => ([CUFFT_XT_FORMAT_INPLACE; 2], output.format()),
            Division::Batch => ([CUFFT_XT_FORMAT_INPUT, CUFFT_XT_FORMAT_OUTPUT], output.format()),
            _ => {
                let after = spread.after(input.format())?;
                require!(
                    is_in_place || matches!(spread.division, Division::Line { .. }),
                    CUFFT_EXEC_FAILED,
                    "input and output differ, and one transform of several dimensions must be in place"
                );
                ([input.format(), after], after)
            }
        };
        let (before, after) = (spread.order(formats[0])?, spread.order(formats[1])?);
        input.has_room_for(before).and_then(|()| output.has_room_for(after))?;
        plan.has_work_areas("cufftXtSetWorkArea")?;

        let transform = |from, to| {
            input.copy(before, Toward::Whole, from, stream)?;
            plan.transform(self.name, [Address(from), Address(to)], direction)?;
            if kind == Kind::ToReal && !is_in_place {
                input.copy(before, Toward::Parts, from, stream)?;
            }
            output.copy(after, Toward::Parts, to, stream)
        };
        let queue = || {
            with_room(before, stream, |from| {
                if is_in_place {
                    transform(from, from)
                } else {
                    with_room(after, stream, |to| transform(from, to))
                }
            })
        };
        if stream == Stream::default() {
            in_step(&plan.devices, stream, queue)
        } else {
            stream.in_its_context(queue)
        }?;
        output.set_format(left)
    }
}

macro_rules! typed {
    ($($name:ident($($given:ident)?) $types:ident $direction:expr;)*) => {
        impl Api {$(
            pub(crate) fn $name(
                &self, handle: cufftHandle, input: Out<cudaLibXtDesc>, output: Out<cudaLibXtDesc> $(, $given: c_int)?
            ) -> Result {
                let types = PLANS.get(handle)?.lock().work()?.shape.types;
                require!(types == Types::named($types)?, CUFFT_INVALID_PLAN, "the plan's type is not {}", stringify!($types));
                self.cufftXtExecDescriptor(handle, input, output, $direction)
            }
        )*}
    };
}

typed! {
    cufftXtExecDescriptorC2C(direction) CUFFT_C2C direction;
    cufftXtExecDescriptorZ2Z(direction) CUFFT_Z2Z direction;
    cufftXtExecDescriptorR2C() CUFFT_R2C CUFFT_FORWARD;
    cufftXtExecDescriptorD2Z() CUFFT_D2Z CUFFT_FORWARD;
    cufftXtExecDescriptorC2R() CUFFT_C2R CUFFT_INVERSE as c_int;
    cufftXtExecDescriptorZ2D() CUFFT_Z2D CUFFT_INVERSE as c_int;
}
