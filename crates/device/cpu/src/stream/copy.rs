//! Copies and fills in a stream's order, and when the host waits for them.

use std::sync::Arc;

use anywarp_check::Moment;

use crate::{Context, Fill, Operation, Result, Stream, Transfer, capture, trace, watch};

impl Stream {
    /// Copies in the stream's order. Pageable memory is finished with when this returns, as programs expect.
    pub fn copy_async(&self, transfer: Transfer) -> Result {
        if transfer.bytes() == 0 {
            return Ok(());
        }
        if self.is_capturing()? || !transfer.touches_pageable() {
            return self.enqueue(Operation::Copy(Box::new(transfer)));
        }
        // The host must not wait where it need not: the stream may be running a kernel that waits for the host.
        match (!self.ahead().is_empty()).then(|| transfer.staged()).flatten() {
            Some(staged) => {
                let (context, stream, ticket) = (self.context.clone(), self.handle(), self.ticket());
                let task = move || {
                    let _span = trace::copy(&context, stream, &transfer);
                    transfer.tell(ticket.as_ref());
                    context.fail_on(staged());
                };
                self.submit(task).map(drop)
            }
            // That this waits is more than CUDA promises, so the checker is not told of it.
            None if transfer.can_be_staged() => self.copy_now(&transfer).map(drop),
            None => self.copy(transfer),
        }
    }

    /// Copies in the stream's order, and waits unless both ends are in device memory.
    pub fn copy(&self, transfer: Transfer) -> Result {
        capture::forbid_on(self, "a synchronous copy")?;
        if !transfer.touches_host() {
            return self.copy_async(transfer);
        }
        self.copy_now(&transfer).map(watch::host_saw)
    }

    /// Gives the checker's point after the copy.
    fn copy_now(&self, transfer: &Transfer) -> Result<Option<Moment>> {
        let ticket = self.ticket();
        self.context.wait(self.ahead())?;
        let _span = trace::copy(&self.context, self.handle(), transfer);
        transfer.tell(ticket.as_ref());
        transfer.run()?;
        Ok(ticket.map(|ticket| ticket.end()))
    }

    /// Copies between devices, after the work that they have and before any that they get.
    pub fn copy_between(&self, transfer: Transfer, ends: [Arc<Context>; 2]) -> Result {
        capture::forbid_on(self, "a synchronous copy")?;
        for context in ends.iter().chain([&self.context]) {
            context.wait_for_all()?;
        }
        self.copy_now(&transfer).map(watch::host_saw)
    }

    /// Sets memory in the stream's order.
    pub fn fill_async(&self, fill: Fill) -> Result {
        if fill.bytes() == 0 { Ok(()) } else { self.enqueue(Operation::Fill(fill)) }
    }

    /// Sets memory in the stream's order, and waits if the host can see it.
    pub fn fill(&self, fill: Fill) -> Result {
        let visible = fill.touches_host();
        self.fill_async(fill)?;
        if visible && !self.is_capturing()? { self.wait_for_own() } else { Ok(()) }
    }
}
