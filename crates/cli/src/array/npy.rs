//! NumPy's .npy format, in all its versions, byte orders and memory orders.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use anywarp::Scalar;
use npyz::{DType, Field, NpyHeader, Order, WriteOptions, WriterBuilder};

use super::{Array, Element, SCALARS, byte_count};

const MAGIC: &[u8] = b"\x93NUMPY";
const DAMAGED: &str = "its header is damaged";
/// The most bytes in a record, which is far more than any kernel's structure.
const MAX_RECORD: usize = 1 << 20;
/// The parser recurses into brackets, and each level doubles its time.
const MAX_DEPTH: i32 = 16;

pub fn read(file: &[u8]) -> Result<Array> {
    let Some(rest) = file.strip_prefix(MAGIC) else {
        ensure!(!file.starts_with(b"PK"), "it is an archive, such as a .npz: save one array with numpy.save");
        bail!("it is not a .npy file: save the array with numpy.save");
    };
    let (header, data) = split(rest)?;
    let shape = Vec::from_iter(header.shape().iter().map(|&length| length as usize));
    let (fortran, mut swaps) = (header.order() == Order::Fortran, Vec::new());
    let element = element(&header.dtype(), 0, &mut swaps)?;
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

/// The header and the data, from what follows the magic string.
fn split(rest: &[u8]) -> Result<(NpyHeader, &[u8])> {
    let (length, rest, encoding) = match *rest {
        [1, _, a, b, ref rest @ ..] => ([a, b, 0, 0], rest, encoding_rs::WINDOWS_1252),
        [2, _, a, b, c, d, ref rest @ ..] => ([a, b, c, d], rest, encoding_rs::WINDOWS_1252),
        [3, _, a, b, c, d, ref rest @ ..] => ([a, b, c, d], rest, encoding_rs::UTF_8),
        [major @ (0 | 4..), ..] => bail!("it has format version {major}, and the known ones are 1, 2 and 3"),
        _ => bail!("it is cut short"),
    };
    let (text, data) = rest
        .split_at_checked(u32::from_le_bytes(length) as usize)
        .context("it is cut short in its header")?;
    let step = |byte: &u8| i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte));
    let deeper = |depth: i32, byte| Some((depth + step(byte)).max(0)).filter(|&it| it <= MAX_DEPTH);
    text.iter().try_fold(0, deeper).context(DAMAGED)?;
    // npyz reads every header as UTF-8 and as Python 3, whose numbers have no `L`.
    let text = encoding.decode(text).0;
    let (start, shape) = text.split_at(text.rfind("'shape'").unwrap_or(text.len()));
    let text = start.to_owned() + &shape.replace("L,", ",").replace("L)", ")");
    let header = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    Ok((NpyHeader::from_reader(&header[..]).ok().context(DAMAGED)?, data))
}

/// Makes a type little-endian, and lists the big-endian numbers that it has when it lies at `offset`.
fn element(dtype: &DType, offset: usize, swaps: &mut Vec<Range<usize>>) -> Result<Element> {
    let size = dtype.num_bytes().unwrap_or(usize::MAX);
    let is_plain = matches!(dtype, DType::Plain(_));
    ensure!(is_plain || size <= MAX_RECORD, "its records have more than {MAX_RECORD} bytes");
    let (scalar, dtype) = match dtype {
        DType::Plain(text) => {
            let text = text.to_string();
            let scalar = match &text[1..] {
                "c8" => Some(Scalar::F32),
                "c16" => Some(Scalar::F64),
                code => SCALARS.iter().find(|(_, known)| *known == code).map(|(scalar, _)| *scalar),
            };
            ensure!(
                scalar.is_some() || text[1..].starts_with(['V', 'S']),
                "its elements are `{text}`, which a kernel cannot use: convert them with `astype`"
            );
            if let Some(width) = scalar.map(Scalar::size).filter(|_| text.starts_with('>')) {
                swaps.extend((offset..offset + size).step_by(width).map(|start| start..start + width));
            }
            (scalar, DType::Plain(text.replace(['>', '|'], "<").parse()?))
        }
        DType::Array(count, inner) => {
            let mut own = Vec::new();
            let first = element(inner, 0, &mut own)?;
            for start in (offset..offset + size).step_by(first.size.max(1)) {
                swaps.extend(own.iter().map(|number| start + number.start..start + number.end));
            }
            (None, DType::Array(*count, first.dtype.into()))
        }
        DType::Record(fields) => {
            let mut next = offset;
            let field = |Field { name, dtype }: &Field| {
                let Element { size, dtype, .. } = element(dtype, next, swaps)?;
                next += size;
                Ok(Field { name: name.clone(), dtype })
            };
            (None, DType::Record(fields.iter().map(field).collect::<Result<_>>()?))
        }
    };
    Ok(Element { scalar, size, dtype })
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

pub fn write(array: &Array) -> Vec<u8> {
    let shape = Vec::from_iter(array.shape.iter().map(|&length| length as u64));
    let options = WriteOptions::new_header_only().dtype(array.element.dtype.clone()).shape(&shape);
    let mut file = options.writer(Vec::new()).write_header_only().expect("a vector takes any bytes");
    file.extend(&array.bytes);
    file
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
