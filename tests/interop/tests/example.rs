//! Runs the example where cudarc can find a driver: under `anywarp run`, on whichever device is chosen.

#[path = "../examples/cudarc.rs"]
mod example;

use std::env;
use std::process::Command;

#[test]
fn cudarc_and_anywarp_share_streams_and_buffers() {
    const MARK: &str = "ANYWARP_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        return example::main().unwrap();
    }
    let device = if anywarp::Device::new().unwrap().is_cpu() { "cpu" } else { "gpu" };
    let mut anywarp = Command::new(xtask::anywarp());
    anywarp.args(["run", "--device", device, "--"]).arg(env::current_exe().unwrap()).arg("--nocapture");
    let output = anywarp.env(MARK, "1").output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains(&format!("two buffers on {device}:0")), "{out}{err}");
}
