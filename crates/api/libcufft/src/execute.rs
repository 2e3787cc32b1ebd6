//! Running a plan, as work on its stream.

use anywarp_library::sys::cufft::*;
use anywarp_library::{Access, Address, Region, Result, Running, context, require};
use half::{bf16, f16};
use rustfft::FftDirection;

use crate::Api;
use crate::layout::{Array, Layout};
use crate::plan::{PLANS, Plan};
use crate::shape::{Kind, Precision, Shape};
use crate::transform::Transform;

/// A shape with its tables. 16-bit numbers are transformed as `f32`.
pub(crate) struct Work {
    pub shape: Shape,
    single: Transform<f32>,
    double: Transform<f64>,
}

/// A packed array of our own.
struct Staged(Vec<f64>, Layout);

impl Staged {
    /// With the sizes of `like`, and elements `scale` times as large.
    fn new(like: Layout, scale: usize) -> Self {
        let layout = Layout::packed(like.sizes, like.sizes[3], like.element * scale);
        Self(vec![0.0; layout.extent().div_ceil(size_of::<f64>())], layout)
    }

    fn array(&mut self) -> Array {
        Array { start: self.0.as_mut_ptr().cast(), layout: self.1 }
    }
}

/// Converts each number of `from`, which has the sizes of `to`.
///
/// # Safety
/// The arrays must be valid, and made of these numbers.
unsafe fn convert<A: Copy, B>(from: Array, to: Array, convert: impl Fn(A) -> B) {
    for (source, target) in from.layout.offsets().zip(to.layout.offsets()) {
        for part in 0..from.layout.element / size_of::<A>() {
            // SAFETY: both places are within elements.
            unsafe {
                let value = from.start.add(source).cast::<A>().add(part).read();
                to.start.add(target).cast::<B>().add(part).write(convert(value));
            }
        }
    }
}

impl Work {
    pub(crate) fn new(shape: Shape) -> Self {
        Self { shape, single: Transform::new(shape.sizes), double: Transform::new(shape.sizes) }
    }

    /// # Safety
    /// The arrays must be valid and aligned, with this shape's layouts.
    unsafe fn run(&self, running: &Running<'_>, direction: FftDirection, mut input: Array, output: Array) {
        let (kind, precision) = (self.shape.types.kind, self.shape.types.precision);
        let mut copy;
        // SAFETY: the caller vouches for its arrays, and the staged ones are made to their sizes.
        unsafe {
            if let Precision::Half | Precision::BFloat = precision {
                let is_half = precision == Precision::Half;
                let widen =
                    |it| if is_half { f16::from_bits(it).to_f32() } else { bf16::from_bits(it).to_f32() };
                let narrow =
                    |it| if is_half { f16::from_f32(it).to_bits() } else { bf16::from_f32(it).to_bits() };
                let (mut from, mut to) = (Staged::new(input.layout, 2), Staged::new(output.layout, 2));
                convert(input, from.array(), widen);
                self.single.run(running, kind, direction, from.array(), to.array());
                return convert(to.array(), output, narrow);
            }
            if input.overlaps(&output) && !input.has_the_rows_of(&output) {
                copy = Staged::new(input.layout, 1);
                convert(input, copy.array(), |bits: u32| bits);
                input = copy.array();
            }
            match precision {
                Precision::Double => self.double.run(running, kind, direction, input, output),
                _ => self.single.run(running, kind, direction, input, output),
            }
        }
    }
}

/// The array whose regions, at these offsets, start at the index `first`.
fn array(running: &Running<'_>, first: usize, offsets: &[usize], layout: Layout) -> Array {
    let start = running.pointer::<u8>(first);
    let is_in_step = |(index, &offset)| running.pointer::<u8>(first + index) == start.wrapping_add(offset);
    assert!(offsets.iter().enumerate().all(is_in_step), "an array lies in more than one allocation");
    Array { start, layout }
}

