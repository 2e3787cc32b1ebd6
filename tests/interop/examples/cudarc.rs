//! Launches on a stream and a buffer that cudarc owns, then lends cudarc a buffer in return.
//!
//!     cargo build --example cudarc
//!     target/debug/examples/cudarc                     # on a GPU
//!     anywarp run -- target/debug/examples/cudarc      # on the CPU

use std::error::Error;

use anywarp::{Buffer, Device, Queue, Stream};
use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut, result};

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    // Both libraries use the device's primary context, so each one's handles are valid in the other.
    let (theirs, device) = (CudaContext::new(0)?.new_stream()?, Device::new()?);
    let mut their_y = theirs.clone_htod(&[10f32, 20.0, 30.0])?;

    let module = device.load(include_str!("../../../crates/anywarp/examples/saxpy.ptx"))?;
    // SAFETY: the kernel touches `n` elements of `x` and `y`, and the launch below passes their length.
    let saxpy = unsafe { module.kernel::<(f32, &Buffer<f32>, &mut Buffer<f32>, u32)>("saxpy") }?;
    let mut x = device.upload(&[1.0, 2.0, 3.0])?;
    // SAFETY: `theirs` is declared first, so it is dropped last.
    let stream = unsafe { Stream::from_raw(&device, theirs.cu_stream().cast()) }?;
    {
        let (address, _in_use) = their_y.device_ptr_mut(&theirs);
        // SAFETY: the slice outlives this block, and cudarc uses it only on the same stream.
        let mut y = unsafe { Buffer::from_raw(&device, address, 3) }?;
        stream.launch(&saxpy, saxpy.shape_for(3), (2.0, &x, &mut y, 3))?;
    }
    assert_eq!(theirs.clone_dtoh(&their_y)?, [12.0, 24.0, 36.0]);

    let (from, _in_use) = their_y.device_ptr(&theirs);
    // SAFETY: both sides hold 12 bytes and outlive the copy.
    stream.lend(&mut x, |stream, to| unsafe { result::memcpy_dtod_async(to, from, 12, stream.cast()) })??;
    assert_eq!(x.to_vec()?, [12.0, 24.0, 36.0]);
    println!("cudarc and anywarp shared a stream and two buffers on {device}");
    Ok(())
}
