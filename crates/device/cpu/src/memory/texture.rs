//! Texture and surface objects. The handle of each is the address of the descriptor that kernels read.

use std::sync::Arc;

use anywarp_ir::texture::{Descriptor, Edge, Number};
use anywarp_sys::driver::*;

use super::array::texel_format;
use super::{Array, Home, Piece};
use crate::attributes::texture_limits as limits;
use crate::{Context, Handle, Platform, Result, ensure, process};

/// What holds an object's texels.
#[derive(Clone)]
pub enum Resource {
    /// An array.
    Array(Arc<Array>),
    /// One row of device memory.
    Linear(CUDA_RESOURCE_DESC_v1_res_linear),
    /// Rows of device memory.
    Pitched(CUDA_RESOURCE_DESC_v1_res_pitch2D),
}

impl Resource {
    fn describe(&self) -> Result<Descriptor> {
        let (address, format, size, pitch, limit) = match self {
            Self::Array(array) => {
                let CUDA_ARRAY3D_DESCRIPTOR { Width: width, Height: height, Depth: depth, .. } = array.shape;
                return Ok(Descriptor {
                    address: array.address,
                    pitch: array.extent()[0],
                    size: [width, height.max(1), depth].map(|size| size as u32),
                    cube: array.shape.Flags & CUDA_ARRAY3D_CUBEMAP != 0,
                    format: array.format,
                    ..Descriptor::default()
                });
            }
            Self::Linear(row) => {
                let format = texel_format(row.format, row.numChannels)?;
                (
                    row.devPtr,
                    format,
                    [row.sizeInBytes / format.size() as usize, 0, 0],
                    0,
                    [limits::LINEAR, 0, 0],
                )
            }
            Self::Pitched(rows) => {
                let format = texel_format(rows.format, rows.numChannels)?;
                (rows.devPtr, format, [rows.width, rows.height, 0], rows.pitchInBytes, limits::PITCHED)
            }
        };
        if !address.is_multiple_of(limits::ALIGNMENT as u64) || !pitch.is_multiple_of(limits::PITCH_ALIGNMENT)
        {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "a texture's address ({address:#x}) must be a multiple of {}, and its pitch ({pitch}) of {}",
                limits::ALIGNMENT,
                limits::PITCH_ALIGNMENT
            );
        }
        let asked = [size[0], size[1], pitch];
        if (0..3).any(|axis| asked[axis] > limit[axis]) {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "a texture's width, height and pitch are {asked:?}, over {limit:?}"
            );
        }
        let memory = &Platform::started().memory;
        if memory.find(address).is_none() {
            refuse!(
                CUDA_ERROR_INVALID_VALUE,
                "cannot make a texture of {address:#x}: {}",
                memory.why_unknown(address)
            );
        }
        let size = size.map(|size| size as u32);
        Ok(Descriptor { address, pitch: pitch as u64, size, format, ..Descriptor::default() })
    }
}

fn set_sampling(descriptor: &mut Descriptor, sampling: &CUDA_TEXTURE_DESC) -> Result {
    let (has, format) = (|flag| sampling.flags & flag != 0, &mut descriptor.format);
    if has(CU_TRSF_SRGB | CU_TRSF_SEAMLESS_CUBEMAP) {
        refuse!(CUDA_ERROR_NOT_SUPPORTED, "sRGB textures and seamless cubemaps are not supported");
    }
    ensure(sampling.filterMode <= CU_TR_FILTER_MODE_LINEAR)?;
    for (edge, mode) in descriptor.edges.iter_mut().zip(sampling.addressMode) {
        *edge = *Edge::ALL.get(mode as usize).ok_or(CUDA_ERROR_INVALID_VALUE)?;
    }
    let promoted = format.bytes < 4 && !has(CU_TRSF_READ_AS_INTEGER);
    format.number = match format.number {
        Number::Unsigned if promoted => Number::UnsignedFraction,
        Number::Signed if promoted => Number::SignedFraction,
        number => number,
    };
    // Linear memory, which has no height, is never filtered.
    descriptor.linear = sampling.filterMode == CU_TR_FILTER_MODE_LINEAR && descriptor.size[1] > 0;
    if descriptor.linear && matches!(format.number, Number::Unsigned | Number::Signed) {
        refuse!(CUDA_ERROR_INVALID_VALUE, "a texture that is read as integers cannot have linear filtering");
    }
    descriptor.normalized = has(CU_TRSF_NORMALIZED_COORDINATES);
    descriptor.border = sampling.borderColor.map(|channel| format.encode(channel));
    Ok(())
}

/// A texture object, or a surface object.
pub struct Texture {
    /// What it reads.
    pub resource: Resource,
    /// How it does, or `None` for a surface.
    pub sampling: Option<CUDA_TEXTURE_DESC>,
    descriptor: Piece,
    context: Handle,
}

impl Texture {
    /// Makes an object, and gives its handle.
    pub fn create(
        context: &Context,
        resource: Resource,
        sampling: Option<CUDA_TEXTURE_DESC>,
    ) -> Result<Handle> {
        let mut described = resource.describe()?;
        match (&sampling, &resource) {
            (Some(sampling), _) => set_sampling(&mut described, sampling)?,
            (None, Resource::Array(_)) => {}
            (None, _) => refuse!(CUDA_ERROR_INVALID_VALUE, "a surface needs an array, not linear memory"),
        }
        let bytes = described.encode();
        let mut descriptor = Piece::new(Home::Internal, bytes.len() as u64)?;
        descriptor.zeroed()[..bytes.len()].copy_from_slice(&bytes);
        let handle = Handle(descriptor.address);
        process()
            .textures
            .insert(handle, Arc::new(Self { resource, sampling, descriptor, context: context.handle }));
        Ok(handle)
    }

    /// The live surface or texture with this handle.
    pub fn find(handle: Handle, surface: bool) -> Result<Arc<Self>> {
        let found = process().textures.get(handle).filter(|object| object.sampling.is_none() == surface);
        Ok(found.ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    /// Destroys it, once the work that might use it is done.
    pub fn destroy(&self) -> Result {
        let context = Context::find(self.context)?;
        context.wait_unseen()?;
        process().textures.remove(Handle(self.descriptor.address));
        Ok(())
    }

    pub(super) fn forget(context: &Context) {
        process().textures.remove_if(|object| object.context == context.handle);
    }
}

/// A kernel that is given the stale handle then faults.
impl Drop for Texture {
    fn drop(&mut self) {
        self.descriptor.zeroed();
    }
}
