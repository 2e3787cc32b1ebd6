//! Machine code that is made inside `anywarp run` carries its PTX, and clients cache it apart from a GPU's.

use std::fs;
use std::path::Path;

use anywarp_clients::{Outcome, Run, Tool, file, have};

#[test]
fn compilers_that_are_found_by_dlsym_give_code_that_runs() {
    if have(Tool::Cuda13) && have(Tool::NvJitLink) {
        let libraries = Tool::Cuda13.root().join("lib");
        Run::new(&[], "python3")
            .arg(file("programs/looked_up.py"))
            .args([libraries.join("libnvrtc.so.13"), Tool::NvJitLink.root().join("lib/libnvJitLink.so.13")])
            .env("LD_LIBRARY_PATH", libraries)
            .finish()
            .printed("42\n42\n42\n")
            .said_nothing();
    }
}

fn script(folder: &Path, text: &str) -> Outcome {
    Run::new(&[], "sh").args(["-ec", text]).env("ANYWARP", xtask::anywarp()).inside(folder).finish()
}

#[test]
fn cubins_from_nvcc_and_ptxas_run_with_their_options() {
    let folder = tempfile::tempdir().unwrap();
    let kernel = r#"extern "C" __global__ void k(float a, float* out) { *out = a * a - 1.00048828125f; }"#;
    fs::write(folder.path().join("k.cu"), kernel).unwrap();
    for tool in [Tool::Cuda13, Tool::Nvcc12].into_iter().filter(|tool| have(*tool)) {
        let text = format!(
            "PATH={}/bin:$PATH
            nvcc -arch=sm_90 --cubin k.cu -o fused.cubin
            nvcc -arch=sm_90 -dc k.cu -Xcompiler -O0 && nvcc -arch=sm_90 -dlink -cubin k.o -o linked.cubin
            nvcc -arch=sm_90 -ptx -fmad=false k.cu && sed -i 's/\\.rn//' k.ptx
            ptxas -arch=sm_90 --fmad false k.ptx -o apart.cubin
            for it in fused linked apart; do
              $ANYWARP launch $it.cubin k --grid 1 --block 1 1.000244140625 'out:f32[1]' | awk 'END {{ print $NF != 0 }}'
            done",
            tool.root().display()
        );
        script(folder.path(), &text).printed("1\n1\n0\n").said_nothing();
    }
}

#[test]
fn clients_keep_their_caches_for_a_gpu_apart() {
    let folder = tempfile::tempdir().unwrap();
    let show =
        r#"sh -c 'echo "${CUPY_CACHE_DIR-none}" "${PYCUDA_CACHE_DIR-none}"' | sed 's,/[^ ]*/cache/,,g'"#;
    let text = format!(
        "test -d \"$PYCUDA_CACHE_DIR\"; {show}; $ANYWARP run --device gpu -- {show}
        export CUPY_CACHE_DIR=mine PYCUDA_CACHE_DIR=
        $ANYWARP run -- $ANYWARP run -- {show}; $ANYWARP run -- $ANYWARP run --device gpu -- {show}"
    );
    script(folder.path(), &text)
        .printed("anywarp-clients/cupy anywarp-clients/pycuda\nnone none\nmine/anywarp-clients \nmine \n");
}
