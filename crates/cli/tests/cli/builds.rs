//! Unmodified projects, built inside `anywarp run`.

use std::path::Path;

use xtask::Tool;

use crate::{Shell, assert_contains};

/// A folder with the project of `tests/project` in it.
fn project() -> Shell {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/project");
    let shell = Shell::new();
    shell.ok(&format!("cp '{}'/* .", files.display()));
    shell
}

#[test]
fn make_test_works_with_nvcc_by_its_path_the_static_runtime_and_no_ptx() {
    let shell = project();
    assert_eq!(
        shell.ok("CUDA_HOME=$CUDA anywarp run -- make --silent test 2>&1"),
        "sum 285 for 800\nsm_90 with runtime 13\n"
    );
    // Outside, it finds the toolkit's own runtime.
    let found = shell.ok("ldd query | awk '/libcudart/ { print $3 }'");
    assert_eq!(found, shell.ok("realpath $CUDA/lib/libcudart.so.13"));
}

#[test]
fn cmake_configures_builds_and_tests_with_a_toolkit_that_is_not_on_the_path() {
    let printed = project().ok("export CUDA_HOME=$CUDA
        anywarp run -- cmake -B build -DCMAKE_CUDA_ARCHITECTURES=native
        anywarp run --arch sm_86 -- cmake --build build
        anywarp run --summary -- ctest --test-dir build --verbose 2>&1");
    assert_contains(&printed, &["sum 285 for 860", "with runtime 13", "100% tests passed", "add_squares()"]);
}

#[test]
fn a_cuda_12_build_from_outside_runs_and_is_built_again_inside() {
    if !Tool::Nvcc12.is_available() {
        return xtask::skip("a CUDA 12 build", "nvcc 12 needs micromamba");
    }
    let (shell, nvcc) = (project(), Tool::Nvcc12.root().join("bin/nvcc"));
    shell.ok(&format!(
        "cmake -B build -DCMAKE_CUDA_COMPILER='{}' -DCMAKE_CUDA_ARCHITECTURES='80-real;120'
        cmake --build build --target query",
        nvcc.display()
    ));
    let printed = shell.ok("anywarp run -- ctest --test-dir build -R query --verbose");
    assert_contains(&printed, &["with runtime 12", "100% tests passed"]);
    let printed = shell.ok("anywarp run -- cmake --build build --clean-first
        anywarp run -- ctest --test-dir build --verbose");
    assert_contains(&printed, &["sum 285 for 800", "with runtime 12", "100% tests passed"]);
    assert_eq!(shell.ok("grep -rIl anywarp-libraries build || true"), "");
}

#[test]
fn every_way_of_naming_the_static_runtime_to_a_linker_gives_the_shared_one() {
    let shell = project();
    shell.ok(r#"c++ -c -I$CUDA/include query.cpp
        ln -s $CUDA/lib "a b" && ln -s $CUDA/lib lib
        echo '"a b/libcudart_static.a"' >inner && echo 'query.o @inner' >outer"#);
    for inputs in [
        "query.o lib/libcudart_static.a",
        "query.o -L lib -l:libcudart_static.a",
        "query.o -Wl,--library-path=lib,--library,cudart_static",
        "query.o -Wl,--whole-archive -Llib -lcudart_static -Wl,--no-whole-archive",
        "query.o -lcudart_static",
        "@outer",
        "-Wl,@outer",
    ] {
        let printed = shell.ok(&format!("anywarp run -- sh -c 'c++ {inputs} -o query && ./query' 2>&1"));
        assert_eq!(printed, "sm_90 with runtime 13\n", "{inputs}");
    }
}

#[test]
fn a_link_that_cannot_take_the_shared_runtime_says_why_and_goes_ahead() {
    let shell = project();
    shell.ok("c++ -c -I$CUDA/include query.cpp; mkdir old; cp $CUDA/lib/libcudart_static.a old");
    let link = "anywarp run -- c++ query.o -Lold -lcudart_static -ldl -lrt -lpthread";
    shell.fails(&format!("{link} -static"), 0, &["libcudart_static.a", "leave out -static"]);
    // Nothing tells its version yet, and nothing need.
    assert_eq!(shell.ok(&format!("{link} 2>&1; anywarp run ./a.out")), "sm_90 with runtime 13\n");
    shell.fails(&format!("touch old/libcudart.so.11.0; {link}"), 0, &["not from CUDA 12 or 13"]);
}

#[test]
fn other_programs_with_the_names_of_tools_get_their_arguments_unchanged() {
    let shell = Shell::new();
    for name in ["nvcc", "ptxas", "nvlink", "fatbinary", "ld", "x-ld.gold"] {
        let echo = format!("cp /bin/echo {name}; anywarp run -- ./{name} 'a  b' @absent -l");
        assert_eq!(shell.ok(&echo), "a  b @absent -l\n");
    }
    assert_eq!(shell.ok("cp /usr/bin/env ld; anywarp run -- ./ld | grep _DONE || true"), "");
}
