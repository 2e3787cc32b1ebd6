//! The output that is meant for people. Scripts search it too, so labels and columns are where NVIDIA's has them.

use super::now;
use crate::gpu::{DRIVER_VERSION, Gpu};

pub(super) fn versions(cuda: &str) -> String {
    let nvml = DRIVER_VERSION.rsplit_once('.').map_or(DRIVER_VERSION, |it| it.0);
    let rows = [
        ("NVIDIA-SMI version", DRIVER_VERSION),
        ("NVML version", nvml),
        ("DRIVER version", DRIVER_VERSION),
        ("CUDA Version", cuda),
    ];
    rows.map(|(label, value)| format!("{label:<20}: {value}\n")).concat()
}

pub(super) fn summary(gpus: &[&Gpu], cuda: &str) -> String {
    let row = |[left, middle, right]: [&str; 3]| format!("| {left:<39} | {middle:>22} | {right:>20} |\n");
    let rule = |edge: char, line: &str| {
        format!("{edge}{}{edge}\n", [41, 24, 22].map(|it| line.repeat(it)).join("+"))
    };
    let mut text = format!("{}\n+{}+\n", now(c"%a %b %e %H:%M:%S %Y").0, "-".repeat(89));
    text += &format!(
        "| NVIDIA-SMI {DRIVER_VERSION:<22} Driver Version: {DRIVER_VERSION:<14} CUDA Version: {cuda:<8} |\n"
    );
    text += &rule('+', "-");
    text +=
        &row(["GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC"]);
    text += &row(["Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M."]);
    text += &rule('|', "=");
    for gpu in gpus {
        let memory = format!("{}MiB / {:>6}MiB", gpu.used_memory() >> 20, gpu.facts.total_memory >> 20);
        text += &row([
            &format!("{:>3}  {:<31}Off", gpu.index, gpu.name()),
            &format!("{} Off", gpu.bus_id()),
            "N/A",
        ]);
        text += &row(["N/A   N/A   N/A             N/A /  N/A", &memory, "0%      Default"]);
        text += &rule('+', "-");
    }
    text
}

/// With the memory alone, unless `is_whole`.
pub(super) fn details(gpus: &[&Gpu], count: usize, cuda: &str, is_whole: bool) -> String {
    let line =
        |depth: usize, label: &str, value: &str| format!("{:<55}: {value}\n", "    ".repeat(depth) + label);
    let mut text = "\n==============NVSMI LOG==============\n\n".to_owned();
    text += &line(0, "Timestamp", &now(c"%a %b %e %H:%M:%S %Y").0);
    text += &line(0, "Driver Version", DRIVER_VERSION);
    text += &line(0, "CUDA Version", cuda);
    text += "\n";
    text += &line(0, "Attached GPUs", &count.to_string());
    for gpu in gpus {
        text += &format!("GPU {}\n", gpu.bus_id());
        if is_whole {
            text += &line(1, "Product Name", &gpu.name());
            text += &line(1, "Product Architecture", gpu.architecture().1);
            text += &line(1, "GPU UUID", &gpu.uuid());
            text += &line(1, "Minor Number", &gpu.index.to_string());
            text += &line(1, "Compute Mode", "Default");
        }
        text += "    FB Memory Usage\n";
        let facts = &gpu.facts;
        for (label, bytes) in [
            ("Total", facts.total_memory),
            ("Reserved", 0),
            ("Used", gpu.used_memory()),
            ("Free", facts.free_memory),
        ] {
            text += &line(2, label, &format!("{} MiB", bytes >> 20));
        }
        text += "\n";
    }
    text
}
