//! `--trace`, `--summary` and progress.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::terminal::Terminal;
use crate::{Shell, assert_contains};

const WAIT: &str = "wait(int volatile*)";

/// A folder with `timeline.cu` built as `app`.
fn with_app() -> Shell {
    static APP: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let shell = Shell::new().file("app.cu", include_str!("timeline.cu"));
        shell.ok("anywarp run -- $NVCC -arch=compute_90 app.cu -o app");
        fs::read(shell.path("app")).unwrap()
    });
    // A file that this process has had open for writing could be busy, in a child that another test is starting.
    let shell = Shell::new().file("bytes", &*APP);
    shell.ok("install bytes app");
    shell
}

struct Trace(Vec<Value>);

impl Trace {
    fn read(shell: &Shell) -> Self {
        let file: Value = serde_json::from_slice(&fs::read(shell.path("out.json")).unwrap()).unwrap();
        Self(file["traceEvents"].as_array().unwrap().clone())
    }

    fn named(&self, name: &str) -> Vec<&Value> {
        self.0.iter().filter(|event| event["name"] == name).collect()
    }

    fn label(&self, kind: &str, is_it: impl Fn(&Value) -> bool) -> &str {
        self.named(kind).into_iter().find(|label| is_it(label)).unwrap()["args"]["name"].as_str().unwrap()
    }

    fn row(&self, event: &Value) -> &str {
        self.label("thread_name", |label| label["pid"] == event["pid"] && label["tid"] == event["tid"])
    }

    /// The row and the arguments of each event of this name.
    fn places(&self, name: &str) -> Vec<(&str, Value)> {
        self.named(name).into_iter().map(|event| (self.row(event), event["args"].clone())).collect()
    }
}

#[test]
fn a_trace_has_each_launch_copy_and_compile_on_the_row_of_its_stream() {
    let shell = with_app();
    assert_eq!(shell.ok("anywarp run --engine jit --trace out.json ./app work 2>&1"), "");
    let trace = Trace::read(&shell);
    let shape = json!({"grid": [8, 1, 1], "block": [128, 1, 1], "dynamic_shared_bytes": 16});
    assert_eq!(trace.places("scale<2>(float*)"), vec![("stream 1", shape); 3]);
    assert_eq!(trace.places("copy host to device"), [("default stream", json!({"bytes": 16384}))]);
    assert_eq!(trace.places("copy device to host"), [("default stream", json!({"bytes": 64}))]);
    assert_eq!(trace.places("memset"), [("stream 2", json!({"bytes": 100}))]);
    let mut branches: Vec<_> = trace.places("meet(int*)").into_iter().map(|(row, _)| row).collect();
    branches.sort();
    assert_eq!(branches, ["stream 2", "stream 2, branch 2"]);

    let order =
        ["load module", "lower scale<2>(float*)", "compile scale<2>(float*)", "scale<2>(float*)", "memset"];
    let times = |event: &Value| ["ts", "dur"].map(|key| event[key].as_f64().unwrap());
    let [whole_start, whole_length] = times(trace.named("./app work")[0]);
    let end = order.iter().fold(whole_start, |earliest, name| {
        let [start, length] = times(trace.named(name)[0]);
        assert!(start >= earliest && length > 0.0, "{name}");
        start + length
    });
    assert!(end <= whole_start + whole_length);
    assert!(trace.row(trace.named("compile scale<2>(float*)")[0]).starts_with("host thread "));
}

#[test]
fn processes_share_one_trace_and_one_summary_even_if_one_is_killed() {
    let shell = with_app();
    let script = "./app work & ./app work & ./app crash; wait";
    let summary = shell.ok(&format!("anywarp run --trace out.json --summary -- sh -c '{script}' 2>&1"));
    let cells = |name: &str| {
        summary.lines().find(|line| line.ends_with(name)).unwrap().split_whitespace().collect::<Vec<_>>()
    };
    assert_eq!(cells("scale<2>(float*)")[2], "6", "{summary}");
    assert_eq!(cells("copy host to device")[7..9], ["32.8", "kB"], "{summary}");
    assert_contains(&summary, &[&format!("{WAIT}  (1 did not finish)")]);

    let trace = Trace::read(&shell);
    let process = |event: &Value| trace.label("process_name", |label| label["pid"] == event["pid"]);
    let copiers: Vec<_> = trace.named("copy host to device").into_iter().map(process).collect();
    assert!(copiers[0] != copiers[1] && copiers.iter().all(|it| it.starts_with("./app work (pid ")));
    assert_eq!(trace.named(WAIT)[0]["ph"], "B");
}

