//! Choosing a site's numbers so that some thread's access lands on an edge, or on the host's memory.

use std::ops::Range;

use anywarp_ir::{CLUSTER_RANK_SHIFT, Space};
use fastrand::Rng;

use crate::pick;
use crate::site::{Field, Guard, Loop, Site, Values};
use crate::world::World;

/// What a launch's threads can reach, besides the world.
#[derive(Clone, Copy)]
pub struct Extent {
    pub threads: u32,
    pub shared: u64,
    pub local: u64,
    pub arguments: u64,
}

impl Site {
    /// The addresses that are in order, as the site's base counts them.
    fn home(&self, world: &World, extent: Extent, random: &mut Rng) -> Range<u64> {
        let start = if self.symbolic || self.is_narrow() { 0 } else { self.home.window() };
        match self.home {
            Space::Shared => start..start + extent.shared.next_multiple_of(pick(random, &[1, 128, 128])),
            Space::Local => start..start + extent.local,
            Space::Param => start..start + extent.arguments.next_multiple_of(pick(random, &[1, 64])),
            _ if random.u8(..4) == 0 => world.registered(),
            _ if random.u8(..3) == 0 => world.neighbour(random),
            _ => world.arena(),
        }
    }

    /// An address at an edge of `home`, or somewhere forbidden.
    fn place(world: &World, home: &Range<u64>, random: &mut Rng) -> u64 {
        let windows = [Space::Shared, Space::Local, Space::Param].map(Space::window);
        match random.u8(..12) {
            0..=3 => home.end,
            4 | 5 => home.start,
            6 => home.end.wrapping_add_signed(pick(random, &[-4096, 4096])),
            7 | 8 => pick(random, &world.host_addresses()),
            9 => pick(random, &windows) + pick(random, &[0, 1 << 32]),
            10 => home.start.wrapping_add(random.u64(1..18) << CLUSTER_RANK_SHIFT),
            _ => home.start.wrapping_add(1 << pick(random, &[16, 31, 32, 33, 47, 63])),
        }
    }

    /// An address just before or after that one, and now and then misaligned.
    fn near(&self, place: u64, random: &mut Rng) -> u64 {
        let unit = (place / self.size).wrapping_add_signed(pick(random, &[-2, -1, -1, -1, 0, 0, 0, 1]));
        let misalignment = if random.u8(..8) == 0 { random.u64(..self.size) } else { 0 };
        unit.wrapping_mul(self.size).wrapping_add(misalignment)
    }

    /// Numbers for one launch. Unless they are to be `wild`, they tend to keep every access in order.
    pub fn aim(&self, world: &mut World, extent: Extent, wild: bool, random: &mut Rng) -> Values {
        let (home, threads) =
            (self.home(world, extent, random), extent.threads / if self.in_block { crate::GRID } else { 1 });
        let middle = (home.start + (home.end - home.start) / 2) / 64 * 64;
        let place = if wild && random.u8(..8) > 0 { Self::place(world, &home, random) } else { middle };
        let (target, far) = match wild {
            true => (self.near(place, random), self.near(Self::place(world, &home, random), random)),
            false => (middle, middle),
        };
        let (any, before) = (random.u32(..), random.u32(..threads).wrapping_mul(self.step as u32));
        // The index wraps at some thread.
        let wrapping = pick(random, &[0, 1 << 31, any]).wrapping_sub(before);
        let start = if wild && random.u8(..3) == 0 { wrapping } else { pick(random, &[0, 1, 2, 1 << 12]) };
        let trips = pick(random, if wild { &[1, 1, 2, 3, 4, 9, 45] } else { &[0, 1, 2] });
        let victim = random.u32(..threads);
        let last_trip = if self.repeat == Loop::None { 0 } else { trips.max(1) - 1 };
        let mut last = (pick(random, &[threads - 1, threads - 1, victim]), last_trip);
        let mut trips = trips;
        if self.repeat == Loop::GridStride {
            last = (last.0 + last.1 * threads, 0);
            trips = last.0 + 1;
        }
        let count: u32 =
            if wild { pick(random, &[16, 16, 0, 1, 17, 4096, 1 << 20, 1 << 31, !15, !0]) } else { 16 };

        let mut values = Values::default();
        let set = |values: &mut Values, field: Field, value: u64| {
            values[field as usize] = self.literals[field as usize].unwrap_or(value);
        };
        set(&mut values, Field::Start, start.into());
        set(&mut values, Field::Operand, pick(random, &[0, 1, 3, 7, 31, 32, 255, 1023, 1 << 31, any]).into());
        set(&mut values, Field::Victim, victim.into());
        set(&mut values, Field::Far, far);
        set(&mut values, Field::Trips, trips.into());
        set(&mut values, Field::Count, count.into());
        set(&mut values, Field::Table, world.table(random));
        set(&mut values, Field::Surface, world.forge_surface(target, random));
        // Most often the access that goes furthest towards the edge is aimed, so that no other is out of order.
        let corners = [(0, 0), (last.0, 0), (0, last.1), last]
            .map(|(thread, trip)| (self.distance(self.index(&values, thread, trip)) as i64, thread, trip));
        let (corner, offset) = match random.u8(..4) {
            0 => (Some(pick(random, &corners)), Some(&self.offsets[0])),
            _ if place == home.start => (corners.into_iter().min(), self.offsets.iter().min()),
            _ => (corners.into_iter().max(), self.offsets.iter().max()),
        };
        let ((reach, thread, trip), offset) = (corner.unwrap(), *offset.unwrap());
        let (target, reach) = (target.wrapping_sub(offset as u64), reach as u64);
        // Either the base or the index takes the access there.
        let base = if random.u8(..3) == 0 { home.start } else { target.wrapping_sub(reach) };
        set(&mut values, Field::Base, base);
        let missed = target.wrapping_sub(values[Field::Base as usize]).wrapping_sub(reach) as i64;
        let start =
            values[Field::Start as usize].wrapping_add_signed(missed.checked_div(self.scale).unwrap_or(0));
        set(&mut values, Field::Start, start);

        let lane = thread % 32;
        let limit = match self.guard {
            Guard::Mask => {
                pick(random, &[1 << lane, !(1 << lane), !0 << lane, !(!0 << lane), any, 0x5555_5555, !0, 0])
            }
            Guard::Index | Guard::SignedIndex => {
                self.index(&values, thread, trip).wrapping_add(random.u32(..2))
            }
            _ => thread + random.u32(..2),
        };
        set(&mut values, Field::Limit, limit.into());
        values
    }
}
