//! The limits of the process's control group and of those above it, in version 1 or 2.

use std::fs;
use std::path::{Path, PathBuf};

const MOUNT: &str = "/sys/fs/cgroup";

/// The folders whose limits on a controller apply. Those that a container cannot see do not exist.
fn folders(controller: &str) -> Vec<PathBuf> {
    let groups = fs::read("/proc/self/cgroup").unwrap_or_default();
    let mut folders = Vec::new();
    for line in String::from_utf8_lossy(&groups).lines() {
        let mount = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => Some((PathBuf::from(MOUNT), group)),
            [_, names, group] if names.split(',').any(|name| name == controller) => {
                Some((Path::new(MOUNT).join(controller), group))
            }
            _ => None,
        };
        if let Some((mount, group)) = mount {
            folders
                .extend(Path::new(group.trim_start_matches('/')).ancestors().map(|group| mount.join(group)));
        }
    }
    folders
}

/// One of the numbers in a file. What stands for no limit, `max` or -1, is not a number.
fn number(folder: &Path, file: &str, position: usize) -> Option<u64> {
    fs::read_to_string(folder.join(file)).ok()?.split_whitespace().nth(position)?.parse().ok()
}

/// How many cores' worth of time the process may use.
pub(super) fn cores() -> Option<f64> {
    let share = |folder: &PathBuf| {
        let version_1 = || number(folder, "cpu.cfs_quota_us", 0).zip(number(folder, "cpu.cfs_period_us", 0));
        let (quota, period) =
            number(folder, "cpu.max", 0).zip(number(folder, "cpu.max", 1)).or_else(version_1)?;
        Some(quota as f64 / period as f64)
    };
    folders("cpu").iter().filter_map(share).reduce(f64::min)
}

/// How many bytes it may use.
pub(super) fn memory() -> Option<u64> {
    let limit = |folder: &PathBuf| {
        number(folder, "memory.max", 0).or_else(|| number(folder, "memory.limit_in_bytes", 0))
    };
    folders("memory").iter().filter_map(limit).min()
}
