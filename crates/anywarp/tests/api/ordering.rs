//! Buffers stay alive and in order across streams, threads and graphs.

use std::ops::Range;
use std::thread;

use anywarp::{Buffer, Kernel, Queue, Result};

use crate::support::*;

pub type Mix = Kernel<(&'static Buffer<u32>, &'static mut Buffer<u32>, u32, u32)>;

/// Enough rounds of `mix` for the host to get well ahead of it.
pub const SLOW: u32 = 100_000;

pub fn mixed(from: u32, to: u32, salt: u32, rounds: u32) -> u32 {
    let start = to.wrapping_mul(31).wrapping_add(from).wrapping_add(salt);
    (0..rounds).fold(start, |value, _| (value ^ value >> 7).wrapping_mul(1664525).wrapping_add(1))
}

/// A random piece of work between parts of two of `BUFFERS` buffers.
#[derive(Clone)]
pub struct Step {
    kind: u8,
    from: (usize, Range<usize>),
    to: (usize, Range<usize>),
    pub salt: u32,
    rounds: u32,
}

const BUFFERS: usize = 4;
const LEN: usize = 16;

impl Step {
    pub fn random(random: &mut fastrand::Rng) -> Self {
        let (len, from) = (random.usize(1..=LEN), random.usize(..BUFFERS));
        let to = (from + random.usize(1..BUFFERS)) % BUFFERS;
        let [from, to] = [from, to].map(|buffer| {
            let start = random.usize(..=LEN - len);
            (buffer, start..start + len)
        });
        Self { kind: random.u8(..8), from, to, salt: random.u32(..), rounds: [0, 0, 3000][random.usize(..3)] }
    }

    pub fn buffers() -> (Vec<Buffer<u32>>, Vec<Vec<u32>>) {
        let host: Vec<Vec<u32>> = (0..BUFFERS as u32).map(|buffer| vec![buffer + 1; LEN]).collect();
        (host.iter().map(|values| device().upload(values).unwrap()).collect(), host)
    }

    pub fn queue(&self, queue: &impl Queue, mix: &Mix, buffers: &mut [Buffer<u32>]) -> Result<()> {
        let [from, to] = buffers.get_disjoint_mut([self.from.0, self.to.0]).unwrap();
        let (from, to) = (from.slice(self.from.1.clone())?, to.slice_mut(self.to.1.clone())?);
        match self.kind {
            0 => queue.clear(to),
            1 => queue.copy(from, to),
            _ => queue.launch(mix, shape(1, from.len() as u32), (from, to, self.salt, self.rounds)),
        }
    }

    pub fn model(&self, buffers: &mut [Vec<u32>]) {
        for (from, to) in self.from.1.clone().zip(self.to.1.clone()) {
            let (from, to) = (buffers[self.from.0][from], &mut buffers[self.to.0][to]);
            *to = match self.kind {
                0 => 0,
                1 => from,
                _ => mixed(from, *to, self.salt, self.rounds),
            };
        }
    }
}

pub fn contents(buffers: &[Buffer<u32>]) -> Vec<Vec<u32>> {
    buffers.iter().map(|buffer| buffer.to_vec().unwrap()).collect()
}

#[test]
fn random_work_on_streams_that_come_and_go_equals_running_in_order() {
    let mix: Mix = kernel("mix");
    thread::scope(|scope| {
        for seed in 0..4 {
            let (mix, mut random) = (&mix, fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                let mut streams = [(); 3].map(|()| device().stream().unwrap());
                let (mut buffers, mut model) = Step::buffers();
                for _ in 0..300 {
                    let (step, stream) = (Step::random(&mut random), &mut streams[random.usize(..3)]);
                    step.queue(stream, mix, &mut buffers).unwrap();
                    step.model(&mut model);
                    match random.u8(..40) {
                        0 => *stream = device().stream().unwrap(),
                        1 => stream.synchronize().unwrap(),
                        2 => assert_eq!(contents(&buffers), model),
                        _ => {}
                    }
                }
                assert_eq!(contents(&buffers), model);
            });
        }
    });
}

