//! Reading the launches and expectations in a kernel file.

use anywarp_launch::Dim3;

#[derive(Clone)]
pub struct Case {
    pub kernel: String,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Option<Dim3>,
    pub shared: u32,
    args: Vec<Arg>,
    pub printed: String,
    pub failure: Option<(u32, String)>,
}

#[derive(Clone)]
enum Arg {
    Number(u64),
    Buffer { ty: String, before: Vec<u64>, after: Option<Vec<u64>> },
}

impl Case {
    pub fn parse_all(text: &str) -> Vec<Self> {
        let lines: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("//! ")).collect();
        let mut cases: Vec<Self> = Vec::new();
        for line in lines.join("\n").replace("\n+", " ").lines() {
            let (word, rest) = line.split_once(' ').unwrap();
            if word == "launch" {
                cases.push(Self::launch(rest));
                continue;
            }
            let (case, (first, more)) =
                (cases.last_mut().unwrap(), rest.split_once(' ').unwrap_or((rest, "")));
            match word {
                "arg" => case.args.push(Arg::Number(values(first, more)[0])),
                "buffer" => {
                    let (ty, count) = first.trim_end_matches(']').split_once('[').unwrap();
                    let fill = |list: &str| {
                        values(ty, list).into_iter().cycle().take(count.parse().unwrap()).collect()
                    };
                    let (before, after) = more.split_once("->").map_or((more, None), |(a, b)| (a, Some(b)));
                    case.args.push(Arg::Buffer {
                        ty: ty.into(),
                        before: fill(before),
                        after: after.map(fill),
                    });
                }
                "prints" => case.printed.extend([rest, "\n"]),
                "fails" => case.failure = Some((first.parse().unwrap(), more.into())),
                _ => panic!("`{word}` is not a directive"),
            }
        }
        for case in &cases {
            let checks_a_buffer =
                case.args.iter().any(|arg| matches!(arg, Arg::Buffer { after: Some(_), .. }));
            assert!(
                checks_a_buffer || case.failure.is_some() || !case.printed.is_empty(),
                "{} expects nothing",
                case.kernel
            );
        }
        cases
    }

    fn launch(line: &str) -> Self {
        let setting = |name: &str| {
            let list = line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?;
            let mut sizes = list.split(',').map(|size| size.parse().unwrap());
            Some(Dim3::from([(); 3].map(|()| sizes.next().unwrap_or(1))))
        };
        Self {
            kernel: line.split(' ').next().unwrap().into(),
            grid: setting("grid").unwrap(),
            block: setting("block").unwrap(),
            cluster: setting("cluster"),
            shared: setting("shared").map_or(0, |bytes| bytes.x),
            args: Vec::new(),
            printed: String::new(),
            failure: None,
        }
    }

    /// Each argument's value, with buffers placed by `upload`.
    pub fn arguments(&self, upload: impl Fn(&[u8]) -> u64) -> Vec<u64> {
        let value = |arg: &Arg| match arg {
            Arg::Number(bits) => *bits,
            Arg::Buffer { ty, before, .. } => upload(
                &before
                    .iter()
                    .flat_map(|value| value.to_le_bytes().into_iter().take(size(ty)))
                    .collect::<Vec<_>>(),
            ),
        };
        self.args.iter().map(value).collect()
    }

    pub fn check_buffers(&self, arguments: &[u64], download: impl Fn(u64, usize) -> Vec<u8>) {
        for (number, (arg, &address)) in self.args.iter().zip(arguments).enumerate() {
            if let Arg::Buffer { ty, after: Some(expected), .. } = arg {
                let bytes = download(address, expected.len() * size(ty));
                let read =
                    |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
                let actual: Vec<u64> = bytes.chunks(size(ty)).map(read).collect();
                assert!(
                    actual == *expected,
                    "argument {number} is\n{}\nand not\n{}",
                    show(ty, &actual),
                    show(ty, expected)
                );
            }
        }
    }
}

fn size(ty: &str) -> usize {
    ty[1..].parse::<usize>().unwrap() / 8
}

fn show(ty: &str, values: &[u64]) -> String {
    let one = |&bits: &u64| match ty {
        "f32" => f32::from_bits(bits as u32).to_string(),
        "f64" => f64::from_bits(bits).to_string(),
        "s32" => (bits as i32).to_string(),
        _ => bits.to_string(),
    };
    values.iter().map(one).collect::<Vec<_>>().join(" ")
}

fn values(ty: &str, list: &str) -> Vec<u64> {
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap() as f64,
        None => text.parse().unwrap(),
    };
    let expand = |word: &str| -> Vec<f64> {
        if let Some((value, count)) = word.split_once('*') {
            return vec![number(value); count.parse().unwrap()];
        }
        let Some((start, rest)) = word.split_once("..") else { return vec![number(word)] };
        let (end, step) = rest.split_once('/').unwrap_or((rest, "1"));
        let [start, end, step] = [start, end, step].map(number);
        (0..((end - start) / step).ceil() as u32).map(|n| start + f64::from(n) * step).collect()
    };
    let bits = |value: f64| match ty {
        "f32" => (value as f32).to_bits().into(),
        "f64" => value.to_bits(),
        _ => value as i64 as u64 & u64::MAX >> (64 - 8 * size(ty)),
    };
    list.split_whitespace().flat_map(expand).map(bits).collect()
}
