//! Reading PTX text.

use anywarp_launch::{Dim3, ParamKind};
use anywarp_ptx::syntax::{Constant, Operand, Symbol};
use anywarp_ptx::{ErrorKind, Image, Module};

const HEAD: &str = ".version 8.3\n.target sm_90\n.address_size 64\n";

fn parse(rest: &str) -> Module {
    Module::parse(format!("{HEAD}{rest}")).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn fails(rest: &str, part: &str) {
    let error = Module::parse(format!("{HEAD}{rest}")).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidPtx && error.to_string().contains(part), "{error}");
}

#[track_caller]
fn body_fails(body: &str, part: &str) {
    fails(&format!(".entry f() {{ .reg .b32 r; .reg .b64 w; .reg .f32 x; .reg .pred p; {body} }}"), part);
}

#[test]
fn an_error_shows_the_line_and_points_at_the_column() {
    let error =
        Module::parse(format!("{HEAD}.entry f() {{\r\n\t/* é */ frob.u32 {{a, b}};\r\n}}")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "PTX line 5, column 10: PTX has no instruction `frob`\n  5 |  /* é */ frob.u32 {a, b};\n    |          ^"
    );
}

#[test]
fn what_is_not_ptx_and_what_is_too_new_have_kinds_of_their_own() {
    let kind = |text: &str| Module::parse(text).unwrap_err().kind();
    assert_eq!([kind(""), kind("hello"), kind("\u{1}\u{2}")], [ErrorKind::InvalidImage; 3]);
    assert_eq!(kind(".version 99.0\n.target sm_90"), ErrorKind::UnsupportedVersion);
    assert_eq!(kind(".version 9.6\n.target sm_90"), ErrorKind::UnsupportedVersion);
}

#[test]
fn mapping_doubles_to_floats_is_accepted_only_where_there_are_none() {
    let old = |ty: &str| {
        Module::parse(format!(
            ".version 1.4\n.target sm_10, map_f64_to_f32\n.entry k() {{ .reg .{ty} x; exit; }}"
        ))
    };
    assert!(old("f32").unwrap().kernel("k").is_some());
    assert!(old("f64").unwrap_err().to_string().contains("compile for sm_13 or later"));
}

#[test]
fn names_must_be_declared_and_in_scope() {
    body_fails("mov.u32 y, 1;", "`y` is not declared");
    body_fails(".reg .b32 %r<3>; mov.u32 %r3, 1;", "`%r3` is not declared");
    body_fails("{ .reg .b32 inner; } mov.u32 inner, 1;", "`inner` is not declared");
    body_fails("bra nowhere;", "no label `nowhere`");
    body_fails("bra inner; { inner: ret; }", "no label `inner`");
    body_fails("again: again: ret;", "already declared");
    body_fails("@r ret;", "`.pred`");
    fails(".extern .func g();\n.entry f() { call g, (); }", "`g` is declared and used, but never defined");
}

#[test]
fn operands_must_have_the_instructions_types() {
    body_fails("add.s32 w, r, r;", "needs `.s32` here, not a `.b64` register");
    body_fails("add.s32 r, x, r;", "not a `.f32` register");
    body_fails("mul.wide.u32 r, r, r;", "needs `.u64`");
    body_fails("add.s32 1, r, r;", "cannot be written");
    body_fails("add.s32 r, r, 1.5;", "floating-point constant");
    body_fails("add.f32 x, x, 1;", "an integer constant");
    body_fails("add.s32 r, r, p + 1;", "found `+`");
    body_fails("add.s32 r, r;", "takes 3 operands");
    body_fails("ld.global.v4.b32 {r, r}, [w];", "a vector of 2");
    body_fails("ld.global.b32 r, w;", "address in brackets");
    fails(".func g(.param .b64 a) { ret; } .entry f() { .param .b32 a; call g, (a); }", "does not match `g`");
}

#[test]
fn parameters_are_laid_out_with_no_padding_after_the_last() {
    let module = parse(
        ".visible .entry f(.param .u8 a, .param .f64 b, .param .u64 .ptr .global .align 1 c,
            .param .align 16 .b8 d[32], .param .b16 e) .maxntid 128, 2 .minnctapersm 2 .explicitcluster { ret; }",
    );
    let kernel = module.kernel("f").unwrap();
    let places: Vec<_> = kernel.signature.params.iter().map(|param| (param.kind, param.offset)).collect();
    use ParamKind::{Aggregate, Bits, Float, Integer, Pointer};
    assert_eq!(places, [(Integer, 0), (Float, 8), (Pointer, 16), (Aggregate, 32), (Bits, 64)]);
    assert_eq!(
        (kernel.signature.size(), kernel.max_block, kernel.explicit_cluster),
        (66, Some(Dim3::new(128, 2, 1)), true)
    );
}

#[test]
fn parameters_and_static_shared_memory_have_the_gpus_limits() {
    parse(".entry f(.param .b8 p[32764]) { ret; }");
    fails(".entry f(.param .b8 p[32765]) { ret; }", "32765 bytes, and a kernel may have 32764");
    body_fails(".shared .b8 s[49153]; st.shared.b8 [s], r;", "49153 bytes of static shared memory");
}

