//! The variables that make Triton hand the CPU device PTX that it can run.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anywarp_launch::Arch;

use crate::DeviceChoice;
use crate::libraries::Libraries;

const DRIVER: &str = "TRITON_LIBCUDA_PATH";
const ASSEMBLERS: [&str; 2] = ["TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"];
const TARGET: &str = "TRITON_OVERRIDE_ARCH";
/// The target that `anywarp run` chose, by which an inner run tells that from the user's choice.
const OUR_TARGET: &str = "ANYWARP_TRITON_ARCH";
/// For later targets Triton emits `wgmma` and tensor maps.
const LATEST_TARGET: u32 = 89;

/// Call it after the device's own variables are set on `command`.
pub fn set_up(command: &mut Command, device: DeviceChoice, libraries: &Libraries) {
    let user_chose_target = env::var_os(TARGET).is_some_and(|it| Some(it) != env::var_os(OUR_TARGET));
    if device == DeviceChoice::Gpu {
        let paths = ASSEMBLERS.into_iter().chain([DRIVER]);
        let ours = paths.filter(|name| env::var_os(name).is_some_and(|it| Libraries::owns(Path::new(&it))));
        for name in ours.chain((!user_chose_target).then_some(TARGET)) {
            command.env_remove(name);
        }
        return;
    }
    command.env(DRIVER, &libraries.folder).envs(ASSEMBLERS.map(|name| (name, libraries.ptxas())));
    if !user_chose_target {
        let target = format!("sm{}", arch(command).number().min(LATEST_TARGET));
        command.env(TARGET, &target).env(OUR_TARGET, &target);
    }
}

/// The generation that the command's device will have. The device itself reports a bad value.
fn arch(command: &Command) -> Arch {
    let chosen = command.get_envs().find(|(name, _)| *name == "ANYWARP_ARCH").and_then(|(_, value)| value);
    let value = chosen.map(OsStr::to_owned).or_else(|| env::var_os("ANYWARP_ARCH"));
    value.and_then(|it| it.to_str()?.parse().ok()).unwrap_or_default()
}