#[test]
fn a_buffer_that_is_dropped_or_overwritten_while_in_use_is_read_as_it_was() {
    let (mix, stream): (Mix, _) = (kernel("mix"), device().stream().unwrap());
    for overwrite in [false, true] {
        let (mut from, mut to) = (device().upload(&[5]).unwrap(), device().zeros(1).unwrap());
        let idle = device().zeros(1).unwrap();
        stream.launch(&mix, shape(1, 1), (&idle, &mut to, 0, SLOW)).unwrap();
        stream.launch(&mix, shape(1, 1), (&from, &mut to, 0, 0)).unwrap();
        if overwrite {
            from.write(&[9]).unwrap();
        }
        drop(from);
        let _in_its_place = device().upload(&[9u32]).unwrap();
        assert_eq!(to.to_vec().unwrap(), [mixed(5, mixed(0, 0, 0, SLOW), 0, 0)]);
    }
}

#[test]
fn pinned_memory_waits_for_its_copies() {
    let (mix, device): (Mix, _) = (kernel("mix"), device());
    let (first, second) = (device.stream().unwrap(), device.stream().unwrap());
    let (mut from, mut to) = (device.zeros(1).unwrap(), device.zeros(1).unwrap());
    let (mut input, mut output) = (device.pinned(1).unwrap(), device.pinned(1).unwrap());
    input.as_mut_slice().unwrap()[0] = 5;
    first.launch(&mix, shape(1, 1), (&from, &mut to, 0, SLOW)).unwrap();
    first.upload(&input, &mut from).unwrap();
    input.as_mut_slice().unwrap()[0] = 9;
    first.launch(&mix, shape(1, 1), (&from, &mut to, 0, SLOW)).unwrap();
    second.download(&to, &mut output).unwrap();
    assert_eq!(output.as_slice().unwrap(), [mixed(5, mixed(0, 0, 0, SLOW), 0, SLOW)]);
}

#[test]
fn an_event_orders_what_shares_no_buffer_and_times_it() {
    let (mix, device): (Mix, _) = (kernel("mix"), device());
    let (first, second) = (device.stream().unwrap(), device.stream().unwrap());
    let (from, mut to) = (device.zeros(1).unwrap(), device.zeros(1).unwrap());
    let start = first.event().unwrap();
    first.launch(&mix, shape(1, 1), (&from, &mut to, 0, SLOW)).unwrap();
    let end = first.event().unwrap();
    second.wait(&end).unwrap();
    second.synchronize().unwrap();
    assert!(end.has_happened().unwrap());
    assert!(!end.since(&start).unwrap().is_zero());
    assert!(start.since(&end).unwrap().is_zero());
}

#[test]
fn work_on_a_lent_buffer_is_kept_in_order() {
    let (mix, device): (Mix, _) = (kernel("mix"), device());
    let (first, second) = (device.stream().unwrap(), device.stream().unwrap());
    let (from, mut to) = (device.zeros(1).unwrap(), device.zeros(1).unwrap());
    first.launch(&mix, shape(1, 1), (&from, &mut to, 1, SLOW)).unwrap();
    // The wrappers stand for another library: nothing ties them to `to`.
    // SAFETY: the stream and the memory outlive them, and `lend` has put that stream in order.
    let foreign = second.lend(&mut to, |stream, address| unsafe {
        let stream = anywarp::Stream::from_raw(&device, stream).unwrap();
        let mut memory = Buffer::from_raw(&device, address, 1).unwrap();
        stream.launch(&mix, shape(1, 1), (&from, &mut memory, 2, SLOW)).unwrap();
        (stream, memory)
    });
    assert_eq!(to.to_vec().unwrap(), [mixed(0, mixed(0, 0, 1, SLOW), 2, SLOW)]);
    drop(foreign.unwrap());
}

#[test]
fn one_stream_and_one_graph_serve_many_threads() {
    let (bump, device) = (kernel::<(&mut Buffer<i32>,)>("early_bump"), device());
    let (shared, mut value) = (device.stream().unwrap(), device.zeros(1).unwrap());
    let graph = device.record(|queue| queue.launch(&bump, shape(1, 1), (&mut value,))).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let own = device.stream().unwrap();
                (0..25).for_each(|_| shared.replay(&graph).and_then(|()| own.replay(&graph)).unwrap());
            });
        }
    });
    assert_eq!(value.to_vec().unwrap(), [200]);
}
