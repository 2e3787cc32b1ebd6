//! Running a test's body, or a program, under `anywarp run`.

use std::env;
use std::process::Command;
use std::sync::LazyLock;

use crate::gpu::Gpu;

const INSIDE: &str = "ANYWARP_TEST_INSIDE";
const VALIDATION: &str = "VK_LAYER_KHRONOS_validation";

pub fn on_gpu() -> bool {
    env::var("ANYWARP_DEVICE").is_ok_and(|device| device == "gpu")
}

pub fn skip(lacking: &str) {
    xtask::skip("a Vulkan test", format_args!("this machine lacks {lacking} (see docs/developing.md)"));
}

pub fn has_vulkan() -> bool {
    static LACKING: LazyLock<Option<&str>> = LazyLock::new(|| unsafe {
        let Ok(entry) = ash::Entry::load() else { return Some("the Vulkan loader") };
        let layers = entry.enumerate_instance_layer_properties().unwrap_or_default();
        if !layers.iter().any(|it| it.layer_name_as_c_str().is_ok_and(|name| name.to_str() == Ok(VALIDATION)))
        {
            return Some("Khronos's validation layer");
        }
        let Ok(instance) = entry.create_instance(&Default::default(), None) else {
            return Some("a Vulkan driver");
        };
        let found = Gpu::choose(&instance).is_some();
        instance.destroy_instance(None);
        (!found).then_some(if on_gpu() { "NVIDIA's Vulkan driver" } else { "lavapipe" })
    });
    LACKING.map(skip).is_none()
}

/// `anywarp run` with these options, up to the command. Nothing that it starts can hang the tests.
pub fn run(options: &[&str]) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "120"]).arg(xtask::anywarp()).arg("run").args(options).arg("--");
    command.env("VK_INSTANCE_LAYERS", VALIDATION).env_remove("ANYWARP_QUIET");
    command
}

/// What a process wrote.
pub struct Output {
    pub out: String,
    pub err: String,
}

/// Runs a command that must succeed, and of which the validation layer must have nothing to say.
pub fn finish(command: &mut Command) -> Output {
    let output = command.output().expect("the command starts");
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{err}", output.status);
    assert!(!out.contains("Validation Error") && !out.contains("Validation Warning"), "{out}");
    Output { out, err }
}

/// Has `command` run the calling test again, and that process run `body`. Only the outer one gets a result.
pub fn inside<F: FnOnce(&Gpu)>(command: impl FnOnce() -> Command, body: F) -> Option<Output> {
    if env::var_os(INSIDE).is_some() {
        let gpu = Gpu::new();
        body(&gpu);
        gpu.finish();
        return None;
    }
    let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
    let (_, test) = path.split_once("::").expect("the closure is in a test");
    has_vulkan().then(|| {
        let this = env::current_exe().expect("the test has an executable");
        let output = finish(command().arg(this).args(["--exact", test, "--nocapture"]).env(INSIDE, "1"));
        assert!(output.out.contains("1 passed"), "{}", output.out);
        output
    })
}

/// Runs `body` under `anywarp run`.
pub fn layered(body: impl FnOnce(&Gpu)) -> Option<Output> {
    inside(|| run(&[]), body)
}

/// The same, for what only the CPU device does.
pub fn on_lavapipe(body: impl FnOnce(&Gpu)) -> Option<Output> {
    (!on_gpu()).then(|| layered(body)).flatten()
}
