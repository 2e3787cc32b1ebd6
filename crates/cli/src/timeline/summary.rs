//! The table of time for each kernel.

use std::collections::BTreeMap;
use std::fmt;

use anywarp_cpu::trace::Work;

use super::log::{self, Slice};

#[derive(Default)]
pub struct Summary {
    kernels: BTreeMap<String, Row>,
    others: BTreeMap<String, Row>,
}

/// Times are in nanoseconds.
#[derive(Default)]
struct Row {
    count: u64,
    unfinished: u64,
    total: u64,
    longest: u64,
    compiling: u64,
    bytes: u64,
}

impl Summary {
    pub fn add(&mut self, slice: &Slice) {
        let time = slice.end.map(|end| end.saturating_sub(slice.start));
        let row = match &slice.work {
            Work::Lower { kernel } | Work::Assemble { kernel } | Work::Compile { kernel, .. } => {
                self.kernels.entry(kernel.clone()).or_default().compiling += time.unwrap_or(0);
                return;
            }
            Work::Launch { kernel: name, .. } | Work::Native { name } => {
                self.kernels.entry(name.clone()).or_default()
            }
            other => self.others.entry(log::name(other)).or_default(),
        };
        let Some(time) = time else { return row.unfinished += 1 };
        (row.count, row.total, row.longest) = (row.count + 1, row.total + time, row.longest.max(time));
        if let Work::Copy { bytes, .. } | Work::Fill { bytes } = slice.work {
            row.bytes = row.bytes.saturating_add(bytes);
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kernels.is_empty() {
            writeln!(f, "anywarp: no kernel was launched")?;
        } else {
            writeln!(f, "anywarp: time on the CPU device")?;
        }
        table(f, ["Launches", "Compiling", "Kernel"], &self.kernels, |row| duration(row.compiling))?;
        table(f, ["Times", "Bytes", "Other work"], &self.others, |row| size(row.bytes))
    }
}

/// Longest first, and names last, since a template's can fill several lines.
fn table(
    f: &mut fmt::Formatter<'_>,
    [count, extra, name]: [&str; 3],
    rows: &BTreeMap<String, Row>,
    extra_of: impl Fn(&Row) -> String,
) -> fmt::Result {
    let mut line = |cells: [&str; 5], name: &str| {
        cells.iter().try_for_each(|cell| write!(f, "{cell:>11}")).and_then(|()| writeln!(f, "  {name}"))
    };
    if !rows.is_empty() {
        line(["Total", count, "Mean", "Longest", extra], name)?;
    }
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|(_, row)| std::cmp::Reverse(row.total));
    rows.into_iter().try_for_each(|(name, row)| {
        let [total, mean, longest] = [row.total, row.total / row.count.max(1), row.longest].map(duration);
        let note =
            if row.unfinished > 0 { format!("  ({} did not finish)", row.unfinished) } else { String::new() };
        line([&total, &row.count.to_string(), &mean, &longest, &extra_of(row)], &format!("{name}{note}"))
    })
}

fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, ["ns", "us", "ms", "s"])
}

fn size(bytes: u64) -> String {
    scaled(bytes, ["B", "kB", "MB", "GB"])
}

/// A quantity to about three figures, in the largest of the units that it fills. Each is 1000 of the one before.
fn scaled(quantity: u64, units: [&str; 4]) -> String {
    let Some(digits) = quantity.checked_ilog10() else { return "-".into() };
    let unit = (digits / 3).min(3);
    let decimals = if unit == 0 { 0 } else { 2_u32.saturating_sub(digits - 3 * unit) as usize };
    format!("{:.decimals$} {}", quantity as f64 / 1000_f64.powi(unit as i32), units[unit as usize])
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_have_three_figures_in_any_unit() {
        let shown = [0, 7, 999, 1234, 56_789_000, 123_456_789, 4_000_000_000_000].map(super::duration);
        assert_eq!(shown, ["-", "7 ns", "999 ns", "1.23 us", "56.8 ms", "123 ms", "4000 s"]);
    }
}
