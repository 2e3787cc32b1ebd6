//! Telling the checker what the program does. For a context that is not checked, each hook returns at once.
//!
//! The order that is told is the one that CUDA promises, which is looser than the one that work happens to run in.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use anywarp_check::{Caller, Checker, Journal, Moment, Session, Source, Ticket};
use anywarp_findings::Options;
use anywarp_sys::driver::*;
use parking_lot::Mutex;

use crate::{Allocation, Context, Error, Handle, Kind, Platform, Result, Stream, ensure, refusals};

/// There is none until some context is checked. From then on it knows every allocation.
static CHECKER: OnceLock<Checker> = OnceLock::new();
/// The session that `anywarp check` asks for, which all contexts share.
static WHOLE_PROGRAM: OnceLock<Arc<Session>> = OnceLock::new();

pub(crate) fn checker() -> Option<&'static Checker> {
    CHECKER.get()
}

/// The journal of `anywarp check`, if this process runs under that.
pub(crate) fn journal_path() -> Option<&'static Path> {
    static PATH: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os("ANYWARP_CHECK_FILE").map(Into::into));
    PATH.as_deref()
}

/// Starts checking the whole program, if the environment asks for that.
pub(crate) fn start() -> Result {
    let (Ok(options), Some(path)) = (std::env::var("ANYWARP_CHECK"), journal_path()) else {
        return Ok(());
    };
    let failed =
        |why| Error::explained(CUDA_ERROR_INVALID_VALUE, format_args!("cannot check this program: {why}"));
    let options = Options::decode(&options).map_err(failed)?;
    let journal = Journal::open(path).map_err(|why| failed(format!("{}: {why}", path.display())))?;
    CHECKER.get_or_init(Checker::default);
    crate::memory::trap::install(WHOLE_PROGRAM.get_or_init(|| Session::new(options, Some(journal))).clone());
    Ok(())
}

/// Notes that the process has come to `exit`.
pub(crate) fn exiting(status: i32) {
    refusals::exiting(status & 0xff != 0);
    WHOLE_PROGRAM.get().inspect(|session| session.exiting());
}

/// Ends the check of the whole program, once that can free nothing more.
pub(crate) fn finish() {
    if let Some((checker, session)) = checker().zip(WHOLE_PROGRAM.get()) {
        checker.report_leaks(session, |_| true);
        session.flush();
    }
}

/// What a checked context has.
pub(crate) struct Watch {
    checker: &'static Checker,
    session: Arc<Session>,
    streams: Mutex<Streams>,
}

/// The point that each stream's work has come to, and the same for sets of them. A destroyed stream stays in those.
#[derive(Default)]
struct Streams {
    each: HashMap<Handle, (Moment, Arc<str>)>,
    named: u32,
    legacy: Moment,
    blocking: Moment,
    all: Moment,
}

impl Watch {
    /// What a new context starts with.
    pub fn inherited() -> OnceLock<Self> {
        let watch = checker().zip(WHOLE_PROGRAM.get().cloned());
        watch.map_or_else(OnceLock::new, |(checker, session)| {
            Self { checker, session, streams: Mutex::default() }.into()
        })
    }
}

impl Context {
    /// Checks this context's work from now on, apart from that of any other.
    pub fn start_checking(&self, options: &str) -> Result {
        let options =
            Options::decode(options).map_err(|why| Error::explained(CUDA_ERROR_INVALID_VALUE, why))?;
        ensure(self.launches.load(std::sync::atomic::Ordering::Relaxed) == 0)?;
        let checker = Platform::started().memory.while_unchanged(|allocations| {
            CHECKER.get_or_init(|| {
                let checker = Checker::default();
                allocations.for_each(|old| checker.allocated(old.address..old.end(), source(old), None));
                checker
            })
        });
        let watch = Watch { checker, session: Session::new(options, None), streams: Mutex::default() };
        ensure(self.own_watch.set(watch).is_ok())
    }

    /// What has been found since the last call, with the allocations that are live now as leaks.
    pub fn take_findings(&self) -> Result<String> {
        let Watch { checker, session, .. } = self.own_watch.get().ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        // A kernel that failed may be the finding.
        let _ = self.synchronize();
        checker.report_leaks(session, |_| true);
        Ok(session.take())
    }

    pub(crate) fn watch(&self) -> Option<&Watch> {
        self.own_watch.get().or(self.inherited_watch.get())
    }

    /// The end of all the work that it has been given.
    pub(crate) fn moment(&self) -> Option<Moment> {
        Some(self.watch()?.streams.lock().all.clone())
    }

    /// A place in the order for work that is in no stream of this context.
    pub(crate) fn ticket(&self, after: &Moment, queue: impl FnOnce() -> String) -> Option<Ticket> {
        self.watch()
            .map(|watch| watch.checker.issue(&watch.session, after, &queue().into(), Caller::default()))
    }
}

