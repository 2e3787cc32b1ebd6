//! `--query-gpu` and `--query-compute-apps`.

use super::{BAD_ARGUMENT, Failure, now};
use crate::gpu::{DRIVER_VERSION, Gpu};

type Value = fn(&Gpu, usize) -> String;

/// Each field's names, of which the first heads its column, its unit, and its value given the number of devices.
const FIELDS: &[(&str, &str, Value)] = &[
    ("timestamp", "", |_, _| timestamp()),
    ("driver_version", "", |_, _| DRIVER_VERSION.into()),
    ("count", "", |_, count| count.to_string()),
    ("index", "", |gpu, _| gpu.index.to_string()),
    ("name gpu_name", "", |gpu, _| gpu.name()),
    ("uuid gpu_uuid", "", |gpu, _| gpu.uuid()),
    ("pci.bus_id gpu_bus_id", "", |gpu, _| gpu.bus_id()),
    ("pci.domain", "", |_, _| "0x0000".into()),
    ("pci.bus", "", |gpu, _| format!("{:#04X}", gpu.facts.bus)),
    ("pci.device", "", |_, _| "0x00".into()),
    ("compute_cap", "", |gpu, _| format!("{}.{}", gpu.facts.major, gpu.facts.minor)),
    ("compute_mode", "", |_, _| "Default".into()),
    ("persistence_mode", "", |_, _| "Disabled".into()),
    ("display_mode", "", |_, _| "Disabled".into()),
    ("display_active", "", |_, _| "Disabled".into()),
    ("memory.total", "MiB", |gpu, _| (gpu.facts.total_memory >> 20).to_string()),
    ("memory.reserved", "MiB", |_, _| "0".into()),
    ("memory.used", "MiB", |gpu, _| (gpu.used_memory() >> 20).to_string()),
    ("memory.free", "MiB", |gpu, _| (gpu.facts.free_memory >> 20).to_string()),
    ("utilization.gpu", "%", |_, _| "0".into()),
    ("utilization.memory", "%", |_, _| "0".into()),
    ("clocks.current.sm clocks.sm", "MHz", clock),
    ("clocks.current.graphics clocks.gr", "MHz", clock),
    ("clocks.current.memory clocks.mem", "MHz", memory_clock),
    ("clocks.max.sm", "MHz", clock),
    ("clocks.max.graphics clocks.max.gr", "MHz", clock),
    ("clocks.max.memory clocks.max.mem", "MHz", memory_clock),
];

/// How the names start of the fields that only hardware has, each with its unit.
const ABSENT: [(&str, &str); 5] = [
    ("fan.speed utilization.", "%"),
    (
        "power.draw power.limit power.default_limit power.min_limit power.max_limit enforced.power. gpu.power. module.",
        "W",
    ),
    ("clocks.", "MHz"),
    ("protected_memory.", "MiB"),
    (
        "serial gpu_serial pci. pcie. pstate vbios_version temperature. power. mig. ecc. encoder. inforom. accounting. \
         driver_model. gom. gsp. c2c. fabric. platform. retired_pages. remapped_rows. clocks_event_reasons \
         clocks_throttle_reasons addressing_mode display_attached",
        "",
    ),
];

const OF_PROCESSES: [(&str, &str); 8] = [
    ("timestamp", ""),
    ("gpu_name", ""),
    ("gpu_bus_id", ""),
    ("gpu_serial", ""),
    ("gpu_uuid", ""),
    ("pid", ""),
    ("process_name name", ""),
    ("used_gpu_memory used_memory", "MiB"),
];

fn timestamp() -> String {
    let (time, milliseconds) = now(c"%Y/%m/%d %H:%M:%S");
    format!("{time}.{milliseconds:03}")
}

fn clock(gpu: &Gpu, _: usize) -> String {
    (gpu.facts.clock_khz / 1000).to_string()
}

fn memory_clock(gpu: &Gpu, _: usize) -> String {
    (gpu.facts.memory_clock_khz / 1000).to_string()
}

pub(super) fn names() -> String {
    FIELDS.iter().map(|(names, ..)| format!("\"{}\"\n", names.replace(' ', "\" or \""))).collect()
}

struct Column<'a> {
    heading: &'a str,
    unit: &'a str,
    value: Option<Value>,
}

/// The first of `names`, if `name` is among them.
fn heading<'a>(names: &'a str, name: &str) -> Option<&'a str> {
    names.split(' ').next().filter(|_| names.split(' ').any(|it| it == name))
}

pub(super) fn of_gpus(gpus: &[&Gpu], count: usize, names: &str, format: &str) -> Result<String, Failure> {
    table(gpus, count, names, format, |name| {
        let known = FIELDS.iter().find_map(|&(names, unit, value)| {
            Some(Column { heading: heading(names, name)?, unit, value: Some(value) })
        });
        let absent = ABSENT.iter().find(|(starts, _)| starts.split(' ').any(|start| name.starts_with(start)));
        known.or(absent.map(|&(_, unit)| Column { heading: name, unit, value: None }))
    })
}

/// A process has its devices to itself, so there are no rows.
pub(super) fn of_processes(names: &str, format: &str) -> Result<String, Failure> {
    table(&[], 0, names, format, |name| {
        OF_PROCESSES
            .iter()
            .find_map(|&(names, unit)| Some(Column { heading: heading(names, name)?, unit, value: None }))
    })
}

fn table<'a>(
    gpus: &[&Gpu],
    count: usize,
    names: &'a str,
    format: &str,
    column: impl Fn(&'a str) -> Option<Column<'a>>,
) -> Result<String, Failure> {
    let has = |modifier: &str| format.split(',').any(|it| it == modifier);
    if let Some(unknown) = format.split(',').find(|it| !["csv", "noheader", "nounits"].contains(it)) {
        return Err(Failure(
            BAD_ARGUMENT,
            format!("Format modifier \"{unknown}\" is not csv, noheader or nounits."),
        ));
    }
    let invalid = |name| Failure(BAD_ARGUMENT, format!("Field \"{name}\" is not a valid field to query.\n"));
    let columns = names.split(',').map(|name| column(name).ok_or_else(|| invalid(name)));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let row =
        |cell: &dyn Fn(&Column<'_>) -> String| Vec::from_iter(columns.iter().map(cell)).join(", ") + "\n";

    let headings = row(&|it| {
        if it.unit.is_empty() { it.heading.into() } else { format!("{} [{}]", it.heading, it.unit) }
    });
    let rows = gpus.iter().map(|gpu| {
        row(&|it| match it.value {
            None => "[N/A]".into(),
            Some(value) if it.unit.is_empty() || has("nounits") => value(gpu, count),
            Some(value) => format!("{} {}", value(gpu, count), it.unit),
        })
    });
    Ok((!has("noheader")).then_some(headings).into_iter().chain(rows).collect())
}
