//! Allocating memory, and asking what a pointer is.

use crate::pointer::address;
use crate::prelude::*;

/// Runs an allocation, unless it is of nothing: the driver refuses that, and the runtime gives null,
/// as it does on failure.
fn allocate(
    out: Out<*mut c_void>,
    empty: bool,
    driver_call: impl FnOnce(*mut *mut c_void) -> Result,
) -> Result {
    out.write(null_mut())?;
    if empty { Ok(()) } else { driver_call(out.required()?) }
}

impl Api {
    pub fn cudaMalloc(&self, out: Out<*mut c_void>, size: usize) -> Result {
        let driver = self.context()?;
        allocate(out, size == 0, |out| call!(driver, cuMemAlloc_v2(out.cast(), size)))
    }

    pub fn cudaMallocManaged(&self, out: Out<*mut c_void>, size: usize, flags: c_uint) -> Result {
        let driver = self.context()?;
        allocate(out, size == 0, |out| call!(driver, cuMemAllocManaged(out.cast(), size, flags)))
    }

    pub fn cudaHostAlloc(&self, out: Out<*mut c_void>, size: usize, flags: c_uint) -> Result {
        let driver = self.context()?;
        allocate(out, size == 0, |out| call!(driver, cuMemHostAlloc(out, size, flags)))
    }

    pub fn cudaMallocHost(&self, out: Out<*mut c_void>, size: usize) -> Result {
        self.cudaHostAlloc(out, size, cudaHostAllocDefault)
    }

    fn pitched(&self, width: usize, rows: usize) -> Result<(*mut c_void, usize)> {
        let (driver, mut start, mut pitch) = (self.context()?, 0, 0);
        if width != 0 && rows != 0 {
            call!(driver, cuMemAllocPitch_v2(&mut start, &mut pitch, width, rows, 4))?;
        }
        Ok((start as *mut c_void, pitch))
    }

    pub fn cudaMallocPitch(
        &self,
        out: Out<*mut c_void>,
        pitch: Out<usize>,
        width: usize,
        height: usize,
    ) -> Result {
        out.required().and(pitch.required())?;
        let allocated = self.pitched(width, height)?;
        out.write(allocated.0).and(pitch.write(allocated.1))
    }

    pub fn cudaMalloc3D(&self, out: Out<cudaPitchedPtr>, extent: cudaExtent) -> Result {
        out.required()?;
        let (ptr, pitch) = self.pitched(extent.width, extent.height.saturating_mul(extent.depth))?;
        out.write(cudaPitchedPtr { ptr, pitch, xsize: extent.width, ysize: extent.height })
    }

    /// Programs free null to make the context.
    pub fn cudaFree(&self, pointer: *mut c_void) -> Result {
        call!(self.context()?, cuMemFree_v2(address(pointer)))
    }

    pub fn cudaFreeHost(&self, pointer: *mut c_void) -> Result {
        let driver = self.context()?;
        if pointer.is_null() { Ok(()) } else { call!(driver, cuMemFreeHost(pointer)) }
    }

    pub fn cudaGetSymbolAddress(&self, out: Out<*mut c_void>, symbol: *const c_void) -> Result {
        out.write(self.variable(symbol)?.0 as *mut c_void)
    }

    pub fn cudaGetSymbolSize(&self, out: Out<usize>, symbol: *const c_void) -> Result {
        out.write(self.variable(symbol)?.1)
    }

    pub fn pointer_attributes(&self, pointer: *const c_void) -> Result<cudaPointerAttributes> {
        let (mut found, mut managed) = (cudaPointerAttributes::default(), 0 as c_uint);
        let mut questions = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            CU_POINTER_ATTRIBUTE_HOST_POINTER,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
        ];
        let mut answers: [*mut c_void; 5] = [
            (&raw mut found.r#type).cast(),
            (&raw mut found.device).cast(),
            (&raw mut found.devicePointer).cast(),
            (&raw mut found.hostPointer).cast(),
            (&raw mut managed).cast(),
        ];
        call!(
            self.context()?,
            cuPointerGetAttributes(5, questions.as_mut_ptr(), answers.as_mut_ptr(), address(pointer))
        )?;
        if managed != 0 {
            found.r#type = cudaMemoryTypeManaged;
        } else if found.r#type == cudaMemoryTypeUnregistered {
            found.device = cudaInvalidDeviceId;
        }
        Ok(found)
    }

    pub fn cudaPointerGetAttributes(
        &self,
        out: Out<cudaPointerAttributes>,
        pointer: *const c_void,
    ) -> Result {
        out.write(self.pointer_attributes(pointer)?)
    }
}

/// `height` rows that start `pitch` bytes apart.
pub fn rows(start: *const c_void, pitch: usize, height: usize) -> cudaPitchedPtr {
    cudaPitchedPtr { ptr: start.cast_mut(), pitch, xsize: pitch, ysize: height }
}
