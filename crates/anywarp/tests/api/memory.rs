//! Buffers, views and raw handles.

use std::ptr;

use anywarp::ErrorKind::{Argument, OutOfMemory};
use anywarp::{Buffer, Device, Queue, Stream};

use crate::support::*;

#[test]
fn a_launch_on_views_touches_only_their_elements() {
    let saxpy = kernel::<(f32, &Buffer<f32>, &mut Buffer<f32>, u32)>("saxpy");
    let mut buffer = device().upload(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let (head, mut tail) = buffer.split_at_mut(3).unwrap();
    let arguments = (10.0, head.slice(1..).unwrap(), tail.slice_mut(..=1).unwrap(), 2);
    device().stream().unwrap().launch(&saxpy, shape(1, 32), arguments).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [1.0, 2.0, 3.0, 24.0, 35.0, 6.0]);
}

#[test]
fn a_new_buffer_is_zero_even_where_memory_is_reused() {
    for _ in 0..4 {
        let mut buffer = device().zeros::<u32>(1000).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [0; 1000]);
        buffer.write(&[7; 1000]).unwrap();
    }
}

#[test]
fn an_empty_buffer_works_everywhere_and_is_a_null_pointer() {
    let (device, stream) = (device(), device().stream().unwrap());
    let (empty, mut other) = (device.upload::<i32>(&[]).unwrap(), device.zeros::<i32>(0).unwrap());
    let (mut pinned, mut out) = (device.pinned(0).unwrap(), device.zeros(1).unwrap());
    stream.copy(&empty, &mut other).unwrap();
    stream.clear(&mut other).unwrap();
    stream.download(&empty, &mut pinned).unwrap();
    let is_null = kernel::<(&Buffer<i32>, &mut Buffer<i32>)>("is_null");
    stream.launch(&is_null, shape(1, 1), (&empty, &mut out)).unwrap();
    assert_eq!((other.to_vec().unwrap(), pinned.as_slice().unwrap()), (vec![], &[][..]));
    assert_eq!(out.to_vec().unwrap(), [1]);
}

#[test]
fn wrong_ranges_and_lengths_are_refused_and_change_nothing() {
    let (device, stream) = (device(), device().stream().unwrap());
    let (mut three, four) = (device.upload(&[1, 2, 3]).unwrap(), device.zeros::<i32>(4).unwrap());
    assert_refused(three.slice(2..4), Argument, &["2..4", "of 3"]);
    assert_refused(three.slice(..=usize::MAX), Argument, &["of 3"]);
    assert_refused(three.split_at_mut(4), Argument, &["of 3"]);
    assert_refused(three.write(&[0; 2]), Argument, &["2 elements into 3"]);
    assert_refused(three.read(&mut [0; 4]), Argument, &["3 elements into 4"]);
    assert_refused(stream.copy(&four, &mut three), Argument, &["4 elements into 3"]);
    assert_refused(stream.upload(&device.pinned(4).unwrap(), &mut three), Argument, &["4 elements into 3"]);
    assert_eq!(three.to_vec().unwrap(), [1, 2, 3]);
}

#[test]
fn too_much_memory_is_an_error_and_the_device_carries_on() {
    assert_refused(device().zeros::<u8>(1 << 50), OutOfMemory, &["1125899906842624 bytes"]);
    assert_refused(device().zeros::<f64>(usize::MAX / 4), OutOfMemory, &["elements of f64"]);
    assert_eq!(device().upload(&[1]).unwrap().to_vec().unwrap(), [1]);
}

#[test]
fn a_raw_address_must_lie_in_device_memory() {
    let (device, host) = (device(), vec![0u32; 64]);
    let owner = device.upload(&[5u32; 64]).unwrap();
    // SAFETY: `owner` outlives the wrappers and is idle, and the other addresses are refused.
    let wrap = |address, len| unsafe { Buffer::<u32>::from_raw(&device, address, len) };
    assert_refused(wrap(host.as_ptr() as u64, 64), Argument, &["host memory"]);
    assert_refused(wrap(owner.as_raw() + 4, 64), Argument, &["256 bytes", "ends after 252"]);
    assert_refused(wrap(owner.as_raw() + 2, 1), Argument, &["alignment of 4"]);
    wrap(owner.as_raw() + 4, 1).unwrap().write(&[9]).unwrap();
    assert_eq!(owner.slice(..3).unwrap().to_vec().unwrap(), [5, 9, 5]);
}

#[test]
fn a_wrapped_stream_runs_work_and_survives_its_wrapper() {
    let (device, owner) = (device(), device().stream().unwrap());
    for raw in [owner.as_raw(), ptr::null_mut()] {
        let mut buffer = device.upload(&[1, 2]).unwrap();
        // SAFETY: the stream outlives the wrapper.
        unsafe { Stream::from_raw(&device, raw) }.unwrap().clear(&mut buffer).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [0, 0]);
    }
    owner.synchronize().unwrap();
    // SAFETY: 2 is the handle of the per-thread default stream.
    assert_refused(
        unsafe { Stream::from_raw(&device, ptr::without_provenance_mut(2)) },
        Argument,
        &["one stream"],
    );
}

#[test]
fn devices_are_named_by_kind_and_number() {
    assert_eq!("cpu:0".parse::<Device>().unwrap(), Device::cpu().unwrap());
    assert!(Device::cpu().unwrap().is_cpu());
    assert_refused("tpu".parse::<Device>(), Argument, &["`tpu`", "`cpu` or `gpu`"]);
    assert_refused(Device::gpu(99), anywarp::ErrorKind::Unavailable, &["there is no"]);
}
