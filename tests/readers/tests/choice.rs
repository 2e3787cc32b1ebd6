//! Which of a fatbin's entries is run, and whether it fuses. Each choice for sm_90 is the one that an H200 made.

use anywarp_ptx::{ErrorKind, Image, Module, assembled_with};
use anywarp_reader_tests::container::{entry, fatbin};

fn text(target: &str) -> String {
    format!(".version 8.8\n.target sm_{target}\n.address_size 64\n.visible .entry k() {{ ret; }}")
}

/// The target that runs, of entries named as nvcc names them. It must not depend on their order.
fn chosen(names: &str, capability: u32) -> Result<String, anywarp_ptx::Error> {
    let named = |name: &str| {
        let (kind, target) = name.split_once('_').unwrap();
        let flags = [('a', 0x10_0000), ('f', 0x20_0000)].iter().find(|it| target.ends_with(it.0));
        let number = target.trim_end_matches(['a', 'f']).parse().unwrap();
        entry(if kind == "sm" { 2 } else { 1 }, number, flags.map_or(0, |it| it.1), text(target))
    };
    let run = |entries: Vec<_>| {
        Module::load(&Image::from_bytes(&fatbin(&entries))?, capability).map(|it| it.target().to_string())
    };
    let forwards = run(names.split(' ').map(named).collect());
    assert_eq!(forwards, run(names.rsplit(' ').map(named).collect()));
    forwards
}

#[test]
fn machine_code_comes_first_then_the_latest_target_then_its_suffix() {
    for (names, capability, expected) in [
        ("compute_80 compute_90a", 90, "sm_90a"),
        ("compute_90 compute_90a", 90, "sm_90a"),
        ("compute_80 compute_90a", 89, "sm_80"),
        ("sm_90 sm_90a compute_90 compute_90a", 90, "sm_90a"),
        ("sm_90 compute_90 compute_90a", 90, "sm_90"),
        ("sm_80 compute_80 compute_86 compute_89", 90, "sm_89"),
        ("sm_80 compute_80 compute_86", 86, "sm_80"),
        ("sm_100 compute_90 compute_100f", 90, "sm_90"),
        ("compute_90a compute_80", 100, "sm_80"),
        ("compute_100 compute_100f compute_100a", 103, "sm_100f"),
    ] {
        assert_eq!(chosen(names, capability).unwrap(), expected, "{names}");
    }
}

#[test]
fn machine_code_whose_own_ptx_is_missing_is_refused_with_the_flag_that_adds_it() {
    for (names, missing) in [
        ("sm_90 compute_80", "compute_90"),
        ("sm_90 compute_90a", "compute_90"),
        ("sm_90a compute_90", "compute_90a"),
    ] {
        let error = chosen(names, 90).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NoPtx);
        assert!(error.to_string().contains(&format!("`-gencode arch={missing},code={missing}`")), "{error}");
    }
}

#[test]
fn each_unit_fuses_or_not_by_its_own_options() {
    for (options, fuses) in [
        ("-v -lineinfo --gpu-name=sm_90a", true),
        ("--fmad false", false),
        ("-fmad=false --fmad=true", true),
        ("-O0", false),
        ("-v -O 0 -arch sm_90", false),
        ("--opt-level=0", false),
        ("-O0 -O1", true),
        ("-g --dont-merge-basicblocks", false),
        ("-Ofc max", false),
        ("--Ofast-compile=mid", true),
    ] {
        let marked = assembled_with(text("90").into_bytes().into(), options);
        let joined = Image::join(&[&*marked, text("90").replace("k()", "other()").as_bytes()]);
        let module = Module::load(&Image::from_bytes(&joined).unwrap(), 90).unwrap();
        assert_eq!(Vec::from_iter(module.functions().iter().map(|it| it.fuses)), [fuses, true], "{options}");
    }
}

#[test]
fn code_for_debugging_cannot_be_optimised() {
    let debug = text("90, debug") + ".section .debug_loc { }";
    let load = |text: &str, options| {
        Module::load(&Image::from_bytes(text.as_bytes())?.with_driver_options(options), 90)
    };
    assert!(!load(&debug, "-O0").unwrap().functions()[0].fuses);
    for error in [load(&debug, "-O1"), load(&text("90"), "-g -O3")].map(Result::unwrap_err) {
        assert!(
            error.kind() == ErrorKind::InvalidPtx && error.to_string().contains("cannot be optimised"),
            "{error}"
        );
    }
}
