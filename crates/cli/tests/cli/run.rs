//! `anywarp run` and `anywarp lib-dir`.

use std::os::unix::process::ExitStatusExt;

use crate::{Shell, assert_contains};

const APP: &str = r#"
#include <cstdio>
__global__ void add_up(int* sum) { atomicAdd(sum, threadIdx.x); }
int main() {
  int *sum, count;
  cudaDeviceProp device;
  if (cudaGetDeviceCount(&count) || cudaGetDeviceProperties(&device, 0) || cudaMallocManaged(&sum, 4)) return 1;
  *sum = 0;
  add_up<<<1, 64>>>(sum);
  if (cudaDeviceSynchronize()) return 2;
  printf("%d on %d of sm_%d%d\n", *sum, count, device.major, device.minor);
}
"#;

#[test]
fn a_program_builds_inside_and_runs_as_a_child_with_the_chosen_devices() {
    let shell = Shell::new().file("app.cu", APP);
    assert_eq!(shell.ok("anywarp run -- $NVCC -cudart shared app.cu -o app 2>&1"), "");
    assert_eq!(shell.ok("anywarp run -- sh -c './app; true'"), "2016 on 1 of sm_90\n");
    assert_eq!(
        shell.ok("anywarp run --devices 3 --arch sm_75 --engine interp ./app"),
        "2016 on 3 of sm_75\n"
    );
}

#[test]
fn our_runtime_wins_over_an_rpath_and_a_runpath_to_nvidias() {
    let shell = Shell::new().file("app.cu", APP);
    shell.ok("$NVCC -c app.cu");
    for tags in ["--disable-new-dtags", "--enable-new-dtags"] {
        shell.ok(&format!("c++ app.o -o app -L$CUDA/lib -l:libcudart.so.13 -Wl,{tags},-rpath,$CUDA/lib"));
        assert_eq!(shell.ok("anywarp run -- env ./app"), "2016 on 1 of sm_90\n");
    }
    shell.ok("c++ app.o -o app -fsanitize=address -L$(anywarp lib-dir) -lcudart");
    assert_eq!(shell.ok("ASAN_OPTIONS=detect_leaks=0 anywarp run -- ./app"), "2016 on 1 of sm_90\n");
}

#[test]
fn a_stripped_program_with_the_static_runtime_is_told_what_to_do() {
    let shell = Shell::new().file("app.cu", APP);
    shell.ok("$NVCC app.cu -o app -L$CUDA/lib && strip app");
    shell.fails("anywarp run -- ./app", 125, &["`./app`", "static runtime", "-cudart shared"]);
    shell.fails("anywarp run -- sh -c './app; exit $?'", 1, &["static CUDA runtime", "-cudart shared"]);
}

#[test]
fn a_program_that_nvcc_linked_from_host_code_alone_runs() {
    let source = "#include <cuda_runtime_api.h>\nint main() { return cudaFree(0); }";
    let shell = Shell::new().file("app.cpp", source);
    for (runtime, after) in [("static", "true"), ("shared", "true"), ("shared", "strip app")] {
        shell.ok(&format!("anywarp run -- $NVCC -cudart {runtime} app.cpp -o app -L$CUDA/lib && {after}"));
        shell.ok("anywarp run -- ./app");
    }
}

#[test]
fn status_signals_arguments_and_input_pass_through() {
    let shell = Shell::new().file("script", "");
    assert_eq!(shell.output("anywarp run -- sh -c 'exit 42'").status.code(), Some(42));
    assert_eq!(shell.output("exec anywarp run -- sh -c 'kill -TERM $$'").status.signal(), Some(15));
    assert_eq!(shell.output("exec anywarp run -- sh -c 'kill -PIPE $$'").status.signal(), Some(13));
    assert_eq!(
        shell.ok("echo in | anywarp run sh -c 'cat; echo \"$@\"' - --quiet 'a b'"),
        "in\n--quiet a b\n"
    );
    shell.fails("anywarp run -- script-that-is-absent", 127, &["anywarp: cannot run"]);
    shell.fails("anywarp run -- ./script", 126, &["`./script`"]);
    shell.fails("anywarp run --arch sm_12 true", 2, &["sm_12", "sm_90"]);
    shell.fails("anywarp run --device gpu --devices 2 true", 125, &["--devices"]);
}

#[test]
fn a_command_that_anywarp_waits_for_gets_its_signals_and_decides_its_end() {
    let shell = Shell::new();
    let run = |script: &str| shell.output(&format!("exec anywarp run --summary -- sh -c '{script}'")).status;
    assert_eq!(run("exit 42").code(), Some(42));
    assert_eq!(run("kill -SEGV $$").signal(), Some(11));
    assert_eq!(run("kill -TERM $PPID; exec sleep 60").signal(), Some(15));
    assert_eq!(shell.ok("nohup anywarp run --summary -- sh -c 'kill -HUP $$ $PPID; echo alive'"), "alive\n");
}

