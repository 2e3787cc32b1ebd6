//! CUDA arrays, their channel formats, and the copies that count their bytes.

use crate::copy::{in_bytes, plane};
use crate::error::refuse;
use crate::prelude::*;

/// Each of the driver's formats, with the runtime's kind and bits.
const FORMATS: [(CUarray_format, cudaChannelFormatKind, c_int); 8] = [
    (CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8),
    (CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16),
    (CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32),
    (CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8),
    (CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16),
    (CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32),
    (CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16),
    (CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32),
];

const ONLY_PLAIN: &str = "only signed, unsigned and float channel formats are implemented";

/// The driver's format and number of channels.
pub fn driver_format(given: cudaChannelFormatDesc) -> Result<(CUarray_format, c_uint)> {
    let cudaChannelFormatDesc { x, y, z, w, f } = given;
    if f > cudaChannelFormatKindNone {
        return refuse(cudaErrorNotSupported, ONLY_PLAIN);
    }
    let channels =
        [(1, [0, 0, 0]), (2, [x, 0, 0]), (4, [x, x, x])].into_iter().find(|row| row.1 == [y, z, w]);
    match FORMATS.iter().find(|row| (row.1, row.2) == (f, x)).zip(channels) {
        Some((format, channels)) => Ok((format.0, channels.0)),
        None => refuse(
            cudaErrorInvalidChannelDescriptor,
            format_args!(
                "a texel cannot have channels of {x}, {y}, {z} and {w} bits: it needs 1, 2 or 4 equal ones, \
                 of 16 or 32 bits, or of 8 for integers"
            ),
        ),
    }
}

/// The reverse of [`driver_format`].
pub fn runtime_format(format: CUarray_format, channels: c_uint) -> Result<cudaChannelFormatDesc> {
    let Some(&(_, f, bits)) = FORMATS.iter().find(|row| row.0 == format) else {
        return refuse(cudaErrorNotSupported, ONLY_PLAIN);
    };
    let [x, y, z, w] = [0, 1, 2, 3].map(|index| if index < channels { bits } else { 0 });
    Ok(cudaChannelFormatDesc { x, y, z, w, f })
}

/// One end of a copy.
#[derive(Clone, Copy)]
enum End {
    /// An array, a byte of a row, and that row.
    Array(cudaArray_const_t, usize, usize),
    /// An address and a pitch.
    Memory(*const c_void, usize),
}

use End::{Array, Memory};

impl Api {
    pub fn cudaCreateChannelDesc(
        &self,
        x: c_int,
        y: c_int,
        z: c_int,
        w: c_int,
        f: cudaChannelFormatKind,
    ) -> Value<cudaChannelFormatDesc> {
        Value(cudaChannelFormatDesc { x, y, z, w, f })
    }

    pub fn array_info(
        &self,
        array: cudaArray_const_t,
    ) -> Result<(cudaChannelFormatDesc, cudaExtent, c_uint)> {
        let (driver, mut shape) = (self.context()?, CUDA_ARRAY3D_DESCRIPTOR::default());
        require(!array.is_null(), cudaErrorInvalidResourceHandle)?;
        call!(driver, cuArray3DGetDescriptor_v2(&mut shape, array as CUarray))?;
        let extent = cudaExtent { width: shape.Width, height: shape.Height, depth: shape.Depth };
        Ok((runtime_format(shape.Format, shape.NumChannels)?, extent, shape.Flags))
    }

    /// The bytes in an array's texel, and in its row.
    pub fn array_bytes(&self, array: cudaArray_const_t) -> Result<(usize, usize)> {
        let (cudaChannelFormatDesc { x, y, z, w, .. }, extent, _) = self.array_info(array)?;
        let texel = (x + y + z + w) as usize / 8;
        Ok((texel, texel * extent.width))
    }

