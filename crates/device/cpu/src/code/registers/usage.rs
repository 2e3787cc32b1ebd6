//! Reading what the assembler and the linker print about a kernel.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::MOST;

#[derive(Serialize, Deserialize)]
pub(super) struct Usage {
    pub registers: u32,
    /// The bytes of stack, by function.
    frames: BTreeMap<String, u32>,
}

impl Usage {
    pub fn read(log: &str, kernel: &str) -> Option<Self> {
        let mut frames = BTreeMap::new();
        for entry in log.split("Function properties for ").skip(1) {
            let Some((name, rest)) = entry.split_once('\n') else { continue };
            let Some(Ok(bytes)) = rest.split_once(" bytes stack frame").map(|it| it.0.trim().parse::<u32>())
            else {
                continue;
            };
            // ptxas may move a function's body to a copy, whose name has a number.
            let original = name.rsplit_once('$').filter(|(_, number)| number.parse::<u32>().is_ok());
            for name in [name].into_iter().chain(original.map(|it| it.0)) {
                frames.entry(name.into()).and_modify(|most| *most = bytes.max(*most)).or_insert(bytes);
            }
        }
        Some(Self { registers: registers_in(log, kernel)?, frames })
    }

    /// A function that is not listed has been inlined.
    pub fn frame(&self, function: &str) -> Option<u32> {
        (!self.frames.is_empty()).then(|| self.frames.get(function).copied().unwrap_or(0))
    }
}

/// The last count that follows the kernel's name in quotes. A linker's comes after the assembler's, and includes callees.
fn registers_in(log: &str, kernel: &str) -> Option<u32> {
    let (_, after) = log.rsplit_once(&format!("'{kernel}'"))?;
    let (before, _) = after.split_once(" registers")?;
    // Another quote would be another kernel's name.
    let is_its_own = before.lines().skip(1).all(|line| !line.contains('\''));
    before.rsplit(' ').next()?.parse().ok().filter(|count| is_its_own && *count <= MOST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_that_is_plainly_the_kernels_is_taken() {
        let log = "entry 'a' for 'sm_90'\nUsed 24 registers\nentry 'b' for 'sm_90'\nUsed lots\n\
                   properties for 'a':\nused 96 registers\nproperties for 'c':\nused 999 registers";
        assert_eq!(["a", "b", "c", "d"].map(|name| registers_in(log, name)), [Some(96), None, None, None]);
    }
}