impl Stream {
    /// All that CUDA promises is done before the stream's next work starts.
    pub(crate) fn moment(&self) -> Option<Moment> {
        let streams = self.context.watch()?.streams.lock();
        let mut moment = streams.each.get(&self.handle()).map(|own| own.0.clone()).unwrap_or_default();
        if self.lane.blocking() {
            moment.join(if self.is_legacy() { &streams.blocking } else { &streams.legacy });
        }
        Some(moment)
    }

    /// Notes that the stream's next work follows `moment`, and gives the stream's name.
    pub(crate) fn reach(&self, moment: &Moment) -> Option<Arc<str>> {
        static LEGACY: LazyLock<Arc<str>> = LazyLock::new(|| "the default stream".into());
        let Streams { each, named, legacy, blocking, all } = &mut *self.context.watch()?.streams.lock();
        let (own, name) = each.entry(self.handle()).or_insert_with(|| {
            *named += u32::from(!self.is_legacy());
            (
                Moment::default(),
                if self.is_legacy() { LEGACY.clone() } else { format!("stream {named}").into() },
            )
        });
        let sets = [
            Some(own),
            Some(all),
            self.lane.blocking().then_some(blocking),
            self.is_legacy().then_some(legacy),
        ];
        sets.into_iter().flatten().for_each(|set| set.join(moment));
        Some(name.clone())
    }

    /// The place in the order of the stream's next work.
    pub(crate) fn ticket(&self) -> Option<Ticket> {
        let (watch, after) = (self.context.watch()?, self.moment()?);
        // A kernel's findings have its own lines.
        let caller = if refusals::is_attempting() { Caller::default() } else { Caller::here() };
        let ticket = watch.checker.issue(&watch.session, &after, &self.reach(&after)?, caller);
        self.reach(&ticket.end());
        Some(ticket)
    }

    pub(crate) fn unwatch(&self) {
        self.context.watch().map(|watch| watch.streams.lock().each.remove(&self.handle()));
    }
}

/// Notes that the host has waited for `moment`.
pub(crate) fn host_saw(moment: Option<Moment>) {
    if let Some((checker, moment)) = checker().zip(moment) {
        checker.host_saw(&moment);
    }
}

/// Calls `tell` if the work is checked.
pub(crate) fn with(ticket: Option<&Ticket>, tell: impl FnOnce(&Checker, &Ticket)) {
    if let Some((ticket, checker)) = ticket.zip(checker()) {
        tell(checker, ticket);
    }
}

/// Calls `tell` if this thread's context is checked.
pub(crate) fn with_current(tell: impl FnOnce(&Checker, &Arc<Session>)) {
    if let Some(watch) =
        checker().and_then(|_| Context::current().ok()).as_ref().and_then(|context| context.watch())
    {
        tell(watch.checker, &watch.session);
    }
}

fn source(allocation: &Allocation) -> Source {
    match &allocation.kind {
        Kind::Device | Kind::Pooled(_) | Kind::Graph(_) => Source::Device,
        Kind::Array => Source::Array,
        Kind::Managed => Source::Managed,
        Kind::Pinned(_) => Source::Pinned,
        Kind::Registered(_) => Source::Registered { read_only: allocation.is_read_only() },
        Kind::Mapped(_) => Source::Mapped,
        Kind::Variable { managed } => Source::Variable { symbol: "".into(), managed: *managed },
    }
}

pub(crate) fn allocated(allocation: &Allocation) {
    let Some(checker) = checker() else { return };
    let context = Context::find(allocation.context).ok();
    let owner = context.as_ref().and_then(|context| context.watch()).map(|watch| &watch.session);
    checker.allocated(allocation.address..allocation.end(), source(allocation), owner);
}

pub(crate) fn freed(allocation: &Allocation) {
    // The launches that are queued keep a module's variables alive.
    if let Some(checker) = checker().filter(|_| !matches!(allocation.kind, Kind::Variable { .. })) {
        checker.freed(allocation.address);
    }
}

/// Reports the fault of a copy, a memset or a stream's memory operation.
pub(crate) fn work_failed(context: &Context, error: &Error) {
    if let Some(watch) = context.watch().filter(|_| !context.failed()) {
        watch.checker.work_failed(&watch.session, error.to_string());
    }
}

/// Notes the end of a module's variables, which no launch needs any more.
pub(crate) fn unloaded(variables: Range<u64>) {
    checker().inspect(|checker| checker.unloaded(variables));
}

/// Notes the allocations that end with their context.
pub(crate) fn abandoned(context: &Context, allocations: &[Arc<Allocation>]) {
    if let Some(Watch { checker, session, .. }) = context.watch() {
        checker.report_leaks(session, |address| {
            allocations.binary_search_by_key(&address, |each| each.address).is_ok()
        });
    }
    allocations.iter().for_each(|allocation| freed(allocation));
}
