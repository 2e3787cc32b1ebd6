//! Each kind of image, and module globals.

use anywarp::ErrorKind::{Image, Name, Signature};
use anywarp::{Buffer, Declaration, Module, ParameterKind, Queue, Scalar};

use crate::support::*;

fn assert_runs_saxpy(module: Module) {
    let wrong = bind::<(f64, &Buffer<f32>, &mut Buffer<f32>, u32)>(&module, "saxpy");
    assert_refused(wrong, Signature, &["parameter 1"]);
    let saxpy = bind::<(f32, &Buffer<f32>, &mut Buffer<f32>, u32)>(&module, "saxpy").unwrap();
    let x = module.global::<f32>("weights").unwrap();
    drop(module);
    let mut y = device().upload(&[0.5; 3]).unwrap();
    device().stream().unwrap().launch(&saxpy, saxpy.shape_for(3), (2.0, &x, &mut y, 3)).unwrap();
    assert_eq!(y.to_vec().unwrap(), [2.5, 4.5, 6.5]);
}

#[test]
fn ptx_loads_however_an_editor_saved_it() {
    let windows = format!("\u{feff}{}", String::from_utf8_lossy(&PTX).replace('\n', "\r\n"));
    assert_runs_saxpy(device().load(windows).unwrap());
}

#[test]
fn a_fatbin_loads_and_one_cut_short_does_not() {
    let fatbin = compiled(&["-arch=sm_90", "-fatbin"]);
    assert_runs_saxpy(device().load(&fatbin).unwrap());
    assert_refused(device().load(&fatbin[..fatbin.len() / 2]), Image, &["cut short"]);
}

#[test]
fn a_cubin_runs_on_a_gpu_and_the_cpu_asks_for_ptx() {
    let (major, minor) = device().compute_capability();
    let cubin = compiled(&[&format!("-arch=sm_{major}{minor}"), "-cubin"]);
    if device().is_cpu() {
        assert_refused(device().load(cubin), Image, &["machine code for sm_90", "-gencode"]);
    } else {
        assert_runs_saxpy(device().load(&cubin).unwrap());
        assert_refused(device().load(&cubin[..cubin.len() / 2]), Image, &["cut short"]);
    }
}

#[test]
fn bad_ptx_is_refused_with_its_line() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() {\n  add.u32 %r1, 1, 2;\n}";
    assert_refused(device().load(ptx), Image, &["line 5", "%r1"]);
    // The second is how a structure that points at a fatbin starts.
    for bytes in [&b""[..], b"\xb1\x43\x62\x46\x01\0\0\0\x08\0\0\0\0\0\0\0", b"\x7fELF"] {
        assert_refused(device().load(bytes), Image, &[]);
    }
}

#[test]
fn declarations_give_the_layout_and_the_bounds() {
    let kernels = Declaration::read(&*PTX).unwrap();
    let named = |name| kernels.iter().find(|kernel| kernel.name() == name).unwrap();
    let layout: Vec<_> =
        named("apply").parameters().iter().map(|it| (it.offset(), it.kind(), it.scalar())).collect();
    assert_eq!(
        layout,
        [
            (0, ParameterKind::Integer, Some(Scalar::Bool)),
            (16, ParameterKind::Struct, None),
            (32, ParameterKind::Float, Some(Scalar::F16)),
            (40, ParameterKind::Pointer, Some(Scalar::F64))
        ]
    );
    assert_eq!(named("plain").to_string(), "plain(.f32, .ptr, .ptr, .u32)");
    assert_eq!((named("bounded").max_threads(), named("reverse").shared_memory()), (Some(128), 16384));
}

#[test]
fn globals_are_buffers_that_stay_in_order_with_kernels() {
    let (module, device) = (module(), device());
    let take = bind::<(&mut Buffer<u32>,)>(&module, "take_ticket").unwrap();
    let mut tickets = module.global::<u32>("tickets").unwrap();
    tickets.write(&[40]).unwrap();
    let (streams, mut out) = ([(); 4].map(|()| device.stream().unwrap()), device.zeros(20).unwrap());
    for turn in 0..20 {
        streams[turn % 4].launch(&take, shape(1, 1), (out.slice_mut(turn..=turn).unwrap(),)).unwrap();
    }
    assert_eq!(module.global::<u32>("state::tickets").unwrap().to_vec().unwrap(), [60]);
    assert_eq!(out.to_vec().unwrap(), (40..60).collect::<Vec<_>>());

    assert_refused(module.global::<f64>("weights"), Signature, &["12 bytes", "f64"]);
    assert_refused(module.global::<f32>("weight"), Name, &["mean `weights`"]);
}

#[test]
fn a_graph_orders_kernels_that_share_only_a_global() {
    let (module, device) = (module(), device());
    let take = bind::<(&mut Buffer<u32>,)>(&module, "take_ticket").unwrap();
    let weigh = bind::<(&mut Buffer<f32>,)>(&module, "weigh").unwrap();
    let (mut weights, new) =
        (module.global::<f32>("weights").unwrap(), device.upload(&[4.0, 5.0, 6.0]).unwrap());
    let (mut tickets, mut weighed) = (device.zeros(2).unwrap(), device.zeros(6).unwrap());
    let graph = device.record(|queue| {
        queue.launch(&take, shape(1, 1), (tickets.slice_mut(..1)?,))?;
        queue.launch(&take, shape(1, 1), (tickets.slice_mut(1..)?,))?;
        queue.launch(&weigh, shape(1, 3), (weighed.slice_mut(..3)?,))?;
        queue.copy(&new, &mut weights)?;
        queue.launch(&weigh, shape(1, 3), (weighed.slice_mut(3..)?,))
    });
    let graph = graph.unwrap();
    assert_eq!(graph.dependencies().collect::<Vec<_>>(), [&[][..], &[0], &[1], &[2], &[3]]);
    device.stream().unwrap().replay(&graph).unwrap();
    assert_eq!(tickets.to_vec().unwrap(), [0, 1]);
    assert_eq!(weighed.to_vec().unwrap(), [10.0, 20.0, 30.0, 40.0, 50.0, 60.0]);
}

#[test]
fn the_ptx_of_each_example_is_what_its_source_compiles_to() {
    let code = |ptx: &str| ptx.lines().filter(|line| !line.starts_with("//")).collect::<Vec<_>>().join("\n");
    for (source, ptx) in [
        (include_str!("../../examples/saxpy.cu"), include_str!("../../examples/saxpy.ptx")),
        (include_str!("../../examples/mandelbrot.cu"), include_str!("../../examples/mandelbrot.ptx")),
    ] {
        let fresh = compile(source, &["-arch=compute_75", "-ptx"]);
        assert_eq!(code(&String::from_utf8_lossy(&fresh)), code(ptx));
    }
}
