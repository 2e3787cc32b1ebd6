//! Floating-point arithmetic.

use super::*;

const C: Argument = source(F32);

rules! {
    "add" "sub" "mul" [ROUND] [Ftz] [Sat] <F32> (D, A, A);
    "add" "sub" "mul" [ROUND] <F64> (D, A, A);
    "add" "sub" "mul" [Rn] [Ftz] [Sat] <HALF> (D, A, A) since 53 4.2;
    "add" "sub" "mul" [Rn] <BRAIN> (D, A, A) since 90 7.8;
    "fma" {ROUND} [Ftz] [Sat] <F32> (D, A, A, A) since 20 2.0;
    "mad" {ROUND} [Ftz] [Sat] <F32> (D, A, A, A) since 20 1.4;
    "fma" "mad" {ROUND} <F64> (D, A, A, A) since 10 1.4;
    "mad" [Ftz] [Sat] <F32> (D, A, A, A) until 20 3.2;
    "fma" {Rn} [Ftz] [Sat|Relu] <HALF> (D, A, A, A) since 53 4.2;
    "fma" {ROUND} [Relu] <BRAIN> (D, A, A, A);
    "fma" {Rn} {Oob} [Sat|Relu] <HALF> (D, A, A, A);
    "fma" {ROUND} {Oob} [Relu] <BRAIN> (D, A, A, A);
    "div" {Approx|Full|ROUND} [Ftz] <F32> (D, A, A), {ROUND} 20 1.4;
    "div" {ROUND} <F64> (D, A, A) since 10 1.4, {Rz|Rm|Rp} 20 1.4;
    "rcp" "sqrt" {Approx|ROUND} [Ftz] <F32> (D, A), {ROUND} 20 1.4;
    "rcp" "sqrt" {ROUND} <F64> (D, A) since 10 1.4, {Rz|Rm|Rp} 20 1.4;
    "rcp" {Approx|ROUND} {Ftz} <F64> (D, A), {Rz|Rm|Rp} 20 1.4, {Approx} 20 2.1;
    "rsqrt" {Approx} [Ftz] <F32> (D, A);
    "rsqrt" {Approx} [Ftz] <F64> (D, A), {Ftz} 20 4.0;
    "sin" "cos" "lg2" "ex2" {Approx} [Ftz] <F32> (D, A);
    "ex2" {Approx} <HALF> (D, A) since 75 7.0;
    "ex2" {Approx} {Ftz} <BRAIN> (D, A) since 90 7.8;
    "tanh" {Approx} <F32|HALF|BRAIN> (D, A) since 75 7.0, <BRAIN> 90 7.8;
    "abs" [Ftz] <F32|HALF> (D, A), <HALF> 53 6.5;
    "neg" [Ftz] <F32|HALF> (D, A), <HALF> 53 6.0;
    "abs" "neg" <F64|BRAIN> (D, A);
    "copysign" <F32|F64> (D, A, A) since 20 2.0;
    "testp" [CLASS] <F32|F64> (result(Pred), A) since 20 2.0;
    "min" "max" <F64> (D, A, A);
    "min" "max" [Ftz] [NaN] <F32|HALF> (D, A, A), <HALF> 80 7.0;
    "min" "max" {Xorsign} {Abs} [Ftz] [NaN] <F32|HALF> (D, A, A);
    "min" "max" [NaN] <BRAIN> (D, A, A);
    "min" "max" {Xorsign} {Abs} [NaN] <BRAIN> (D, A, A);

    "div" <F32|F64> (D, A, A) until 10 1.4;
    "mad" <F64> (D, A, A, A) until 10 1.4;
    "rcp" "sqrt" "rsqrt" <F32|F64> (D, A) until 10 1.4;
    "sin" "cos" "lg2" "ex2" <F32> (D, A) until 10 1.4;

    "min" "max" [Ftz] [NaN] [Abs] <F32> (D, A, A, A) since 100 8.8;
    "add" "sub" "mul" [ROUND] [Ftz] <F32x2> (D, A, A);
    "fma" {ROUND} [Ftz] <F32x2> (D, A, A, A);
    "add" "sub" [ROUND] [Sat] <F32> <F16|Bf16> (D, B, C) since 100 8.6;
    "fma" {ROUND} [Sat] <F32> <F16|Bf16> (D, B, B, C) since 100 8.6;
}
