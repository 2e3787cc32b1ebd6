//! Plans: making them, their sizes and their settings.

use std::sync::Arc;

use anywarp_library::sys::cufft::*;
use anywarp_library::{Address, Error, Handles, In, Out, Result, Stream, context, require};
use parking_lot::Mutex;

use crate::Api;
use crate::callback::{Callbacks, Mover, movers};
use crate::execute::Work;
use crate::shape::{Shape, Side, Types};
use crate::spread::Spread;

pub(crate) static PLANS: Handles<Mutex<Plan>> = Handles::new("cuFFT plan", CUFFT_INVALID_PLAN);

#[derive(Default)]
pub(crate) struct Plan {
    work: Option<Arc<Work>>,
    pub stream: Stream,
    /// Whether the program has taken it upon itself to give a work area.
    pub is_manual: bool,
    /// Those that it gave, one for each device.
    pub work_areas: Vec<u64>,
    /// Empty unless it is for several.
    pub devices: Vec<c_int>,
    is_patient: bool,
    pub callbacks: Callbacks,
    /// Those, once the plan is made: for its input, and for its output.
    pub movers: [Option<Mover>; 2],
}

impl Plan {
    pub(crate) fn work(&self) -> Result<&Arc<Work>> {
        let why = "the plan has been created, but not yet made with cufftMakePlan1d or its like";
        self.work.as_ref().ok_or_else(|| Error::new(CUFFT_INVALID_PLAN, why))
    }

    pub(crate) fn spread(&self) -> Result<Spread> {
        let shape = self.work()?.shape;
        require!(
            !self.devices.is_empty(),
            CUFFT_INVALID_PLAN,
            "the plan is for one device, and descriptors are for several\n  help: call cufftXtSetGPUs before making it"
        );
        Spread::new(shape, self.devices.len())
    }

    /// One for each device.
    fn work_sizes(&self, shape: Shape) -> Result<Vec<usize>> {
        if self.devices.is_empty() {
            Ok(vec![shape.work_size()])
        } else {
            Spread::new(shape, self.devices.len())?.work_sizes()
        }
    }

    /// `setter` is the function that gives it some.
    pub(crate) fn has_work_areas(&self, setter: &str) -> Result {
        if !self.is_manual {
            return Ok(());
        }
        for (part, size) in self.work_sizes(self.work()?.shape)?.into_iter().enumerate() {
            require!(
                size == 0 || self.work_areas.get(part).is_some_and(|&area| area != 0),
                CUFFT_NO_WORKSPACE,
                "the plan needs a work area of {size} bytes, and allocates none\n  help: give it one with {setter}"
            );
        }
        Ok(())
    }

    /// Gives the sizes of its work areas.
    fn make(&mut self, shape: Result<Shape>) -> Result<Vec<usize>> {
        require!(
            self.work.is_none(),
            CUFFT_INVALID_PLAN,
            "the plan has been made already, and can be only once"
        );
        let shape = shape?;
        let (driver, sizes, mut device, mut memory) = (context()?, self.work_sizes(shape)?, 0, 0);
        // SAFETY: both pointers are to locals of the right types.
        unsafe {
            driver.cuCtxGetDevice(&mut device).and_then(|()| driver.cuDeviceTotalMem_v2(&mut memory, device))
        }?;
        require!(
            self.is_manual || sizes[0] <= memory,
            CUFFT_INTERNAL_ERROR,
            "the plan needs a work area of {} bytes, and the device has {memory}",
            sizes[0]
        );
        let movers = movers(&self.callbacks, &shape)?;
        require!(
            self.devices.is_empty() || movers.iter().all(Option::is_none),
            CUFFT_NOT_SUPPORTED,
            "callbacks in a plan for several devices are not implemented on the CPU device"
        );
        self.movers = movers;
        self.work = Some(Arc::new(Work::new(shape)));
        Ok(sizes)
    }
}

fn create(handle: Out<cufftHandle>, shape: Result<Shape>) -> Result {
    handle.required("plan")?.write(0)?;
    let mut plan = Plan::default();
    plan.make(shape)?;
    handle.write(PLANS.insert(Mutex::new(plan)))
}

