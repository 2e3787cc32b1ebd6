//! `anywarp launch --check`. The tests of `anywarp check` are with the CUDA programs, in `tests/clients`.

use crate::{Shell, assert_contains};

const SHIFT: &str = "__global__ void shift(int* p, int by) {\n  p[threadIdx.x + by] = threadIdx.x;\n}\n";

/// The status, and then all that was printed.
fn launch(arguments: &str) -> String {
    let launch = format!("CUDA_HOME=$CUDA anywarp launch shift.cu shift --block 4 out:i32[4] {arguments}");
    Shell::new().file("shift.cu", SHIFT).ok(&format!("{launch} >log 2>&1 && echo 0 || echo $?; cat log"))
}

#[test]
fn a_checked_launch_reports_the_source_line_and_still_gives_its_output() {
    let printed = launch("1 --grid 1 --check");
    assert!(printed.starts_with("86\n"), "{printed}");
    for part in ["error[out-of-bounds]", "2 | p[threadIdx.x + by]", "thread (3,0,0)", "offset 16", "0 0 1 2"]
    {
        assert_contains(&printed, &[part]);
    }
}

#[test]
fn a_warning_does_not_fail_a_checked_launch() {
    let printed = launch("0 --grid 2 --check");
    assert!(printed.starts_with("0\n") && printed.contains("warning[same-value]"), "{printed}");
}

#[test]
fn options_for_checking_need_check_and_the_cpu() {
    assert!(launch("0 --grid 1 --leaks").starts_with("2\n"));
    assert_contains(&launch("0 --grid 1 --check --device gpu"), &["can only be `cpu`"]);
}

#[test]
fn a_trap_is_a_finding_with_its_line_in_a_folder_of_any_name() {
    let shell = Shell::new().file("stop.cu", "__global__ void stop() {\n  __trap();\n}\n");
    let launch = "CUDA_HOME=$CUDA anywarp launch josé/stop.cu stop --grid 1 --block 1 --check";
    let report = ["error[trap]", "--> josé/stop.cu:2", "2 | __trap();", "check saw 1 launch\n"];
    shell.fails(&format!("mkdir josé; mv stop.cu josé; {launch}"), 86, &report);
    shell.fails(&format!("{launch} --format sarif"), 86, &[r#""uri": "jos%C3%A9/stop.cu""#]);
}
