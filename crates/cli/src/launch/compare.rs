//! Shows where two devices' results differ.

use std::fmt::Write;

use crate::array::Array;

const SHOWN: usize = 8;

/// A report on the elements that differ, if any do. Floating-point numbers are the same if both are NaN, or
/// if they lie within `tolerance` times the larger one's size. With no tolerance their bits must match.
pub fn differences(names: [&str; 2], [left, right]: [&Array; 2], tolerance: f64) -> Option<String> {
    let element = &left.element;
    let is_float = element.scalar.is_some_and(|scalar| scalar.is_float());
    let close = |(a, b): (f64, f64)| {
        let within =
            tolerance > 0.0 && (a - b).is_finite() && (a - b).abs() <= tolerance * a.abs().max(b.abs());
        within || a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
    };
    let (mut count, mut largest, mut lines) = (0, 0f64, String::new());
    for (index, (a, b)) in left.elements().zip(right.elements()).enumerate() {
        let pairs = || element.numbers(a).zip(element.numbers(b));
        if a == b || is_float && pairs().all(close) {
            continue;
        }
        largest = pairs().map(|(a, b)| (a - b).abs()).fold(largest, f64::max);
        count += 1;
        if count <= SHOWN {
            let (position, a, b) = (left.position(index), element.show(a), element.show(b));
            let _ = write!(lines, "\n  {position:?}: {} {a}, {} {b}", names[0], names[1]);
        }
    }
    let by = if largest > 0.0 { format!(", by at most {largest:.3e}") } else { String::new() };
    let more = if count > SHOWN { "\n  ..." } else { "" };
    (count > 0).then(|| format!("{count} of {} elements differ{by}{lines}{more}", left.elements().len()))
}

#[cfg(test)]
mod tests {
    use anywarp::Scalar;

    use super::*;

    fn array(values: [f32; 4]) -> Array {
        Array {
            element: Scalar::F32.into(),
            shape: vec![2, 2],
            bytes: bytemuck::cast_slice(&values).to_vec(),
        }
    }

    #[test]
    fn a_difference_is_shown_with_its_place_unless_it_is_within_the_tolerance() {
        let (left, right) = (array([1.0, f32::NAN, 100.0, 0.0]), array([1.0, -f32::NAN, 100.5, -0.0]));
        assert_eq!(
            differences(["cpu", "gpu"], [&left, &right], 0.0).unwrap(),
            "2 of 4 elements differ, by at most 5.000e-1\n  [1, 0]: cpu 100.0, gpu 100.5\n  [1, 1]: cpu 0.0, gpu -0.0"
        );
        assert_eq!(differences(["cpu", "gpu"], [&left, &right], 0.01), None);
        assert!(differences(["cpu", "gpu"], [&array([f32::INFINITY; 4]), &array([1.0; 4])], 0.01).is_some());
    }
}
