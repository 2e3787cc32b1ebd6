//! What the types rule out. Each mistake must fail to compile with its error code and no other, and its correction
//! must compile in the same place.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{cargo, folder};

fn messages(output: &[u8]) -> impl Iterator<Item = Value> {
    serde_json::Deserializer::from_slice(output).into_iter().map(Result::unwrap)
}

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = cargo("check").arg("--message-format=json").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let built = messages(&output.stdout)
        .find(|it| it["reason"] == "compiler-artifact" && it["target"]["name"] == "anywarp");
    built.unwrap()["filenames"][0].as_str().unwrap().into()
});

/// The codes of the errors that a function with this body has.
fn errors(name: &str, body: &str) -> BTreeSet<String> {
    let (library, source) = (&*LIBRARY, folder().join(name).with_extension("rs"));
    let program = format!(
        "use anywarp::*;
        fn program(
            device: Device, module: Module, stream: Stream, shape: Shape, mut pinned: Pinned<f32>,
            saxpy: Kernel<(f32, &Buffer<f32>, &mut Buffer<f32>, u32)>, dynamic: Kernel<Dynamic>,
            x: Buffer<f32>, mut y: Buffer<f32>, doubles: Buffer<f64>, host: Vec<f32>,
        ) -> Result<()> {{ {body}; Ok(()) }}"
    );
    std::fs::write(&source, program).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "--emit=metadata",
        "--error-format=json",
        "-Awarnings",
    ]);
    rustc.arg(format!("--extern=anywarp={}", library.display())).arg("-L").arg(library.parent().unwrap());
    let output = rustc.arg(source).arg("--out-dir").arg(folder()).output().unwrap();
    let codes = BTreeSet::from_iter(
        messages(&output.stderr).filter_map(|it| Some(it["code"]["code"].as_str()?.into())),
    );
    assert_eq!(output.status.success(), codes.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    codes
}

macro_rules! ruled_out {
    ($($name:ident: $code:ident $mistake:literal => $correction:literal;)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(errors(stringify!($name), $mistake), [stringify!($code).into()].into());
            assert_eq!(errors(stringify!($name), $correction), [].into());
        }
    )*};
}

ruled_out! {
    too_few_arguments: E0277 "stream.launch(&saxpy, shape, (2.0, &x, &mut y))?"
        => "stream.launch(&saxpy, shape, (2.0, &x, &mut y, 1))?";
    too_many_arguments: E0277 "stream.launch(&saxpy, shape, (2.0, &x, &mut y, 1, 1))?"
        => "stream.launch(&saxpy, shape, (2.0, &x, &mut y, 1))?";
    a_double_for_a_float: E0277 "stream.launch(&saxpy, shape, (2f64, &x, &mut y, 1))?"
        => "stream.launch(&saxpy, shape, (2f32, &x, &mut y, 1))?";
    a_buffer_of_another_type: E0277 "stream.launch(&saxpy, shape, (2.0, &doubles, &mut y, 1))?"
        => "stream.launch(&saxpy, shape, (2.0, x.slice(..)?, &mut y, 1))?";
    a_host_pointer: E0277 "stream.launch(&saxpy, shape, (2.0, host.as_ptr(), &mut y, 1))?"
        => "stream.launch(&saxpy, shape, (2.0, &device.upload(&host)?, &mut y, 1))?";
    writing_through_a_shared_borrow: E0277 "stream.launch(&saxpy, shape, (2.0, &x, y.slice(..)?, 1))?"
        => "stream.launch(&saxpy, shape, (2.0, &x, y.slice_mut(..)?, 1))?";
    one_buffer_both_read_and_written: E0502 "stream.launch(&saxpy, shape, (2.0, &y, &mut y, 1))?"
        => "let (a, b) = y.split_at_mut(1)?; stream.launch(&saxpy, shape, (2.0, &a, b, 1))?";
    dynamic_arguments_that_alias: E0502 "stream.launch(&dynamic, shape, [Argument::read(&y), Argument::write(&mut y)])?"
        => "stream.launch(&dynamic, shape, [Argument::read(&x), Argument::write(&mut y)])?";
    a_view_that_outlives_its_buffer: E0505 "let view = x.slice(..)?; drop(x); view.to_vec()?"
        => "let view = x.slice(..)?; view.to_vec()?; drop(x)";
    grid_and_block_swapped: E0308 "let _ = Shape::new(Block::threads(256), Grid::blocks(4))"
        => "let _ = Shape::new(Grid::blocks(4), Block::threads(256))";
    a_grid_that_does_not_say_what_it_counts: E0308 "let _ = Shape::new(4, Block::threads(256))"
        => "let _ = Shape::new(Grid::clusters(4, Cluster::blocks(2)), Block::threads(256))";
    binding_without_the_promise: E0133 "module.kernel::<(u32,)>(\"k\")?"
        => "unsafe { module.kernel::<(u32,)>(\"k\") }?";
    a_raw_pointer_in_a_signature: E0277 "unsafe { module.kernel::<(*mut f32,)>(\"k\") }?"
        => "unsafe { module.kernel::<(&mut Buffer<f32>,)>(\"k\") }?";
    a_buffer_of_what_is_not_plain_data: E0277 "device.zeros::<bool>(1)?" => "device.zeros::<u8>(1)?";
    reading_pinned_memory_across_a_download: E0502 "let seen = pinned.as_slice()?; stream.download(&x, &mut pinned)?; seen[0]"
        => "stream.download(&x, &mut pinned)?; let seen = pinned.as_slice()?; seen[0]";
    pinned_memory_in_a_graph: E0599 "device.record(|queue| queue.download(&x, &mut pinned))?"
        => "device.record(|queue| queue.copy(&x, &mut y))?";
}
