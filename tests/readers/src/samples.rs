//! Sound input, as the starting point for damage.

use std::fs;
use std::path::Path;

use anywarp_conformance::Family;
use anywarp_ptx::Image;

use crate::container::{LZ4, ZSTD, elf, entry, fatbin};
use crate::ptx;

/// Whole programs, which between them have every kind of declaration and control flow.
pub fn programs() -> Vec<Vec<u8>> {
    let folders = ["samples", "../engines/kernels"].map(|it| Path::new(env!("CARGO_MANIFEST_DIR")).join(it));
    let files = folders.iter().flat_map(|folder| folder.read_dir().expect("a folder of PTX").flatten());
    let mut paths: Vec<_> = files.map(|file| file.path()).collect();
    paths.sort();
    let without_comments =
        |text: String| text.lines().filter(|line| !line.starts_with("//")).collect::<Vec<_>>().join("\n");
    paths.iter().map(|path| without_comments(fs::read_to_string(path).expect("a PTX file")).into()).collect()
}

/// A kernel for each instruction form.
pub fn forms() -> Vec<Vec<u8>> {
    let families = Family::all();
    families
        .iter()
        .flat_map(|family| (0..family.forms.len()).map(|index| family.kernel(index).into()))
        .collect()
}

/// Each kind of container and of compression.
pub fn containers() -> Vec<Vec<u8>> {
    let caller =
        ptx(".extern .func g(); .extern .global .u32 x; .entry f() { st.u32 [x], 1; call g; call g; }");
    let callee = ptx(".visible .global .u32 x = 3; .weak .func g() { st.u32 [x], 2; st.u32 [x], 2; }");
    let whole = ptx(&format!(
        ".global .u32 x; .entry f() {{ {} }}",
        "st.u32 [x], 1; red.add.u32 [x], 27;".repeat(40)
    ));
    let cubin = elf(190, ".text.f", b"code");
    let packed = |flags, text: &str| fatbin(&[entry(2, 90, flags, &cubin), entry(1, 90, flags, text)]);
    let empty = fatbin(&[entry(2, 90, LZ4, elf(190, ".note", b""))]);
    vec![
        packed(0, &whole),
        packed(LZ4, &whole),
        packed(ZSTD, &whole),
        Image::join(&[&caller, &callee]),
        elf(62, ".nv_fatbin", &[empty, packed(ZSTD, &whole), format!("{whole}\0").into()].concat()),
        elf(62, "__nv_relfatbin", &[packed(LZ4, &caller), packed(0, &callee)].concat()),
    ]
}
