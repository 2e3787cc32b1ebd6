//! Targets, directives, declarations and special registers.

use anywarp_ptx::{ErrorKind, Module};

use crate::oracle::Ptxas;

fn module(version: &str, target: &str, text: &str) -> String {
    let kernel = if text.contains(".entry") { "" } else { ".entry k() { ret; }" };
    format!(".version {version}\n.target sm_{target}\n{text}\n{kernel}")
}

fn reading(register: &str, bits: u32) -> String {
    format!(".entry k() {{ .reg .b{bits} r; mov.u{bits} r, %{register}; }}")
}

#[test]
fn a_refusal_names_the_least_version() {
    let Some(ptxas) = Ptxas::find() else { return };
    for (before, least, target, text) in [
        ("7.7", "7.8", "90", ""),
        ("7.8", "8.0", "90a", ""),
        ("6.2", "6.3", "75", ""),
        ("7.0", "7.1", "86", ""),
        ("2.2", "2.3", "20", ".address_size 64"),
        ("3.0", "3.1", "30", ".weak .func f() { ret; }"),
        ("4.3", "5.0", "50", ".common .global .b32 x;"),
        ("6.2", "6.3", "70", ".visible .func f() { ret; } .visible .func g(); .alias g, f;"),
        ("6.3", "6.4", "70", ".func f() .noreturn { trap; }"),
        ("8.8", "9.0", "80", ".func f() .abi_preserve 8 { ret; }"),
        ("3.2", "4.0", "35", ".global .attribute(.managed) .b32 x;"),
        ("7.0", "7.1", "80", ".global .b32 x; .global .u8 low = 0xff(x);"),
        ("8.2", "8.3", "80", ".global .b128 x;"),
        ("5.0", "6.0", "60", ".entry k() { t: .branchtargets a; a: ret; }"),
        ("8.8", "9.0", "90", ".entry k() .reqntid 32 .reqnctapercluster 2 .blocksareclusters { ret; }"),
        ("8.0", "8.1", "90", &reading("aggr_smem_size", 32)),
        ("7.8", "8.0", "90", &reading("current_graph_exec", 64)),
        ("7.5", "7.6", "80", &reading("reserved_smem_offset_cap", 32)),
        ("4.3", "5.0", "50", &reading("clock_hi", 32)),
        ("4.0", "4.1", "50", &reading("dynamic_smem_size", 32)),
    ] {
        holds(
            &ptxas,
            &module(before, target, text),
            &module(least, target, text),
            &format!("`.version {least}`"),
        );
    }
}

#[test]
fn a_refusal_names_the_least_target() {
    let Some(ptxas) = Ptxas::find() else { return };
    for (before, least, text) in [
        ("89", "90", ".entry k() .explicitcluster { ret; }"),
        ("89", "90", ".entry k() .maxclusterrank 2 { ret; }"),
        ("52", "53", ".entry k() { .reg .f16x2 x; ret; }"),
        ("75", "80", ".entry k() { .reg .b32 r; redux.sync.add.u32 r, r, -1; }"),
        ("90", "90a", ".entry k() { wgmma.fence.sync.aligned; }"),
        ("89", "90", &reading("cluster_ctarank", 32)),
        ("89", "90", &reading("clusterid.x", 32)),
        ("75", "80", &reading("reserved_smem_offset_1", 32)),
        ("21", "30", &reading("globaltimer", 64)),
    ] {
        holds(
            &ptxas,
            &module("9.0", before, text),
            &module("9.0", least, text),
            &format!("`.target sm_{least}`"),
        );
    }
}

#[track_caller]
fn holds(ptxas: &Ptxas, wrong: &str, right: &str, part: &str) {
    assert!(!ptxas.assembles(wrong) && ptxas.assembles(right), "{right}");
    Module::parse(right).unwrap_or_else(|error| panic!("{error}"));
    let error = Module::parse(wrong).expect_err(wrong);
    assert!(error.kind() == ErrorKind::InvalidPtx && error.to_string().contains(part), "{error}");
}

#[test]
fn declarations_that_ptxas_rejects_do_not_load() {
    let Some(ptxas) = Ptxas::find() else { return };
    // Each is wrong with its first choice and right with its second.
    for (text, wrong, right, part) in [
        (".entry k() .reqntid 32 # { ret; }", ".maxntid 32", "", "both"),
        (".entry k() .reqnctapercluster 2 # { ret; }", ".maxclusterrank 2", "", "both"),
        (".entry k() .blocksareclusters .reqntid 32 # { ret; }", "", ".reqnctapercluster 2", "needs"),
        (".entry k() .maxnreg # { ret; }", "0", "32", "at least 1"),
        (".entry k() .# 2 { ret; }", "maxnctapersm", "minnctapersm", "since PTX 2.1"),
        (".func f() # { trap; }", ".maxntid 32", ".noreturn", "not for a function"),
        (".const .b8 a[40000]; .const .b8 b[#];", "25537", "25536", "65537 bytes, and the limit is 65536"),
        (".entry k() { .reg .# x; ret; }", "bf16", "f16", "declare a `.b16`"),
        (".global .# .b64 x;", "v4", "v2", "128 bits"),
        (".global .b32 x[#];", "", "1", "no length"),
        (".# .b32 x;", "local", "global", "inside a function"),
        (".global .f32 x = #;", "1", "1.0", "not a value of `.f32`"),
        (".# .b32 x; .global .u64 p = x;", "shared", "const", "no address"),
        (".entry k(.param .b32 a) { .param .b32 b; st.param.b32 [#], 1; }", "a", "b", "cannot be written"),
        (".entry k() { .reg .pred p; .param .b32 b; # st.param.b32 [b], 1; }", "@p", "", "under a guard"),
        (".entry k() { .reg .b32 r; ld.#.b32 r, [16]; }", "shared", "local", "a constant"),
        (".entry k() { .reg .b32 r; # r, %tid.x; }", "not.b32", "mov.b32", "special register"),
        (".entry k() { bar.sync 0, #; }", "33", "32", "a multiple of 32"),
        (
            ".entry k() { .reg .b32 r; shfl#; }",
            ".up.b32 r, r, 1, 0",
            ".sync.up.b32 r, r, 1, 0, -1",
            "since PTX 6.4",
        ),
    ] {
        let [wrong, right] = [wrong, right].map(|choice| module("9.0", "90", &text.replace('#', choice)));
        holds(&ptxas, &wrong, &right, part);
    }
}

#[test]
fn a_debug_build_loads_with_its_sections_cut_out() {
    let module = Module::parse(module("9.0", "90", ", debug .entry k() { ret; }")).unwrap();
    assert!(module.kernel("k").is_some());
}

#[test]
fn what_is_later_than_the_rules_loads_and_stops_only_its_kernel() {
    for (version, target) in [("9.2", "90"), ("9.0", "100")] {
        let text = ".entry k() { .reg .b32 r; add.sat.u8x4 r, r, r; } .entry other() { ret; }";
        let module = Module::parse(module(version, target, text)).unwrap();
        let lower = |name| anywarp_lower::lower(&module, &anywarp_lower::Globals::new(&module), name);
        assert!(lower("k").unwrap_err().to_string().contains("`add.sat.u8x4`") && lower("other").is_ok());
    }
}
