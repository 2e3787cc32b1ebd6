//! Shows an array as a PNG.

use anyhow::{Result, bail};
use anywarp::Scalar;
use png::ColorType;

use super::Array;

/// The picture's width, height and channels, if the array can be one.
pub fn layout(array: &Array) -> Result<(u32, u32, ColorType)> {
    let side = |length: usize| i32::try_from(length).ok().filter(|side| *side > 0).map(i32::unsigned_abs);
    let colours = match array.shape[..] {
        _ if array.element.scalar.map(Scalar::size) != Some(array.element.size) => None,
        [_, _] | [_, _, 1] => Some(ColorType::Grayscale),
        [_, _, 3] => Some(ColorType::Rgb),
        [_, _, 4] => Some(ColorType::Rgba),
        _ => None,
    };
    match colours.and_then(|colours| Some((side(array.shape[1])?, side(array.shape[0])?, colours))) {
        Some(layout) => Ok(layout),
        None => bail!(
            "{array} is no picture: a .png shows numbers as [rows,columns], [rows,columns,3] or [rows,columns,4]"
        ),
    }
}

/// Bytes stay as they are, and so do floating-point colours from 0 to 1. Anything else is stretched, so that
/// its least finite value is black and its greatest white.
pub fn write(array: &Array) -> Result<Vec<u8>> {
    let (width, height, colours) = layout(array)?;
    let numbers = || array.element.numbers(&array.bytes);
    let finite = numbers().filter(|number| number.is_finite());
    let (least, greatest) = finite.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
    let (black, white) = match array.element.scalar {
        Some(Scalar::U8) => (0.0, 255.0),
        Some(it) if it.is_float() && colours != ColorType::Grayscale && least >= 0.0 && greatest <= 1.0 => {
            (0.0, 1.0)
        }
        _ => (least, greatest),
    };
    let pixels: Vec<u8> =
        numbers().map(|it| ((it - black) / (white - black) * 255.0).round() as u8).collect();

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(colours);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}
