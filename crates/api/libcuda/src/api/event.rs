//! Events.

use super::prelude::*;

fn external(flags: c_uint) -> Result<bool> {
    ensure(flags <= 1).map(|()| flags == 1)
}

impl Api {
    pub fn cuEventCreate(self, event: Out<CUevent>, flags: c_uint) -> Result {
        event.handle(Event::create(Context::working()?, flags)?.handle)
    }

    pub fn cuEventDestroy_v2(self, event: Arc<Event>) -> Result {
        event.destroy();
        Ok(())
    }

    pub fn cuEventRecord(self, event: Arc<Event>, stream: Stream) -> Result {
        event.record(&stream, false)
    }

    pub fn cuEventRecordWithFlags(self, event: Arc<Event>, stream: Stream, flags: c_uint) -> Result {
        event.record(&stream, external(flags)?)
    }

    pub fn cuEventQuery(self, event: Arc<Event>) -> Result {
        event.query()
    }

    pub fn cuEventSynchronize(self, event: Arc<Event>) -> Result {
        event.synchronize()
    }

    pub fn cuEventElapsedTime_v2(self, milliseconds: Out<f32>, start: Arc<Event>, end: Arc<Event>) -> Result {
        milliseconds.set(end.since(&start)?)
    }

    pub fn cuStreamWaitEvent(self, stream: Stream, event: Arc<Event>, flags: c_uint) -> Result {
        event.hold(&stream, external(flags)?)
    }
}
