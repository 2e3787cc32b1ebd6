//! Where the threads of an unchecked launch are, for a user who has given up waiting.

use std::time::Duration;

use anywarp_check::{is_empty_loop, line_of_block};
use anywarp_exec::{Census, Position};
use anywarp_ir::{Kernel, Op};

use crate::{Function, fault};

/// No more places than this are shown.
const MOST_PLACES: usize = 8;
/// Workers get this many pauses in which to answer.
const PAUSES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(20);

/// A line for each place, each after a line feed.
pub(crate) fn describe(function: &Function, census: &Census) -> String {
    let Ok(code) = function.code() else { return String::new() };
    let yields = code.kernel().insts().any(|inst| inst.op == Op::Yield);
    let mut positions = census.ask();
    for _ in (0..PAUSES).filter(|_| yields) {
        std::thread::sleep(PAUSE);
        let earlier = std::mem::replace(&mut positions, census.ask());
        if !positions.is_empty() && positions.len() == earlier.len() {
            break;
        }
    }
    let text = if positions.is_empty() { loops(function, code.kernel()) } else { waits(positions) };
    fault::with_sources(function, &text)
}

fn waits(mut positions: Vec<Position>) -> String {
    positions.sort_by_key(|at| (at.op != Op::Yield, at.line, at.block.z, at.block.y, at.block.x));
    let describe = |same: &[Position]| {
        let Position { op, line, block, thread, .. } = same[0];
        let count: u32 = same.iter().map(|at| at.count).sum();
        let who = if count == 1 { "1 thread was".into() } else { format!("{count} threads were") };
        let doing = match op {
            Op::Yield => "spinning",
            Op::Barrier(..) => "waiting at a barrier",
            _ => "waiting for lanes of the warp",
        };
        format!("\n  {who} {doing} at PTX line {line}, from block {block}, thread {thread}")
    };
    positions.chunk_by(|a, b| (a.op, a.line) == (b.op, b.line)).take(MOST_PLACES).map(describe).collect()
}

/// Compiled code that waits for nothing cannot be asked, but only a loop can keep it for long.
fn loops(function: &Function, kernel: &Kernel) -> String {
    let bodies = function.ptx().functions().iter().map(|function| &function.body);
    let empty: Vec<_> = bodies
        .flat_map(|body| (0..body.len()).filter(|&at| is_empty_loop(body, at)).map(|at| body[at].line))
        .collect();
    let edges = (0..)
        .zip(&kernel.blocks)
        .flat_map(|(from, block)| block.end.targets().iter().map(move |&to| (from, to)));
    let mut lines: Vec<_> =
        edges.filter(|(from, to)| to.0 <= *from).map(|(_, to)| line_of_block(kernel, to, &empty)).collect();
    lines.sort_unstable();
    lines.dedup();
    let places = lines.iter().take(MOST_PLACES).map(|line| format!("\n  it has a loop at PTX line {line}"));
    places.chain(["\n  help: `anywarp check` shows where each thread is".into()]).collect()
}
