//! Installs anywarp as a user would, and uses it with nothing of the build left.

use std::fs;
use std::io;
use std::process::Command;

use xtask::{Tool, cargo, workspace};

const PROGRAM: &str = r#"
#include <cstdio>
__global__ void add_up(int* sum) { atomicAdd(sum, threadIdx.x); }
int main() {
  int* sum;
  if (cudaMallocManaged(&sum, sizeof *sum)) return 1;
  *sum = 0;
  add_up<<<2, 64>>>(sum);
  if (cudaDeviceSynchronize()) return 2;
  printf("the kernel added up to %d\n", *sum);
  return *sum == 2 * (63 * 64 / 2) ? 0 : 3;
}
"#;

pub fn run() -> io::Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let (checkout, target) = (folder.join("checkout"), folder.join("target"));
    xtask::run(Command::new("git").args(["clone", "--quiet"]).arg(workspace()).arg(&checkout))?;
    xtask::run(
        cargo()
            .current_dir(folder)
            .args(["install", "--locked", "--git", &format!("file://{}", checkout.display()), "anywarp-cli"])
            .arg("--root")
            .arg(folder)
            .env("CARGO_TARGET_DIR", &target),
    )?;
    fs::remove_dir_all(checkout)?;
    fs::remove_dir_all(target)?;

    let inside = || {
        let mut anywarp = Command::new(folder.join("bin/anywarp"));
        anywarp.current_dir(folder).env("ANYWARP_CACHE_DIR", folder.join("cache")).args(["run", "--"]);
        anywarp.env_remove("LD_LIBRARY_PATH");
        anywarp
    };
    fs::write(folder.join("app.cu"), PROGRAM)?;
    let nvcc = Tool::Cuda13.install()?.join("bin/nvcc");
    xtask::run(inside().arg(nvcc).args(["-cudart", "shared", "app.cu", "-o", "app"]))?;
    xtask::run(inside().arg("./app"))
}
