//! Containers, the choice of PTX from them, and linking.

use anywarp_ptx::syntax::Symbol;
use anywarp_ptx::{ErrorKind, Image, Module, Unit};
use anywarp_reader_tests::container::{LZ4, ZSTD, entry, fatbin};

fn text(target: u32, rest: &str) -> String {
    format!(".version 8.0\n.target sm_{target}\n.address_size 64\n{rest}")
}

fn kernel(target: u32) -> String {
    text(target, &format!(".visible .entry for_{target}() {{ ret; }}"))
}

fn names(image: &Image<'_>, capability: u32) -> Vec<String> {
    Module::load(image, capability).unwrap().kernels().map(|kernel| kernel.name.clone()).collect()
}

#[test]
fn the_latest_ptx_that_the_device_runs_is_chosen_however_it_is_packed() {
    let bytes = fatbin(&[
        entry(2, 100, 0, "machine code"),
        entry(1, 80, ZSTD, kernel(80)),
        entry(1, 100, 0, kernel(100)),
        entry(1, 75, LZ4, kernel(75)),
        entry(1, 89, 0, kernel(89)),
    ]);
    let image = Image::from_bytes(&bytes).unwrap();
    assert_eq!(
        [75, 86, 90].map(|capability| names(&image, capability)),
        [["for_75"], ["for_80"], ["for_89"]]
    );
}

#[test]
fn an_image_without_usable_ptx_names_the_flag_that_adds_it() {
    let bytes = fatbin(&[entry(2, 86, 0, "machine code"), entry(1, 100, 0, kernel(100))]);
    let error = Module::load(&Image::from_bytes(&bytes).unwrap(), 90).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoPtx);
    for part in ["machine code for sm_86", "PTX for compute_100", "-gencode arch=compute_90,code=compute_90"]
    {
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn a_cubin_is_recognised_as_machine_code() {
    let mut cubin = [0; 64];
    cubin[..4].copy_from_slice(b"\x7fELF");
    (cubin[8], cubin[18], cubin[48]) = (7, 190, 80);
    let error = Module::load(&Image::from_bytes(&cubin).unwrap(), 90).unwrap_err();
    assert!(error.kind() == ErrorKind::NoPtx && error.to_string().contains("sm_80"), "{error}");
}

#[test]
fn bare_ptx_for_a_later_device_is_refused_by_name() {
    let error = Module::load(&Image::from_bytes(kernel(100).as_bytes()).unwrap(), 90).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidPtx && error.to_string().contains("sm_100"), "{error}");
}

#[test]
fn a_fatbin_that_is_cut_short_is_refused() {
    let bytes = fatbin(&[entry(1, 75, LZ4, kernel(75)), entry(1, 80, ZSTD, kernel(80))]);
    for at in 4..bytes.len() {
        assert_eq!(Image::from_bytes(&bytes[..at]).unwrap_err().kind(), ErrorKind::InvalidImage);
    }
}

#[test]
fn a_payload_must_unpack_to_the_size_that_its_header_gives() {
    const PLAIN_SIZE: usize = 16 + 56;
    for (flags, change) in [(LZ4, 1), (LZ4, -1), (ZSTD, 1), (ZSTD, -1)] {
        let mut bytes = fatbin(&[entry(1, 80, flags, kernel(80) + "\n")]);
        bytes[PLAIN_SIZE] = bytes[PLAIN_SIZE].wrapping_add_signed(change);
        let error = Module::load(&Image::from_bytes(&bytes).unwrap(), 90).unwrap_err();
        assert!(error.to_string().contains("does not unpack"), "{error}");
    }
}

#[test]
fn a_pointer_may_lead_to_text_a_fatbin_or_either_kind_of_wrapper() {
    let (first, second, bare) =
        (fatbin(&[entry(1, 75, 0, kernel(75))]), fatbin(&[entry(1, 80, 0, kernel(80))]), kernel(86) + "\0");
    let list = [first.as_ptr(), second.as_ptr(), std::ptr::null()];
    let wrapper = |version: usize, image: *const u8| {
        [0x4662_43b1 | version << 32, image as usize, list.as_ptr() as usize]
    };
    // SAFETY: each pointer is to a whole image that outlives the call.
    let read = |start: *const u8| names(&unsafe { Image::from_ptr(start.cast()) }.unwrap(), 90);
    assert_eq!(read(bare.as_ptr()), ["for_86"]);
    assert_eq!(read(first.as_ptr()), ["for_75"]);
    assert_eq!(read(wrapper(1, bare.as_ptr()).as_ptr().cast()), ["for_86"]);
    assert_eq!(read(wrapper(2, bare.as_ptr()).as_ptr().cast()), ["for_75", "for_80"]);
}

#[test]
fn joined_texts_load_as_one_module() {
    let joined = Image::join(&[kernel(75) + "\0", format!("\u{feff}{}", kernel(80))]);
    assert_eq!(names(&Image::from_bytes(&joined).unwrap(), 90), ["for_75", "for_80"]);
}

fn link(units: &[&str]) -> Result<Module, anywarp_ptx::Error> {
    Module::link(units.iter().map(|unit| Unit::parse(text(80, unit)).unwrap()).collect())
}

#[test]
fn linking_keeps_private_names_apart_and_prefers_strong_definitions() {
    let module = link(&[
        ".global .u32 own = 1; .weak .global .u32 both = 2; .extern .func g(); .common .global .b8 room[4];
         .entry f() { .reg .b32 r; ld.u32 r, [own]; ld.u32 r, [both]; ld.u32 r, [room]; call g; }",
        ".global .u32 own = 3; .visible .global .u32 both = 4; .common .global .b8 room[9];
         .visible .func g() { .reg .b32 r; ld.u32 r, [own]; }",
    ])
    .unwrap();
    let f = module.kernel_index("f").unwrap();
    let mut reached: Vec<_> = (module.variables().iter().enumerate())
        .filter(|&(index, _)| module.functions_reaching(|symbol| symbol == Symbol::Variable(index))[f])
        .map(|(_, variable)| {
            (&*variable.name, variable.data.first().map_or(variable.size, |(_, bytes)| bytes[0].into()))
        })
        .collect();
    reached.sort();
    assert_eq!(reached, [("both", 4), ("own", 1), ("own", 3), ("room", 9)]);
}

#[test]
fn linking_refuses_two_definitions_and_none() {
    let twice = link(&[".visible .func g() { ret; }"; 2]).unwrap_err();
    assert!(twice.to_string().contains("`g` is defined by two"), "{twice}");
    let hidden = link(&[".extern .func g(); .entry f() { call g; }", ".func g() { ret; }"]).unwrap_err();
    assert!(hidden.to_string().contains("never defined"), "{hidden}");
}
