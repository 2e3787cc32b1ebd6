//! Keeps what clients compile for the CPU device apart from what they have compiled for a GPU.
//!
//! Their keys cannot tell the two apart. A GPU's entry has no PTX, and what `cuLinkComplete` gives here is no cubin.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anywarp_jit::cache::{self, private_folder};

use super::Environment;
use crate::DeviceChoice;

const FOLDER: &str = "anywarp-clients";
const CLIENTS: [(&str, &str); 2] = [("cupy", "CUPY_CACHE_DIR"), ("pycuda", "PYCUDA_CACHE_DIR")];

/// Where the caches are that the user has not placed.
pub fn folder() -> Option<PathBuf> {
    cache::roots().iter().find_map(|root| private_folder(&private_folder(root).ok()?.join(FOLDER)).ok())
}

/// For a GPU, what an enclosing `anywarp run` set is taken away.
pub(super) fn set_up(environment: &mut Environment, device: DeviceChoice) {
    let ours = (device == DeviceChoice::Cpu).then(folder).flatten();
    for (client, variable) in CLIENTS {
        let chosen = env::var_os(variable).and_then(|folder| users_choice(folder.as_ref()));
        let folder = match chosen {
            // An empty name turns PyCUDA's cache off.
            Some(chosen) if device == DeviceChoice::Gpu || chosen.as_os_str().is_empty() => Some(chosen),
            // PyCUDA does not make its folder. Any reason why that fails is for the client to give.
            Some(chosen) => Some(chosen.join(FOLDER)).inspect(|folder| drop(fs::create_dir(folder))),
            None => ours.as_ref().and_then(|ours| private_folder(&ours.join(client)).ok()),
        };
        match folder {
            Some(folder) => environment.set(variable, folder),
            None => environment.remove(variable),
        }
    }
}

/// The variable's value before any enclosing `anywarp run` changed it.
fn users_choice(value: &Path) -> Option<PathBuf> {
    match value.parent() {
        Some(parent) if parent.ends_with(FOLDER) => None,
        Some(parent) if value.ends_with(FOLDER) => Some(parent.into()),
        _ => Some(value.into()),
    }
}
