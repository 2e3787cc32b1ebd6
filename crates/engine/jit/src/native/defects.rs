//! Ways round LLVM's own defects.

use object::{Object, ObjectSection, SectionKind};

/// The only LLVM that needs [`without_casts_to_masks`].
pub(super) const LOOPS_ON_CASTS_TO_MASKS: u32 = 19;

/// Moves bits into mask registers with an instruction, where the text casts them.
///
/// LLVM 19 moves an `or` of such casts between integers and masks for ever (llvm/llvm-project#123333). Earlier versions
/// cannot give a mask from inline assembly, and do not need to.
pub(super) fn without_casts_to_masks(text: &str) -> String {
    let rewrite = |line: &str| {
        let (name, cast) = line.split_once(" = bitcast ")?;
        let (bits, mask) = cast.split_once(" to <")?;
        let lanes: u32 = mask.strip_suffix(" x i1>")?.parse().ok()?;
        let first = (0..lanes).map(|lane| format!("i32 {lane}")).collect::<Vec<_>>().join(", ");
        Some(format!(
            "{name}.bits = zext {bits} to i64\n\
             {name}.all = call <32 x i1> asm \"kmovd ${{1:k}}, $0\", \"=k,r\"(i64 {name}.bits) nounwind willreturn memory(none)\n\
             {name} = shufflevector <32 x i1> {name}.all, <32 x i1> poison, <{lanes} x i32> <{first}>"
        ))
    };
    with_lines(text, rewrite)
}

/// Hides how small the first factor of each product of vectors is.
///
/// For processors that multiply 32-bit lanes slowly or not at all, none of which has AVX, LLVM multiplies small factors
/// as 16-bit ones. Up to version 22 at least, lanes that are multiplied by 1 can then keep bits that were masked off.
pub(super) fn without_narrow_products(text: &str) -> String {
    with_lines(text, |line| {
        let (name, rest) = line.split_once(" = mul <")?;
        let (ty, operands) = rest.split_once("> ")?;
        let (lanes, element) =
            ty.split_once(" x ").filter(|(_, element)| ["i32", "i64"].contains(element))?;
        let (first, second) =
            operands.split_at(operands.find(if operands.starts_with('<') { ">, " } else { ", " })?);
        let (end, second) = second.split_once(", ")?;
        Some(format!(
            "{name}.zero = call {element} asm \"\", \"=r,0\"({element} 0) nounwind readnone\n\
             {name}.lane = insertelement <{ty}> undef, {element} {name}.zero, i32 0\n\
             {name}.zeros = shufflevector <{ty}> {name}.lane, <{ty}> undef, <{lanes} x i32> zeroinitializer\n\
             {name}.hidden = xor <{ty}> {name}.zeros, {first}{end}\n\
             {name} = mul <{ty}> {name}.hidden, {second}"
        ))
    })
}

fn with_lines(text: &str, rewrite: impl Fn(&str) -> Option<String>) -> String {
    text.lines().flat_map(|line| [rewrite(line).unwrap_or_else(|| line.into()), "\n".into()]).collect()
}

/// Whether an object file may hold wrong code, because it has a `vpternlog` that merges under a mask.
///
/// Up to version 22, LLVM gives that instruction the wrong truth table when it rotates the operands
/// (llvm/llvm-project#157929). It makes both the instruction and the mask out of ordinary logic and selects, so no way of
/// writing the text rules them out, and a wrong one looks like a right one.
pub(crate) fn is_suspect(object: &[u8]) -> bool {
    let Ok(file) = object::File::parse(object) else { return false };
    let mut code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    code.any(|section| section.data().is_ok_and(has_merging_ternary_logic))
}

