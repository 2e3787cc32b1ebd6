//! The command that installs a thing on this distribution.

use std::fs;

/// The JIT finds this one while its environment is active.
pub const LLVM_FROM_CONDA: &str = "conda install -c conda-forge libllvm19";

#[derive(Clone, Copy)]
pub enum Package {
    Llvm,
    /// Vulkan's loader and lavapipe.
    Vulkan,
    HostCompiler,
}

pub fn install(package: Package) -> String {
    let release =
        fs::read_to_string("/etc/os-release").or_else(|_| fs::read_to_string("/usr/lib/os-release"));
    // SAFETY: `geteuid` takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    command(package, &release.unwrap_or_default(), if is_root { "" } else { "sudo " })
}

fn command(package: Package, os_release: &str, sudo: &str) -> String {
    // A derived distribution names its base under one of these.
    let keys = ["ID", "ID_LIKE", "VERSION_CODENAME", "UBUNTU_CODENAME", "DEBIAN_CODENAME"];
    let fields =
        os_release.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| keys.contains(key));
    let words: Vec<_> = fields.flat_map(|(_, value)| value.split(['"', '\'', ' '])).collect();
    let is = |names: &[&str]| names.iter().any(|name| words.contains(name));

    let (installer, names) = if is(&["debian", "ubuntu"]) {
        // `llvm-runtime` brings the release's default version, which in these three is too old.
        let pinned = [("bullseye", "libllvm16"), ("bookworm", "libllvm19"), ("jammy", "libllvm15")];
        let llvm = pinned.into_iter().find(|(release, _)| is(&[release])).map_or("llvm-runtime", |it| it.1);
        (format!("{sudo}apt-get update && {sudo}apt-get install"), [llvm, "mesa-vulkan-drivers", "g++"])
    } else if is(&["fedora", "rhel"]) {
        (format!("{sudo}dnf install"), ["llvm-libs", "mesa-vulkan-drivers vulkan-loader", "gcc-c++"])
    } else if is(&["arch"]) {
        (format!("{sudo}pacman -S"), ["llvm-libs", "vulkan-swrast vulkan-icd-loader", "gcc"])
    } else if is(&["suse", "opensuse"]) {
        (format!("{sudo}zypper install"), ["llvm", "libvulkan_lvp libvulkan1", "gcc-c++"])
    } else {
        ("install".into(), ["libLLVM 15 or newer", "Vulkan's loader and Mesa's lavapipe", "g++"])
    };
    format!("{installer} {}", names[package as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_distribution_gets_its_own_command() {
        let llvm = |os_release| command(Package::Llvm, os_release, "");
        let apt = |name| format!("apt-get update && apt-get install {name}");
        assert_eq!(llvm("ID=debian\nVERSION_CODENAME=bookworm"), apt("libllvm19"));
        assert_eq!(llvm("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\nUBUNTU_CODENAME=jammy"), apt("libllvm15"));
        assert_eq!(llvm("ID=ubuntu\nVERSION_CODENAME=noble"), apt("llvm-runtime"));
        assert_eq!(llvm("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\""), "dnf install llvm-libs");
        assert_eq!(llvm("NAME=\"not debian\"\nID=nixos"), "install libLLVM 15 or newer");
        assert_eq!(command(Package::HostCompiler, "ID=arch", "sudo "), "sudo pacman -S gcc");
    }
}
