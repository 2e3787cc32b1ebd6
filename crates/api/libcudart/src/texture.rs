//! Texture and surface objects.

use anywarp_sys::runtime::v12;

use crate::array::{driver_format, runtime_format};
use crate::error::refuse;
use crate::pointer::address;
use crate::prelude::*;
use crate::v12::Api12;

/// Defines the functions that take a `cudaResourceDesc`, which is longer in version 13.
macro_rules! objects {
    ($api:ty, $resource:ty, $view:ty) => {
        impl $api {
            fn driver_resource(&self, given: In<$resource>) -> Result<CUDA_RESOURCE_DESC> {
                let given = given.read()?;
                let mut out = CUDA_RESOURCE_DESC { resType: given.resType, ..Default::default() };
                // SAFETY: any bytes are a value of each of these records, and the type says which one is meant.
                let (array, row, rows) = unsafe { (given.res.array, given.res.linear, given.res.pitch2D) };
                match given.resType {
                    // A mipmapped array's handle is in the same place.
                    cudaResourceTypeArray | cudaResourceTypeMipmappedArray => {
                        require(!array.array.is_null(), cudaErrorInvalidResourceHandle)?;
                        out.res.array.hArray = array.array.cast();
                    }
                    cudaResourceTypeLinear => {
                        let (format, numChannels) = driver_format(row.desc)?;
                        let (devPtr, sizeInBytes) = (address(row.devPtr), row.sizeInBytes);
                        out.res.linear =
                            CUDA_RESOURCE_DESC_v1_res_linear { devPtr, format, numChannels, sizeInBytes };
                    }
                    cudaResourceTypePitch2D => {
                        let (format, numChannels) = driver_format(rows.desc)?;
                        let cudaResourceDesc_res_pitch2D { width, height, pitchInBytes, .. } = rows;
                        let devPtr = address(rows.devPtr);
                        out.res.pitch2D = CUDA_RESOURCE_DESC_v1_res_pitch2D {
                            devPtr,
                            format,
                            numChannels,
                            width,
                            height,
                            pitchInBytes,
                        };
                    }
                    _ => return Err(Error(cudaErrorInvalidValue)),
                }
                Ok(out)
            }

            fn runtime_resource(&self, given: &CUDA_RESOURCE_DESC) -> Result<$resource> {
                let mut out = <$resource>::default();
                out.resType = given.resType;
                let (array, row, rows) = members(given);
                match (given.resType, self.format_of(given)?) {
                    (CU_RESOURCE_TYPE_LINEAR, Some(desc)) => {
                        let (devPtr, sizeInBytes) = (row.devPtr as _, row.sizeInBytes);
                        out.res.linear = cudaResourceDesc_res_linear { devPtr, desc, sizeInBytes };
                    }
                    (CU_RESOURCE_TYPE_PITCH2D, Some(desc)) => {
                        let CUDA_RESOURCE_DESC_v1_res_pitch2D { devPtr, width, height, pitchInBytes, .. } =
                            rows;
                        out.res.pitch2D = cudaResourceDesc_res_pitch2D {
                            devPtr: devPtr as _,
                            desc,
                            width,
                            height,
                            pitchInBytes,
                        };
                    }
                    _ => out.res.array.array = array.cast(),
                }
                Ok(out)
            }

            pub fn cudaCreateTextureObject(
                &self,
                out: *mut cudaTextureObject_t,
                resource: In<$resource>,
                sampling: In<cudaTextureDesc>,
                view: *const $view,
            ) -> Result {
                let (driver, resource) = (self.context()?, self.driver_resource(resource)?);
                let sampling = self.driver_sampling(sampling.read()?, &resource)?;
                if !view.is_null() {
                    return refuse(
                        cudaErrorNotSupported,
                        "resource views are not implemented: pass null for the view",
                    );
                }
                call!(driver, cuTexObjectCreate(out, &resource, &sampling, null()))
            }

            pub fn cudaCreateSurfaceObject(
                &self,
                out: *mut cudaSurfaceObject_t,
                resource: In<$resource>,
            ) -> Result {
                let (driver, resource) = (self.context()?, self.driver_resource(resource)?);
                call!(driver, cuSurfObjectCreate(out, &resource))
            }

            pub fn cudaGetTextureObjectResourceDesc(
                &self,
                out: Out<$resource>,
                object: cudaTextureObject_t,
            ) -> Result {
                out.write(self.runtime_resource(&self.resource_of(object)?)?)
            }

            pub fn cudaGetSurfaceObjectResourceDesc(
                &self,
                out: Out<$resource>,
                object: cudaSurfaceObject_t,
            ) -> Result {
                let mut resource = CUDA_RESOURCE_DESC::default();
                call!(self.context()?, cuSurfObjectGetResourceDesc(&mut resource, object))?;
                out.write(self.runtime_resource(&resource)?)
            }
        }
    };
}

objects!(Api, cudaResourceDesc, cudaResourceViewDesc);
objects!(Api12, v12::cudaResourceDesc, v12::cudaResourceViewDesc);

