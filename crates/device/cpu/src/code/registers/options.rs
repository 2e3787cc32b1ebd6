//! The options of ptxas that bear on registers. An image's others are not passed on, since some name files.

use std::collections::BTreeMap;

use anywarp_launch::Dim3;

const ARCH: &str = "--gpu-name";
const LEVEL: &str = "--opt-level";
const MOST_REGISTERS: &str = "--maxrregcount";
const MOST_THREADS: &str = "--maxntid";
const OVERRIDE: &str = "--override-directive-values";
const RELOCATABLE: &str = "--compile-only";

/// Each with its short name.
const WITH_VALUES: [(&str, &str); 11] = [
    (ARCH, "-arch"),
    (LEVEL, "-O"),
    (MOST_REGISTERS, "-maxrregcount"),
    ("--Ofast-compile", "-Ofc"),
    ("--allow-expensive-optimizations", "-allow-expensive-optimizations"),
    ("--device-function-maxrregcount", "-func-maxrregcount"),
    ("--fmad", "-fmad"),
    (MOST_THREADS, "-maxntid"),
    ("--minnctapersm", "-minnctapersm"),
    ("--regAllocOptLevel", "--regAllocOptLevel"),
    ("--register-usage-level", "-regUsageLevel"),
];
const SWITCHES: [(&str, &str); 6] = [
    ("--device-debug", "-g"),
    (OVERRIDE, "-override-directive-values"),
    (RELOCATABLE, "-c"),
    ("--dont-merge-basicblocks", "-no-bb-merge"),
    ("--extensible-whole-program", "-ewp"),
    ("--return-at-end", "-ret-end"),
];

/// The last value of each, by its long name.
#[derive(Clone, Default)]
pub(super) struct Options(BTreeMap<&'static str, Option<String>>);

impl Options {
    pub fn read(line: &str) -> Self {
        let mut options = BTreeMap::new();
        let mut words = line.split([' ', '=', ',']).filter(|word| !word.is_empty()).peekable();
        while let Some(word) = words.next() {
            let find = |table: &[(&'static str, &str)]| {
                Some(table.iter().find(|it| it.0 == word || it.1 == word)?.0)
            };
            let is_plain = |value: &&str| value.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            if let Some(name) = find(&SWITCHES) {
                options.insert(name, None);
            } else if let Some(name) = find(&WITH_VALUES) {
                let mut value = words.next().filter(is_plain).map(str::to_owned);
                // A bound may have three dimensions, and only their product counts.
                while let Some(more) = words.next_if(|it| name == MOST_THREADS && it.parse::<u32>().is_ok()) {
                    let product = |it: String| it.parse::<u32>().ok()?.checked_mul(more.parse().ok()?);
                    value = value.and_then(product).map(|it| it.to_string());
                }
                options.extend(
                    value.filter(|it| name != MOST_REGISTERS || it != "0").map(|value| (name, Some(value))),
                );
            } else if let Some(level) = word.strip_prefix("-O").filter(|level| level.parse::<u8>().is_ok()) {
                options.insert(LEVEL, Some(level.to_owned()));
            }
        }
        Self(options)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_deref()
    }

    /// The GPU that the build's machine code is for.
    pub fn arch(&self) -> Option<&str> {
        self.value(ARCH).filter(|arch| arch.starts_with("sm_"))
    }

    pub fn most_registers(&self) -> Option<u32> {
        self.value(MOST_REGISTERS)?.parse().ok().filter(|&count| count > 0)
    }

    pub fn overrides_directives(&self) -> bool {
        self.0.contains_key(OVERRIDE)
    }

    /// The bound on a block that they give a kernel, which may have its `own`.
    pub fn max_block(&self, own: Option<Dim3>) -> Option<Dim3> {
        let given = self.value(MOST_THREADS).and_then(|it| it.parse::<u32>().ok()).map(Dim3::from);
        let given = given.filter(|_| !self.0.contains_key(MOST_REGISTERS));
        if self.overrides_directives() { given.or(own) } else { own.or(given) }
    }

    pub fn is_relocatable(&self) -> bool {
        self.0.contains_key(RELOCATABLE)
    }

    /// As arguments of ptxas, but for the architecture and whether the code is relocatable.
    pub fn words(&self) -> Vec<String> {
        let passed = self.0.iter().filter(|(name, _)| ![ARCH, RELOCATABLE].contains(name));
        passed
            .map(|(name, value)| value.as_ref().map_or(name.to_string(), |it| format!("{name}={it}")))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_each_known_option_is_kept() {
        let options = Options::read(
            "-O1 -v -maxrregcount=40 -o x --options-file y -arch sm_80 -Xptxas=-g,-O 2 -fmad /z",
        );
        assert_eq!(options.words(), ["--device-debug", "--maxrregcount=40", "--opt-level=2"]);
        assert_eq!((options.arch(), options.most_registers()), (Some("sm_80"), Some(40)));
    }
}
