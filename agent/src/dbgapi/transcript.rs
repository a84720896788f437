//! Every call in full, for `check` and `--trace`. It is off otherwise, because it costs more than
//! most calls do.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::record::Record;
use super::{Status, trace};
use crate::tap::Tap;

/// More ioctls than one call makes, with those of the runtime's threads meanwhile.
const IOCTLS_KEPT: usize = 4096;

struct Transcript {
    /// `None` if calls are only traced.
    kept: Option<Vec<Record>>,
    under_way: Option<Record>,
}

static IS_ON: AtomicBool = AtomicBool::new(false);
static TRANSCRIPT: Mutex<Transcript> = Mutex::new(Transcript {
    kept: None,
    under_way: None,
});

fn transcript() -> MutexGuard<'static, Transcript> {
    TRANSCRIPT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on the transcript has the driver tap's log to itself.
pub(super) fn turn_on() {
    Tap::find().inspect(|tap| tap.start_log(IOCTLS_KEPT));
    IS_ON.store(true, Ordering::Relaxed);
}

pub(super) fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Forgets the calls so far, and keeps every later one.
pub fn start() {
    transcript().kept = Some(Vec::new());
    turn_on();
}

/// Gives `look` the calls since [`start`], and the one that has not returned. It must make none.
pub fn read<T>(look: impl FnOnce(&[Record], Option<&Record>) -> T) -> T {
    let transcript = transcript();
    let kept = transcript.kept.as_deref().unwrap_or_default();
    look(kept, transcript.under_way.as_ref())
}

/// Runs `job`, and returns its calls too.
pub fn during<T>(job: impl FnOnce() -> T) -> (T, Vec<Record>) {
    let first = read(|calls, _| calls.len());
    let result = job();
    (result, read(|calls, _| calls[first..].to_vec()))
}

/// Makes a call.
///
/// # Safety
/// `words` are its arguments.
pub(super) unsafe fn around(
    function: &'static str,
    words: &[u64],
    invoke: impl FnOnce() -> Status,
) -> Status {
    // SAFETY: whatever is valid for dbgapi to read is valid for us.
    let record = unsafe { Record::begin(function, words) };
    trace::current().inspect(|trace| trace.entered(&record));
    transcript().under_way = Some(record);
    let status = invoke();

    let Some(mut record) = transcript().under_way.take() else {
        return status;
    };
    // SAFETY: the call has just returned. `gettid` takes nothing, and cannot fail.
    let thread = unsafe {
        record.finish(status);
        libc::gettid().unsigned_abs()
    };
    record.ioctls = Tap::find().map(Tap::drain_log).unwrap_or_default().calls;
    let start_ns = record.start_ns;
    (record.ioctls).retain(|ioctl| ioctl.thread == thread && ioctl.start_ns >= start_ns);
    trace::current().inspect(|trace| trace.returned(&record));
    if let Some(kept) = &mut transcript().kept {
        kept.push(record);
    }
    status
}

pub(super) fn note_message(message: &str) {
    trace::current().inspect(|trace| trace.message(message));
    if let Some(record) = &mut transcript().under_way {
        record.log.push(message.into());
    }
}
