//! Copies and memsets.

use Place::{Device as OnDevice, Host, Unified};

use super::context::or_current;
use super::prelude::*;

fn transfer(target: Side, source: Side, extent: [usize; 3]) -> Result<Transfer> {
    // SAFETY: CUDA requires a copy's host memory to be valid whenever the copy runs.
    unsafe { Transfer::new(target, source, extent.map(|size| size as u64)) }
}

fn linear(to: Place, target: u64, from: Place, source: u64, size: usize) -> Result<Transfer> {
    transfer(Side::linear(to, target), Side::linear(from, source), [size, 1, 1])
}

/// The end of a copy that is in an array, or at one of two addresses, as `kind` says.
fn side(
    (kind, host, device, array): (CUmemorytype, u64, u64, CUarray),
    origin: [usize; 3],
    [pitch, rows]: [usize; 2],
    extent: [usize; 3],
) -> Result<Side> {
    let [origin, extent] = [origin, extent].map(|sizes| sizes.map(|size| size as u64));
    let (place, base) = match kind {
        CU_MEMORYTYPE_HOST => (Host, host),
        CU_MEMORYTYPE_DEVICE => (OnDevice, device),
        CU_MEMORYTYPE_UNIFIED => (Unified, device),
        CU_MEMORYTYPE_ARRAY => return Array::find(handle(array))?.side(origin, extent),
        _ => refuse!(CUDA_ERROR_INVALID_VALUE, "{kind} is not a CUmemorytype"),
    };
    Ok(Side { place, base, origin, pitch: pitch as u64, rows: rows as u64 })
}

fn planar(p: CUDA_MEMCPY2D) -> Result<Transfer> {
    let extent = [p.WidthInBytes, p.Height, 1];
    let to = (p.dstMemoryType, p.dstHost as u64, p.dstDevice, p.dstArray);
    let from = (p.srcMemoryType, p.srcHost as u64, p.srcDevice, p.srcArray);
    let target = side(to, [p.dstXInBytes, p.dstY, 0], [p.dstPitch, 0], extent)?;
    transfer(target, side(from, [p.srcXInBytes, p.srcY, 0], [p.srcPitch, 0], extent)?, extent)
}

pub(super) fn solid(p: CUDA_MEMCPY3D) -> Result<Transfer> {
    ensure(p.srcLOD == 0 && p.dstLOD == 0)?;
    let extent = [p.WidthInBytes, p.Height, p.Depth];
    let to = (p.dstMemoryType, p.dstHost as u64, p.dstDevice, p.dstArray);
    let from = (p.srcMemoryType, p.srcHost as u64, p.srcDevice, p.srcArray);
    let target = side(to, [p.dstXInBytes, p.dstY, p.dstZ], [p.dstPitch, p.dstHeight], extent)?;
    let source = side(from, [p.srcXInBytes, p.srcY, p.srcZ], [p.srcPitch, p.srcHeight], extent)?;
    transfer(target, source, extent)
}

/// The inverse of [`solid`].
pub(super) fn describe(transfer: &Transfer) -> CUDA_MEMCPY3D {
    let fields = |side: Side| {
        let sizes =
            [side.origin[0], side.origin[1], side.origin[2], side.pitch, side.rows].map(|size| size as usize);
        match side.place {
            Host => (CU_MEMORYTYPE_HOST, side.base as *mut c_void, 0, sizes),
            OnDevice => (CU_MEMORYTYPE_DEVICE, std::ptr::null_mut(), side.base, sizes),
            Unified => (CU_MEMORYTYPE_UNIFIED, std::ptr::null_mut(), side.base, sizes),
            Place::Array(_) => {
                (CU_MEMORYTYPE_ARRAY, std::ptr::null_mut(), 0, [sizes[0], sizes[1], sizes[2], 0, 0])
            }
        }
    };
    let ((target, source, extent), mut p) = (transfer.parts(), CUDA_MEMCPY3D::default());
    (p.dstMemoryType, p.dstHost, p.dstDevice, [p.dstXInBytes, p.dstY, p.dstZ, p.dstPitch, p.dstHeight]) =
        fields(target);
    (p.srcMemoryType, p.srcHost, p.srcDevice, [p.srcXInBytes, p.srcY, p.srcZ, p.srcPitch, p.srcHeight]) =
        fields(source);
    [p.dstArray, p.srcArray] = [target, source]
        .map(|side| pointer(if let Place::Array(array) = side.place { array } else { Handle::NULL }));
    [p.WidthInBytes, p.Height, p.Depth] = extent.map(|size| size as usize);
    p
}

/// Bytes of an array's first row.
fn in_row(array: &Array, offset: u64, size: usize) -> Result<Side> {
    array.side([offset, 0, 0], [size as u64, 1, 1])
}

/// With one address space, a peer copy's contexts add nothing to its addresses.
fn between_peers(p: CUDA_MEMCPY3D_PEER) -> Result<Transfer> {
    // SAFETY: the two structures differ only in that the contexts are reserved pointers in the second.
    solid(unsafe { std::mem::transmute::<CUDA_MEMCPY3D_PEER, CUDA_MEMCPY3D>(p) })
}

