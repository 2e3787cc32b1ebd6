//! NumPy's .npy format, in all its versions, byte orders and memory orders.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use anywarp::Scalar;

use super::literal::Literal;
use super::{Array, Element, SCALARS, byte_count};

const MAGIC: &[u8] = b"\x93NUMPY";
const DAMAGED: &str = "its header is damaged";
/// The most bytes in a record, which is far more than any kernel's structure.
const MAX_RECORD: usize = 1 << 20;

pub fn read(file: &[u8]) -> Result<Array> {
    let Some(rest) = file.strip_prefix(MAGIC) else {
        ensure!(!file.starts_with(b"PK"), "it is an archive, such as a .npz: save one array with numpy.save");
        bail!("it is not a .npy file: save the array with numpy.save");
    };
    let (header, data) = split(rest)?;
    let header = Literal::parse(&header).context(DAMAGED)?;
    let shape = header.get("shape").and_then(Literal::sizes).context(DAMAGED)?;
    let fortran = match header.get("fortran_order") {
        Some(Literal::Word(word @ ("True" | "False"))) => *word == "True",
        _ => bail!(DAMAGED),
    };
    let mut swaps = Vec::new();
    let element = element(header.get("descr").context(DAMAGED)?, &mut swaps)?;
    ensure!(element.size > 0, "its elements have no bytes");
    let expected = byte_count(&element, &shape)?;
    ensure!(
        data.len() >= expected,
        "it is cut short: shape {shape:?} needs {expected} bytes, and it has {}",
        data.len()
    );
    ensure!(
        data.len() == expected,
        "it has {} bytes after its array: save one array to a file",
        data.len() - expected
    );

    let mut bytes = if fortran { to_c_order(data, &shape, element.size) } else { data.to_vec() };
    for item in bytes.chunks_exact_mut(element.size) {
        swaps.iter().for_each(|number| item[number.clone()].reverse());
    }
    Ok(Array { element, shape, bytes })
}

/// The header's text and the data, from what follows the magic string.
fn split(rest: &[u8]) -> Result<(String, &[u8])> {
    let (length, rest, utf8) = match *rest {
        [1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest, false),
        [major @ (2 | 3), _, a, b, c, d, ref rest @ ..] => {
            (u32::from_le_bytes([a, b, c, d]), rest, major == 3)
        }
        [major @ (0 | 4..), ..] => bail!("it has format version {major}, and the known ones are 1, 2 and 3"),
        _ => bail!("it is cut short"),
    };
    let (header, data) = rest.split_at_checked(length as usize).context("it is cut short in its header")?;
    let latin1 = || header.iter().map(|byte| char::from(*byte)).collect();
    Ok((if utf8 { String::from_utf8_lossy(header).into_owned() } else { latin1() }, data))
}

/// Reads a `descr`, and lists the numbers in it that are big-endian.
fn element(descr: &Literal, swaps: &mut Vec<Range<usize>>) -> Result<Element> {
    let Literal::List(fields) = descr else { return plain(descr.text().context(DAMAGED)?, swaps) };
    let (mut size, mut text) = (0usize, String::new());
    for field in fields {
        let Literal::List(field) = field else { bail!(DAMAGED) };
        let (name, descr, shape) = match &field[..] {
            [Literal::Text(name), descr] => (name, descr, Vec::new()),
            [Literal::Text(name), descr, shape] => (name, descr, shape.sizes().context(DAMAGED)?),
            _ => bail!("its records have titled fields, or its header is damaged"),
        };
        let mut inner = Vec::new();
        let member = element(descr, &mut inner)?;
        let end = size.saturating_add(byte_count(&member, &shape)?);
        ensure!(end <= MAX_RECORD, "its records have more than {MAX_RECORD} bytes");
        for start in (size..end).step_by(member.size.max(1)) {
            swaps.extend(inner.iter().map(|number| start + number.start..start + number.end));
        }
        let shape = if shape.is_empty() { String::new() } else { format!(", {}", tuple(&shape)) };
        text += &format!("({name}, {}{shape}), ", member.descr);
        size = end;
    }
    Ok(Element { scalar: None, size, descr: format!("[{text}]") })
}