#[test]
fn a_checked_program_can_be_traced() {
    let shell = with_app();
    shell.ok("echo | anywarp check --trace out.json --error-exitcode 0 ./app wait");
    assert_eq!(Trace::read(&shell).named(WAIT)[0]["ph"], "X");
}

#[test]
fn a_trace_that_cannot_be_made_is_refused_and_an_empty_one_is_whole() {
    let shell = Shell::new().file("app.cu", "// source");
    shell.fails("anywarp run --trace app.cu -- true", 125, &["would overwrite app.cu"]);
    assert_eq!(shell.ok("cat app.cu"), "// source");
    shell.fails("anywarp run --trace no/out.json -- touch started", 125, &["cannot write no/out.json"]);
    assert!(!shell.path("started").exists());
    shell.fails("anywarp run --trace /dev/full true", 125, &["cannot write /dev/full"]);
    shell.fails("anywarp run --summary --device gpu true", 125, &["--device gpu"]);
    shell.fails("anywarp run --summary true", 0, &["no kernel was launched"]);
    shell.fails("anywarp run --trace out.json ./absent", 127, &["cannot run"]);
    assert!(Trace::read(&shell).0.is_empty());
}

#[test]
fn ctrl_c_leaves_a_whole_trace_with_the_kernel_that_was_running() {
    let shell = with_app();
    let mut terminal = Terminal::start(shell.command("exec anywarp run --trace out.json ./app wait"));
    terminal.wait_for("waiting");
    terminal.press("\x03");
    assert_eq!(terminal.finish().signal(), Some(libc::SIGINT));
    assert_eq!(Trace::read(&shell).named(WAIT)[0]["ph"], "B");
}

#[test]
fn a_long_launch_shows_its_progress_on_a_terminal_and_then_erases_it() {
    let shell = with_app();
    for subcommand in ["run", "check"] {
        let mut terminal = Terminal::start(shell.command(&format!("exec anywarp {subcommand} ./app wait")));
        terminal.wait_for(&format!(" s, 2 of 3 blocks: running `{WAIT}`"));
        terminal.press("\n");
        terminal.wait_for("\x1b[Kdone");
        terminal.finish();
    }
}

#[test]
fn no_progress_is_shown_in_a_file_on_a_dumb_terminal_or_when_quiet() {
    let shell = with_app();
    let mut terminal = Terminal::start(shell.command(
        "slowly() { { until [ -s $1 ]; do sleep 0.1; done; sleep 2; echo; } | anywarp run ${2:-} ./app wait >$1; }
        slowly a 2>log & slowly b --quiet & TERM=dumb slowly c & wait
        cat log a b c; echo end",
    ));
    assert_eq!(terminal.wait_for("end\r\n"), "waiting\r\ndone\r\n".repeat(3) + "end\r\n");
    assert!(terminal.finish().success());
}

#[test]
fn a_long_compile_shows_progress_and_ctrl_c_leaves_nothing_of_it() {
    let shell = Shell::new().file("app.cu", "").file("slow", "#!/bin/sh\nexec sleep 600");
    shell.ok("mkdir bin tmp; install slow bin/nvcc");
    let mut terminal =
        Terminal::start(shell.command("TMPDIR=tmp PATH=$PWD/bin:$PATH exec anywarp run app.cu"));
    terminal.wait_for(" s: compiling `app.cu`");
    terminal.press("\x03");
    assert_eq!(terminal.finish().signal(), Some(libc::SIGINT));
    assert_eq!(shell.ok("ls -A tmp"), "");
}
