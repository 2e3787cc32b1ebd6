//! Device `printf`: C's formats, with arguments packed in memory at their natural alignment.

use crate::{Space, Stop, Thread, Ty};

/// Widths and precisions are cut to this, so that a garbage argument cannot exhaust the host's memory.
const MAX_FIELD: usize = 1 << 15;

/// The bytes at `address`, up to a NUL or `limit`.
pub(crate) fn read_string(thread: &mut dyn Thread, address: u64, limit: usize) -> Result<Vec<u8>, Stop> {
    let mut bytes = Vec::new();
    while bytes.len() < limit {
        match thread.load(Space::Generic, address.wrapping_add(bytes.len() as u64), Ty::B8)? {
            0 => break,
            byte => bytes.push(byte as u8),
        }
    }
    Ok(bytes)
}

/// The text, and how many arguments it used.
pub(crate) fn format(
    thread: &mut dyn Thread,
    template: &[u8],
    arguments: u64,
) -> Result<(Vec<u8>, u64), Stop> {
    let mut arguments = Arguments { thread, next: arguments, used: 0 };
    let (mut text, mut rest) = (Vec::new(), template);
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        text.extend(&rest[..start]);
        let written = &rest[start..];
        rest = &written[1..];
        let spec = Spec::parse(&mut rest, &mut arguments)?;
        match spec.render(&mut arguments)? {
            Some(field) => text.extend(field),
            None => text.extend(&written[..written.len() - rest.len()]),
        }
    }
    text.extend(rest);
    Ok((text, arguments.used))
}

struct Arguments<'a> {
    thread: &'a mut dyn Thread,
    next: u64,
    used: u64,
}

impl Arguments<'_> {
    fn take(&mut self, ty: Ty) -> Result<u64, Stop> {
        let size = u64::from(ty.bytes());
        let address = self.next.wrapping_add(size - 1) & !(size - 1);
        self.next = address.wrapping_add(size);
        self.used += 1;
        self.thread.load(Space::Generic, address, ty)
    }
}

/// One `%` conversion.
struct Spec {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    ty: Ty,
    conversion: u8,
}

fn take_while<'a>(rest: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| set.contains(byte)).count());
    taken
}

fn number(rest: &mut &[u8], arguments: &mut Arguments) -> Result<i64, Stop> {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Ok(Ty::B32.signed(arguments.take(Ty::B32)?));
    }
    let digits = take_while(rest, b"0123456789").iter();
    Ok(digits.fold(0i64, |value, digit| value.saturating_mul(10).saturating_add(i64::from(digit - b'0'))))
}

impl Spec {
    fn parse(rest: &mut &[u8], arguments: &mut Arguments) -> Result<Self, Stop> {
        let mut flags = take_while(rest, b"-+ #0").to_vec();
        let width = number(rest, arguments)?;
        flags.extend((width < 0).then_some(b'-'));
        let mut precision = None;
        if let Some(after) = rest.strip_prefix(b".") {
            *rest = after;
            precision = usize::try_from(number(rest, arguments)?).ok().map(|digits| digits.min(MAX_FIELD));
        }
        let ty = match take_while(rest, b"hlzjtL") {
            b"" => Ty::B32,
            b"h" => Ty::B16,
            b"hh" => Ty::B8,
            _ => Ty::B64,
        };
        let conversion = rest.split_off_first().copied().unwrap_or(0);
        Ok(Self { flags, width: (width.unsigned_abs() as usize).min(MAX_FIELD), precision, ty, conversion })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// The field, or `None` if the conversion is unknown.
    fn render(&self, arguments: &mut Arguments) -> Result<Option<Vec<u8>>, Stop> {
        Ok(Some(match self.conversion {
            b'%' => vec![b'%'],
            b'c' => self.pad("", &[arguments.take(Ty::B32)? as u8], false),
            b's' => match arguments.take(Ty::B64)? {
                0 => self.pad("", b"(null)", false),
                at => self.pad(
                    "",
                    &read_string(arguments.thread, at, self.precision.unwrap_or(usize::MAX))?,
                    false,
                ),
            },
            b'p' => match arguments.take(Ty::B64)? {
                0 => self.pad("", b"(nil)", false),
                at => self.pad("0x", format!("{at:x}").as_bytes(), true),
            },
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                self.integer(arguments.take(self.ty.max(Ty::B32))? & self.ty.ones())
            }
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
                self.float(f64::from_bits(arguments.take(Ty::B64)?))
            }
            _ => return Ok(None),
        }))
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has(b'+'), self.has(b' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], may_zero: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        let mut field = match (self.has(b'-'), may_zero && self.has(b'0')) {
            (true, _) => [prefix.as_bytes(), body, &fill(b' ')].concat(),
            (_, true) => [prefix.as_bytes(), &fill(b'0'), body].concat(),
            _ => [&fill(b' '), prefix.as_bytes(), body].concat(),
        };
        if self.conversion.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        field
    }

    fn integer(&self, value: u64) -> Vec<u8> {
        let signed = self.ty.signed(value);
        let (prefix, mut digits) = match self.conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", value.to_string()),
            b'o' => ("", format!("{value:o}")),
            _ => (if self.has(b'#') && value != 0 { "0x" } else { "" }, format!("{value:x}")),
        };
        if let Some(precision) = self.precision {
            digits = format!("{:0>precision$}", digits.trim_start_matches('0'));
        }
        if self.conversion == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let (sign, magnitude) = (self.sign(value.is_sign_negative()), value.abs());
        if !value.is_finite() {
            return self.pad(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let (precision, style) = (self.precision.unwrap_or(6), self.conversion.to_ascii_lowercase());
        let with_exponent = |(digits, exponent): (String, i32)| (digits, format!("e{exponent:+03}"));
        let (mut digits, suffix) = match style {
            b'f' => (format!("{magnitude:.precision$}"), String::new()),
            b'e' => with_exponent(scientific(magnitude, precision)),
            b'a' => hexadecimal(magnitude, self.precision),
            _ => match scientific(magnitude, precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                    let decimals = (precision.max(1) as i32 - 1 - exponent) as usize;
                    (format!("{magnitude:.decimals$}"), String::new())
                }
                parts => with_exponent(parts),
            },
        };
        match (digits.contains('.'), self.has(b'#')) {
            (false, true) => digits.push('.'),
            (true, false) if style == b'g' => {
                digits = digits.trim_end_matches('0').trim_end_matches('.').into()
            }
            _ => {}
        }
        let prefix = format!("{sign}{}", if style == b'a' { "0x" } else { "" });
        self.pad(&prefix, (digits + &suffix).as_bytes(), true)
    }
}

fn scientific(magnitude: f64, decimals: usize) -> (String, i32) {
    let text = format!("{magnitude:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = (magnitude.to_bits() >> 52, magnitude.to_bits() % (1 << 52));
    let exponent = if magnitude == 0.0 { 0 } else { biased.max(1) as i64 - 1023 };
    let significand = fraction | u64::from(biased != 0) << 52;
    let wanted = precision.unwrap_or(DIGITS - (fraction.trailing_zeros() as usize / 4).min(DIGITS));
    let kept = wanted.min(DIGITS);
    // The quotient has at most 53 bits, so it is exact until it is rounded.
    let rounded = (significand as f64 / (1u64 << (4 * (DIGITS - kept))) as f64).round_ties_even() as u64;
    let mut digits = format!("{:0<all$}", format!("{rounded:0some$x}", some = kept + 1), all = wanted + 1);
    if wanted > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}
