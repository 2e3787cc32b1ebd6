//! Builds by other routes than a plain nvcc command, inside `anywarp run`.

use xtask::Tool;

use crate::Shell;

const HEAD: &str = r#"#include <stdio.h>
__device__ int twice(int);
"#;
const TWICE: &str = "__device__ int twice(int x) { return 2 * x; }\n";
const REST: &str = r#"__global__ void put(int* out) { *out = twice(21); }
extern "C" int answer() {
  int *device, host = 0;
  cudaMalloc(&device, 4);
  put<<<1, 1>>>(device);
  cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost);
  return host;
}
"#;

fn has_nvcc12() -> bool {
    let available = Tool::Nvcc12.is_available();
    if !available {
        xtask::skip("a CUDA 12 build", "nvcc 12 needs micromamba");
    }
    available
}

#[test]
fn link_time_optimisation_for_the_native_gpu_runs() {
    let main = r#"int main() { printf("%d\n", answer()); }"#;
    let shell = Shell::new().file("app.cu", [HEAD, REST, main].concat()).file("twice.cu", TWICE);
    let build = "anywarp run -- $NVCC -dlto -arch=native app.cu twice.cu -o app 2>&1";
    assert_eq!(shell.ok(&format!("{build} && anywarp run ./app 2>&1")), "42\n");
}

#[test]
fn a_rust_crate_that_bundles_the_static_runtime_runs() {
    let library = r#"unsafe extern "C" { pub safe fn answer() -> i32; }"#;
    let shell = Shell::new()
        .file("kernels.cu", [HEAD, TWICE, REST].concat())
        .file("sys.rs", library)
        .file("app.rs", r#"fn main() { println!("{}", sys::answer()) }"#);
    let mut toolkits = vec![("$NVCC".to_owned(), "$CUDA/lib".to_owned())];
    if has_nvcc12() {
        let within = |path| Tool::Nvcc12.root().join(path).display().to_string();
        toolkits.push((within("bin/nvcc"), within("targets/x86_64-linux/lib")));
    }
    for (nvcc, libraries) in toolkits {
        // What cargo makes of a build script's `rustc-link-lib` and `rustc-link-search`.
        let printed = shell.ok(&format!(
            "{nvcc} -arch=sm_80 -Xcompiler -fPIC -lib kernels.cu -o libkernels.a
            rustc --edition 2024 --crate-type lib sys.rs -L . -L {libraries} -l static=kernels -l static=cudart_static -l stdc++
            anywarp run -- rustc --edition 2024 app.rs --extern sys=libsys.rlib -L {libraries} 2>&1
            anywarp run ./app 2>&1"
        ));
        assert_eq!(printed, "42\n");
    }
}

/// As little of CUDA's headers as a launch needs.
const WITHOUT_HEADERS: &str = r#"
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; dim3(unsigned x, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {} dim3() {} };
typedef struct CUstream_st* cudaStream_t;
extern "C" {
int printf(const char*, ...), cudaMallocManaged(int**, unsigned long, unsigned), cudaDeviceSynchronize();
int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = 0), cudaConfigureCall(dim3, dim3, unsigned long = 0, void* = 0);
int cudaSetupArgument(const void*, unsigned long, unsigned long), cudaLaunch(const void*);
int cudaLaunchKernel(const void*, dim3, dim3, void**, unsigned long, cudaStream_t);
}
__global__ void put(int* out) { *out = 42; }
int main() { int* out; cudaMallocManaged(&out, 4, 1); put<<<1, 1>>>(out); cudaDeviceSynchronize(); printf("%d\n", *out); }
"#;

#[test]
fn the_units_that_clang_links_keep_their_ptx() {
    // What clang runs for `--offload-new-driver -fgpu-rdc`, but with nvcc to make the PTX.
    let kernel = r#"__global__ void show() { printf("%d\n", twice(21)); }"#;
    let printed = Shell::new().file("a.cu", [HEAD, kernel].concat()).file("b.cu", TWICE).ok(
        "export PATH=$CUDA/bin:$PATH; nvcc -ptx -rdc=true -arch=sm_90 a.cu b.cu
        for it in a b; do anywarp run -- ptxas -m64 -O3 --gpu-name sm_90 --output-file $it.cubin $it.ptx -c; done
        anywarp run -- nvlink -o linked.out -arch sm_90 a.cubin b.cubin
        anywarp run -- fatbinary -64 --create k.fatbin --image3=kind=elf,sm=90,file=linked.out
        anywarp launch k.fatbin show --grid 1 --block 1",
    );
    assert_eq!(printed, "42\n");
}

#[test]
fn clangs_new_driver_keeps_ptx() {
    if !has_nvcc12() {
        return;
    }
    let [toolkit, clang] = [Tool::Nvcc12, Tool::Clang].map(|tool| tool.root().display().to_string());
    let printed = Shell::new().file("app.cu", WITHOUT_HEADERS).ok(&format!(
        "mkdir cuda; ln -s {toolkit}/{{bin,nvvm,targets/x86_64-linux/{{include,lib}}}} cuda
        anywarp run -- {clang}/zig clang --offload-new-driver --cuda-path=cuda --offload-arch=sm_80 -nocudainc -nocudalib \
            -w -fPIC -c app.cu
        anywarp run -- c++ app.o -Lcuda/lib -lcudart -o app; anywarp run ./app 2>&1"
    ));
    assert_eq!(printed, "42\n");
}
