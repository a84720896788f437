//! The recent calls into dbgapi and its log lines, for failure reports, coverage and traces.
//!
//! The journal is global because the library is, and so that a watchdog can read it while the
//! calling thread is stuck. Its lock is never held across a call.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Status, transcript};

/// How many calls and log lines are remembered when nothing is being recorded.
const REMEMBERED: usize = 64;

/// One finished call.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub function: &'static str,
    /// The kind and number of the handle in the first argument, if that is one.
    pub subject: Option<(&'static str, u64)>,
    pub status: Status,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = Entry(self.function, self.subject);
        write!(f, "{entry} returned {}", self.status)
    }
}

/// The function and the subject of a call that has begun.
#[derive(Debug, Clone, Copy)]
pub struct Entry(pub &'static str, Option<(&'static str, u64)>);

impl Entry {
    fn returned(self, status: Status) -> Call {
        Call {
            function: self.0,
            subject: self.1,
            status,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        self.1
            .map_or(Ok(()), |(kind, number)| write!(f, "({kind}_{number})"))
    }
}

/// A call with its start and end in `CLOCK_MONOTONIC` nanoseconds, the driver tap's clock.
#[derive(Debug, Clone, Copy)]
pub struct TimedCall {
    pub call: Call,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// An argument of a call.
pub trait Argument {
    /// As the machine passes it.
    fn word(&self) -> u64;

    /// The kind and number of a handle.
    fn subject(&self) -> Option<(&'static str, u64)> {
        None
    }
}

macro_rules! arguments {
    ($($(<$generic:ident>)? |$value:ident: $type:ty| $word:expr;)*) => {$(
        impl$(<$generic>)? Argument for $type {
            fn word(&self) -> u64 {
                let $value = self;
                $word
            }
        }
    )*};
}

arguments! {
    |it: u32| (*it).into();
    |it: i32| it.cast_unsigned().into();
    |it: u64| *it;
    |it: usize| *it as u64;
    <T> |it: *mut T| it.expose_provenance() as u64;
    <T> |it: *const T| it.expose_provenance() as u64;
    <F> |it: Option<F>| it.is_some().into();
}

struct Journal {
    under_way: Option<Entry>,
    calls: VecDeque<Call>,
    messages: VecDeque<String>,
    recording: Option<Vec<TimedCall>>,
}

static JOURNAL: Mutex<Journal> = Mutex::new(Journal {
    under_way: None,
    calls: VecDeque::new(),
    messages: VecDeque::new(),
    recording: None,
});

/// Whether calls go straight to the library.
static MUTED: AtomicBool = AtomicBool::new(false);

/// The status of the latest call. Whoever next takes the lock files it, so a call locks only once.
static RETURNED: AtomicI64 = AtomicI64::new(NOT_YET);
const NOT_YET: i64 = i64::MAX;

fn journal() -> MutexGuard<'static, Journal> {
    let mut journal = JOURNAL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Ok(status) = RETURNED.load(Ordering::Acquire).try_into()
        && let Some(entry) = journal.under_way.take()
    {
        remember(&mut journal.calls, entry.returned(Status(status)));
    }
    journal
}

fn remember<T>(ring: &mut VecDeque<T>, entry: T) {
    if ring.len() == REMEMBERED {
        ring.pop_front();
    }
    ring.push_back(entry);
}

/// Now, in `CLOCK_MONOTONIC` nanoseconds.
pub fn now_ns() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec.unsigned_abs() * 1_000_000_000 + now.tv_nsec.unsigned_abs()
}

/// Makes a call and notes it.
///
/// # Safety
/// `arguments` are those that `invoke` passes.
pub unsafe fn note(
    function: &'static str,
    arguments: &[&dyn Argument],
    invoke: impl FnOnce() -> Status,
) -> super::CallResult {
    let subject = arguments.first().and_then(|first| first.subject());
    let status = if MUTED.load(Ordering::Relaxed) {
        invoke()
    } else if transcript::is_on() {
        let words = Vec::from_iter(arguments.iter().map(|argument| argument.word()));
        // SAFETY: the caller's promise.
        let invoke = || unsafe { transcript::around(function, &words, invoke) };
        keep(Entry(function, subject), invoke)
    } else {
        keep(Entry(function, subject), invoke)
    };
    match status {
        Status::SUCCESS => Ok(()),
        _ => Err(super::CallError::new(
            Entry(function, subject).returned(status),
        )),
    }
}

fn keep(entry: Entry, invoke: impl FnOnce() -> Status) -> Status {
    let start_ns = begin(entry);
    let status = invoke();
    RETURNED.store(status.0.into(), Ordering::Release);
    if let Some(start_ns) = start_ns {
        time(entry.returned(status), start_ns);
    }
    status
}

/// Notes that a call is under way, and gives the time if calls are being recorded.
fn begin(entry: Entry) -> Option<u64> {
    let mut journal = journal();
    journal.under_way = Some(entry);
    RETURNED.store(NOT_YET, Ordering::Relaxed);
    journal.recording.is_some().then(now_ns)
}

fn time(call: Call, start_ns: u64) {
    let end_ns = now_ns();
    if let Some(recording) = &mut journal().recording {
        recording.push(TimedCall {
            call,
            start_ns,
            end_ns,
        });
    }
}

pub(super) fn note_message(message: String) {
    if MUTED.load(Ordering::Relaxed) && transcript::is_on() {
        return;
    }
    transcript::note_message(&message);
    remember(&mut journal().messages, message);
}

pub(super) fn last_message() -> Option<String> {
    // A fatal error's backtrace follows it.
    let journal = journal();
    Some(journal.messages.back()?.lines().next()?.to_owned())
}

/// The call that has not returned yet.
pub fn under_way() -> Option<Entry> {
    journal().under_way
}

/// The latest calls, oldest first.
pub fn recent_calls() -> Vec<Call> {
    journal().calls.iter().copied().collect()
}

/// The latest lines of dbgapi's log, oldest first.
pub fn recent_messages() -> Vec<String> {
    journal().messages.iter().cloned().collect()
}

/// Forgets the calls and the log lines so far.
pub fn clear() {
    let mut journal = journal();
    journal.calls.clear();
    journal.messages.clear();
}

/// Runs `job` with the journal off, so that a call costs what it would cost from C.
pub fn muted<T>(job: impl FnOnce() -> T) -> T {
    let before = MUTED.swap(true, Ordering::Relaxed);
    let result = job();
    MUTED.store(before, Ordering::Relaxed);
    result
}

/// Runs `job`, and returns the calls that any thread made meanwhile, of which `expected` are
/// recorded without allocating.
pub fn timed<T>(expected: usize, job: impl FnOnce() -> T) -> (T, Vec<TimedCall>) {
    let before = journal().recording.replace(Vec::with_capacity(expected));
    let result = job();
    let calls = std::mem::replace(&mut journal().recording, before);
    (result, calls.unwrap_or_default())
}
