//! `anywarp cache`.

use crate::{Shell, assert_contains};

const LAUNCH: &str = "anywarp launch k.ptx fill --grid 1 --block 4 out:u32[4]";
const FILL: &str = "
.version 7.0
.target sm_75
.address_size 64
.visible .entry fill(.param .u64 out) {
  .reg .b64 %out;
  ld.param.u64 %out, [out];
  red.global.add.u32 [%out], 7;
}";
/// The folder of libraries that another version left.
const OTHER: &str = "cache/anywarp-libraries/0123456789abcdef-cpu";

#[test]
fn kernels_are_counted_and_cleared_and_then_compiled_again() {
    let shell = Shell::new().file("k.ptx", FILL);
    let launch = || shell.ok(&format!("ANYWARP_DEVICE=cpu ANYWARP_ENGINE=jit {LAUNCH}"));
    assert_contains(&shell.ok("anywarp cache"), &["0 compiled kernels, 0 bytes of at most 512 MiB, in /"]);
    assert_contains(&launch(), &["28 0 0 0"]);
    let shown = shell.ok("anywarp run true; ANYWARP_CACHE_LIMIT=1536K anywarp cache");
    assert_contains(&shown, &["1 compiled kernel, ", "at most 1.5 MiB", "MiB of libraries, in /"]);
    assert_contains(&shell.ok("anywarp cache clear"), &["removed 1 compiled kernel, "]);
    assert_eq!(shell.ok("ls cache/kernels"), "");
    assert_contains(&launch(), &["28 0 0 0"]);
    shell.fails("ANYWARP_CACHE_LIMIT=lots anywarp cache", 2, &["`lots`"]);
}

#[test]
fn clearing_removes_other_versions_libraries_and_nothing_else() {
    let shell = Shell::new();
    let ours = shell.ok("anywarp lib-dir --device gpu");
    shell.ok(&format!(
        "mkdir -p {OTHER}/vulkan; head -c 2048 /dev/zero >{OTHER}/vulkan/file; touch cache/mine"
    ));
    shell.ok("mkdir kept; touch kept/file; ln -s $PWD/kept cache/anywarp-libraries/link");
    assert_contains(&shell.ok("anywarp cache clear"), &["removed 2 KiB of other versions' libraries"]);
    shell.ok(&format!("ls cache/mine kept/file {}/libcudart.so.13; test ! -e {OTHER}", ours.trim_end()));
}

#[test]
fn a_new_version_removes_libraries_that_have_not_been_used_for_a_month() {
    let shell = Shell::new();
    shell.ok(&format!("mkdir -p -m 700 cache cache/anywarp-libraries {OTHER} {OTHER}-recent"));
    shell.ok(&format!("touch -d '31 days ago' {OTHER}; touch -d '29 days ago' {OTHER}-recent"));
    shell.ok(&format!("anywarp lib-dir; test ! -e {OTHER}; test -e {OTHER}-recent"));
    // A use counts, though it changes no file.
    shell.ok("ours=$(anywarp lib-dir); touch -d '31 days ago' $ours; anywarp lib-dir; test $ours -nt cache/*/*-recent");
}