#[test]
fn the_folder_for_a_gpu_has_no_driver_even_inside_another_run() {
    let shell = Shell::new();
    assert_eq!(
        shell.ok("LC_ALL=C ls $(anywarp lib-dir)").replace('\n', " "),
        "anywarp_gdb.py anywarp_numba anywarp_torch bin libVkLayer_anywarp.so libanywarp_check.so \
         libanywarp_hook.so libanywarp_libraries.so libcublas.so libcublas.so.12 \
         libcublas.so.13 libcublasLt.so libcublasLt.so.12 libcublasLt.so.13 libcuda.so libcuda.so.1 \
         libcudadevrt.a libcudart.so libcudart.so.12 libcudart.so.13 libcudart_static.so libcufft.so \
         libcufft.so.11 libcufft.so.12 libcurand.so libcurand.so.10 libnvidia-ml.so libnvidia-ml.so.1 \
         nvidia-smi triton-ptxas vulkan "
    );
    let inner =
        "anywarp run --device gpu -- sh -c 'echo $LD_PRELOAD $LD_LIBRARY_PATH; ls ${LD_LIBRARY_PATH%%:*}'";
    let seen = shell.ok(&format!("LD_LIBRARY_PATH=/mine anywarp run -- {inner}"));
    assert_contains(&seen, &["-gpu/libcudart.so.13", "-gpu:/mine"]);
    assert!(!seen.contains("libcuda.so") && !seen.contains("-cpu"), "{seen}");
}

#[test]
fn triton_is_given_ptx_that_the_cpu_runs_unless_the_user_chose_otherwise() {
    let shell = Shell::new().file("in put.ptx", "text");
    shell.ok(
        "anywarp run -- sh -c '$TRITON_PTXAS_PATH -v --opt-level 0 --gpu-name=sm_80 \"in put.ptx\" -o out'",
    );
    assert_eq!(
        shell.ok("cat out"),
        "text\n// anywarp assembles this with: -v --opt-level 0 --gpu-name=sm_80\n\0"
    );
    let target = "sh -c 'echo $TRITON_OVERRIDE_ARCH'";
    assert_eq!(shell.ok(&format!("anywarp run -- {target}")), "\n");
    assert_eq!(shell.ok(&format!("TRITON_OVERRIDE_ARCH=sm80 anywarp run -- {target}")), "sm80\n");
    assert_eq!(shell.ok("anywarp run -- anywarp run --device gpu -- env | grep ^TRITON_ || true"), "");
}

#[test]
fn each_library_has_its_soname_and_symbol_version_and_nothing_else_is_exported() {
    let shell = Shell::new();
    for (name, symbol) in [
        ("libcuda.so.1", " cuLaunchKernelEx\n"),
        ("libcudart.so.12", " cudaLaunch@@libcudart.so.12\n"),
        ("libcudart.so.13", " __cudaLaunchKernel@@libcudart.so.13\n"),
    ] {
        assert_contains(
            &shell.ok(&format!("readelf -d $(anywarp lib-dir)/{name}")),
            &[&format!("soname: [{name}]")],
        );
        let symbols = shell.ok(&format!("nm -D --defined-only $(anywarp lib-dir)/{name}"));
        assert_contains(&symbols, &[symbol]);
        let ours = |it: &&str| {
            let replaces_nvrtc = [" nvrtcCompileProgram", " nvrtcGetCUBIN", " nvrtcGetCUBINSize"]
                .iter()
                .any(|end| it.ends_with(end));
            [" cu", " __cuda", " anywarp", " libcudart.so"].iter().any(|start| it.contains(start))
                || (replaces_nvrtc || it.contains("nvJitLink")) && name == "libcuda.so.1"
        };
        assert_eq!(symbols.lines().find(|line| !ours(line) || line.contains("__v1")), None);
    }
}

#[test]
fn many_processes_unpack_together_and_damage_is_repaired() {
    let shell = Shell::new();
    let sums = shell.ok("for _ in $(seq 16); do (cat $(anywarp lib-dir)/lib* | cksum) & done; wait");
    let whole = shell.ok("cat $(anywarp lib-dir)/lib* | cksum");
    assert_eq!(sums, whole.repeat(16));
    shell.ok("cd $(anywarp lib-dir); truncate -s 100 libcuda.so.1; rm libcudart.so.12; ln -sf elsewhere libcudart.so");
    assert_eq!(shell.ok("cat $(anywarp lib-dir)/lib* | cksum"), whole);
    assert_eq!(shell.ok("ls -A $(anywarp lib-dir) | wc -l"), "31\n");
}

#[test]
fn a_cache_that_cannot_be_used_gives_way_to_a_private_temporary_folder() {
    let shell = Shell::new().file("file", "");
    shell.ok("mkdir -m 777 open");
    for setting in [
        "ANYWARP_CACHE_DIR=open",
        "ANYWARP_CACHE_DIR=file/below",
        "'ANYWARP_CACHE_DIR=a b'",
        "-u ANYWARP_CACHE_DIR -u HOME -u XDG_CACHE_HOME",
    ] {
        let folder = shell.ok(&format!("TMPDIR=$PWD env {setting} anywarp lib-dir"));
        assert!(folder.starts_with(shell.path("anywarp-").to_str().unwrap()), "{setting}: {folder}");
    }
    assert_eq!(shell.ok("stat -c %a anywarp-*; ls open"), "700\n");
}
