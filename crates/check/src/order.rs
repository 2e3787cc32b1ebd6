//! The order among launches and copies.
//!
//! Each is put on a timeline, a chain in which everything is ordered. Timelines are not streams: any whose end is
//! known to be past will do, so there are only as many as there is work side by side.

use std::sync::Arc;

use crate::Session;
use crate::clock::{Clock, Key};
use crate::kernel::Shape;

/// A point in the program: the work that is certain to be done by then.
#[derive(Clone, Default)]
pub struct Moment(pub(crate) Clock);

impl Moment {
    /// Moves on to a point that is after `other` too.
    pub fn join(&mut self, other: &Self) {
        self.0.join(&other.0);
    }
}

/// A position on a timeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    timeline: u32,
    count: u32,
}

impl Stamp {
    pub(crate) fn is_in(self, clock: &Clock) -> bool {
        self.count <= clock.time(Key::Timeline(self.timeline), 0)
    }

    pub(crate) fn added_to(self, clock: &Clock) -> Clock {
        let mut sum = Clock::of(Key::Timeline(self.timeline), &[self.count]);
        sum.join(clock);
        sum
    }
}

/// A piece of work's place in the order, which is fixed when the program asks for the work.
#[derive(Clone)]
pub struct Ticket {
    pub(crate) session: Arc<Session>,
    pub(crate) stamp: Stamp,
    pub(crate) after: Clock,
    pub(crate) queue: Arc<str>,
}

impl Ticket {
    /// The point at which the work is done.
    pub fn end(&self) -> Moment {
        Moment(self.stamp.added_to(&self.after))
    }
}

/// Work that is running.
pub(crate) struct Work {
    pub index: u32,
    pub stamp: Stamp,
    pub after: Clock,
    /// The serial number of its first block. A copy counts as one block.
    pub first_block: u32,
}

/// What is remembered of work that has started.
pub(crate) struct Record {
    first_block: u64,
    pub stamp: Stamp,
    pub queue: Arc<str>,
    pub what: What,
}

pub(crate) enum What {
    Kernel(Arc<Shape>),
    Host(&'static str),
}

impl Record {
    /// The position in its grid of the block with this serial number.
    pub(crate) fn block(&self, serial: u32) -> u32 {
        serial.wrapping_sub(self.first_block as u32)
    }
}

#[derive(Default)]
pub(crate) struct Order {
    /// The length of each timeline.
    lengths: Vec<u32>,
    /// What the host has waited for. Its threads count as one, since their own synchronisation cannot be seen.
    pub host: Clock,
    /// For some timelines, all that their work had learned through flags by each count.
    learned: Vec<(u32, Vec<(u32, Clock)>)>,
    records: Vec<Record>,
    blocks: u64,
}

impl Order {
    /// Places work that the host asks for now.
    pub(crate) fn issue(&mut self, after: &Moment) -> (Stamp, Clock) {
        let mut after = after.0.clone();
        after.join(&self.host);
        let is_past =
            |&(timeline, &count): &(u32, &u32)| count < u32::MAX && Stamp { timeline, count }.is_in(&after);
        let timeline =
            (0..).zip(&self.lengths).find(is_past).map(|(timeline, _)| timeline).unwrap_or_else(|| {
                self.lengths.push(0);
                self.lengths.len() as u32 - 1
            });
        self.lengths[timeline as usize] += 1;
        (Stamp { timeline, count: self.lengths[timeline as usize] }, after)
    }

    /// All that a ticket's work follows, with what earlier work has learned since the ticket was issued.
    pub(crate) fn before(&self, ticket: &Ticket) -> Clock {
        let mut after = ticket.after.clone();
        for (timeline, lessons) in &self.learned {
            let known = after.time(Key::Timeline(*timeline), 0);
            if let Some((_, lesson)) = lessons[..lessons.partition_point(|lesson| lesson.0 <= known)].last() {
                after.join(lesson);
            }
        }
        after
    }

    pub(crate) fn begin(&mut self, ticket: &Ticket, blocks: u64, what: What) -> Work {
        let (index, first_block, stamp) = (self.records.len() as u32, self.blocks, ticket.stamp);
        self.blocks += blocks.min(u32::MAX.into());
        self.records.push(Record { first_block, stamp, queue: ticket.queue.clone(), what });
        Work { index, stamp, after: self.before(ticket), first_block: first_block as u32 }
    }

    /// Notes that whatever follows the work at `stamp` also follows `lesson`.
    pub(crate) fn learn(&mut self, stamp: Stamp, lesson: &Clock) {
        let position =
            self.learned.iter().position(|(timeline, _)| *timeline == stamp.timeline).unwrap_or_else(|| {
                self.learned.push((stamp.timeline, Vec::new()));
                self.learned.len() - 1
            });
        let lessons = &mut self.learned[position].1;
        let mut all = lessons.last().map(|last| last.1.clone()).unwrap_or_default();
        all.join(lesson);
        lessons.pop_if(|last| last.0 >= stamp.count);
        lessons.push((stamp.count, all));
    }

    /// The latest work that has a block with this serial number, and its index. Serial numbers wrap.
    pub(crate) fn work_of(&self, serial: u32) -> (u32, &Record) {
        let last = self.blocks - 1;
        let full = last.saturating_sub((last as u32).wrapping_sub(serial).into());
        let index = self.records.partition_point(|record| record.first_block <= full) - 1;
        (index as u32, &self.records[index])
    }

    pub(crate) fn record(&self, index: u32) -> &Record {
        &self.records[index as usize]
    }
}
