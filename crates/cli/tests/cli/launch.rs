//! `anywarp launch`, on whichever device is chosen.

use std::fs::File;
use std::io::BufReader;

use crate::{Shell, assert_contains};

const SAXPY: &str = "anywarp launch k.ptx saxpy --grid 1 --block 32";

#[test]
fn files_work_however_numpy_saved_them() {
    let shell = Shell::with_ptx();
    shell.numpy(
        "x = np.arange(24, dtype='f4').reshape(2, 3, 4)
forms = [(x, (1, 0)), (x.astype('>f4'), (2, 0)), (np.asfortranarray(x), (3, 0)), (np.asfortranarray(x.astype('>f4')), (1, 0))]
for n, (form, version) in enumerate(forms):
    with open(f'x={n}.npy', 'wb') as file:
        np.lib.format.write_array(file, form, version)",
    );
    shell.ok(&format!(
        "for n in 0 1 2 3; do {SAXPY} -2.5e-1 in:x=$n.npy inout:x=$((3 - n)).npy=y$n.npy 24; done"
    ));
    shell.numpy(
        "for n in range(4):
    y = np.load(f'y{n}.npy')
    assert y.dtype == 'f4' and np.array_equal(y, 0.75 * np.arange(24).reshape(2, 3, 4)), y",
    );
}

#[test]
fn structures_come_from_record_arrays() {
    let source = "struct Pair { int id; double mass; };\n__global__ void grow(Pair* p) { p[threadIdx.x].mass *= p[threadIdx.x].id; }";
    let shell = Shell::with_ptx().file("pairs.cu", source);
    shell.numpy(
        "np.save('s.npy', np.array((1.5, 4, [-2, 5]), dtype=[('gain', '>f8'), ('offset', '<i4'), ('range', '>i2', 2)]))
np.save('p.npy', np.array([(2, 1.5), (3, 2.0)], dtype=np.dtype([('id', '>i4'), ('maß', '>f8')], align=True)))",
    );
    let printed = shell.ok("anywarp launch k.ptx apply --grid 1 --block 1 true value:s.npy 0.25 out:f64[1]");
    assert_eq!(printed, "argument 4, f64[1]: 4.25\n");
    shell.ok("CUDA_HOME=$CUDA anywarp launch pairs.cu grow --grid 1 --block 2 inout:p.npy=p.npy");
    shell.numpy("assert np.load('p.npy')['maß'].tolist() == [3.0, 6.0]");
}

#[test]
fn a_cu_file_becomes_a_picture_with_nvrtc_or_with_nvcc() {
    let source = "#include \"step.h\"\n__global__ void ramp(float* p) { p[threadIdx.y * 3 + threadIdx.x] = STEP * (threadIdx.x + ROW * threadIdx.y) - 7.f; }";
    let shell = Shell::new().file("ramp.cu", source).file("step.h", "#define STEP 0.5f");
    let launch = "anywarp launch ramp.cu ramp -DROW=3 --grid 1 --block 3,2 out:f32[2,3]=ramp.png";
    for compiler in ["CUDA_HOME=$CUDA", "ANYWARP_NVRTC=absent PATH=$CUDA/bin:$PATH"] {
        shell.ok(&format!("rm -f ramp.png; {compiler} {launch}"));
        let mut png = png::Decoder::new(BufReader::new(File::open(shell.path("ramp.png")).unwrap()))
            .read_info()
            .unwrap();
        let mut pixels = [0; 6];
        let frame = png.next_frame(&mut pixels).unwrap();
        assert_eq!((frame.width, frame.height, pixels), (3, 2, [0, 51, 102, 153, 204, 255]));
    }
    shell.fails(&format!("CUDA_HOME=$CUDA {}", launch.replace("-DROW=3", "")), 2, &["ramp.cu(2)", "ROW"]);
}