fn make(handle: cufftHandle, shape: Result<Shape>, size: Out<usize>) -> Result {
    let plan = PLANS.get(handle)?;
    size.required("workSize")?.write_array(&plan.lock().make(shape)?)
}

fn estimate(shape: Result<Shape>, size: Out<usize>) -> Result {
    size.required("workSize")?.write(shape?.work_size())
}

fn measure(handle: cufftHandle, shape: Result<Shape>, size: Out<usize>) -> Result {
    let plan = PLANS.get(handle)?;
    size.required("workSize")?.write_array(&plan.lock().work_sizes(shape?)?)
}

/// Each way to describe a transform, and the functions that take it: to create and make a plan, to make one, to estimate
/// its work area without a plan, and to do so with one.
macro_rules! planners {
    ($([$($create:ident)?, $make:ident, $($estimate:ident)?, $measure:ident] $parameters:tt $last:tt => $shape:expr;)*) => {
        impl Api {$(
            $(planners!(@ $create [plan: Out<cufftHandle>] $parameters [] $last => create(plan, $shape));)?
            planners!(@ $make [plan: cufftHandle] $parameters [size: Out<usize>] $last => make(plan, $shape, size));
            $(planners!(@ $estimate [] $parameters [size: Out<usize>] $last => estimate($shape, size));)?
            planners!(@ $measure [plan: cufftHandle] $parameters [size: Out<usize>] $last => measure(plan, $shape, size));
        )*}
    };
    (@ $name:ident [$($plan:ident: $handle:ty)?] ($($arg:ident: $ty:ty),*) [$($size:ident: $out:ty)?] [$($last:ident: $end:ty)?] => $body:expr) => {
        pub(crate) fn $name(&self, $($plan: $handle,)? $($arg: $ty,)* $($size: $out,)? $($last: $end)?) -> Result {
            $body
        }
    };
}

fn packed(types: cufftType, n: &[c_int], batch: c_int) -> Result<Shape> {
    Shape::packed(Types::named(types)?, &Vec::from_iter(n.iter().map(|&size| size.into())), batch.into())
}

fn side<T>(embed: In<T>, stride: T, distance: T) -> Side<T> {
    Side { embed, stride, distance }
}

planners! {
    [cufftPlan1d, cufftMakePlan1d, cufftEstimate1d, cufftGetSize1d]
    (nx: c_int, types: cufftType, batch: c_int) [] => packed(types, &[nx], batch);

    [cufftPlan2d, cufftMakePlan2d, cufftEstimate2d, cufftGetSize2d]
    (nx: c_int, ny: c_int, types: cufftType) [] => packed(types, &[nx, ny], 1);

    [cufftPlan3d, cufftMakePlan3d, cufftEstimate3d, cufftGetSize3d]
    (nx: c_int, ny: c_int, nz: c_int, types: cufftType) [] => packed(types, &[nx, ny, nz], 1);

    [cufftPlanMany, cufftMakePlanMany, cufftEstimateMany, cufftGetSizeMany]
    (rank: c_int, n: In<c_int>, inembed: In<c_int>, istride: c_int, idist: c_int, onembed: In<c_int>, ostride: c_int,
     odist: c_int, types: cufftType, batch: c_int) []
    => Types::named(types).and_then(|types| {
        Shape::many(types, rank, n, [side(inembed, istride, idist), side(onembed, ostride, odist)], batch)
    });

    [, cufftMakePlanMany64, , cufftGetSizeMany64]
    (rank: c_int, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, onembed: In<i64>, ostride: i64, odist: i64,
     types: cufftType, batch: i64) []
    => Types::named(types).and_then(|types| {
        Shape::many(types, rank, n, [side(inembed, istride, idist), side(onembed, ostride, odist)], batch)
    });

    [, cufftXtMakePlanMany, , cufftXtGetSizeMany]
    (rank: c_int, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, input: cudaDataType, onembed: In<i64>,
     ostride: i64, odist: i64, output: cudaDataType, batch: i64) [execution: cudaDataType]
    => Types::between(input, output, execution).and_then(|types| {
        Shape::many(types, rank, n, [side(inembed, istride, idist), side(onembed, ostride, odist)], batch)
    });
}

