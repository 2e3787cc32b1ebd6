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

fn side(
    kind: CUmemorytype,
    host: u64,
    device: u64,
    origin: [usize; 3],
    pitch: usize,
    rows: usize,
) -> Result<Side> {
    let (place, base) = match kind {
        CU_MEMORYTYPE_HOST => (Host, host),
        CU_MEMORYTYPE_DEVICE => (OnDevice, device),
        CU_MEMORYTYPE_UNIFIED => (Unified, device),
        CU_MEMORYTYPE_ARRAY => refuse!(CUDA_ERROR_NOT_SUPPORTED, "the CPU device has no CUDA arrays to copy"),
        _ => refuse!(CUDA_ERROR_INVALID_VALUE, "{kind} is not a CUmemorytype"),
    };
    Ok(Side { place, base, origin: origin.map(|at| at as u64), pitch: pitch as u64, rows: rows as u64 })
}

fn planar(p: CUDA_MEMCPY2D) -> Result<Transfer> {
    let target =
        side(p.dstMemoryType, p.dstHost as u64, p.dstDevice, [p.dstXInBytes, p.dstY, 0], p.dstPitch, 0)?;
    let source =
        side(p.srcMemoryType, p.srcHost as u64, p.srcDevice, [p.srcXInBytes, p.srcY, 0], p.srcPitch, 0)?;
    transfer(target, source, [p.WidthInBytes, p.Height, 1])
}

pub(super) fn solid(p: CUDA_MEMCPY3D) -> Result<Transfer> {
    ensure(p.srcLOD == 0 && p.dstLOD == 0)?;
    let (to, from) = ([p.dstXInBytes, p.dstY, p.dstZ], [p.srcXInBytes, p.srcY, p.srcZ]);
    let target = side(p.dstMemoryType, p.dstHost as u64, p.dstDevice, to, p.dstPitch, p.dstHeight)?;
    let source = side(p.srcMemoryType, p.srcHost as u64, p.srcDevice, from, p.srcPitch, p.srcHeight)?;
    transfer(target, source, [p.WidthInBytes, p.Height, p.Depth])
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
        }
    };
    let ((target, source, extent), mut p) = (transfer.parts(), CUDA_MEMCPY3D::default());
    (p.dstMemoryType, p.dstHost, p.dstDevice, [p.dstXInBytes, p.dstY, p.dstZ, p.dstPitch, p.dstHeight]) =
        fields(target);
    (p.srcMemoryType, p.srcHost, p.srcDevice, [p.srcXInBytes, p.srcY, p.srcZ, p.srcPitch, p.srcHeight]) =
        fields(source);
    [p.WidthInBytes, p.Height, p.Depth] = extent.map(|size| size as usize);
    p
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
