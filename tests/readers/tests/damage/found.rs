//! Input that once broke a reader, the lowering or an engine.

use anywarp_engine_tests::{Engine, TestDevice, run};
use anywarp_ir::{Kernel, Stop};
use anywarp_launch::Dim3;
use anywarp_lower::{Globals, LowerError, lower};
use anywarp_ptx::Module;
use anywarp_reader_tests::{Reached, exercise, ptx};

fn kernel(body: &str) -> String {
    ptx(&format!(
        ".entry k(.param .u64 out) {{ .reg .pred p; .reg .b32 t, r<8>; .reg .b64 w, a, d<2>; .shared .align 16 .b8 s[512];
        mov.u32 t, %tid.x; ld.param.u64 w, [out]; {body} }}"
    ))
}

fn lowered(body: &str) -> Result<Kernel, LowerError> {
    let module = Module::parse(kernel(body)).unwrap();
    lower(&module, &Globals::new(&module), "k")
}

#[track_caller]
fn survives(body: &str) {
    for engine in [Engine::Interp, Engine::Jit] {
        let mut reached = Reached::default();
        exercise(kernel(body).as_bytes(), engine, &mut reached);
        assert_eq!(reached.prepared, 1);
    }
}

const SMALL_PRODUCT: &str = "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d0, d1}, {a}, {a}, {a, a};";

#[test]
fn the_missing_lanes_of_a_matrix_product_give_zero() {
    let body = format!(
        "cvt.u64.u32 d0, t; not.b64 d0, d0; st.shared.b64 [s], d0; bar.sync 0; min.u32 r0, t, 1; max.u32 r0, r0, 1;
        cvt.rn.f64.u32 a, r0; {SMALL_PRODUCT} mad.wide.u32 w, t, 8, w; st.global.f64 [w], d0;"
    );
    let kernel = lowered(&body).unwrap();
    for engine in [Engine::Interp, Engine::Jit] {
        let device = TestDevice::new(4096);
        let out = device.upload(&[0; 34 * 8]);
        run(&*engine.prepare(&kernel, Dim3::new(34, 1, 1)), device.job(Dim3::ONE, &out.to_le_bytes()), 1)
            .unwrap();
        // A whole warp adds four products of ones to one. The last warp has two of them, in its first column only.
        let expected = [5.0, 3.0, 1.0].map(f64::to_le_bytes).concat();
        assert_eq!(device.download(out + 31 * 8, 24), expected, "{engine:?}");
    }
}

#[test]
fn a_warp_may_be_split_between_different_matrix_instructions() {
    let large_product = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {r0, r1, r2, r3}, {t, t, t, t}, {t, t}, {t, t, t, t};";
    let loads =
        ["x1.b16 {r0}", "x4.b16 {r0, r1, r2, r3}"].map(|it| format!("ldmatrix.sync.aligned.m8n8.{it}, [s];"));
    let many_inputs =
        "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r0, r1}, {t, t, t, t}, {t, t}, {t, t};";
    for (one, other) in [(SMALL_PRODUCT, large_product), (many_inputs, large_product), (&loads[0], &loads[1])]
    {
        for (first, second) in [(one, other), (other, one)] {
            survives(&format!(
                "setp.lt.u32 p, t, 7; @p {first} @!p {second} st.v4.b32 [w], {{r0, r1, r2, r3}}; st.b64 [w], d0;"
            ));
        }
    }
}

#[test]
fn an_address_before_a_frame_is_not_taken_for_a_local_variable() {
    let text = ptx(".func f() { .local .b8 depot[8]; .reg .b64 a, b; mov.u64 a, depot; add.u64 b, a, -2; }
        .entry k() { .local .b8 own[8]; call f; }");
    let mut reached = Reached::default();
    exercise(text.as_bytes(), Engine::Interp, &mut reached);
    assert_eq!(reached.prepared, 1);
}

#[track_caller]
fn does_not_load(body: &str, why: &str) {
    let message = Module::parse(kernel(body)).unwrap_err().to_string();
    assert!(message.contains(why), "{message}");
}

#[test]
fn operands_that_would_break_the_lowering_are_refused_with_a_reason() {
    does_not_load("ld.const.b32 t, [p];", "not a `.pred` register");
    does_not_load("atom.shared.cas.b64 a, [s], a, {a, a};", "not a vector of 2");
    does_not_load(".reg .b128 q; atom.shared.cas.b128 q, [s], q, a;", "not a `.b64` register");
}

#[test]
fn no_instruction_writes_to_a_kernels_parameters() {
    for body in [
        "mbarrier.init.param.b64 [out], 1;",
        "mbarrier.arrive.param.b64 a, [out];",
        "cp.async.ca.param.shared [out], [s], 4;",
    ] {
        does_not_load(body, "`.param` does not go with");
    }
    let (kernel, device) =
        (lowered("cvta.param.u64 a, out; mbarrier.init.b64 [a], 1;").unwrap(), TestDevice::new(4096));
    for engine in [Engine::Interp, Engine::Jit] {
        let fault = run(&*engine.prepare(&kernel, Dim3::ONE), device.job(Dim3::ONE, &[0; 8]), 1).unwrap_err();
        assert!(matches!(fault.reason, Stop::IllegalAddress { write: true, .. }), "{fault}");
    }
}
