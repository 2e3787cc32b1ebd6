//! The arguments of a launch on one device.

use std::time::Duration;

use anyhow::Result;
use anywarp::{Buffer, Device, Dynamic, Kernel, Parameter, Queue, Shape, Stream, Value};

use super::argument::Argument;
use crate::array::{Array, with_type};

/// A buffer whose type is known only at run time.
trait AnyBuffer {
    fn argument(&mut self) -> anywarp::Argument<'_>;
    fn set(&mut self, bytes: &[u8]) -> anywarp::Result<()>;
    fn bytes(&self) -> anywarp::Result<Vec<u8>>;
}

impl<T: Value> AnyBuffer for Buffer<T> {
    /// Always writable: many kernels leave `const` off what they only read, and the file is not changed.
    fn argument(&mut self) -> anywarp::Argument<'_> {
        anywarp::Argument::write(self)
    }

    fn set(&mut self, bytes: &[u8]) -> anywarp::Result<()> {
        self.write(&bytemuck::pod_collect_to_vec(bytes))
    }

    fn bytes(&self) -> anywarp::Result<Vec<u8>> {
        Ok(bytemuck::cast_slice(&self.to_vec()?).to_vec())
    }
}

/// A byte of a structure. It fits a pointer to any structure, and to no number.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct Record(u8);

impl Value for Record {}

pub struct Launcher<'a> {
    kernel: &'a Kernel<Dynamic>,
    shape: Shape,
    stream: Stream,
    arguments: &'a [Argument],
    /// One for each argument, and empty unless that is a buffer.
    buffers: Vec<Box<dyn AnyBuffer>>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        device: &Device,
        kernel: &'a Kernel<Dynamic>,
        shape: Shape,
        arguments: &'a [Argument],
    ) -> Result<Self> {
        fn allocate<T: Value>(device: &Device, bytes: usize) -> Result<Box<dyn AnyBuffer>> {
            Ok(Box::new(device.zeros::<T>(bytes / size_of::<T>())?))
        }
        let buffer = |(argument, parameter): (&Argument, &Parameter)| {
            let (scalar, bytes) = match argument {
                Argument::Buffer(array, _) => (array.element.scalar, array.bytes.len()),
                _ => (parameter.scalar().or(Some(anywarp::Scalar::U8)), 0),
            };
            with_type!(scalar, T => allocate::<T>(device, bytes), _ => allocate::<Record>(device, bytes))
        };
        let buffers =
            arguments.iter().zip(kernel.declaration().parameters()).map(buffer).collect::<Result<_>>()?;
        Ok(Self { kernel, shape, stream: device.stream()?, arguments, buffers })
    }

    /// Runs the kernel on the arguments as they were given, and returns its time.
    pub fn run(&mut self) -> Result<Duration> {
        let mut passed = Vec::new();
        for (argument, buffer) in self.arguments.iter().zip(&mut self.buffers) {
            passed.push(match argument {
                Argument::Number(scalar, bytes) => with_type!(
                    Some(*scalar),
                    T => anywarp::Argument::value(bytemuck::pod_read_unaligned::<T>(bytes)),
                    _ => anywarp::Argument::bytes(bytes)
                ),
                Argument::Struct(bytes) => anywarp::Argument::bytes(bytes),
                Argument::Null => buffer.argument(),
                Argument::Buffer(array, _) => buffer.set(&array.bytes).map(|()| buffer.argument())?,
            });
        }
        let start = self.stream.event()?;
        self.stream.launch(self.kernel, self.shape, &passed[..])?;
        let end = self.stream.event();
        self.stream.synchronize()?;
        Ok(end?.since(&start)?)
    }

    /// What the outputs hold now.
    pub fn outputs(&self) -> Result<Vec<Array>> {
        let mut outputs = Vec::new();
        for (argument, buffer) in self.arguments.iter().zip(&self.buffers) {
            if let Argument::Buffer(Array { element, shape, .. }, Some(_)) = argument {
                outputs.push(Array {
                    element: element.clone(),
                    shape: shape.clone(),
                    bytes: buffer.bytes()?,
                });
            }
        }
        Ok(outputs)
    }
}
