//! Finding kernels, and checking them against Rust's types.

use anywarp::ErrorKind::{Name, Signature};
use anywarp::{Argument, Buffer, Dynamic, Queue, Value, f16};
use bytemuck::{Pod, Zeroable};

use crate::support::*;

type Floats = &'static Buffer<f32>;
type FloatsMut = &'static mut Buffer<f32>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
struct Settings {
    gain: f64,
    offset: i32,
    low: i16,
    high: i16,
}
impl Value for Settings {}

#[test]
fn a_wrong_count_of_parameters_is_refused() {
    let phrases = ["`saxpy(float, float const*, float*, unsigned int)`", "4 parameters", "given 3"];
    assert_refused(bind::<(f32, Floats, FloatsMut)>(&module(), "saxpy"), Signature, &phrases);
    assert_refused(bind::<(f32, Floats, FloatsMut, u32, u32)>(&module(), "plain"), Signature, &["given 5"]);
}

#[test]
fn a_mangled_name_checks_types_elements_and_const() {
    let module = module();
    macro_rules! refused {
        ($signature:ty, $($phrase:literal),*) => {
            assert_refused(bind::<$signature>(&module, "saxpy"), Signature, &[$($phrase),*])
        };
    }
    refused!((f64, Floats, FloatsMut, u32), "parameter 1 is `float`", "`f64`", "pass it as f32");
    refused!((f32, &Buffer<f64>, FloatsMut, u32), "parameter 2 is `float const*`", "buffer of `f64`");
    refused!((f32, Floats, Floats, u32), "parameter 3 is `float*`", "may write");
    refused!((f32, Floats, FloatsMut, i32), "parameter 4 is `unsigned int`", "`i32`");
    refused!((f32, Floats, FloatsMut, Floats), "parameter 4", "not a pointer");
    refused!((f32, usize, FloatsMut, u32), "parameter 2", "host memory");
    bind::<(f32, FloatsMut, &mut Buffer<[f32; 2]>, u32)>(&module, "saxpy").unwrap();
}

#[test]
fn an_unmangled_name_checks_sizes_and_kinds() {
    let module = module();
    macro_rules! refused {
        ($signature:ty, $($phrase:literal),*) => {
            assert_refused(bind::<$signature>(&module, "plain"), Signature, &[$($phrase),*])
        };
    }
    refused!((f32, Floats, FloatsMut, f64), "parameter 4 is `.u32`", "`f64`");
    refused!((f32, Floats, FloatsMut, f32), "parameter 4", "i32 or u32");
    refused!((u32, Floats, FloatsMut, u32), "parameter 1 is `.f32`");
    refused!((f32, Floats, FloatsMut, u64), "parameter 4");
    refused!((f32, u64, FloatsMut, u32), "parameter 2 is `.ptr`", "host memory");
    bind::<(f32, Floats, FloatsMut, i32)>(&module, "plain").unwrap();
}

#[test]
fn structures_bools_and_halves_pass_by_value() {
    let apply = kernel::<(bool, Settings, f16, &mut Buffer<f64>)>("apply");
    let mut out = device().zeros(1).unwrap();
    let settings = Settings { gain: 1.5, offset: 4, low: -2, high: 5 };
    let arguments = (true, settings, f16::from_f32(0.25), &mut out);
    device().stream().unwrap().launch(&apply, shape(1, 1), arguments).unwrap();
    assert_eq!(out.to_vec().unwrap(), [4.25]);
}

#[test]
fn a_structure_that_aligns_to_64_arrives_whole() {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C, align(64))]
    struct Wide([i32; 16]);
    impl Value for Wide {}

    let last_of = kernel::<(i8, Wide, &mut Buffer<i32>)>("last_of");
    let mut out = device().zeros(1).unwrap();
    let wide = Wide(std::array::from_fn(|index| 100 + index as i32));
    device().stream().unwrap().launch(&last_of, shape(1, 1), (2, wide, &mut out)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [113]);
}

#[test]
fn a_structure_of_another_size_or_alignment_is_refused() {
    #[derive(Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Loose(f64, f64);
    impl Value for Loose {}

    let loose = bind::<(bool, Loose, f16, &mut Buffer<f64>)>(&module(), "apply");
    assert_refused(loose, Signature, &["`Settings`", "given `Loose`", "aligns it to 16", "aligns to 8"]);
    let long = bind::<(bool, [Settings; 2], f16, &mut Buffer<f64>)>(&module(), "apply");
    assert_refused(long, Signature, &["takes 16 bytes", "[Settings; 2] has 32"]);
}

#[test]
fn a_template_goes_by_any_of_its_names_and_the_signature_picks_the_instance() {
    let module = module();
    for name in
        ["scale", "maths::scale", "scale<int>", "maths::scale<int>(int *, int)", "_ZN5maths5scaleIiEEvPT_S1_"]
    {
        let scale = bind::<(&mut Buffer<i32>, i32)>(&module, name).unwrap();
        assert_eq!(scale.declaration().to_string(), "maths::scale<int>(int*, int)");
    }
    assert_refused(bind::<Dynamic>(&module, "scale"), Name, &["more than one", "scale<int>", "scale<float>"]);
    assert_refused(bind::<(&mut Buffer<u8>, u8)>(&module, "scale"), Signature, &["`int*`", "`float*`"]);
}

#[test]
fn a_miss_lists_the_near_names() {
    assert_refused(
        bind::<Dynamic>(&module(), "SAXYP"),
        Name,
        &["no kernel named `SAXYP`", "mean `saxpy(float,"],
    );
    assert_refused(bind::<Dynamic>(&module(), "q\0"), Name, &["more"]);
}

#[test]
fn a_dynamic_kernel_is_checked_at_each_launch() {
    let (saxpy, stream) = (kernel::<Dynamic>("saxpy"), device().stream().unwrap());
    let (x, mut y) = (device().upload(&[1f32, 2.0]).unwrap(), device().upload(&[5f32, 5.0]).unwrap());
    let mut launch = |first: Argument<'static>| {
        let arguments = [first, Argument::read(&x), Argument::write(&mut y), Argument::value(2u32)];
        stream.launch(&saxpy, shape(1, 2), arguments)
    };
    assert_refused(launch(Argument::value(3f64)), Signature, &["cannot launch", "parameter 1", "`f64`"]);
    assert_refused(launch(Argument::bytes(&[0; 4])), Signature, &["parameter 1"]);
    launch(Argument::value(3f32)).unwrap();
    assert_refused(stream.launch(&saxpy, shape(1, 2), []), Signature, &["given 0"]);
    assert_eq!(y.to_vec().unwrap(), [8.0, 11.0]);
}
