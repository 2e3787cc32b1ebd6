//! Vulkan's devices, as a program under `anywarp run` sees them.
//!
//! The loader reads its layers from the environment, and a driver may crash, so a child process asks.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::{env, ffi::CStr};

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::Diagnosis;
use super::packages::{self, Package};
use crate::DeviceChoice;

/// Tells `anywarp doctor` that it is the child.
pub const CHILD: &str = "ANYWARP_DOCTOR_CHILD";
const EXTENSION: &CStr = ash::nv::cuda_kernel_launch::NAME;
/// These start the child's lines, among whatever drivers and layers print.
const WITH: &str = "with: ";
const WITHOUT: &str = "without: ";

pub fn diagnose(has_gpu: bool) -> Diagnosis {
    // Each device, and the `--device` under which it has the extension.
    let mut devices = BTreeMap::<String, Option<DeviceChoice>>::new();
    for choice in [DeviceChoice::Cpu].into_iter().chain(has_gpu.then_some(DeviceChoice::Gpu)) {
        let listing = match ask_child(choice) {
            Ok(listing) => listing,
            Err(error) => return Diagnosis::broken(error),
        };
        for line in listing.lines() {
            if let Some(name) = line.strip_prefix(WITH) {
                devices.entry(name.into()).or_default().get_or_insert(choice);
            } else if let Some(name) = line.strip_prefix(WITHOUT) {
                devices.entry(name.into()).or_default();
            }
        }
    }

    let extension = EXTENSION.to_string_lossy();
    let describe = |(name, choice): (&String, &Option<DeviceChoice>)| match choice {
        Some(choice) => format!("{name} has {extension} with `--device {choice}`\n"),
        None => format!("{name} does not have {extension}\n"),
    };
    let lines: String = devices.iter().map(describe).collect();
    if devices.values().any(Option::is_some) {
        Diagnosis::ok(lines)
    } else if devices.is_empty() {
        Diagnosis::missing("there is no Vulkan device; only Vulkan programs need one")
            .help(packages::install(Package::Vulkan))
    } else if env::var_os("ANYWARP_NO_VULKAN").is_some() {
        Diagnosis::missing(lines).help("unset ANYWARP_NO_VULKAN")
    } else {
        Diagnosis::missing(lines).help(packages::install(Package::Vulkan))
    }
}

fn ask_child(choice: DeviceChoice) -> Result<String> {
    let anywarp = env::current_exe().context("cannot find this executable")?;
    let mut child = Command::new(&anywarp);
    child.args(["run", "--device", &choice.to_string(), "--"]).arg(&anywarp);
    let output = child.arg("doctor").env(CHILD, "1").output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cannot list the devices ({})\n{errors}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Prints nothing where there is no loader or no driver.
pub fn list_devices() -> Result<ExitCode> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the library of the loader's name is the loader. Each handle comes from the instance, which outlives its use.
    unsafe {
        let Ok(entry) = ash::Entry::load() else { return Ok(ExitCode::SUCCESS) };
        let instance = match entry.create_instance(&info, None) {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Ok(ExitCode::SUCCESS),
            other => other.context("cannot create an instance")?,
        };
        // The loader fails when its drivers find no hardware.
        for device in instance.enumerate_physical_devices().unwrap_or_default() {
            let extensions = instance.enumerate_device_extension_properties(device)?;
            let has_it = extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(EXTENSION));
            let properties = instance.get_physical_device_properties(device);
            let name = properties.device_name_as_c_str()?.to_string_lossy();
            writeln!(io::stdout(), "{}{name}", if has_it { WITH } else { WITHOUT })?;
        }
        instance.destroy_instance(None);
    }
    Ok(ExitCode::SUCCESS)
}