fn members(
    resource: &CUDA_RESOURCE_DESC,
) -> (CUarray, CUDA_RESOURCE_DESC_v1_res_linear, CUDA_RESOURCE_DESC_v1_res_pitch2D) {
    // SAFETY: any bytes are a value of each of these records.
    unsafe { (resource.res.array.hArray, resource.res.linear, resource.res.pitch2D) }
}

/// Whether it can be read as normalized floats.
fn is_small_integer(format: cudaChannelFormatDesc) -> bool {
    format.f != cudaChannelFormatKindFloat && format.x < 32
}

impl Api {
    fn resource_of(&self, object: cudaTextureObject_t) -> Result<CUDA_RESOURCE_DESC> {
        let mut resource = CUDA_RESOURCE_DESC::default();
        call!(self.context()?, cuTexObjectGetResourceDesc(&mut resource, object)).map(|()| resource)
    }

    /// `None` for a mipmapped array, which is left to the driver.
    fn format_of(&self, resource: &CUDA_RESOURCE_DESC) -> Result<Option<cudaChannelFormatDesc>> {
        let (array, row, rows) = members(resource);
        Ok(match resource.resType {
            CU_RESOURCE_TYPE_ARRAY => Some(self.array_info(array.cast())?.0),
            CU_RESOURCE_TYPE_LINEAR => Some(runtime_format(row.format, row.numChannels)?),
            CU_RESOURCE_TYPE_PITCH2D => Some(runtime_format(rows.format, rows.numChannels)?),
            _ => None,
        })
    }

    fn driver_sampling(
        &self,
        given: cudaTextureDesc,
        resource: &CUDA_RESOURCE_DESC,
    ) -> Result<CUDA_TEXTURE_DESC> {
        let as_stored = given.readMode == cudaReadModeElementType;
        if let Some(format) = self.format_of(resource)? {
            let floats = format.f == cudaChannelFormatKindFloat || is_small_integer(format) && !as_stored;
            if given.filterMode == cudaFilterModeLinear
                && !floats
                && resource.resType != CU_RESOURCE_TYPE_LINEAR
            {
                return refuse(
                    cudaErrorInvalidFilterSetting,
                    "linear filtering needs a texture that is read as floats",
                );
            }
            if !as_stored && !is_small_integer(format) {
                return refuse(
                    cudaErrorInvalidNormSetting,
                    "only 8-bit and 16-bit integers can be read as normalized floats",
                );
            }
        }
        let flag = |set: c_int, flag| if set != 0 { flag } else { 0 };
        Ok(CUDA_TEXTURE_DESC {
            addressMode: given.addressMode,
            filterMode: given.filterMode,
            flags: flag(as_stored.into(), CU_TRSF_READ_AS_INTEGER)
                | flag(given.normalizedCoords, CU_TRSF_NORMALIZED_COORDINATES)
                | flag(given.sRGB, CU_TRSF_SRGB)
                | flag(given.disableTrilinearOptimization, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION)
                | flag(given.seamlessCubemap, CU_TRSF_SEAMLESS_CUBEMAP),
            maxAnisotropy: given.maxAnisotropy,
            mipmapFilterMode: given.mipmapFilterMode,
            mipmapLevelBias: given.mipmapLevelBias,
            minMipmapLevelClamp: given.minMipmapLevelClamp,
            maxMipmapLevelClamp: given.maxMipmapLevelClamp,
            borderColor: given.borderColor,
            reserved: [0; 12],
        })
    }

    pub fn cudaGetTextureObjectTextureDesc(
        &self,
        out: Out<cudaTextureDesc>,
        object: cudaTextureObject_t,
    ) -> Result {
        let mut kept = CUDA_TEXTURE_DESC::default();
        call!(self.context()?, cuTexObjectGetTextureDesc(&mut kept, object))?;
        let has = |flag| c_int::from(kept.flags & flag != 0);
        let promoted = has(CU_TRSF_READ_AS_INTEGER) == 0
            && self.format_of(&self.resource_of(object)?)?.is_none_or(is_small_integer);
        out.write(cudaTextureDesc {
            addressMode: kept.addressMode,
            filterMode: kept.filterMode,
            readMode: if promoted { cudaReadModeNormalizedFloat } else { cudaReadModeElementType },
            sRGB: has(CU_TRSF_SRGB),
            borderColor: kept.borderColor,
            normalizedCoords: has(CU_TRSF_NORMALIZED_COORDINATES),
            maxAnisotropy: kept.maxAnisotropy,
            mipmapFilterMode: kept.mipmapFilterMode,
            mipmapLevelBias: kept.mipmapLevelBias,
            minMipmapLevelClamp: kept.minMipmapLevelClamp,
            maxMipmapLevelClamp: kept.maxMipmapLevelClamp,
            disableTrilinearOptimization: has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
            seamlessCubemap: has(CU_TRSF_SEAMLESS_CUBEMAP),
        })
    }
}
