//! Givens rotations, plain and modified. A result of `None` leaves that argument as it was.

use super::{hypot, modulus};
use crate::memory::Value;

/// `r`, `z`, `c` and `s` for the real rotation that zeroes `b`.
pub(crate) fn real(inputs: &[Value]) -> Vec<Option<Value>> {
    let (a, b) = (inputs[0].re, inputs[1].re);
    let r = hypot(a, b).copysign(if a.abs() > b.abs() { a } else { b });
    let (c, s) = if b == 0.0 { (1.0, 0.0) } else { (a / r, b / r) };
    let z = match c {
        _ if b == 0.0 || a.abs() > b.abs() => s,
        0.0 => 1.0,
        _ => 1.0 / c,
    };
    [r, z, c, s].map(|it| Some(it.into())).into()
}

/// The same for complex numbers, where there is no `z`.
pub(crate) fn complex(inputs: &[Value]) -> Vec<Option<Value>> {
    let (a, b) = (inputs[0], inputs[1]);
    let (phase, length) = (a / modulus(a), hypot(modulus(a), modulus(b)));
    let [r, c, s] = match a {
        Value::ZERO => [b, Value::ZERO, Value::ONE],
        _ => [phase * length, (modulus(a) / length).into(), phase * b.conj() / length],
    };
    vec![Some(r), None, Some(c), Some(s)]
}

/// The matrix that a flag stands for, column by column. `None` is an entry that is stored.
pub(crate) fn implied(flag: f64) -> Option<[Option<f64>; 4]> {
    match flag {
        -1.0 => Some([None; 4]),
        0.0 => Some([Some(1.0), None, None, Some(1.0)]),
        1.0 => Some([None, Some(-1.0), Some(1.0), None]),
        _ => None,
    }
}

/// From `d1`, `d2`, `x1` and `y1`: the first three anew, the flag, and the matrix.
pub(crate) fn modified(inputs: &[Value]) -> Vec<Option<Value>> {
    let [d1, d2, x1, y1] = [0, 1, 2, 3].map(|i| inputs[i].re);
    let (p1, p2) = (d1 * x1, d2 * y1);
    let (q1, q2) = (p1 * x1, p2 * y1);
    let u = 1.0 + if q1.abs() > q2.abs() { q2 / q1 } else { q1 / q2 };
    let (mut d, mut x, mut flag, mut h) = match () {
        () if d1 >= 0.0 && p2 == 0.0 => return vec![None, None, None, Some((-2.0).into())],
        () if d1 >= 0.0 && q1.abs() > q2.abs() && u > 0.0 => {
            ([d1 / u, d2 / u], x1 * u, 0.0, [1.0, -y1 / x1, p2 / p1, 1.0])
        }
        () if d1 >= 0.0 && q1.abs() <= q2.abs() && q2 >= 0.0 => {
            ([d2 / u, d1 / u], y1 * u, 1.0, [p1 / p2, -1.0, 1.0, x1 / y1])
        }
        () => ([0.0; 2], 0.0, -1.0, [0.0; 4]),
    };
    // Each weight is brought into range, at the cost of its row of the matrix.
    const GAMMA: f64 = 4096.0;
    for row in 0..2 {
        while d[row].is_normal() && (d[row].abs() <= GAMMA.powi(-2) || d[row].abs() >= GAMMA.powi(2)) {
            let scale = if d[row].abs() > 1.0 { GAMMA } else { 1.0 / GAMMA };
            (flag, d[row], h[row], h[row + 2]) =
                (-1.0, d[row] / (scale * scale), h[row] * scale, h[row + 2] * scale);
            x *= if row == 0 { scale } else { 1.0 };
        }
    }
    let stored =
        implied(flag).into_iter().flatten().zip(h).map(|(implied, entry)| implied.is_none().then_some(entry));
    [d[0], d[1], x, flag].map(Some).into_iter().chain(stored).map(|it| it.map(Value::from)).collect()
}