/// The plan, if `property` is the one that it has.
fn with_property(handle: cufftHandle, property: cufftProperty) -> Result<Arc<Mutex<Plan>>> {
    let plan = PLANS.get(handle)?;
    require!(
        property != NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS,
        CUFFT_NOT_SUPPORTED,
        "the number of host threads cannot be chosen"
    );
    require!(
        property == NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT,
        CUFFT_INVALID_VALUE,
        "property is {property}, which is no cufftProperty"
    );
    Ok(plan)
}

impl Api {
    pub(crate) fn cufftCreate(&self, handle: Out<cufftHandle>) -> Result {
        let handle = handle.required("handle")?;
        context().and_then(|_| handle.write(PLANS.insert(Mutex::default())))
    }

    /// Work that is queued or captured keeps what it needs.
    pub(crate) fn cufftDestroy(&self, handle: cufftHandle) -> Result {
        if handle == CUFFT_PLAN_NULL { Ok(()) } else { PLANS.remove(handle).map(drop) }
    }

    pub(crate) fn cufftGetSize(&self, handle: cufftHandle, size: Out<usize>) -> Result {
        let shape = PLANS.get(handle)?.lock().work()?.shape;
        measure(handle, Ok(shape), size)
    }

    pub(crate) fn cufftSetStream(&self, handle: cufftHandle, stream: cudaStream_t) -> Result {
        PLANS.get(handle).map(|plan| plan.lock().stream = stream.into())
    }

    pub(crate) fn cufftSetWorkArea(&self, handle: cufftHandle, area: Address) -> Result {
        PLANS.get(handle).map(|plan| plan.lock().work_areas = vec![area.0])
    }

    /// A plan that has been made has its work area already.
    pub(crate) fn cufftSetAutoAllocation(&self, handle: cufftHandle, automatic: c_int) -> Result {
        let plan = PLANS.get(handle)?;
        let mut plan = plan.lock();
        if plan.work.is_none() {
            plan.is_manual = automatic == 0;
        }
        Ok(())
    }

    pub(crate) fn cufftXtSetWorkAreaPolicy(
        &self,
        handle: cufftHandle,
        policy: cufftXtWorkAreaPolicy,
        size: Out<usize>,
    ) -> Result {
        let plan = PLANS.get(handle)?;
        let plan = plan.lock();
        let shape = plan.work()?.shape;
        require!(plan.devices.is_empty(), CUFFT_INVALID_PLAN, "a plan for several devices has no policy");
        require!(
            ![CUFFT_WORKAREA_USER, CUFFT_WORKAREA_PERFORMANCE].contains(&policy),
            CUFFT_INVALID_PLAN,
            "policy is {policy}, and must be CUFFT_WORKAREA_MINIMAL"
        );
        if size.is_null() { Ok(()) } else { size.write(shape.work_size()) }
    }

    pub(crate) fn cufftSetPlanPropertyInt64(
        &self,
        handle: cufftHandle,
        property: cufftProperty,
        value: i64,
    ) -> Result {
        let plan = with_property(handle, property)?;
        let mut plan = plan.lock();
        require!(
            plan.work.is_none(),
            CUFFT_NOT_SUPPORTED,
            "the plan has been made, and a property must be set before that"
        );
        plan.is_patient = value != 0;
        Ok(())
    }

    pub(crate) fn cufftResetPlanProperty(&self, handle: cufftHandle, property: cufftProperty) -> Result {
        self.cufftSetPlanPropertyInt64(handle, property, 0)
    }

    pub(crate) fn cufftGetPlanPropertyInt64(
        &self,
        handle: cufftHandle,
        property: cufftProperty,
        value: Out<i64>,
    ) -> Result {
        value.write(with_property(handle, property)?.lock().is_patient.into())
    }

    pub(crate) fn cufftXtSetCallback(
        &self,
        handle: cufftHandle,
        _: Address,
        kind: cufftXtCallbackType,
        _: Address,
    ) -> Result {
        self.cufftXtClearCallback(handle, kind)
    }

    pub(crate) fn cufftXtClearCallback(&self, handle: cufftHandle, _: cufftXtCallbackType) -> Result {
        PLANS.get(handle)?;
        Err(Error::new(
            CUFFT_NOT_IMPLEMENTED,
            "only NVIDIA's static library has callbacks by address\n  help: use cufftXtSetJITCallback",
        ))
    }
}