#[test]
fn a_wrong_argument_is_refused_with_the_signature_and_nothing_is_written() {
    let shell = Shell::with_ptx().file("y.npy", "kept").file("text.npy", "1,2,3");
    shell.numpy(
        "np.save('x.npy', np.ones(4, 'f4')); np.save('d.npy', np.ones(4)); np.savez('z.npz', np.ones(4))",
    );
    shell.ok("head -c -1 x.npy > short.npy; mkdir folder.npy");
    for (arguments, reason) in [
        ("2 in:x.npy out:f32[4]=y.npy", "takes 4 argument(s), and was given 3"),
        ("2 in:d.npy out:f32[4]=y.npy 4", "parameter 2 is `float const*`, and was given a buffer of `f64`"),
        ("2f64 in:x.npy out:f32[4]=y.npy 4", "parameter 1 is `float`, and was given `f64`"),
        ("1e39 in:x.npy out:f32[4]=y.npy 4", "too large for f32"),
        ("2,5 in:x.npy out:f32[4]=y.npy 4", "it takes a number"),
        ("2 in:x.npy out:f32[4]=y.npy -1", "given `-1`: it takes a whole number from 0 to 4294967295"),
        ("2 in:x.npy out:f32[4]=y.npy 4.5", "whole number"),
        ("in:x.npy in:x.npy out:f32[4]=y.npy 4", "not a pointer"),
        ("2 x.npy out:f32[4]=y.npy 4", "a buffer is written `in:a.npy`"),
        ("2 out:f32[4] out:f32[4]=y.npy 4", "only reads"),
        ("2 in:absent.npy out:f32[4]=y.npy 4", "cannot read absent.npy"),
        ("2 in:short.npy out:f32[4]=y.npy 4", "cut short"),
        ("2 in:text.npy out:f32[4]=y.npy 4", "not a .npy file"),
        ("2 in:z.npz out:f32[4]=y.npy 4", "archive"),
        ("2 in:x.npy out:float[4]=y.npy 4", "not one of the types"),
        ("2 in:x.npy out:f32[4]=y.png 4", "no picture"),
        ("2 in:x.npy out:f32[4]=y.txt 4", ".npy or .png"),
        ("2 in:x.npy out:f32[4]=absent/y.npy 4", "cannot write absent/y.npy"),
        ("2 in:x.npy out:f32[4]=folder.npy 4", "not an ordinary file"),
        ("2 in:x.npy out:f32[99999999999,99999999999]=y.npy 4", "more bytes"),
    ] {
        shell.fails(
            &format!("{SAXPY} {arguments}"),
            2,
            &["`saxpy(float, float const*, float*, unsigned int)`", reason],
        );
    }
    shell.fails("anywarp launch k.ptx saxpi --grid 1 --block 1", 2, &["did you mean `saxpy("]);
    shell.fails("anywarp launch k.ptx bounded --grid 1 --block 256 out:i32[4]=y.npy", 2, &["256 threads"]);
    shell.fails(
        "anywarp launch k.ptx mix --grid 1 --block 1 null out:u32[4]=y.npy 0 0",
        2,
        &["a kernel has failed"],
    );
    shell.fails(
        "anywarp launch k.ptx count_blocks --grid 1 --block 1 out:u32[1]=y.npy out:u32[1]=./y.npy",
        2,
        &["two outputs"],
    );
    assert_eq!(shell.ok("cat y.npy; ls -A | grep -c '^[.]' || true"), "kept0\n");
}

#[test]
fn an_untyped_parameter_asks_for_a_suffix() {
    let ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.entry put(.param .b64 to, .param .b32 value) {
        .reg .b64 %a; .reg .b32 %v; ld.param.b64 %a, [to]; ld.param.b32 %v, [value]; st.global.b32 [%a], %v; }";
    let (shell, put) =
        (Shell::new().file("k.ptx", ptx), "anywarp launch k.ptx put --grid 1 --block 1 out:i32[1]");
    shell.fails(&format!("{put} 2"), 2, &["2i32 or 2f32"]);
    let printed = shell.ok(&format!("for v in -2i32 0x1f32u32 2f32 2.0; do {put} $v | cut -d' ' -f4; done"));
    assert_eq!(printed, "-2\n7986\n1073741824\n1073741824\n");
}

#[test]
fn shared_memory_clusters_and_cooperative_launches_are_flags() {
    let shell = Shell::with_ptx();
    shell.numpy("np.save('v.npy', np.arange(20000, dtype='u4'))");
    let reversed =
        shell.ok("anywarp launch k.ptx reverse --grid 1 --block 64 --shared 80000 inout:v.npy 20_000");
    assert_contains(&reversed, &["u32[20000]: 19999 19998 ", " 19968 ... 31 ", " 1 0\n"]);
    let ranks = shell.ok("anywarp launch k.ptx cluster_ranks --grid 4 --cluster 2 --block 1 out:u32[4]");
    assert_eq!(ranks, "argument 1, u32[4]: 200 201 200 201\n");
    let counted =
        shell.ok("anywarp launch k.ptx count_blocks --grid 3 --block 32 --cooperative out:u32[1] out:u32[3]");
    assert_eq!(counted, "argument 1, u32[1]: 3\nargument 2, u32[3]: 3 3 3\n");
}

#[test]
fn repeats_are_timed_and_leave_the_result_of_one_run() {
    let printed =
        Shell::with_ptx().ok("anywarp launch k.ptx early_bump --grid 1 --block 1 --repeat 5 out:i32[1]");
    assert_contains(&printed, &["5 runs, median ", "i32[1]: 1\n"]);
}

#[test]
fn compare_says_whether_the_devices_agree() {
    let clock = ".version 8.0\n.target sm_80\n.address_size 64\n.entry now(.param .u64 to) {
        .reg .b64 %a, %t; ld.param.u64 %a, [to]; mov.u64 %t, %globaltimer; st.global.u64 [%a+8], %t; }";
    let shell = Shell::with_ptx().file("clock.ptx", clock);
    // With no GPU, the CPU is compared with itself.
    let device = if anywarp::Device::new().unwrap().is_cpu() { "--device cpu" } else { "" };
    let same = shell
        .ok(&format!("anywarp launch k.ptx weigh --grid 1 --block 3 --compare {device} out:f32[3]=w.npy"));
    assert_eq!(same, "argument 1, f32[3]: the same on both\n");
    let differing = shell
        .output(&format!("anywarp launch clock.ptx now --grid 1 --block 1 --compare {device} out:u64[1,3]"));
    assert_eq!(differing.status.code(), Some(1));
    assert_contains(&String::from_utf8_lossy(&differing.stdout), &["1 of 3 elements differ", "[0, 1]: "]);
}
