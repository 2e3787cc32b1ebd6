//! Loads: finding a pointer to each one's values, in memory or in a buffer, and then reading from it.

use super::{check, gather, in_rust, outline, transpose};
use crate::emit::Emitter;
use crate::passes::memory::{Bundle, Ladder, Part, Shape};
use crate::text::{Label, Value};

pub(in crate::emit) fn load(e: &mut Emitter, shape: &Shape, prefetches: &[i64]) {
    let pointer = e.located[&shape.node.outs[0]];
    prefetches.iter().for_each(|&distance| pointer.offset(distance).prefetch());
    e.define_all(&shape.node, transpose::unpack(e, shape, pointer, shape.pitch()));
}

pub(in crate::emit) fn locate_lanes(e: &mut Emitter, ladder: &Ladder) {
    let Ladder { whole, parts, .. } = ladder;
    let pointers = outline(e, ladder, |e| {
        let [scattered, slow, buffered, located] =
            e.text.labels(["scattered", "slow", "buffered", "located"]);
        let buffer = |part: &Part| {
            e.stage(part.buffer, (part.shape.size as usize * e.width as usize).next_multiple_of(64))
        };
        let buffers: Vec<Value> = parts.iter().map(buffer).collect();
        let mut direct = Vec::new();
        if let Some(check) = &ladder.run {
            let pointer = check::run(e, whole, check, scattered);
            direct.extend(parts.iter().map(|part| (pointer.offset(part.distance), e.text.here())));
            e.text.jump(located);
            e.text.start(scattered);
        }
        if let Some(check) = &ladder.lanes {
            let mut fields: Vec<_> =
                parts.iter().map(|part| part.distance as u64).zip(buffers.clone()).collect();
            fields.sort_by_key(|field| field.0);
            gather::gather(e, &parts[0].shape, &check::lanes(e, whole, check, slow), &fields);
            e.text.jump(buffered);
            e.text.start(slow);
        }
        parts.iter().for_each(|part| in_rust(e, &part.shape, part.buffer, part.shape.dense()));
        e.text.fall_into(buffered);
        e.text.fall_into(located);
        let mut direct = direct.into_iter();
        buffers
            .into_iter()
            .map(|buffer| e.text.merge([(buffer, buffered)].into_iter().chain(direct.next())))
            .collect()
    });
    e.located.extend(parts.iter().map(|part| part.shape.node.outs[0]).zip(pointers));
}

pub(in crate::emit) fn locate_runs(e: &mut Emitter, bundles: &[Bundle], start_over: Label) {
    let [slow, located] = e.text.labels(["slow", "located"]);
    let ends: Option<Vec<usize>> = bundles.iter().map(|bundle| bundle.buffer_end).collect();
    let failed = if ends.is_some() { slow } else { start_over };
    let mut pointers: Vec<Value> =
        bundles.iter().map(|it| check::run(e, &it.parts[0].shape, &it.check, failed)).collect();
    if let Some(ends) = ends {
        let direct = e.text.here();
        e.text.jump(located);
        e.text.start(slow);
        let fill = |(Bundle { parts, .. }, end): (&Bundle, usize)| {
            let buffer = e.stage(parts[0].buffer, end - parts[0].buffer);
            parts.iter().for_each(|part| in_rust(e, &part.shape, part.buffer, part.shape.pitch()));
            buffer
        };
        let (buffers, buffered): (Vec<Value>, _) =
            (bundles.iter().zip(ends).map(fill).collect(), e.text.here());
        e.text.fall_into(located);
        for (pointer, buffer) in pointers.iter_mut().zip(buffers) {
            *pointer = e.text.merge([(*pointer, direct), (buffer, buffered)]);
        }
    }
    for (bundle, pointer) in bundles.iter().zip(pointers) {
        bundle.prefetch.into_iter().for_each(|distance| pointer.offset(distance).prefetch());
        e.located
            .extend(bundle.parts.iter().map(|part| (part.shape.node.outs[0], pointer.offset(part.distance))));
    }
}
