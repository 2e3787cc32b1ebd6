//! The earlier side of a race, as a report shows it.

use anywarp_findings::Site;

use crate::caller::host_place;
use crate::history::{Distance, Entry, Reach};
use crate::order::{Order, What};

pub(crate) const STREAM_HELP: &str =
    "order them with an event (cudaEventRecord and cudaStreamWaitEvent), a graph edge, or a wait by the host";

/// What an entry's access was, such as "volatile read".
pub(crate) fn verb(entry: Entry) -> String {
    let manner = match entry.reach() {
        _ if entry.has(Entry::IN_FLIGHT) => "asynchronous ",
        _ if entry.has(Entry::VOLATILE) => "volatile ",
        Reach::None => "",
        Reach::Block => "block-scoped atomic ",
        Reach::Cluster => "cluster-scoped atomic ",
        Reach::Device => "atomic ",
    };
    format!("{manner}{}", if entry.has(Entry::WRITE) { "write" } else { "read" })
}

impl Order {
    pub(crate) fn is_host_work(&self, distance: Distance) -> bool {
        matches!(distance, Distance::Work(index) if matches!(self.record(index).what, What::Host(_)))
    }

    pub(crate) fn place_of(&self, entry: Entry) -> u64 {
        let (_, record) = self.work_of(entry.block);
        match &record.what {
            What::Kernel(shape) => shape.code.place(entry.origin()),
            What::Host(what) => host_place(what, record.caller.id() ^ u64::from(entry.has(Entry::WRITE))),
        }
    }

    /// The access to the first of an entry's bytes, with its stream if it is `named`.
    pub(crate) fn site_of(&self, entry: Entry, named: bool) -> Site {
        let (_, record) = self.work_of(entry.block);
        let queue = named.then(|| record.queue.to_string());
        match &record.what {
            What::Kernel(shape) => {
                let who = (record.block(entry.block), entry.thread(entry.bytes));
                shape.site(entry.origin(), verb(entry), who).in_queue(queue)
            }
            What::Host(what) => record.caller.site(format!("{} {what}", verb(entry)), queue.as_deref()),
        }
    }
}
