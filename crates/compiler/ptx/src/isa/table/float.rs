//! Floating-point arithmetic.

use super::*;

const C: Argument = source(F32);

instructions! {
    Float;
    Add "add", Sub "sub", Mul "mul", Fma "fma", Mad "mad", Div "div", Rcp "rcp", Sqrt "sqrt"
    => computes(float::arithmetic, Arithmetic) {
        Add|Sub|Mul [ROUND] [Ftz] [Sat] <F32> (D, A, A);
        Add|Sub|Mul [ROUND] <F64> (D, A, A);
        Add|Sub|Mul [Rn] [Ftz] [Sat] <HALF> (D, A, A) since 53 4.2;
        Add|Sub|Mul [Rn] <BRAIN> (D, A, A) since 90 7.8;
        Fma {ROUND} [Ftz] [Sat] <F32> (D, A, A, A) since 20 2.0;
        Mad {ROUND} [Ftz] [Sat] <F32> (D, A, A, A) since 20 1.4;
        Fma|Mad {ROUND} <F64> (D, A, A, A) since 10 1.4;
        Mad [Ftz] [Sat] <F32> (D, A, A, A) until 20 3.2;
        Fma {Rn} [Ftz] [Sat|Relu] <HALF> (D, A, A, A) since 53 4.2;
        Fma {ROUND} [Relu] <BRAIN> (D, A, A, A);
        Fma {Rn} {Oob} [Sat|Relu] <HALF> (D, A, A, A);
        Fma {ROUND} {Oob} [Relu] <BRAIN> (D, A, A, A);
        Div {Approx|Full|ROUND} [Ftz] <F32> (D, A, A), {ROUND} 20 1.4;
        Div {ROUND} <F64> (D, A, A) since 10 1.4, {Rz|Rm|Rp} 20 1.4;
        Rcp|Sqrt {Approx|ROUND} [Ftz] <F32> (D, A), {ROUND} 20 1.4;
        Rcp|Sqrt {ROUND} <F64> (D, A) since 10 1.4, {Rz|Rm|Rp} 20 1.4;
        Rcp {Approx|ROUND} {Ftz} <F64> (D, A), {Rz|Rm|Rp} 20 1.4, {Approx} 20 2.1;
        Div <F32|F64> (D, A, A) until 10 1.4;
        Mad <F64> (D, A, A, A) until 10 1.4;
        Rcp|Sqrt <F32|F64> (D, A) until 10 1.4;
        Add|Sub|Mul [ROUND] [Ftz] <F32x2> (D, A, A);
        Fma {ROUND} [Ftz] <F32x2> (D, A, A, A);
        Add|Sub [ROUND] [Sat] <F32> <F16|Bf16> (D, B, C) since 100 8.6;
        Fma {ROUND} [Sat] <F32> <F16|Bf16> (D, B, B, C) since 100 8.6;
    }
    Rsqrt "rsqrt", Sin "sin", Cos "cos", Lg2 "lg2", Ex2 "ex2", Tanh "tanh" => computes(approx::function, Approximation) {
        Rsqrt {Approx} [Ftz] <F32> (D, A);
        Rsqrt {Approx} [Ftz] <F64> (D, A), {Ftz} 20 4.0;
        Sin|Cos|Lg2|Ex2 {Approx} [Ftz] <F32> (D, A);
        Ex2 {Approx} <HALF> (D, A) since 75 7.0;
        Ex2 {Approx} {Ftz} <BRAIN> (D, A) since 90 7.8;
        Tanh {Approx} <F32|HALF|BRAIN> (D, A) since 75 7.0, <BRAIN> 90 7.8;
        Rsqrt <F32|F64> (D, A) until 10 1.4;
        Sin|Cos|Lg2|Ex2 <F32> (D, A) until 10 1.4;
    }
    Abs "abs", Neg "neg", Copysign "copysign" => computes(float::sign, Sign) {
        Abs [Ftz] <F32|HALF> (D, A), <HALF> 53 6.5;
        Neg [Ftz] <F32|HALF> (D, A), <HALF> 53 6.0;
        Abs|Neg <F64|BRAIN> (D, A);
        Copysign <F32|F64> (D, A, A) since 20 2.0;
    }
    Min "min", Max "max" => computes(float::extreme, Extreme) {
        <F64> (D, A, A);
        [Ftz] [NaN] <F32|HALF> (D, A, A), <HALF> 80 7.0;
        {Xorsign} {Abs} [Ftz] [NaN] <F32|HALF> (D, A, A);
        [NaN] <BRAIN> (D, A, A);
        {Xorsign} {Abs} [NaN] <BRAIN> (D, A, A);
        [Ftz] [NaN] [Abs] <F32> (D, A, A, A) since 100 8.8;
    }
    Testp "testp" => computes(compare::classify) { [CLASS] <F32|F64> (result(Pred), A) since 20 2.0; }
}
