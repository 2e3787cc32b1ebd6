//! Filling memory.

use crate::memory::rows;
use crate::pointer::address;
use crate::prelude::*;

impl Api {
    /// Fills a box of bytes, at once or on a stream.
    fn fill(
        &self,
        to: cudaPitchedPtr,
        value: c_int,
        extent: cudaExtent,
        stream: Option<cudaStream_t>,
    ) -> Result {
        let (driver, byte, pitch) = (self.context()?, value as u8, to.pitch);
        let cudaExtent { width, height, depth } = extent;
        if width == 0 || height == 0 {
            return Ok(());
        }
        require(depth <= 1 || height <= to.ysize, cudaErrorInvalidValue)?;
        let (slices, rows) =
            if height == to.ysize { (depth.min(1), height.saturating_mul(depth)) } else { (depth, height) };
        (0..slices).try_for_each(|slice| {
            let start = address(to.ptr.wrapping_byte_add(slice.wrapping_mul(to.ysize).wrapping_mul(pitch)));
            match stream {
                None if rows == 1 => call!(driver, cuMemsetD8_v2(start, byte, width)),
                Some(stream) if rows == 1 => call!(driver, cuMemsetD8Async(start, byte, width, stream)),
                None => call!(driver, cuMemsetD2D8_v2(start, pitch, byte, width, rows)),
                Some(stream) => call!(driver, cuMemsetD2D8Async(start, pitch, byte, width, rows, stream)),
            }
        })
    }

    pub fn cudaMemset(&self, start: *mut c_void, value: c_int, size: usize) -> Result {
        self.cudaMemset2D(start, size, value, size, 1)
    }

    pub fn cudaMemsetAsync(
        &self,
        start: *mut c_void,
        value: c_int,
        size: usize,
        stream: cudaStream_t,
    ) -> Result {
        self.cudaMemset2DAsync(start, size, value, size, 1, stream)
    }

    pub fn cudaMemset2D(
        &self,
        start: *mut c_void,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
    ) -> Result {
        self.cudaMemset3D(rows(start, pitch, height), value, cudaExtent { width, height, depth: 1 })
    }

    pub fn cudaMemset2DAsync(
        &self,
        start: *mut c_void,
        pitch: usize,
        value: c_int,
        width: usize,
        height: usize,
        stream: cudaStream_t,
    ) -> Result {
        self.cudaMemset3DAsync(
            rows(start, pitch, height),
            value,
            cudaExtent { width, height, depth: 1 },
            stream,
        )
    }

    pub fn cudaMemset3D(&self, to: cudaPitchedPtr, value: c_int, extent: cudaExtent) -> Result {
        self.fill(to, value, extent, None)
    }

    pub fn cudaMemset3DAsync(
        &self,
        to: cudaPitchedPtr,
        value: c_int,
        extent: cudaExtent,
        stream: cudaStream_t,
    ) -> Result {
        self.fill(to, value, extent, Some(stream))
    }
}