fn plain(text: &str, swaps: &mut Vec<Range<usize>>) -> Result<Element> {
    let code = text.trim_start_matches(['<', '>', '|', '=']);
    let scalar = SCALARS.iter().find(|(_, known)| *known == code).map(|(scalar, _)| *scalar);
    let raw = code.strip_prefix(['V', 'S']).and_then(|size| size.parse().ok());
    let (scalar, size) = match (scalar, raw, code) {
        (Some(scalar), ..) => (Some(scalar), scalar.size()),
        (_, Some(size), _) => (None, size),
        (.., "c8") => (Some(Scalar::F32), 8),
        (.., "c16") => (Some(Scalar::F64), 16),
        _ => bail!("its elements are `{text}`, which a kernel cannot use: convert them with `astype`"),
    };
    if let Some(width) = scalar.map(Scalar::size).filter(|_| text.starts_with('>')) {
        swaps.extend((0..size).step_by(width).map(|start| start..start + width));
    }
    Ok(Element { scalar, size, descr: format!("'<{code}'") })
}

/// In `data` the first index varies fastest.
fn to_c_order(data: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(data.len());
    let stride =
        |next: &mut usize, length: &usize| Some(std::mem::replace(next, next.saturating_mul(*length)));
    let strides: Vec<usize> = shape.iter().scan(size, stride).collect();
    let (mut position, mut offset) = (vec![0; shape.len()], 0);
    while bytes.len() < data.len() {
        bytes.extend_from_slice(&data[offset..offset + size]);
        for axis in (0..shape.len()).rev() {
            (position[axis], offset) = (position[axis] + 1, offset + strides[axis]);
            if position[axis] < shape[axis] {
                break;
            }
            (position[axis], offset) = (0, offset - shape[axis] * strides[axis]);
        }
    }
    bytes
}

fn tuple(sizes: &[usize]) -> String {
    format!("({})", sizes.iter().map(|size| format!("{size},")).collect::<String>())
}

pub fn write(array: &Array) -> Vec<u8> {
    let (descr, shape) = (&array.element.descr, tuple(&array.shape));
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}");
    // Version 1, which every reader knows, unless the header is long or is not ASCII.
    let (version, width) = if header.is_ascii() && header.len() < 60_000 { (1, 2) } else { (3, 4) };
    let before = MAGIC.len() + 2 + width;
    let length = (before + header.len() + 1).next_multiple_of(64) - before;
    let padding = " ".repeat(length - header.len() - 1) + "\n";
    [
        MAGIC,
        &[version, 0],
        &length.to_le_bytes()[..width],
        header.as_bytes(),
        padding.as_bytes(),
        &array.bytes,
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
    }

    #[test]
    fn a_header_from_python_2_is_read() {
        let array =
            read(&file("{'descr': '>i2', 'fortran_order': False, 'shape': (2L,), }\n", &[0, 1, 0, 2]));
        assert_eq!(array.unwrap().bytes, [1, 0, 2, 0]);
    }

    #[test]
    fn absurd_headers_are_refused_at_once() {
        let header =
            |descr: &str, shape| format!("{{'descr': {descr}, 'fortran_order': True, 'shape': {shape}}}");
        for (header, reason) in [
            (header("'<f8'", "(4294967296, 4294967296)"), "more bytes than an address"),
            (header("'<f8'", "(1000000000000,)"), "cut short"),
            (header("'<f8'", "(-1,)"), "damaged"),
            (header("'|O'", "()"), "astype"),
            (header("[]", "(9,)"), "no bytes"),
            (header("[('a', '>i2', (999999999999,))]", "()"), "records have more"),
            (header(&"[".repeat(50_000), "()"), "damaged"),
        ] {
            let error = read(&file(&header, &[0; 8])).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn no_change_of_one_byte_or_of_the_length_panics() {
        let good = file(
            "{'descr': [('a', '>f4', (2,)), ('b', '|u1')], 'fortran_order': True, 'shape': (2, 1)}",
            &[7; 18],
        );
        assert_eq!(read(&write(&read(&good).unwrap())).unwrap().bytes, [7; 18]);
        for at in 0..good.len() {
            assert!(read(&good[..at]).is_err());
            for byte in 0..=255 {
                let mut changed = good.clone();
                changed[at] = byte;
                let _ = read(&changed);
            }
        }
    }
}
