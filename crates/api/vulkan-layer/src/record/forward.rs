//! Sends every other command to the segment that is recording.
//!
//! Vulkan has hundreds of commands and gains more, and each takes its command buffer first. So a stub that knows
//! no signature swaps that one register and jumps on.

use ash::vk;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::commands::CommandBuffer;
use crate::dispatch::{Entry, base_name};

/// Whether there are stubs for this processor.
pub(crate) const AVAILABLE: bool = cfg!(target_arch = "x86_64");

/// Vulkan 1.4 and its extensions name about 400 commands, aliases included.
const STUBS: usize = 2048;
const STUB_SIZE: usize = 16;

/// The command that each stub stands for.
static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// For one device, where each stub leads.
#[derive(Default)]
pub(crate) struct Targets(RwLock<FxHashMap<usize, Target>>);

#[derive(Clone, Copy)]
struct Target {
    entry: Entry,
    /// The command's name, if it sets state.
    unknown_state: Option<&'static str>,
}

impl Targets {
    /// What the application should call for the next layer's `entry`.
    pub(crate) fn forward(&self, name: &str, entry: Entry) -> Option<Entry> {
        if !name.starts_with("vkCmd") {
            return Some(entry);
        }
        let mut names = NAMES.lock();
        let stub = names.iter().position(|known| *known == name).unwrap_or_else(|| {
            names.push(String::leak(name.into()));
            names.len() - 1
        });
        let unknown_state = sets_state(name).then_some(names[stub]);
        self.0.write().insert(stub, Target { entry, unknown_state });
        // SAFETY: a stub starts at each multiple of the size.
        (stub < STUBS)
            .then(|| unsafe { std::mem::transmute::<*const u8, Entry>(stubs().add(stub * STUB_SIZE)) })
    }
}

/// Whether a command's effect lasts beyond the render pass that it is in.
fn sets_state(name: &str) -> bool {
    let passing = ["vkCmdSetEvent", "vkCmdSetRendering"];
    ["vkCmdBind", "vkCmdSet", "vkCmdPush"].iter().any(|verb| name.starts_with(verb))
        && !passing.iter().any(|start| base_name(name).starts_with(start))
}

/// Returned in two registers.
#[repr(C)]
struct Jump {
    segment: vk::CommandBuffer,
    entry: Entry,
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
unsafe extern "C" fn resolve(handle: vk::CommandBuffer, stub: usize) -> Jump {
    unsafe extern "system" fn ignore() {}
    let jump = || {
        // SAFETY: the application is recording into this buffer.
        let buffer = unsafe { CommandBuffer::of(handle) }?;
        let target = *buffer.device.cpu()?.targets.0.read().get(&stub)?;
        let mut recorder = buffer.recorder();
        let segment = recorder.segment()?;
        recorder.recording.state.unknown = target.unknown_state.or(recorder.recording.state.unknown);
        Some(Jump { segment, entry: target.entry })
    };
    // Without a segment the recording has failed, and `vkEndCommandBuffer` will say so.
    jump().unwrap_or(Jump { segment: handle, entry: ignore })
}

#[cfg(not(target_arch = "x86_64"))]
fn stubs() -> *const u8 {
    unreachable!("lavapipe gets the extension only where there are stubs")
}

/// The address of the first stub. Each puts its number in r11, which carries no argument.
// SAFETY: the function itself only loads an address. A stub keeps the stack, and every register that may hold an
// argument but the first, as its caller left them. Five pushes and 128 bytes align the stack for `resolve`.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
extern "C" fn stubs() -> *const u8 {
    std::arch::naked_asm!(
        "lea rax, [rip + 2f]",
        "ret",
        ".balign {size}",
        "2:",
        ".set .Lstub, 0",
        ".rept {count}",
        ".balign {size}",
        "endbr64",
        // `mov r11d, .Lstub`, which the assembler would take for a load.
        ".byte 0x41, 0xbb",
        ".long .Lstub",
        "jmp 3f",
        ".set .Lstub, .Lstub + 1",
        ".endr",
        "3:",
        ".irp register, rsi, rdx, rcx, r8, r9",
        r"push \register",
        ".endr",
        "sub rsp, 128",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        r"movups [rsp + 16 * \n], xmm\n",
        ".endr",
        "mov esi, r11d",
        "call {resolve}",
        "mov rdi, rax",
        "mov r11, rdx",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        r"movups xmm\n, [rsp + 16 * \n]",
        ".endr",
        "add rsp, 128",
        ".irp register, r9, r8, rcx, rdx, rsi",
        r"pop \register",
        ".endr",
        "jmp r11",
        size = const STUB_SIZE,
        count = const STUBS,
        resolve = sym resolve,
    )
}