fn fill<T: Into<u32>>(dst: u64, pitch: usize, value: T, width: usize, height: usize) -> Result<Fill> {
    Fill::new(CUDA_MEMSET_NODE_PARAMS {
        dst,
        pitch,
        value: value.into(),
        elementSize: size_of::<T>() as u32,
        width,
        height,
    })
}

/// Defines the blocking and the stream-ordered form of each call. `$wait` and `$queue` are methods of [`Stream`].
macro_rules! both_forms {
    ($wait:ident, $queue:ident: $($blocking:ident, $ordered:ident ($($arg:ident: $ty:ty),*) => $work:expr;)*) => {
        impl Api {$(
            pub fn $blocking(self, $($arg: $ty),*) -> Result {
                self.default_stream()?.$wait($work?)
            }

            pub fn $ordered(self, $($arg: $ty,)* stream: Stream) -> Result {
                stream.$queue($work?)
            }
        )*}
    };
}

both_forms! { copy, copy_async:
    cuMemcpy, cuMemcpyAsync(to: u64, from: u64, size: usize) => linear(Unified, to, Unified, from, size);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: usize) => linear(OnDevice, to, Host, from, size);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: usize) => linear(Host, to, OnDevice, from, size);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize) => linear(OnDevice, to, OnDevice, from, size);
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2(params: In<CUDA_MEMCPY2D>) => planar(params.0);
    cuMemcpy3D_v2, cuMemcpy3DAsync_v2(params: In<CUDA_MEMCPY3D>) => solid(params.0);
    cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2(to: Arc<Array>, at: u64, from: u64, size: usize)
        => transfer(in_row(&to, at, size)?, Side::linear(Host, from), [size, 1, 1]);
    cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2(to: u64, from: Arc<Array>, at: u64, size: usize)
        => transfer(Side::linear(Host, to), in_row(&from, at, size)?, [size, 1, 1]);
}

both_forms! { fill, fill_async:
    cuMemsetD8_v2, cuMemsetD8Async(at: u64, value: u8, count: usize) => fill(at, 0, value, count, 1);
    cuMemsetD16_v2, cuMemsetD16Async(at: u64, value: u16, count: usize) => fill(at, 0, value, count, 1);
    cuMemsetD32_v2, cuMemsetD32Async(at: u64, value: u32, count: usize) => fill(at, 0, value, count, 1);
    cuMemsetD2D8_v2, cuMemsetD2D8Async(at: u64, pitch: usize, value: u8, x: usize, y: usize) => fill(at, pitch, value, x, y);
    cuMemsetD2D16_v2, cuMemsetD2D16Async(at: u64, pitch: usize, value: u16, x: usize, y: usize) => fill(at, pitch, value, x, y);
    cuMemsetD2D32_v2, cuMemsetD2D32Async(at: u64, pitch: usize, value: u32, x: usize, y: usize) => fill(at, pitch, value, x, y);
}

impl Api {
    fn copy_row(self, target: Result<Side>, source: Result<Side>, size: usize) -> Result {
        self.default_stream()?.copy(transfer(target?, source?, [size, 1, 1])?)
    }

    pub fn cuMemcpyDtoA_v2(self, to: Arc<Array>, at: u64, from: u64, size: usize) -> Result {
        self.copy_row(in_row(&to, at, size), Ok(Side::linear(OnDevice, from)), size)
    }

    pub fn cuMemcpyAtoD_v2(self, to: u64, from: Arc<Array>, at: u64, size: usize) -> Result {
        self.copy_row(Ok(Side::linear(OnDevice, to)), in_row(&from, at, size), size)
    }

    pub fn cuMemcpyAtoA_v2(self, to: Arc<Array>, x: u64, from: Arc<Array>, at: u64, size: usize) -> Result {
        self.copy_row(in_row(&to, x, size), in_row(&from, at, size), size)
    }

    pub fn cuMemcpy2DUnaligned_v2(self, params: In<CUDA_MEMCPY2D>) -> Result {
        self.cuMemcpy2D_v2(params)
    }

    pub fn cuMemcpyPeer(
        self,
        to: u64,
        target: Arc<Context>,
        from: u64,
        source: Arc<Context>,
        size: usize,
    ) -> Result {
        self.default_stream()?.copy_between(linear(OnDevice, to, OnDevice, from, size)?, [target, source])
    }

    pub fn cuMemcpyPeerAsync(
        self,
        to: u64,
        _: Arc<Context>,
        from: u64,
        _: Arc<Context>,
        size: usize,
        stream: Stream,
    ) -> Result {
        self.cuMemcpyDtoDAsync_v2(to, from, size, stream)
    }

    pub fn cuMemcpy3DPeer(self, In(params): In<CUDA_MEMCPY3D_PEER>) -> Result {
        let [target, source] =
            [params.dstContext, params.srcContext].map(|context| or_current(handle(context)));
        self.default_stream()?.copy_between(between_peers(params)?, [target?, source?])
    }

    pub fn cuMemcpy3DPeerAsync(self, In(params): In<CUDA_MEMCPY3D_PEER>, stream: Stream) -> Result {
        stream.copy_async(between_peers(params)?)
    }
}
