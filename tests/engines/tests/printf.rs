//! Device `printf` formats as the host's C library does.

use std::ffi::CString;

use anywarp_engine_tests::{Engine, TestDevice, run};
use anywarp_ir::builtins::PRINTF;
use anywarp_ir::{Builder, Op, Ty};
use anywarp_launch::Dim3;

/// What a kernel prints for a format and one 8-byte argument.
fn on_device(format: &CString, argument: u64) -> String {
    let mut builder = Builder::new("print", 16);
    let args = [0, 8].map(|offset| builder.value(Op::Param(offset), Ty::B64, &[]));
    builder.inst(Op::Call(&PRINTF), &[], &args);
    let (kernel, device) = (builder.finish(0, 0).unwrap(), TestDevice::new(4096));
    let addresses = [device.upload(format.as_bytes_with_nul()), device.upload(&argument.to_le_bytes())];
    let params = addresses.map(u64::to_le_bytes).concat();
    run(&*Engine::Interp.prepare(&kernel, Dim3::ONE), device.job(Dim3::ONE, &params), 1).unwrap();
    String::from_utf8(device.printed.lock().unwrap().clone()).unwrap()
}

macro_rules! on_host {
    ($format:expr, $argument:expr) => {{
        let mut text = [0u8; 1024];
        let (start, format, argument) = (text.as_mut_ptr().cast(), $format.as_ptr(), $argument);
        // SAFETY: the buffer has this size, and the format takes one argument of this type.
        let length = unsafe { libc::snprintf(start, text.len(), format, argument) };
        String::from_utf8_lossy(&text[..length as usize]).into_owned()
    }};
}

fn formats(conversions: &[&str]) -> Vec<CString> {
    let options = ["", "12", "-12", "012", "+", " ", "#", ".0", "#.0", ".3", "+14.9", "#018.2", ".17"];
    let with = |conversion| options.map(|option| CString::new(format!("<%{option}{conversion}>")).unwrap());
    conversions.iter().flat_map(with).collect()
}

#[test]
fn integers_match_the_c_library() {
    for format in formats(&["d", "i", "u", "x", "X", "o", "hd", "hhu", "lld", "llx", "lu"]) {
        for value in [0, 1, 300, -1, -70_000, i64::from(i32::MIN), i64::MIN, 0x1234_5678_9abc] {
            assert_eq!(on_device(&format, value as u64), on_host!(format, value), "{format:?} of {value}");
        }
    }
}

#[test]
fn floats_match_the_c_library() {
    let values =
        [0.0, -0.0, 0.5, 2.5, -1.005, 1.96875, 1e-5, 123456.0, 1e6, 1e100, 5e-324, f64::INFINITY, f64::NAN];
    for format in formats(&["f", "F", "e", "E", "g", "G", "a", "A", "lf"]) {
        for value in values {
            assert_eq!(on_device(&format, value.to_bits()), on_host!(format, value), "{format:?} of {value}");
        }
    }
}

/// These are an H200's answers.
#[test]
fn null_pointers_and_unknown_conversions_print_as_on_a_gpu() {
    for (format, expected) in [(c"%p", "(nil)"), (c"%s", "(null)"), (c"%y|%5%|100%", "%y|%|100%")] {
        assert_eq!(on_device(&format.into(), 0), expected);
    }
}