#[test]
fn static_shared_memory_counts_what_the_kernel_reaches() {
    let module = parse(
        ".shared .align 8 .b8 used[20]; .shared .b8 unused[1000]; .extern .shared .align 4 .b8 dynamic[];
        .func g() { st.shared.b8 [used], 1; }
        .entry plain() { .shared .b8 own[3]; st.shared.b8 [own], 1; call g; }
        .entry padded() { st.shared.b8 [dynamic], 1; call g; }",
    );
    assert_eq!(module.kernels().map(|kernel| kernel.static_shared).collect::<Vec<_>>(), [23, 32]);
}

#[test]
fn text_from_any_editor_reads_the_same() {
    let plain = format!("// ядро 核心 🚀\n{HEAD}.entry f(.param .u32 a) /* नमस्ते */ {{\n\tret; // done\n}}\n");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(bytes).collect();
    for text in [
        plain.replace('\n', "\r\n").into_bytes(),
        plain.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{plain}\0\0\0").into_bytes(),
        [b"// caf\xe9\n", &plain.as_bytes()[plain.find('\n').unwrap() + 1..]].concat(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        let module = Module::parse(text).unwrap();
        assert_eq!(
            (module.kernel("f").unwrap().signature.size(), module.functions()[0].body[0].line),
            (4, 6)
        );
    }
}

#[test]
fn what_cannot_be_seen_in_a_file_is_named() {
    let read = |text: String| {
        let images = Image::all_in_file(text.as_bytes());
        images.and_then(|images| Module::load(&images[0], 90)).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(read(format!("{HEAD}.entry f() {{}}\0\0\n")), Ok(()));
    for (text, phrase) in [
        (format!("{HEAD}.entry f() {{}}\0\n.entry g() {{}}"), "line 4, column 14: a NUL ends the PTX here"),
        (HEAD.chars().flat_map(|c| [c, '\0']).collect(), "save the file as UTF-8"),
        (format!("\u{a0}{HEAD}"), "U+00A0"),
        (format!("\u{1b}[32m{HEAD}"), "U+001B"),
        (String::new(), "this is empty"),
    ] {
        let message = read(text).unwrap_err();
        assert!(message.contains(phrase), "{message}");
    }
}

#[test]
fn debugging_directives_give_each_instruction_its_source_line() {
    let module = parse(
        r#"# 1 "made.ptx"
        .entry f() { .pragma "nounroll";
            .loc 2 10 3
            .loc 1 7 9, function_name $L__info_string0 + 4, inlined_at 2 10 3
            ret;
        }
        .file 2 "main.cu"
        .file 1 "C:\\src\\inner.h", 1700000000, 123
        @@DWARF .byte 0x01, 0x02
        .section .debug_str { $L__info_string0: .b8 95, 90, 0 .b32 .debug_abbrev .b64 $L__a-$L__b }
        .section .debug_loc { }"#,
    );
    let source = module.functions()[0].body[0].source.unwrap();
    assert_eq!((&*module.files()[source.file as usize], source.line), (r"C:\src\inner.h", 7));
}

#[test]
fn constant_expressions_follow_the_manual() {
    for (text, value) in [
        ("1 + 2 * 3 << 1", 14),
        ("-8 >> 1", -4_i64 as u64),
        ("(.u64)-8 >> 60", 15),
        ("-1 < 1U", 0),
        ("0 || 2 > 1 && 017 == 0xf ? 5 : 6", 5),
        ("-9223372036854775807 - 1 == 0x8000000000000000", 1),
    ] {
        let module = parse(&format!(".entry f() {{ .reg .b64 w; mov.b64 w, {text}; }}"));
        assert_eq!(
            module.functions()[0].body[0].operands[1],
            Operand::Constant(Constant::Int(value)),
            "{text}"
        );
    }
    body_fails("mov.b32 r, 1 / 0;", "`/` is not defined");
}

#[test]
fn initialisers_give_bytes_sizes_and_addresses() {
    let module = parse(
        ".const .f32 a[] = {.5, -1.0}; .global .attribute(.managed) .u8 b[3] = {0xff00(0x1234), 0xff00(generic(a) + 4)};",
    );
    let [a, b] = module.variables() else { panic!() };
    assert_eq!((a.size, &a.data), (8, &vec![(0, [0.5_f32.to_le_bytes(), (-1_f32).to_le_bytes()].concat())]));
    assert_eq!((b.managed, &b.data), (true, &vec![(0, vec![0x12])]));
    let address = &b.relocations[0];
    assert_eq!(
        (address.offset, address.symbol, address.addend, address.mask),
        (1, Symbol::Variable(0), 4, 0xff00)
    );
    fails(".global .u32 a[1] = {1, 2};", "more than 1 elements");
    fails(".shared .u32 a = 1;", "only `.global` and `.const`");
}

#[test]
fn text_cut_anywhere_is_an_error_or_a_smaller_module() {
    let text = format!(
        "{HEAD}.global .u64 a[2] = {{1, generic(a)}}; /* c */ .entry f(.param .u64 p) {{ .pragma \"x\"; l: @@DWARF\n bra l; }}"
    );
    let kernels = |end| Module::parse(&text[..end]).map_or(0, |module| module.kernels().count());
    assert_eq!((0..=text.len()).map(kernels).sum::<usize>(), 1);
}
