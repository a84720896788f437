//! Collects what a case finds wrong.
//!
//! An `expect` notes a finding and goes on, so that one defect does not hide the next; `require`
//! and `?` end the case too. The findings are global, because a process runs one case at a time, and its
//! watchdog must be able to report them after a crash or a hang.

use std::fmt::{Debug, Display};
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::dbgapi::{CallError, CallResult, Status, journal, transcript};
use crate::model::suite::{Evidence, Finding};
use crate::{Error, ErrorKind};

const MOST_FINDINGS: usize = 100;
/// How many calls and log lines a failure shows.
const RECENT: usize = 8;

/// With the time of the first finding.
static EVIDENCE: Mutex<Option<(Evidence, u64)>> = Mutex::new(None);

/// Why a case ends early.
#[derive(Debug)]
pub(super) enum Halt {
    /// The finding has been noted.
    Failed,
    Unsupported(String),
    /// Something other than dbgapi let it down.
    Unresolved(String),
}

pub(super) type Outcome<T = ()> = Result<T, Halt>;

/// The finding is noted at the `?`, before anything that the case holds is dropped: with a
/// broken dbgapi, that may never end.
impl From<Error> for Halt {
    #[track_caller]
    fn from(error: Error) -> Self {
        fail("the case could not go on", "success", error)
    }
}

impl From<CallError> for Halt {
    #[track_caller]
    fn from(error: CallError) -> Self {
        fail(error.function(), Status::SUCCESS, error.status())
    }
}

/// For work in which dbgapi has no part, whose failure is no verdict on it.
pub(super) fn set_up<T>(result: crate::Result<T>) -> Outcome<T> {
    result.map_err(|error| match error.kind() {
        ErrorKind::Unsupported => Halt::Unsupported(error.to_string()),
        _ => Halt::Unresolved(error.to_string()),
    })
}

fn evidence() -> MutexGuard<'static, Option<(Evidence, u64)>> {
    EVIDENCE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The end of the journal, with runs of the same call folded.
fn recent() -> (Evidence, u64) {
    let calls: Vec<String> = transcript::read(|calls, under_way| {
        let latest = &calls[calls.len().saturating_sub(8 * RECENT)..];
        latest
            .iter()
            .chain(under_way)
            .map(ToString::to_string)
            .collect()
    });
    let folded = calls.chunk_by(String::eq).map(|run| match run {
        [call] => call.clone(),
        _ => format!("{} ({} times)", run[0], run.len()),
    });
    let last = |mut lines: Vec<String>| lines.split_off(lines.len().saturating_sub(RECENT));
    let log = journal::recent_messages().into_iter();
    let evidence = Evidence {
        calls: last(folded.collect()),
        log: last(
            log.map(|text| text.lines().next().unwrap_or_default().to_owned())
                .collect(),
        ),
        ..Evidence::default()
    };
    (evidence, journal::now_ns())
}

/// Everything found so far, and when the first of it was.
pub(super) fn take_evidence() -> (Evidence, u64) {
    evidence().take().unwrap_or_else(recent)
}

/// Returns the finding's number, if there was room for it.
pub(super) fn note(finding: Finding) -> Option<usize> {
    let mut evidence = evidence();
    let findings = &mut evidence.get_or_insert_with(recent).0.findings;
    (findings.len() < MOST_FINDINGS).then(|| {
        findings.push(finding);
        findings.len() - 1
    })
}

#[track_caller]
pub(super) fn fail(what: impl Display, expected: impl Display, observed: impl Display) -> Halt {
    let at = Location::caller();
    let number = note(Finding {
        at: Some(format!("{}:{}", at.file(), at.line())),
        ..Finding::new(what, expected, observed)
    });
    // Only now, since this asks a library that has just been found wrong.
    let wave = number.and_then(|_| super::rig::wave_in_question());
    if let (Some(number), Some((evidence, _))) = (number, &mut *evidence()) {
        evidence.findings[number].wave = wave;
    }
    Halt::Failed
}

/// Notes a finding unless `holds`.
#[track_caller]
pub(super) fn expect(
    what: impl Display,
    holds: bool,
    expected: impl Display,
    observed: impl Debug,
) {
    if !holds {
        fail(what, expected, format_args!("{observed:?}"));
    }
}

#[track_caller]
pub(super) fn require<T: PartialEq + Debug>(
    what: impl Display,
    observed: T,
    expected: T,
) -> Outcome {
    if observed == expected {
        return Ok(());
    }
    Err(fail(
        what,
        format_args!("{expected:?}"),
        format_args!("{observed:?}"),
    ))
}

#[track_caller]
pub(super) fn expect_eq<T: PartialEq + Debug>(what: impl Display, observed: T, expected: T) {
    let _ = require(what, observed, expected);
}

/// [`expect_eq`] for addresses and bit patterns.
#[track_caller]
pub(super) fn expect_hex(what: impl Display, observed: u64, expected: u64) {
    if observed != expected {
        fail(
            what,
            format_args!("{expected:#x}"),
            format_args!("{observed:#x}"),
        );
    }
}

/// Compares two lists, and names the first element that differs, with the number that do.
#[track_caller]
pub(super) fn expect_each<T: PartialEq + Debug>(
    what: impl Display,
    observed: &[T],
    expected: impl IntoIterator<Item = T>,
) {
    let expected: Vec<T> = expected.into_iter().collect();
    if observed.len() != expected.len() {
        return expect_eq(
            format_args!("the length of {what}"),
            observed.len(),
            expected.len(),
        );
    }
    let mut wrong = (0..observed.len()).filter(|&index| observed[index] != expected[index]);
    if let Some(first) = wrong.next() {
        let (count, all) = (1 + wrong.count(), observed.len());
        let what = format_args!("{what}, element {first} ({count} of {all} differ)");
        expect_eq(what, &observed[first], &expected[first]);
    }
}

pub(super) fn status_of<T>(result: &CallResult<T>) -> Status {
    result
        .as_ref()
        .map_or_else(CallError::status, |_| Status::SUCCESS)
}

#[track_caller]
pub(super) fn expect_status<T>(what: impl Display, result: CallResult<T>, expected: Status) {
    expect_eq(what, status_of(&result), expected);
}
