//! `tex` and `tld4`: from coordinates to texels and their weights, in the fixed point that a GPU uses.

use std::array::from_fn;

use super::{Descriptor, Edge, request};
use crate::{Helper, HelperBody, Space, Stop, Thread, Ty};

/// `(B64 handle, B32 request, B32 layer, B32 x, y, z, B32 offset x, y, z) -> (B32 r, g, b, a)`.
pub static SAMPLE: Helper = Helper {
    name: "tex",
    body: HelperBody::Thread(|thread, args, outs| {
        let texture = Descriptor::read(thread, args[0])?;
        let (point, offset) = (from_fn(|axis| args[3 + axis] as u32), from_fn(|axis| args[6 + axis] as i32));
        outs.copy_from_slice(
            &sample(thread, texture, args[1], args[2] as i64, point, offset)?.map(u64::from),
        );
        Ok(())
    }),
};

fn sample(
    thread: &mut dyn Thread,
    mut texture: Descriptor,
    asked: u64,
    layer: i64,
    point: [u32; 3],
    offset: [i32; 3],
) -> Result<[u32; 4], Stop> {
    let (extent, format, has) = (texture.extent(), texture.format, |bit| asked & bit != 0);
    let mut slice = layer.min(extent[2] - 1);
    if has(request::WHOLE) || extent[0] == 0 {
        let mut at: [i64; 3] = from_fn(|axis| i64::from(point[axis] as i32) + i64::from(offset[axis]));
        at[2] += slice;
        let inside = (0..3).all(|axis| (0..extent[axis]).contains(&at[axis]));
        return Ok(if inside {
            texel(thread, &texture, at.map(Some))?.map(|bits| format.decode(bits))
        } else {
            [0; 4]
        });
    }
    let mut point = point.map(f32::from_bits);
    if has(request::CUBE) {
        let face;
        (face, point) = project(point);
        slice = 6 * layer.min((extent[2] / 6 - 1).max(0)) + face;
        texture.normalized = true;
    }
    let between = texture.linear || has(request::GATHER);
    let [x, y, z] = from_fn(|axis| match axis {
        1 if has(request::ROW) => Span { ends: [Some(0); 2], fraction: 0 },
        2 if !has(request::SOLID) => Span { ends: [Some(slice); 2], fraction: 0 },
        _ => Span::new(&texture, axis, point[axis], offset[axis], between),
    });
    let mut corner = |[i, j, k]: [usize; 3]| texel(thread, &texture, [x.ends[i], y.ends[j], z.ends[k]]);
    if has(request::GATHER) {
        let texels = [corner([0, 1, 0])?, corner([1, 1, 0])?, corner([1, 0, 0])?, corner([0, 0, 0])?];
        return Ok(texels.map(|texel| format.decode(texel[(asked >> request::CHANNEL_SHIFT) as usize])));
    }
    if !texture.linear {
        return Ok(corner([0; 3])?.map(|bits| format.decode(bits)));
    }
    let mut parts = [([0; 4], 0); 8];
    for (index, weight) in weights([x.fraction, y.fraction, z.fraction]).into_iter().enumerate() {
        if weight != 0 {
            parts[index] = (corner([index & 1, index >> 1 & 1, index >> 2])?, weight);
        }
    }
    let used = parts.iter().filter(|part| part.1 != 0);
    Ok(from_fn(|channel| format.blend(used.clone().map(|(texel, weight)| (texel[channel], *weight)))))
}

/// The channels at a place, or the border's. Those that the format lacks are 0.
fn texel(thread: &mut dyn Thread, texture: &Descriptor, at: [Option<i64>; 3]) -> Result<[u32; 4], Stop> {
    let (format, mut channels) = (texture.format, [0; 4]);
    for (index, channel) in channels.iter_mut().enumerate().take(format.channels.into()) {
        *channel = match at {
            [Some(x), Some(y), Some(z)] => {
                let byte = x * format.size() as i64 + index as i64 * i64::from(format.bytes);
                thread.load(Space::Global, texture.locate([byte, y, z]), Ty::holding(format.bytes.into()))?
                    as u32
            }
            _ => texture.border[index],
        };
    }
    Ok(channels)
}

/// The two texels around a coordinate, where `None` is the border, and the second one's share out of 256.
struct Span {
    ends: [Option<i64>; 2],
    fraction: u32,
}

impl Span {
    fn new(texture: &Descriptor, axis: usize, coordinate: f32, offset: i32, between: bool) -> Self {
        const FAR: f64 = (1u64 << 32) as f64;
        let size = texture.extent()[axis];
        let mut at = if coordinate.is_nan() { 0.0 } else { f64::from(coordinate).clamp(-FAR, FAR) };
        if texture.normalized {
            // The coordinate is cut to fixed point first, so 0.2 of five texels is still in the first.
            let one = f64::from(1u32 << (21 + u32::from(size > 1 << 13) + u32::from(size > 1 << 16)));
            let near = if at.abs() > 64.0 { at % 2.0 + 64f64.copysign(at) } else { at };
            at = (near * one).floor() / one * size as f64;
        }
        let fixed = if between { (at * 256.0 - 127.5).floor() } else { at.floor() * 256.0 } as i64;
        let place = |index: i64| match (texture.edges[axis], texture.normalized) {
            (Edge::Border, _) => (0..size).contains(&index).then_some(index),
            (Edge::Wrap, true) => Some(index.rem_euclid(size)),
            (Edge::Mirror, true) => Some(index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size))),
            _ => Some(index.clamp(0, size - 1)),
        };
        let first = (fixed >> 8) + i64::from(offset);
        let ends = [place(first), place(first + 1)];
        let clamped = ends[0] == ends[1]
            && !(texture.normalized && matches!(texture.edges[axis], Edge::Wrap | Edge::Mirror));
        Self { ends, fraction: if clamped { 0 } else { (fixed & 255) as u32 } }
    }
}

/// The weight of each corner, with x changing fastest. A GPU shares out 256 by z, then x, then y, and rounds each time.
fn weights([x, y, z]: [u32; 3]) -> [u32; 8] {
    let share = |whole: u32, fraction: u32| (whole * fraction + 128) >> 8;
    let slice = |whole: u32| {
        let right = share(whole, x);
        let (first, last) = (share(whole - right, 256 - y), share(right, y));
        [first, right - last, whole - right - first, last]
    };
    let slices = [slice(256 - z), slice(z)];
    from_fn(|index| slices[index / 4][index % 4])
}

/// The face that a direction points at, and the normalized place on it.
fn project([x, y, z]: [f32; 3]) -> (i64, [f32; 3]) {
    let (axis, major, s, t) = if z.abs() >= x.abs().max(y.abs()) {
        (2, z, x * z.signum(), -y)
    } else if y.abs() >= x.abs() {
        (1, y, x, z * y.signum())
    } else {
        (0, x, -z * x.signum(), -y)
    };
    (2 * axis + i64::from(major < 0.0), [s, t, 0.0].map(|along| (along / major.abs() + 1.0) / 2.0))
}
