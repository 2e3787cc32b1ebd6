//! How the engines get along with the process and the machine that they run in.

use anywarp_engine_tests::{Engine, TestDevice, run};
use anywarp_exec::Program;
use anywarp_ir::{Access, BinOp, Builder, Kernel, Op, Space, Ty};
use anywarp_jit::{Compiled, Error, Options};
use anywarp_launch::Dim3;

/// `*out = x * factor`, on f32.
fn scale(factor: f32) -> Kernel {
    let mut builder = Builder::new("scale", 12);
    let (out, x) = (builder.value(Op::Param(0), Ty::B64, &[]), builder.value(Op::Param(8), Ty::B32, &[]));
    let product = builder.binary_imm(BinOp::FMul, x, factor.to_bits().into());
    builder.inst(Op::Store(Access::weak(Space::Global)), &[], &[out, product]);
    builder.finish(0, 0).unwrap()
}

fn result(program: &dyn Program, x: f32) -> u32 {
    let device = TestDevice::new(4096);
    let out = device.upload(&[0; 4]);
    run(program, device.job(Dim3::ONE, &[&out.to_le_bytes()[..], &x.to_le_bytes()].concat()), 1).unwrap();
    u32::from_le_bytes(device.download(out, 4).try_into().unwrap())
}

#[test]
fn a_library_that_is_not_llvm_is_an_error_that_says_how_to_get_one() {
    for path in ["/no/such/libLLVM.so", "libm.so.6"] {
        let options = Options { llvm: Some(path.into()), ..Options::default() };
        let error = Compiled::new(&scale(2.0), Dim3::ONE, &options).err().unwrap();
        assert!(matches!(error, Error::NoLlvm(_)) && error.to_string().contains("ANYWARP_LLVM"), "{error}");
    }
}

/// A program built with `-ffast-math` starts with this mode.
#[cfg(target_arch = "x86_64")]
#[test]
fn subnormals_survive_a_host_thread_that_flushes_them() {
    const FLUSH: u32 = 0x9fc0;
    for engine in [Engine::Interp, Engine::Jit] {
        let program = engine.prepare(&scale(0.5), Dim3::ONE);
        let on_flushing_thread = || {
            let mut after = 0u32;
            // SAFETY: this thread does no floating-point arithmetic of its own.
            unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &FLUSH) };
            let bits = result(&*program, f32::from_bits(6));
            // SAFETY: this only reads the mode.
            unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut after) };
            (bits, after)
        };
        assert_eq!(std::thread::scope(|scope| scope.spawn(on_flushing_thread).join().unwrap()), (3, FLUSH));
    }
}
