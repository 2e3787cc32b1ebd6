//! A build inside `anywarp run` runs the code that its GPU would.

use crate::{Shell, assert_contains};

const SOURCE: &str = r#"
#include <cstdio>
__global__ void show() {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__CUDA_ARCH_FEAT_SM100_ALL)
  printf("%da ", __CUDA_ARCH__);
#elif defined(__CUDA_ARCH__)
  printf("%d ", __CUDA_ARCH__);
#endif
}
__global__ void with_tensor_memory() {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
  asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
#endif
}
int main(int count, char**) {
  count > 1 ? with_tensor_memory<<<1, 32>>>() : show<<<1, 1>>>();
  int error = cudaGetLastError();
  cudaDeviceSynchronize();
  printf("%d", error);
}
"#;

fn built(flags: &str) -> Shell {
    let shell = Shell::new().file("app.cu", SOURCE);
    assert_eq!(shell.ok(&format!("anywarp run -- $NVCC {flags} app.cu -o app 2>&1")), "");
    shell
}

#[test]
fn a_build_for_a_later_gpu_runs_with_its_own_bodies_unless_an_earlier_gpu_is_asked_for() {
    let shell = built("-arch=sm_120");
    for engine in ["interp", "jit"] {
        assert_eq!(shell.ok(&format!("anywarp run --engine {engine} ./app 2>&1")), "1200 0");
    }
    assert_eq!(shell.ok("anywarp launch app show --grid 1 --block 1"), "1200 ");
    for arch in ["sm_80", "sm_90"] {
        assert_contains(
            &shell.ok(&format!("anywarp run --arch {arch} ./app 2>&1")),
            &["`show()`", arch, "\n209"],
        );
    }
}

#[test]
fn a_kernel_with_later_instructions_is_refused_by_name_and_the_others_run() {
    let shell = built("-gencode arch=compute_100a,code=sm_100a -gencode arch=compute_120,code=sm_120");
    assert_eq!(shell.ok("anywarp run ./app 2>&1"), "1000a 0");
    assert_contains(
        &shell.ok("anywarp run ./app later 2>&1 || echo status $?"),
        &["`with_tensor_memory()`", "tcgen05", "\n801", "status 125"],
    );
}

#[test]
fn each_generation_runs_the_code_of_its_own_target() {
    let shell = built(
        "-gencode arch=compute_75,code=compute_75 -gencode arch=compute_80,code=sm_80 \
                       -gencode arch=compute_90a,code=sm_90a",
    );
    for (arch, expected) in [("sm_75", "750 0"), ("sm_80", "800 0"), ("sm_89", "800 0"), ("sm_90", "900a 0")]
    {
        assert_eq!(shell.ok(&format!("anywarp run --arch {arch} ./app 2>&1")), expected);
    }
}

#[test]
fn the_assembler_of_the_build_counts_registers_when_the_program_runs() {
    let shell = Shell::new().file("app.cu", include_str!("../../../../tests/clients/programs/registers.cu"));
    let printed = shell.ok(
        "anywarp run -- $NVCC -cudart shared -arch=sm_90 app.cu -o app; anywarp run --engine interp ./app",
    );
    assert_eq!(printed, "limited\n0\n701\n");
}