pub(crate) fn direction_of(kind: Kind, direction: c_int) -> Result<FftDirection> {
    let (allowed, rule) = match kind {
        Kind::Complex => {
            (direction.unsigned_abs() == 1, "it must be CUFFT_FORWARD (-1) or CUFFT_INVERSE (1)")
        }
        Kind::FromReal => (direction == CUFFT_FORWARD, "a plan from real to complex only goes forward (-1)"),
        Kind::ToReal => {
            (direction == CUFFT_INVERSE as c_int, "a plan from complex to real only goes back (1)")
        }
    };
    require!(allowed, CUFFT_INVALID_VALUE, "the direction is {direction}, and {rule}");
    Ok(if direction == CUFFT_FORWARD { FftDirection::Forward } else { FftDirection::Inverse })
}

impl Api {
    /// As on a GPU, the plan alone says what is transformed, whichever function is called.
    pub(crate) fn cufftXtExec(
        &self,
        handle: cufftHandle,
        input: Address,
        output: Address,
        direction: c_int,
    ) -> Result {
        let plan = PLANS.get(handle)?;
        let plan = plan.lock();
        let types = plan.work()?.shape.types;
        require!(
            plan.devices.is_empty(),
            plan.spread()?.unsuitable(),
            "the plan is for several devices\n  help: give descriptors to cufftXtExecDescriptor"
        );
        let direction = direction_of(types.kind, direction)?;
        for (name, Address(address)) in [("idata", input), ("odata", output)] {
            require!(
                address % types.complex() as u64 == 0,
                CUFFT_INVALID_VALUE,
                "{name} is {address:#x}, and must be aligned to {} bytes, the size of a complex number",
                types.complex()
            );
        }
        require!(output.0 != 0, CUFFT_EXEC_FAILED, "odata is null");
        plan.has_work_areas("cufftSetWorkArea")?;
        plan.transform(self.name, [input, output], direction)
    }
}

impl Plan {
    /// Queues its work, under the name of the call. The arrays must be aligned.
    pub(crate) fn transform(
        &self,
        name: &str,
        [input, output]: [Address; 2],
        direction: FftDirection,
    ) -> Result {
        let work = self.work()?.clone();
        let layouts = work.shape.layouts(input == output);
        let theirs = [(input, layouts[0]), (output, layouts[1])];
        let [(input, from), (output, to)] = [0, 1].map(|side| match &self.movers[side] {
            Some(mover) => (Address(mover.packed.address), mover.layout),
            None => theirs[side],
        });
        let call_back = |side: usize| {
            let (Address(array), layout) = theirs[side];
            self.movers[side].as_ref().map_or(Ok(()), |it| it.launch(self.stream, array, layout))
        };
        let reading = if work.shape.types.kind == Kind::ToReal { Access::ReadWrite } else { Access::Read };
        let (read_at, mut regions): (Vec<_>, Vec<_>) =
            from.regions("idata", reading, input.0).into_iter().unzip();
        let (written_at, written): (Vec<_>, Vec<_>) =
            to.regions("odata", Access::Write, output.0).into_iter().unzip();
        regions.extend(written);
        if let ([], &[area @ 1..=u64::MAX]) = (&self.devices[..], &self.work_areas[..]) {
            regions.push(Region::new("the work area", Access::Write, area, work.shape.work_size() as u64));
        }
        let driver = context()?;
        call_back(0)?;
        driver.enqueue(self.stream.raw(), name, &regions, move |running| {
            let (input, output) =
                (array(running, 0, &read_at, from), array(running, read_at.len(), &written_at, to));
            // SAFETY: the regions cover both arrays, and the host's pointers are aligned as the addresses are.
            unsafe { work.run(running, direction, input, output) };
            Ok(())
        })?;
        call_back(1)
    }
}

macro_rules! typed {
    ($($name:ident($($given:ident)?) $direction:expr;)*) => {
        impl Api {$(
            pub(crate) fn $name(&self, plan: cufftHandle, input: Address, output: Address $(, $given: c_int)?) -> Result {
                self.cufftXtExec(plan, input, output, $direction)
            }
        )*}
    };
}

typed! {
    cufftExecC2C(direction) direction;
    cufftExecZ2Z(direction) direction;
    cufftExecR2C() CUFFT_FORWARD;
    cufftExecD2Z() CUFFT_FORWARD;
    cufftExecC2R() CUFFT_INVERSE as c_int;
    cufftExecZ2D() CUFFT_INVERSE as c_int;
}
