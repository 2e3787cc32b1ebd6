//! One place in a wild kernel: an instruction, how its address follows from the thread, and what surrounds it.
//!
//! The numbers in it are [fields](Field), which are either literals or arguments. So one compiled kernel is tried with
//! many addresses, and the JIT also sees addresses that it can reason about.

use std::fmt::Write;

use anywarp_ir::Space;
use fastrand::Rng;

use crate::instructions::{Family, Manner};
use crate::pick;

/// The address is `Base + scale * mix(Start + step * thread + advance * trip, Operand)`.
#[derive(Clone, Copy)]
pub enum Field {
    Base,
    Start,
    Operand,
    /// The thread that does as no other, and the address that it may use instead.
    Victim,
    Far,
    /// What a [`Guard`] tests.
    Limit,
    Trips,
    Count,
    Table,
    Surface,
}

pub const FIELDS: usize = Field::Surface as usize + 1;
pub type Values = [u64; FIELDS];

/// An instruction of PTX, and what it does to 32 bits.
type Mix = (&'static str, fn(u32, u32) -> u32);

const MIXES: [Mix; 7] = [
    ("and.b32", |a, b| a & b),
    ("xor.b32", |a, b| a ^ b),
    ("rem.u32", |a, b| a.checked_rem(b).unwrap_or(a)),
    ("min.u32", u32::min),
    ("max.s32", |a, b| (a as i32).max(b as i32) as u32),
    ("shr.u32", |a, b| a.checked_shr(b).unwrap_or(0)),
    ("mul.lo.u32", u32::wrapping_mul),
];

/// Which threads access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    None,
    Uniform,
    /// A bit for each lane.
    Mask,
    Thread,
    Index,
    SignedIndex,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loop {
    None,
    /// The index moves.
    Counted,
    /// The address does.
    Pointer,
    WithBarrier,
    /// Threads leave at different times.
    Ragged,
    GridStride,
}

pub struct Site {
    pub family: &'static Family,
    /// The size of the access.
    pub size: u64,
    text: &'static str,
    pub space: &'static str,
    /// Where its address points when it is in order.
    pub home: Space,
    /// Whether the address counts from the variable that the kernel has there.
    pub symbolic: bool,
    pub literals: [Option<u64>; FIELDS],
    pub step: i32,
    pub advance: i32,
    pub scale: i64,
    signed: bool,
    mix: Option<Mix>,
    /// Whether threads are numbered in their block, which bounds their numbers, and not in the grid.
    pub in_block: bool,
    /// Whether the thread's number is replaced by its entry in a table.
    gathered: bool,
    has_victim: bool,
    pub guard: Guard,
    pub repeat: Loop,
    /// The instruction comes once for each of these distances from the address.
    pub offsets: Vec<i64>,
}

impl Site {
    pub fn new(family: &'static Family, form: usize, random: &mut Rng) -> Self {
        let ((size, text), space) = (family.forms[form % family.forms.len()], pick(random, family.spaces));
        let home = match space {
            "" => pick(random, &[Space::Global, Space::Global, Space::Shared, Space::Local, Space::Param]),
            ".global" | ".const" => Space::Global,
            ".local" => Space::Local,
            ".param" => Space::Param,
            _ => Space::Shared,
        };
        let (unit, choices) = (size as i64, if family.manner == Manner::Together { (3, 5) } else { (9, 8) });
        let guards = {
            use Guard::*;
            [None, None, Uniform, None, Mask, Mask, Thread, Index, SignedIndex]
        };
        let loops = {
            use Loop::*;
            [None, None, Counted, Pointer, WithBarrier, None, Ragged, GridStride]
        };
        let copies = if text.len() < 48 { pick(random, &[1, 1, 1, 1, 1, 2, 2, 3, 5, 22]) } else { 1 };
        let spread = pick(random, &[1, 1, 32, 4000 / unit, 1 << 20]);
        let offset = |copy| if copy == 0 && random.bool() { 0 } else { random.i64(-2..5) * spread * unit };
        let mut offsets: Vec<i64> = (0..copies).map(offset).collect();
        // The fields of a struct, which the JIT takes together.
        if text.len() < 48 && random.u8(..4) == 0 {
            offsets = (0..random.i64(2..8)).map(|field| field * unit).collect();
            random.shuffle(&mut offsets);
        }
        Self {
            offsets,
            family,
            size,
            text,
            space,
            home,
            symbolic: home != Space::Global && random.bool(),
            literals: [None; FIELDS],
            step: pick(random, &[0, 0, 1, 1, 1, 1, 1, -1, -1, 2, 3, -4, 33, 1 << 27, i32::MIN]),
            advance: pick(random, &[1, 1, -1, 32, 32, -32, 256, 1 << 30]),
            scale: pick(
                random,
                &[unit, unit, unit, unit, unit, unit, -unit, 2 * unit, 1, 0, unit << 20, 1 << 32],
            ),
            signed: random.bool(),
            mix: (random.u8(..3) == 0).then(|| pick(random, &MIXES)),
            in_block: random.bool(),
            gathered: random.u8(..5) == 0,
            has_victim: random.u8(..6) == 0,
            guard: pick(random, &guards[..choices.0]),
            repeat: pick(random, &loops[..choices.1]),
        }
    }

    /// Makes its lanes neighbours, as those of real kernels mostly are. The JIT has its shortest checks for those.
    pub fn make_regular(&mut self, random: &mut Rng) {
        let unit = self.size as i64;
        (self.step, self.scale) = (pick(random, &[1, 1, 1, -1, -1, 0]), unit);
        (self.mix, self.gathered, self.has_victim) = (None, false, false);
        self.advance = pick(random, &[1, -1, 32]);
        self.offsets.iter_mut().for_each(|offset| *offset = random.i64(-3..4) * unit);
    }

    /// Makes a regular site one whose every address the JIT can work out, once its fields are literals.
    pub fn make_provable(&mut self, random: &mut Rng) {
        (self.space, self.home) =
            pick(random, &[(".shared", Space::Shared), (".shared", Space::Shared), (".local", Space::Local)]);
        (self.in_block, self.repeat, self.guard) =
            (true, Loop::None, pick(random, &[Guard::None, Guard::None, Guard::Thread]));
        self.offsets = (0..random.usize(1..4)).map(|_| random.i64(-3..4) * self.size as i64).collect();
    }

    /// The windows that the JIT can tell a generic address is in. It then wraps round there instead of leaving.
    pub fn known_windows(&self) -> impl Iterator<Item = Space> {
        let literals =
            [Field::Base, Field::Far].into_iter().filter_map(|field| self.literals[field as usize]);
        let start = if self.symbolic { self.home.window() } else { 0 };
        let constants = literals.flat_map(move |address| [address, address.wrapping_add(start)]);
        let spaces =
            constants.map(|address| Space::resolve(address).0).chain(self.symbolic.then_some(self.home));
        spaces.filter(|&space| self.space.is_empty() && space != Space::Global)
    }

    /// The index that a thread has on one trip, unless it is gathered or moves with the address.
    pub fn index(&self, values: &Values, thread: u32, trip: u32) -> u32 {
        let moved =
            (self.step as u32).wrapping_mul(thread).wrapping_add((self.advance as u32).wrapping_mul(trip));
        let index = (values[Field::Start as usize] as u32).wrapping_add(moved);
        self.mix.map_or(index, |(_, mix)| mix(index, values[Field::Operand as usize] as u32))
    }

    /// The bytes from the base to that index.
    pub fn distance(&self, index: u32) -> u64 {
        (if self.signed { i64::from(index as i32) } else { index.into() }).wrapping_mul(self.scale) as u64
    }

    /// Its PTX, which finds its fields `at` bytes into the kernel's arguments.
    pub fn emit(&self, at: usize) -> String {
        let mut ptx = String::from("{\n");
        let mut line = |text: &str| writeln!(ptx, "  {text}").unwrap();
        let names = ["base", "start", "operand", "victim", "far", "limit", "trips", "n", "table", "surface"];
        for (field, name) in names.into_iter().enumerate() {
            let bits = if ["base", "far", "table", "surface"].contains(&name) { 64 } else { 32 };
            line(&match self.literals[field] {
                Some(value) => format!("mov.u{bits} %{name}, {:#x};", value & u64::MAX >> (64 - bits)),
                None => format!("ld.param.u{bits} %{name}, [arguments+{}];", at + 8 * field),
            });
        }
        if self.symbolic {
            let (space, name) = match self.home {
                Space::Shared => ("shared", "tile"),
                Space::Local => ("local", "own"),
                _ => ("param", "arguments"),
            };
            let get = if self.space.is_empty() { format!("cvta.{space}") } else { "mov".into() };
            line(&format!("{get}.u64 %wide, {name}; add.u64 %base, %wide, %base;"));
        }
        line(if self.in_block { "mov.u32 %thread, %in_block;" } else { "mov.u32 %thread, %in_grid;" });
        line(match self.gathered {
            true => "mad.wide.u32 %wide, %thread, 4, %table; ld.global.u32 %i, [%wide];",
            false => "mov.u32 %i, %thread;",
        });
        line("mov.u32 %trip, 0;");
        match self.repeat {
            Loop::None => {}
            Loop::Pointer => {
                self.emit_address(&mut line);
                line("mov.u64 %pointer, %wide; again: setp.ge.u32 %p, %trip, %trips; @%p bra done;");
                line("mov.u64 %wide, %pointer; cvt.u32.u64 %narrow, %wide;");
            }
            Loop::GridStride => line("again: setp.ge.s32 %p, %i, %trips; @%p bra done;"),
            Loop::Ragged => {
                line("again: and.b32 %v0, %thread, 3; add.u32 %v0, %v0, %trip;");
                line("setp.ge.u32 %p, %v0, %trips; @%p bra done;");
            }
            Loop::Counted | Loop::WithBarrier => line("again: setp.ge.s32 %p, %trip, %trips; @%p bra done;"),
        }
        if self.repeat != Loop::Pointer {
            self.emit_address(&mut line);
        }
        line(match self.guard {
            Guard::None => "",
            Guard::Uniform => "setp.eq.u32 %p, %limit, 0; @%p bra skip;",
            Guard::Mask => {
                "mov.u32 %v0, %laneid; shr.u32 %v0, %limit, %v0; and.b32 %v0, %v0, 1; \
                 setp.eq.u32 %p, %v0, 0; @%p bra skip;"
            }
            Guard::Thread => "setp.ge.u32 %p, %thread, %limit; @%p bra skip;",
            Guard::Index => "setp.ge.u32 %p, %index, %limit; @%p bra skip;",
            Guard::SignedIndex => "setp.ge.s32 %p, %index, %limit; @%p bra skip;",
        });
        let register = if self.is_narrow() { "%narrow" } else { "%wide" };
        for offset in &self.offsets {
            line(&self.text.replace('$', self.space).replace('#', &format!("{register}+{offset}")));
            // What is read is used, so that no access can be left out.
            for result in (0..8).map(|n| format!("%v{n}")).filter(|result| self.text.contains(result)) {
                line(&format!("xor.b32 %sum, %sum, {result};"));
            }
            for result in (0..4).map(|n| format!("%w{n}")).filter(|result| self.text.contains(result)) {
                line(&format!("xor.b64 %total, %total, {result};"));
            }
        }
        line("skip:");
        let stride = i64::from(self.advance).wrapping_mul(self.scale);
        line(&match self.repeat {
            Loop::None => String::new(),
            Loop::GridStride => "add.u32 %i, %i, %threads; bra again;".into(),
            Loop::Pointer => {
                format!("add.u64 %pointer, %pointer, {stride}; add.u32 %trip, %trip, 1; bra again;")
            }
            Loop::WithBarrier => "bar.sync 0; add.u32 %trip, %trip, 1; bra again;".into(),
            Loop::Counted | Loop::Ragged => "add.u32 %trip, %trip, 1; bra again;".into(),
        });
        ptx + "  done:\n}\n"
    }

    /// Whether its addresses have 32 bits.
    pub fn is_narrow(&self) -> bool {
        !self.space.is_empty() && self.home != Space::Global
    }

    fn emit_address(&self, line: &mut impl FnMut(&str)) {
        let Self { step, advance, scale, .. } = self;
        line(&format!("mad.lo.s32 %index, %i, {step}, %start; mad.lo.s32 %index, %trip, {advance}, %index;"));
        if let Some((mix, _)) = self.mix {
            line(&format!("{mix} %index, %index, %operand;"));
        }
        if self.is_narrow() {
            line(&format!(
                "cvt.u32.u64 %narrow, %base; mad.lo.s32 %narrow, %index, {}, %narrow;",
                *scale as i32
            ));
            line("cvt.u64.u32 %wide, %narrow;");
        } else {
            line(if self.signed { "cvt.s64.s32 %wide, %index;" } else { "cvt.u64.u32 %wide, %index;" });
            line(&format!("mul.lo.s64 %wide, %wide, {scale}; add.s64 %wide, %base, %wide;"));
        }
        if self.has_victim {
            line(
                "setp.eq.u32 %p, %thread, %victim; selp.b64 %wide, %far, %wide, %p; cvt.u32.u64 %narrow, %wide;",
            );
        }
    }
}
