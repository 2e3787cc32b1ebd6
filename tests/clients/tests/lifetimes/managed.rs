//! `__managed__` variables.

use anywarp_clients::{ENGINES, Run};

use crate::{answers, build};

#[test]
fn a_managed_variable_is_one_variable_wherever_it_is_on_a_gpu() {
    let Some(program) = build(&["managed.cu"]) else { return };
    for engine in ENGINES {
        answers("managed.txt", || Run::new(&["--engine", engine], &program));
    }
}

#[test]
fn two_devices_share_a_managed_variable_and_the_checker_finds_it_there() {
    let Some(program) = build(&["managed.cu"]) else { return };
    let expected = "managed 1 1, plain 4, one address 1\nmanaged 2 2, plain 4, one address 1\npassed\n";
    for command in ["run", "check"] {
        Run::subcommand(command, &["--devices", "2"], &program).arg("each_device").finish().printed(expected);
    }
}
