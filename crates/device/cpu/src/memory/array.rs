//! CUDA arrays. Their texels lie in device memory, row after row with no padding.

use std::sync::Arc;

use anywarp_ir::texture::{Format, Number};
use anywarp_sys::driver::*;

use super::{Kind, Place, Side};
use crate::attributes::texture_limits as limits;
use crate::{Context, Handle, Platform, Result, capture, ensure, process};

/// A `CUarray`.
pub struct Array {
    /// Its handle.
    pub handle: Handle,
    /// What it was made from.
    pub shape: CUDA_ARRAY3D_DESCRIPTOR,
    pub(super) format: Format,
    pub(super) address: u64,
    context: Handle,
}

pub(super) fn texel_format(format: CUarray_format, channels: u32) -> Result<Format> {
    let (number, bytes) = match format {
        CU_AD_FORMAT_UNSIGNED_INT8 => (Number::Unsigned, 1),
        CU_AD_FORMAT_UNSIGNED_INT16 => (Number::Unsigned, 2),
        CU_AD_FORMAT_UNSIGNED_INT32 => (Number::Unsigned, 4),
        CU_AD_FORMAT_SIGNED_INT8 => (Number::Signed, 1),
        CU_AD_FORMAT_SIGNED_INT16 => (Number::Signed, 2),
        CU_AD_FORMAT_SIGNED_INT32 => (Number::Signed, 4),
        CU_AD_FORMAT_HALF => (Number::Float, 2),
        CU_AD_FORMAT_FLOAT => (Number::Float, 4),
        0x50..=0xff => refuse!(
            CUDA_ERROR_NOT_SUPPORTED,
            "array format {format:#x} is not supported: the CPU device has only the plain integer and float formats"
        ),
        _ => refuse!(CUDA_ERROR_INVALID_VALUE, "{format:#x} is not a CUarray_format"),
    };
    if !matches!(channels, 1 | 2 | 4) {
        refuse!(CUDA_ERROR_INVALID_VALUE, "a texel has 1, 2 or 4 channels, not {channels}");
    }
    Ok(Format { number, bytes, channels: channels as u8 })
}

fn check_shape(shape: &CUDA_ARRAY3D_DESCRIPTOR) -> Result {
    let (size, has) = ([shape.Width, shape.Height, shape.Depth], |flag| shape.Flags & flag != 0);
    ensure(shape.Flags < 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE)?;
    if shape.Flags >= CUDA_ARRAY3D_DEPTH_TEXTURE {
        refuse!(
            CUDA_ERROR_NOT_SUPPORTED,
            "sparse, deferred, depth, colour and video arrays are not supported"
        );
    }
    let ([width, height, depth], layered) = (size, has(CUDA_ARRAY3D_LAYERED));
    let within = |limit: [usize; 3]| (0..3).all(|axis| size[axis] <= limit[axis]);
    let (what, limit, formed) = match size {
        _ if has(CUDA_ARRAY3D_TEXTURE_GATHER) => {
            ("a 2D array for gathering", limits::GATHER, height > 0 && !layered && !has(CUDA_ARRAY3D_CUBEMAP))
        }
        _ if has(CUDA_ARRAY3D_CUBEMAP) => {
            let faces = depth == 6 || layered && depth > 0 && depth.is_multiple_of(6);
            ("a cubemap, which has six square faces a layer,", limits::CUBES, width == height && faces)
        }
        _ if layered => ("a layered array", limits::LAYERED, depth > 0),
        [_, _, 0] => ("a 1D or 2D array", limits::PLANE, true),
        _ => ("a 3D array", if within(limits::DEEP) { limits::DEEP } else { limits::SOLID }, height > 0),
    };
    if width == 0 || !formed || !within(limit) {
        refuse!(CUDA_ERROR_INVALID_VALUE, "{what} cannot have the extent {size:?}; the largest is {limit:?}");
    }
    Ok(())
}

impl Array {
    /// Allocates one.
    pub fn create(context: &Context, shape: CUDA_ARRAY3D_DESCRIPTOR) -> Result<Arc<Self>> {
        let format = texel_format(shape.Format, shape.NumChannels)?;
        check_shape(&shape)?;
        let mut array = Self { handle: Handle::fresh(), shape, format, address: 0, context: context.handle };
        let size = array.extent().iter().product();
        array.address = Platform::started().memory.allocate_as(context, size, Kind::Array)?;
        Ok(process().arrays.insert(array.handle, Arc::new(array)))
    }

    /// Frees it, once the work that might use it is done.
    pub fn destroy(&self) -> Result {
        capture::forbid_unsafe("freeing an array")?;
        let memory = &Platform::started().memory;
        memory.settle(&*memory.starting_at(self.address)?)?;
        process().arrays.remove(self.handle).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        memory.remove(self.address).map(drop)
    }

    pub(super) fn forget(context: &Context) {
        process().arrays.remove_if(|array| array.context == context.handle);
    }

    /// Its bytes in a row, rows and slices.
    pub(super) fn extent(&self) -> [u64; 3] {
        let CUDA_ARRAY3D_DESCRIPTOR { Width: width, Height: height, Depth: depth, .. } = self.shape;
        [width as u64 * self.format.size(), height.max(1) as u64, depth.max(1) as u64]
    }

    /// Its end of a copy of `extent` bytes, rows and slices.
    pub fn side(&self, origin: [u64; 3], extent: [u64; 3]) -> Result<Side> {
        let whole = self.extent();
        if (0..3).any(|axis| origin[axis].saturating_add(extent[axis]) > whole[axis]) {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "a copy of {extent:?} bytes, rows and slices at {origin:?} does not fit an array of {whole:?}"
            );
        }
        Ok(Side {
            place: Place::Array(self.handle),
            base: self.address,
            origin,
            pitch: whole[0],
            rows: whole[1],
        })
    }
}
