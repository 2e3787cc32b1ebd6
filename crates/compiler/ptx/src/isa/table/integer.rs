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

rules! {
    "add" "sub" "mul.lo" "mul.hi" "div" "rem" "min" "max" <INTEGER> (D, A, A);
    "add" "sub" {Sat} <S32> (D, A, A);
    "add" "min" "max" <PAIR> (D, A, A);
    "min" "max" {Relu} <S32|S16x2> (D, A, A) since 90 8.0;
    "add" "sub" {Cc} <LONG> (D, A, A) since 10 1.2, <U64|S64> 20 4.3;
    "addc" "subc" {Cc} <LONG> (D, A, A) since 10 1.2, <U64|S64> 20 4.3;
    "addc" "subc" <INTEGER> (D, A, A) since 10 1.2;
    "addc" "subc" {Sat} <S32> (D, A, A) since 10 1.2;
    "mul.wide" <U16|S16|WORD> (WIDE_D, A, A);
    "mad.wide" <U16|S16|WORD> (WIDE_D, A, A, WIDE_A);
    "mad.lo" "mad.hi" "sad" <INTEGER> (D, A, A, A);
    "mad.hi" "mad24.hi" {Sat} <S32> (D, A, A, A);
    "mad.lo" "mad.hi" {Cc} <LONG> (D, A, A, A) since 20 3.0, <U64|S64> 20 4.3;
    "madc.lo" "madc.hi" {Cc} <LONG> (D, A, A, A) since 20 3.0, <U64|S64> 20 4.3;
    "madc.lo" "madc.hi" <INTEGER> (D, A, A, A) since 20 3.0;
    "madc.hi" {Sat} <S32> (D, A, A, A) since 20 3.0;
    "mul24.lo" "mul24.hi" <WORD> (D, A, A);
    "mad24.lo" "mad24.hi" <WORD> (D, A, A, A);
    "abs" "neg" <SIGNED> (D, A);
    "dp4a" "dp2a.lo" "dp2a.hi" <WORD> <WORD> (result(U32), A, B, COUNT) since 61 5.0;

    "and" "or" "xor" <Pred|BITS> (D, A, A);
    "not" <Pred|BITS> (D, A);
    "cnot" <BITS> (D, A);
    "lop3" <B32> (D.sink(), A, A, A, immediate(0, 255)) since 50 4.3;
    "lop3" {And|Or} <B32> (D.sink().paired(), A, A, A, immediate(0, 255), TEST) since 70 8.2;
    "shl" <BITS> (D, A, COUNT);
    "shr" <BITS|INTEGER> (D, A, COUNT);
    "shf.l" "shf.r" {Clamp|Wrap} <B32> (D, A, A, COUNT) since 32 3.1;
    "popc" "clz" <B32|B64> (result(U32), A) since 20 2.0;
    "brev" <B32|B64> (D, A) since 20 2.0;
    "bfind" [Shiftamt] <LONG> (result(U32), A) since 20 2.0;
    "fns" <B32> (D, A, A, A) since 30 6.0;
    "bfe" <LONG> (D, A, COUNT.bound(AtMost(255)), COUNT.bound(AtMost(255))) since 20 2.0;
    "bfi" <B32|B64> (D, A, A, COUNT.bound(AtMost(255)), COUNT.bound(AtMost(255))) since 20 2.0;
    "szext" {Clamp|Wrap} <WORD> (D, A, COUNT) since 70 7.6;
    "bmsk" {Clamp|Wrap} <B32> (D, A, A) since 70 7.6;
    "prmt" [F4e|B4e|Rc8|Ecl|Ecr|Rc16] <B32> (D, A, A, A) since 20 2.0;

    "selp" <PLAIN> (D, A, A, TEST);
    "slct" <PLAIN> <S32> (D, A, A, B);
    "slct" [Ftz] <PLAIN> <F32> (D, A, A, B);
    "setp" {Eq|Ne} [LOGIC] <BITS> (VERDICT.pair(), A, A, COMBINED);
    "setp" {ORDERING} [LOGIC] <SIGNED> (VERDICT.pair(), A, A, COMBINED);
    "setp" {UNSIGNED_ORDERING} [LOGIC] <UNSIGNED> (VERDICT.pair(), A, A, COMBINED);
    "setp" {FLOAT_ORDERING} [LOGIC] [Ftz] <F32> (VERDICT.pair(), A, A, COMBINED);
    "setp" {FLOAT_ORDERING} [LOGIC] <F64> (VERDICT.pair(), A, A, COMBINED);
    "setp" {FLOAT_ORDERING} [LOGIC] [Ftz] <F16> (VERDICT, A, A, COMBINED) since 53 4.2;
    "setp" {FLOAT_ORDERING} [LOGIC] [Ftz] <F16x2> (VERDICT.pair(), A, A, COMBINED);
    "setp" {FLOAT_ORDERING} [LOGIC] <Bf16> (VERDICT, A, A, COMBINED) since 90 7.8;
    "setp" {FLOAT_ORDERING} [LOGIC] <Bf16x2> (VERDICT.pair(), A, A, COMBINED) since 90 7.8;
    "set" {Eq|Ne} [LOGIC] <WORD|F32|F16|Bf16> <BITS> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
    "set" {ORDERING} [LOGIC] <WORD|F32|F16|Bf16> <SIGNED> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
    "set" {UNSIGNED_ORDERING} [LOGIC] <WORD|F32|F16|Bf16> <UNSIGNED> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
    "set" {FLOAT_ORDERING} [LOGIC] <WORD|F32|F16|Bf16> <F32|F64> (D, B, B, COMBINED), <F16> 53 4.2, <Bf16> 90 7.8;
    "set" {FLOAT_ORDERING} {Ftz} [LOGIC] <WORD|F32|F16> <F32> (D, B, B, COMBINED), <F16> 53 4.2;
    "set" {FLOAT_ORDERING} [LOGIC] [Ftz] <F16|U16|S16|WORD> <F16> (D, B, B, COMBINED) since 53 4.2, <U16|S16|WORD> 53 6.5;
    "set" {FLOAT_ORDERING} [LOGIC] [Ftz] <F16x2|WORD> <F16x2> (D, B, B, COMBINED), <WORD> 53 6.5;
    "set" {FLOAT_ORDERING} [LOGIC] <Bf16> <F16|Bf16> (D.loose(), B, B, COMBINED) since 90 7.8;
    "set" {FLOAT_ORDERING} [LOGIC] <U16|S16|WORD> <Bf16> (D, B, B, COMBINED) since 90 7.8;
    "set" {FLOAT_ORDERING} [LOGIC] <Bf16x2|WORD> <Bf16x2> (D.loose(), B, B, COMBINED) since 90 7.8;

    "vadd" "vsub" "vabsdiff" "vmin" "vmax" [Sat] <WORD> <WORD> <WORD> (VD, V, V, COUNT.opt()) since 20 2.0;
    "vadd" "vsub" "vabsdiff" "vmin" "vmax" {SECOND} [Sat] <WORD> <WORD> <WORD> (result(U32), V, V, COUNT) since 20 2.0;
    "vshl" "vshr" {Clamp|Wrap} [Sat] <WORD> <WORD> <U32> (VD, V, V, COUNT.opt()) since 20 2.0;
    "vshl" "vshr" {Clamp|Wrap} {SECOND} [Sat] <WORD> <WORD> <U32> (result(U32), V, V, COUNT) since 20 2.0;
    "vmad" [Po] [Sat] [Shr7|Shr15] <WORD> <WORD> <WORD> (result(U32), V.negated(), V.negated(), COUNT.negated()) since 20 2.0;
    "vset" {ORDERING} <WORD> <WORD> (VD, V, V, COUNT.opt()) since 20 2.0;
    "vset" {ORDERING} {SECOND} <WORD> <WORD> (result(U32), V, V, COUNT) since 20 2.0;
    "vadd2" "vsub2" "vavrg2" "vabsdiff2" "vmin2" "vmax2" "vadd4" "vsub4" "vavrg4" "vabsdiff4" "vmin4" "vmax4"
        [Sat|Add] <WORD> <WORD> <WORD> (VD, V.register(), V.register(), COUNT.register()) since 30 3.0;
    "vset2" "vset4" {ORDERING} [Add] <WORD> <WORD> (VD, V.register(), V.register(), COUNT.register()) since 30 3.0;
}