/// Looks at every offset, so other bytes can pass for the instruction, but it cannot be missed.
fn has_merging_ternary_logic(code: &[u8]) -> bool {
    // An EVEX prefix for the opcode map 0F3A with the prefix 66, a mask and no zeroing, and then the opcode.
    code.windows(5).any(|bytes| {
        matches!(*bytes, [0x62, map, prefix, masking, 0x25]
            if map & 7 == 3 && prefix & 7 == 5 && masking & 7 != 0 && masking & 0x80 == 0)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;
    use crate::Options;
    use crate::native::{Host, find, object};

    /// Compiles for AVX-512, which needs no such processor, with each LLVM that is installed.
    fn with_every_llvm(text: &'static str) -> Vec<Vec<u8>> {
        let compile = |path: std::path::PathBuf| {
            let (sender, receiver) = mpsc::channel();
            let options = Options { llvm: Some(path.clone()), ..Options::default() };
            let host = Host::having(&["avx2", "avx512f", "avx512vl", "avx512bw", "avx512dq"]);
            std::thread::spawn(move || sender.send(object(text, &host, &options)));
            let compiled = receiver.recv_timeout(Duration::from_secs(120));
            compiled.unwrap_or_else(|_| panic!("{} never ends", path.display())).unwrap()
        };
        let mut paths: Vec<_> = find::candidates(None).iter().flat_map(|path| path.canonicalize()).collect();
        paths.sort();
        paths.dedup();
        assert!(!paths.is_empty());
        paths.into_iter().map(compile).collect()
    }

    #[test]
    fn masks_that_are_also_combined_as_bits_compile() {
        let text =
            "define void @f(i32 %a, i32 %b, ptr %p, ptr %q, <32 x i32> %x, <32 x i32> %y, <32 x i16> %z) #0 {
          %first = bitcast i32 %a to <32 x i1>
          %r = select <32 x i1> %first, <32 x i32> %x, <32 x i32> %y
          %second = bitcast i32 %b to <32 x i1>
          %s = select <32 x i1> %second, <32 x i32> zeroinitializer, <32 x i32> %r
          %c = or i32 %a, %b
          %either = bitcast i32 %c to <32 x i1>
          %t = select <32 x i1> %either, <32 x i16> zeroinitializer, <32 x i16> %z
          store <32 x i32> %s, ptr %p
          store <32 x i16> %t, ptr %q
          ret void
        }\n";
        assert!(!with_every_llvm(text).iter().any(|object| is_suspect(object)));
    }

    #[test]
    fn ternary_logic_that_merges_under_a_mask_is_suspect() {
        let text = "define <4 x i32> @f(<4 x i32> %old, <4 x i32> %new, <4 x i32> %some, i4 %bits) #0 {
          %mask = bitcast i4 %bits to <4 x i1>
          %mixed = call <4 x i32> @llvm.x86.avx512.pternlog.d.128(<4 x i32> %old, <4 x i32> %new, <4 x i32> %some, i32 228)
          %result = select <4 x i1> %mask, <4 x i32> %mixed, <4 x i32> %old
          ret <4 x i32> %result
        }
        declare <4 x i32> @llvm.x86.avx512.pternlog.d.128(<4 x i32>, <4 x i32>, <4 x i32>, i32)\n";
        assert!(with_every_llvm(text).iter().all(|object| is_suspect(object)));
    }

    #[test]
    fn its_other_forms_and_its_neighbours_are_not() {
        let from_memory = [0x62, 0xf3, 0x55, 0x39, 0x25, 0x25, 0, 0, 0, 0, 0xb8];
        let high_registers = [0x62, 0x03, 0xf5, 0x47, 0x25, 0xc6, 0xb8];
        assert!(has_merging_ternary_logic(&from_memory) && has_merging_ternary_logic(&high_registers));
        let zeroing = [0x62, 0xf3, 0x6d, 0xc9, 0x25, 0xcb, 0xb8];
        let unmasked = [0x62, 0xf3, 0x6d, 0x48, 0x25, 0xcb, 0xb8];
        let vpmovsxdq = [0x62, 0xf2, 0x7d, 0x49, 0x25, 0xca];
        assert!(!has_merging_ternary_logic(&[&zeroing[..], &unmasked, &vpmovsxdq].concat()));
    }
}
