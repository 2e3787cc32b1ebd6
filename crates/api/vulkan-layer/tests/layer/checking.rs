//! A Vulkan program under `anywarp check`.

use crate::gpu::shaped;
use crate::harness::{inside, on_gpu, run};

#[test]
fn a_launch_that_the_layer_refuses_is_a_finding() {
    if on_gpu() {
        return;
    }
    let check = || {
        let mut command = run(&[]);
        command.arg(xtask::anywarp()).args(["check", "--error-exitcode", "0", "--"]);
        command
    };
    let output = inside(check, |gpu| unsafe {
        let info = shaped(gpu.function(c"advance"), 1, 1);
        assert!(
            gpu.try_record(|commands| (gpu.cuda.fp().cmd_cuda_launch_kernel_nv)(commands, &info)).1.is_err()
        );
        gpu.was_told(&["paramCount is 0"]);
    });
    if let Some(output) = output {
        let finding = "error[refused-launch]: a kernel never ran: cannot launch `advance`";
        assert!(output.err.contains(finding), "{}", output.err);
    }
}