    pub fn cudaMalloc3DArray(
        &self,
        out: Out<cudaArray_t>,
        format: In<cudaChannelFormatDesc>,
        extent: cudaExtent,
        Flags: c_uint,
    ) -> Result {
        let driver = self.context()?;
        out.write(null_mut())?;
        let (Format, NumChannels) = driver_format(format.read()?)?;
        let cudaExtent { width: Width, height: Height, depth: Depth } = extent;
        let shape = CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags };
        call!(driver, cuArray3DCreate_v2(out.required()?.cast(), &shape))
    }

    pub fn cudaMallocArray(
        &self,
        out: Out<cudaArray_t>,
        format: In<cudaChannelFormatDesc>,
        width: usize,
        height: usize,
        flags: c_uint,
    ) -> Result {
        self.cudaMalloc3DArray(out, format, cudaExtent { width, height, depth: 0 }, flags)
    }

    pub fn cudaFreeArray(&self, array: cudaArray_t) -> Result {
        let driver = self.context()?;
        if array.is_null() { Ok(()) } else { call!(driver, cuArrayDestroy(array.cast())) }
    }

    pub fn cudaArrayGetInfo(
        &self,
        format: Out<cudaChannelFormatDesc>,
        extent: Out<cudaExtent>,
        flags: Out<c_uint>,
        array: cudaArray_t,
    ) -> Result {
        let info = self.array_info(array)?;
        // The caller may decline any of them with null.
        let _ = (format.write(info.0), extent.write(info.1), flags.write(info.2));
        Ok(())
    }

    pub fn cudaGetChannelDesc(&self, out: Out<cudaChannelFormatDesc>, array: cudaArray_const_t) -> Result {
        out.write(self.array_info(array)?.0)
    }

    /// Copies `height` rows of `width` bytes.
    fn copy_rows(
        &self,
        ends: [End; 2],
        [width, height]: [usize; 2],
        kind: cudaMemcpyKind,
        stream: Option<cudaStream_t>,
    ) -> Result {
        let [to, from] = ends.map(|end| match end {
            Array(array, x, y) => {
                require(!array.is_null(), cudaErrorInvalidResourceHandle)?;
                Ok((array.cast_mut(), cudaPos { x, y, z: 0 }, null(), 0))
            }
            Memory(start, pitch) => Result::Ok((null_mut(), cudaPos::default(), start, pitch)),
        });
        let (to, from) = (to?, from?);
        let rows = plane(to.2.cast_mut(), to.3, from.2, from.3, width, height, kind);
        let copy =
            cudaMemcpy3DParms { dstArray: to.0, dstPos: to.1, srcArray: from.0, srcPos: from.1, ..rows };
        self.run_copy(&in_bytes(&copy)?, stream)
    }

    /// Copies bytes that run on from each row of an array into the next. Nothing is copied unless all of them fit.
    fn copy_run(
        &self,
        ends: [End; 2],
        size: usize,
        kind: cudaMemcpyKind,
        stream: Option<cudaStream_t>,
    ) -> Result {
        // The bytes in a row of each end, if it is an array.
        let mut rows = [None; 2];
        for (row, end) in rows.iter_mut().zip(ends) {
            if let Array(array, x, y) = end {
                let (bytes, height) = (self.array_bytes(array)?.1, self.array_info(array)?.1.height.max(1));
                require(x < bytes && y < height && size <= (height - y) * bytes - x, cudaErrorInvalidValue)?;
                *row = Some(bytes);
            }
        }
        let mut done = 0;
        while done < size {
            let (mut width, mut here) = (size - done, ends);
            for (end, row) in here.iter_mut().zip(rows) {
                if let (Array(_, x, y), Some(row)) = (end, row) {
                    (*x, *y) = ((*x + done) % row, *y + (*x + done) / row);
                    width = width.min(row - *x);
                }
            }
            let height =
                if rows.iter().flatten().all(|&row| row == width) { (size - done) / width } else { 1 };
            let here = here.map(|end| match end {
                Memory(start, _) => Memory(start.wrapping_byte_add(done), width),
                array => array,
            });
            self.copy_rows(here, [width, height], kind, stream)?;
            done += width * height;
        }
        Ok(())
    }
}

/// Defines each blocking copy, and its stream-ordered form if it has one.
macro_rules! copies {
    ($($name:ident $(, $ordered:ident)?: $params:tt => $method:ident $args:tt;)*) => {$(
        copies!(@ $name $params => $method $args, None);
        $(copies!(@ $ordered $params => $method $args, Some(stream), stream);)?
    )*};
    (@ $name:ident($($arg:ident: $ty:ty),*) => $method:ident($($value:expr),*), $on:expr $(, $stream:ident)?) => {
        impl Api {
            pub fn $name(&self, $($arg: $ty,)* kind: cudaMemcpyKind $(, $stream: cudaStream_t)?) -> Result {
                self.$method($($value,)* kind, $on)
            }
        }
    };
}

copies! {
    cudaMemcpy2DToArray, cudaMemcpy2DToArrayAsync:
        (to: cudaArray_t, x: usize, y: usize, from: *const c_void, pitch: usize, width: usize, height: usize)
        => copy_rows([Array(to, x, y), Memory(from, pitch)], [width, height]);
    cudaMemcpy2DFromArray, cudaMemcpy2DFromArrayAsync:
        (to: *mut c_void, pitch: usize, from: cudaArray_const_t, x: usize, y: usize, width: usize, height: usize)
        => copy_rows([Memory(to, pitch), Array(from, x, y)], [width, height]);
    cudaMemcpy2DArrayToArray:
        (to: cudaArray_t, x: usize, y: usize, from: cudaArray_const_t, u: usize, v: usize, width: usize, height: usize)
        => copy_rows([Array(to, x, y), Array(from, u, v)], [width, height]);
    cudaMemcpyToArray, cudaMemcpyToArrayAsync:
        (to: cudaArray_t, x: usize, y: usize, from: *const c_void, size: usize)
        => copy_run([Array(to, x, y), Memory(from, 0)], size);
    cudaMemcpyFromArray, cudaMemcpyFromArrayAsync:
        (to: *mut c_void, from: cudaArray_const_t, x: usize, y: usize, size: usize)
        => copy_run([Memory(to, 0), Array(from, x, y)], size);
    cudaMemcpyArrayToArray:
        (to: cudaArray_t, x: usize, y: usize, from: cudaArray_const_t, u: usize, v: usize, size: usize)
        => copy_run([Array(to, x, y), Array(from, u, v)], size);
}
