//! Integers, bits, comparison and the video instructions.

use super::*;

const WIDE_D: Argument = Argument::new(Role::Result, Of::Wide);
const WIDE_A: Argument = Argument::new(Role::Source, Of::Wide);
const LONG: Types = any!(WORD | U64 | S64);
const PLAIN: Types = any!(BITS | INTEGER | F32 | F64);
const PAIR: Types = any!(U16x2 | S16x2);
const UNSIGNED_ORDERING: Modifiers = any!(ORDERING | Lo | Ls | Hi | Hs);
const FLOAT_ORDERING: Modifiers = any!(ORDERING | Equ | Neu | Ltu | Leu | Gtu | Geu | Num | Nan);
const COMBINED: Argument = TEST.with(LOGIC);
const VERDICT: Argument = result(Pred).sink();
const VD: Argument = result(U32).selector();
const V: Argument = source(U32).selector();
const SECOND: Modifiers = any!(Add | Min | Max);

instructions! {
    Integer;
    Add "add", Sub "sub", Addc "addc", Subc "subc" => computes(integer::add, Sum) {
        Add|Sub <INTEGER> (D, A, A);
        Add|Sub {Sat} <S32> (D, A, A);
        Add <PAIR> (D, A, A);
        Add|Sub {Cc} <LONG> (D, A, A) since 10 1.2, <U64|S64> 20 4.3;
        Addc|Subc {Cc} <LONG> (D, A, A) since 10 1.2, <U64|S64> 20 4.3;
        Addc|Subc <INTEGER> (D, A, A) since 10 1.2;
        Addc|Subc {Sat} <S32> (D, A, A) since 10 1.2;
    }
    MulLo "mul.lo", MulHi "mul.hi", MulWide "mul.wide", MadLo "mad.lo", MadHi "mad.hi", MadWide "mad.wide", MadcLo "madc.lo",
    MadcHi "madc.hi", Mul24Lo "mul24.lo", Mul24Hi "mul24.hi", Mad24Lo "mad24.lo", Mad24Hi "mad24.hi"
    => computes(integer::multiply, Multiplication) {
        MulLo|MulHi <INTEGER> (D, A, A);
        MulWide <U16|S16|WORD> (WIDE_D, A, A);
        MadWide <U16|S16|WORD> (WIDE_D, A, A, WIDE_A);
        MadLo|MadHi <INTEGER> (D, A, A, A);
        MadHi|Mad24Hi {Sat} <S32> (D, A, A, A);
        MadLo|MadHi {Cc} <LONG> (D, A, A, A) since 20 3.0, <U64|S64> 20 4.3;
        MadcLo|MadcHi {Cc} <LONG> (D, A, A, A) since 20 3.0, <U64|S64> 20 4.3;
        MadcLo|MadcHi <INTEGER> (D, A, A, A) since 20 3.0;
        MadcHi {Sat} <S32> (D, A, A, A) since 20 3.0;
        Mul24Lo|Mul24Hi <WORD> (D, A, A);
        Mad24Lo|Mad24Hi <WORD> (D, A, A, A);
    }
    Div "div", Rem "rem", Min "min", Max "max", Sad "sad", Abs "abs", Neg "neg" => computes(integer::simple, Simple) {
        Div|Rem|Min|Max <INTEGER> (D, A, A);
        Min|Max <PAIR> (D, A, A);
        Min|Max {Relu} <S32|S16x2> (D, A, A) since 90 8.0;
        Sad <INTEGER> (D, A, A, A);
        Abs|Neg <SIGNED> (D, A);
    }
    Dp4a "dp4a", Dp2aLo "dp2a.lo", Dp2aHi "dp2a.hi" => computes(integer::dot, Dot) {
        <WORD> <WORD> (result(U32), A, B, COUNT) since 61 5.0;
    }

    And "and", Or "or", Xor "xor", Not "not", Cnot "cnot", Shl "shl", Shr "shr" => computes(bits::logic, Logic) {
        And|Or|Xor <Pred|BITS> (D, A, A);
        Not <Pred|BITS> (D, A);
        Cnot <BITS> (D, A);
        Shl <BITS> (D, A, COUNT);
        Shr <BITS|INTEGER> (D, A, COUNT);
    }
    Lop3 "lop3" => computes(bits::lop3) {
        <B32> (D.sink(), A, A, A, immediate(0, 255)) since 50 4.3;
        {And|Or} <B32> (D.sink().paired(), A, A, A, immediate(0, 255), TEST) since 70 8.2;
    }
    ShfL "shf.l", ShfR "shf.r" => computes(bits::funnel, Funnel) { {Clamp|Wrap} <B32> (D, A, A, COUNT) since 32 3.1; }
    Popc "popc", Clz "clz", Brev "brev", Bfind "bfind", Fns "fns" => computes(bits::count, Count) {
        Popc|Clz <B32|B64> (result(U32), A) since 20 2.0;
        Brev <B32|B64> (D, A) since 20 2.0;
        Bfind [Shiftamt] <LONG> (result(U32), A) since 20 2.0;
        Fns <B32> (D, A, A, A) since 30 6.0;
    }
    Bfe "bfe", Bfi "bfi", Szext "szext", Bmsk "bmsk" => computes(bits::field, Field) {
        Bfe <LONG> (D, A, COUNT.bound(AtMost(255)), COUNT.bound(AtMost(255))) since 20 2.0;
        Bfi <B32|B64> (D, A, A, COUNT.bound(AtMost(255)), COUNT.bound(AtMost(255))) since 20 2.0;
        Szext {Clamp|Wrap} <WORD> (D, A, COUNT) since 70 7.6;
        Bmsk {Clamp|Wrap} <B32> (D, A, A) since 70 7.6;
    }
    Prmt "prmt" => computes(bits::permute) { [F4e|B4e|Rc8|Ecl|Ecr|Rc16] <B32> (D, A, A, A) since 20 2.0; }

    Selp "selp", Slct "slct" => computes(compare::select) {
        Selp <PLAIN> (D, A, A, TEST);
        Slct <PLAIN> <S32> (D, A, A, B);
        Slct [Ftz] <PLAIN> <F32> (D, A, A, B);
    }
    Setp "setp", Set "set" => computes(compare::set) {
        Setp {Eq|Ne} [LOGIC] <BITS> (VERDICT.pair(), A, A, COMBINED);
        Setp {ORDERING} [LOGIC] <SIGNED> (VERDICT.pair(), A, A, COMBINED);
        Setp {UNSIGNED_ORDERING} [LOGIC] <UNSIGNED> (VERDICT.pair(), A, A, COMBINED);
        Setp {FLOAT_ORDERING} [LOGIC] [Ftz] <F32> (VERDICT.pair(), A, A, COMBINED);
        Setp {FLOAT_ORDERING} [LOGIC] <F64> (VERDICT.pair(), A, A, COMBINED);
        Setp {FLOAT_ORDERING} [LOGIC] [Ftz] <F16> (VERDICT, A, A, COMBINED) since 53 4.2;
        Setp {FLOAT_ORDERING} [LOGIC] [Ftz] <F16x2> (VERDICT.pair(), A, A, COMBINED);
        Setp {FLOAT_ORDERING} [LOGIC] <Bf16> (VERDICT, A, A, COMBINED) since 90 7.8;
        Setp {FLOAT_ORDERING} [LOGIC] <Bf16x2> (VERDICT.pair(), A, A, COMBINED) since 90 7.8;
        Set {Eq|Ne} [LOGIC] <WORD|F32|F16|Bf16> <BITS> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
        Set {ORDERING} [LOGIC] <WORD|F32|F16|Bf16> <SIGNED> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
        Set {UNSIGNED_ORDERING} [LOGIC] <WORD|F32|F16|Bf16> <UNSIGNED> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
        Set {FLOAT_ORDERING} [LOGIC] <WORD|F32|F16|Bf16> <F32|F64> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
        Set {FLOAT_ORDERING} {Ftz} [LOGIC] <WORD|F32|F16> <F32> (D, B, B, COMBINED), <F16> 53 4.2;
        Set {FLOAT_ORDERING} [LOGIC] [Ftz] <F16|U16|S16|WORD> <F16> (D, B, B, COMBINED) since 53 4.2, <U16|S16|WORD> 53 6.5;
        Set {FLOAT_ORDERING} [LOGIC] [Ftz] <F16x2|WORD> <F16x2> (D, B, B, COMBINED), <WORD> 53 6.5;
        Set {FLOAT_ORDERING} [LOGIC] <Bf16> <F16|Bf16> (D.loose(), B, B, COMBINED) since 90 7.8;
        Set {FLOAT_ORDERING} [LOGIC] <U16|S16|WORD> <Bf16> (D, B, B, COMBINED) since 90 7.8;
        Set {FLOAT_ORDERING} [LOGIC] <Bf16x2|WORD> <Bf16x2> (D.loose(), B, B, COMBINED) since 90 7.8;
    }

    Vadd "vadd", Vsub "vsub", Vabsdiff "vabsdiff", Vmin "vmin", Vmax "vmax", Vshl "vshl", Vshr "vshr", Vset "vset"
    => computes(video::scalar, Video) {
        Vadd|Vsub|Vabsdiff|Vmin|Vmax [Sat] <WORD> <WORD> <WORD> (VD, V, V, COUNT.opt()) since 20 2.0;
        Vadd|Vsub|Vabsdiff|Vmin|Vmax {SECOND} [Sat] <WORD> <WORD> <WORD> (result(U32), V, V, COUNT) since 20 2.0;
        Vshl|Vshr {Clamp|Wrap} [Sat] <WORD> <WORD> <U32> (VD, V, V, COUNT.opt()) since 20 2.0;
        Vshl|Vshr {Clamp|Wrap} {SECOND} [Sat] <WORD> <WORD> <U32> (result(U32), V, V, COUNT) since 20 2.0;
        Vset {ORDERING} <WORD> <WORD> (VD, V, V, COUNT.opt()) since 20 2.0;
        Vset {ORDERING} {SECOND} <WORD> <WORD> (result(U32), V, V, COUNT) since 20 2.0;
    }
    Vmad "vmad" => computes(video::multiply_add) {
        [Po] [Sat] [Shr7|Shr15] <WORD> <WORD> <WORD> (result(U32), V.negated(), V.negated(), COUNT.negated()) since 20 2.0;
    }
    Vadd2 "vadd2", Vsub2 "vsub2", Vavrg2 "vavrg2", Vabsdiff2 "vabsdiff2", Vmin2 "vmin2", Vmax2 "vmax2", Vset2 "vset2",
    Vadd4 "vadd4", Vsub4 "vsub4", Vavrg4 "vavrg4", Vabsdiff4 "vabsdiff4", Vmin4 "vmin4", Vmax4 "vmax4", Vset4 "vset4"
    => computes(video::simd, Simd) {
        Vadd2|Vsub2|Vavrg2|Vabsdiff2|Vmin2|Vmax2|Vadd4|Vsub4|Vavrg4|Vabsdiff4|Vmin4|Vmax4 [Sat|Add] <WORD> <WORD> <WORD> (VD, V.register(), V.register(), COUNT.register()) since 30 3.0;
        Vset2|Vset4 {ORDERING} [Add] <WORD> <WORD> (VD, V.register(), V.register(), COUNT.register()) since 30 3.0;
    }
}
