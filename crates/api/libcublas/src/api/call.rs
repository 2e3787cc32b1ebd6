//! One call of a routine: its scalars and results in either pointer mode, and the way to its stream.

use std::sync::{Arc, OnceLock};

use anywarp_library::{Access, Running, Stream, context};

use super::argument::Scheme;
use super::handle::{Setting, state};
use super::prelude::*;
use super::routines::Types;
use crate::math::Done;
use crate::memory::Value;

/// Gives outputs for inputs. `None` leaves an output as it was.
type Formula = fn(&[Value]) -> Vec<Option<Value>>;

pub(super) struct Call {
    pub(super) name: &'static str,
    pub(super) stream: Stream,
    /// Whether scalars and results are in device memory.
    pub(super) on_device: bool,
    pub(super) math: cublasMath_t,
    pub(super) types: Types,
    /// The type of its indices, which is wider for a `_64` form.
    pub(super) integer: Kind,
}

impl Call {
    pub(super) fn new(
        name: &'static str,
        handle: cublasHandle_t,
        types: Types,
        integer: Kind,
    ) -> Result<Self> {
        let state = state(handle, |it| *it)?;
        let (on_device, math) = (state[Setting::PointerMode] != 0, state[Setting::MathMode] as cublasMath_t);
        Ok(Self { name, stream: state.stream, on_device, math, types, integer })
    }

    /// A vector or a matrix of the routine's type.
    pub(super) fn data(&self, pointer: Arg, step: Arg) -> Data {
        Data::new(pointer, step, self.types.input)
    }

    pub(super) fn output(&self, pointer: Arg, step: Arg) -> Data {
        Data::new(pointer, step, self.types.output)
    }

    pub(super) fn packed(&self, pointer: Arg) -> Data {
        Data { scheme: Scheme::Packed, ..self.data(pointer, Arg::ONE) }
    }

    pub(super) fn scalar(&self, pointer: Arg, kind: Kind) -> Result<Scalar> {
        Ok(if self.on_device {
            Scalar::OnDevice(pointer.required()?.array(kind, 1))
        } else {
            Scalar::Known(pointer.read(kind)?)
        })
    }

    /// `alpha` and `beta`.
    pub(super) fn scalars(&self, [alpha, beta]: [Arg; 2], kind: Kind) -> Result<[Scalar; 2]> {
        Ok([self.scalar(alpha, kind)?, self.scalar(beta, kind)?])
    }

    pub(super) fn enqueue(&self, run: impl Fn(&Running<'_>) -> Done + Send + Sync + 'static) -> Result {
        self.enqueue_boxed(Box::new(run))
    }

    /// The same, unless `output` is empty.
    pub(super) fn enqueue_for(
        &self,
        output: Operand,
        run: impl Fn(&Running<'_>) -> Done + Send + Sync + 'static,
    ) -> Result {
        if output.shape.is_empty() || output.count == 0 { Ok(()) } else { self.enqueue(run) }
    }

    /// Apart, so that it is compiled once.
    fn enqueue_boxed(&self, run: Box<dyn Fn(&Running<'_>) -> Done + Send + Sync>) -> Result {
        Ok(context()?.enqueue(self.stream.raw(), self.name, &[], run)?)
    }

    /// Gives the caller what `run` finds. For the host, that means waiting for it.
    pub(super) fn reduce(
        &self,
        result: Arg,
        kind: Kind,
        run: impl Fn(&Running<'_>) -> Done<Value> + Send + Sync + 'static,
    ) -> Result {
        let place = result.required()?.array(kind, 1);
        if self.on_device {
            return self.enqueue(move |device| put(device, place, run(device)?));
        }
        let found = Arc::new(OnceLock::new());
        let slot = Arc::clone(&found);
        self.enqueue(move |device| run(device).map(|value| _ = slot.set(value)))?;
        // SAFETY: the call takes only a handle, which the driver looks up.
        if let Err(error) = unsafe { context()?.cuStreamSynchronize(self.stream.raw()) } {
            let captured = error.code() == anywarp_sys::driver::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
            let advice = "a result for the host cannot be captured: use CUBLAS_POINTER_MODE_DEVICE";
            return Err(if captured {
                Error::new(CUBLAS_STATUS_INTERNAL_ERROR, advice)
            } else {
                error.into()
            });
        }
        result.write(
            kind,
            *found.get().ok_or_else(|| Error::new(CUBLAS_STATUS_EXECUTION_FAILED, "its work did not run"))?,
        )
    }

    /// Applies `formula` to scalars: at once on the host, and as work on the device.
    pub(super) fn evaluate(
        &self,
        inputs: &[(Arg, Kind)],
        outputs: &[(Arg, Kind)],
        formula: Formula,
    ) -> Result {
        let inputs: Vec<_> = inputs.iter().map(|&(it, kind)| self.scalar(it, kind)).collect::<Result<_>>()?;
        let places: Vec<_> =
            outputs.iter().map(|(it, kind)| Ok(it.required()?.array(*kind, 1))).collect::<Result<_>>()?;
        if let Some(known) = inputs.iter().map(|it| it.known()).collect::<Option<Vec<_>>>() {
            let mut results = outputs.iter().zip(formula(&known));
            return results
                .try_for_each(|((place, kind), value)| value.map_or(Ok(()), |it| place.write(*kind, it)));
        }
        self.enqueue(move |device| {
            let values: Vec<_> = inputs.iter().map(|it| it.get(device)).collect::<Done<_>>()?;
            let mut results = places.iter().zip(formula(&values));
            results.try_for_each(|(place, value)| value.map_or(Ok(()), |it| put(device, *place, it)))
        })
    }
}

fn put(device: &Running<'_>, place: Operand, value: Value) -> Done {
    place.one(device, Access::Write).map(|view| view.set(&[value]))
}
