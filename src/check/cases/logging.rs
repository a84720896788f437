//! The log, and the trace of calls in it.
//!
//! The header does not fix the form of a line, so a trace need only name what was passed and
//! returned: constants as the header does, and numbers in either base.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::fmt::Display;

use super::prelude::*;
use crate::check::case::Test;
use crate::dbgapi::record::{Parameter, Record, Value};
use crate::dbgapi::signature::{Kind, PREFIX, STATUSES, Shape};

pub(super) const CASES: &[Case] = &[
    case(
        "logging/levels",
        "Each level logs its own messages and the graver ones",
        levels,
    ),
    case(
        "logging/names",
        "The trace names every status, query and constant, and handles that name nothing",
        names,
    )
    .without_gpu(),
    case(
        "logging/architectures",
        "The trace of the calls on architectures has their arguments and results",
        |context| {
            traced(
                context,
                &[
                    "architecture/info",
                    "architecture/address-spaces",
                    "instructions/decode",
                    "architecture/types",
                ],
            )
        },
    )
    .without_gpu(),
    case(
        "logging/process",
        "The same for the calls on agents, queues, dispatches and events",
        |context| {
            traced(
                context,
                &[
                    "process/agents",
                    "process/dispatch",
                    "process/workgroups",
                    "process/code-objects",
                    "process/changed",
                    "process/precision",
                    "process/events",
                ],
            )
        },
    ),
    case(
        "logging/waves",
        "The same for the calls on waves, memory and watchpoints",
        |context| {
            traced(
                context,
                &[
                    "waves/states",
                    "step/displaced",
                    "registers/aliases",
                    "memory/convert",
                    "watch/kinds",
                    "watch/limits",
                    "watch/step",
                    "faults/arithmetic",
                    "arguments/handles",
                ],
            )
        },
    ),
    case(
        "logging/core",
        "The same for freezing, and for a core",
        |context| traced(context, &["freeze/protocol", "core/running-waves"]),
    )
    .since(super::freeze::SINCE),
];

fn at_level<T>(level: LogLevel, job: impl FnOnce() -> Outcome<T>) -> Outcome<Vec<Record>> {
    Process::log_at(level);
    let (outcome, calls) = transcript::during(job);
    Process::log_at(LogLevel::WARNING);
    outcome.map(|_| calls)
}

fn levels(context: &Context) -> Outcome {
    const LEVELS: [LogLevel; 5] = [
        LogLevel::FATAL_ERROR,
        LogLevel::WARNING,
        LogLevel::INFO,
        LogLevel::TRACE,
        LogLevel::VERBOSE,
    ];
    context.gpu()?;
    for (count, level) in [LogLevel::NONE].into_iter().chain(LEVELS).enumerate() {
        let calls = at_level(level, || {
            // This warns, and a driver that fails is fatal.
            let rig = without_breakpoints(|| Rig::attach_only(context))?;
            context.inject("GET_DEVICE_SNAPSHOT", libc::EIO)?;
            expect_status("a call whose ioctl fails", rig.agents(), Status::FATAL);
            Ok(rig.abandon())
        })?;
        let lines = || calls.iter().flat_map(|call| &call.log);
        let has = |level: &LogLevel| lines().any(|line| line.starts_with(&format!("{level}: ")));
        // Tracing is an option of the build.
        let expected = LEVELS[..count]
            .iter()
            .copied()
            .filter(|it| *it != LogLevel::TRACE || has(it));
        expect_each(
            format_args!("the levels logged at {level}"),
            &Vec::from_iter(LEVELS.into_iter().filter(has)),
            expected,
        );
    }
    Ok(())
}

/// Whether `line` names `value`.
fn says(line: &str, value: &Value) -> bool {
    let has = |word: &str| {
        line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .any(|it| it == word)
    };
    let has_number = |number: &u64| has(&number.to_string()) || has(&format!("{number:#x}"));
    let has_handle = |label: &str, number: &u64| {
        has(&format!("{label}_{number}"))
            || (*number == 0 && has(&format!("{}_NONE", label.to_uppercase())))
    };
    match value {
        Value::Handle(label, number) => has_handle(label, number),
        // A long list is cut.
        Value::Handles(label, numbers) => numbers.iter().take(4).all(|it| has_handle(label, it)),
        Value::Numbers(numbers) => numbers.iter().all(has_number),
        Value::Constant(family, value) => {
            let mut names = family.names(*value).into_iter().flatten();
            // This one enumeration has never had its names in the trace.
            let is_numbered = family.c_type.contains("address_dependency");
            names.all(|name| has(name.trim_start_matches(PREFIX)))
                || (is_numbered && has_number(&value.cast_unsigned()))
        }
        Value::Query(query) => has(query.name.trim_start_matches(PREFIX)),
        Value::Text(text) => line.contains(&**text),
        Value::Bytes(bytes, _) => bytes.iter().take(4).all(|&byte| has_number(&byte.into())),
        Value::Null => true,
    }
}

/// Checks the first and the last line that each of `calls` traced.
fn expect_traces(calls: &[Record]) -> Outcome {
    let lines = |call: &'_ Record| {
        Vec::from_iter(
            call.log
                .iter()
                .filter_map(|it| Some(it.strip_prefix("TRACE: ")?.to_owned())),
        )
    };
    if calls.iter().all(|call| lines(call).is_empty()) {
        return Err(Halt::Unsupported("this build has no API tracing".into()));
    }
    // Nothing can be logged without the client's callback.
    let (mut is_initialized, mut wrong) = (false, BTreeSet::new());
    for call in calls {
        let name = call.function.trim_start_matches("amd_dbgapi_");
        let (was_initialized, lines) = (is_initialized, lines(call));
        is_initialized = name == "initialize" || (is_initialized && name != "finalize");
        if !was_initialized
            || !is_initialized
            || matches!(name, "get_version" | "get_build_name" | "set_log_level")
        {
            continue;
        }
        let (first, last) = (
            lines.first().map_or("", |it| it),
            lines.last().map_or("", |it| it),
        );
        let mut check = |holds: bool, what: &dyn Display, line: &str| {
            // Each kind of line once.
            if !holds && wrong.insert((call.function, call.query().map(|it| it.number))) {
                fail(
                    format_args!("the trace of {}", call.entry()),
                    format_args!("a line with {what}"),
                    line,
                );
            }
        };
        check(first.starts_with(call.function), &call.function, first);
        let status = Value::Constant(STATUSES, call.status.unwrap_or(Status::ERROR).number());
        check(says(last, &status), &status, last);
        // A query that an older version numbers otherwise is recorded as a bare number.
        let is_known =
            |it: &&Parameter| !matches!(it.shape, Shape::Query) || call.query().is_some();
        for parameter in call.parameters.iter().filter(is_known) {
            // The wrappers take an enumeration of two values for a number, and no lane for the last.
            let is_flag = |value: &&Value| match value.number() {
                // It was wider than its parameter.
                Some(NO_HANDLE) => name == "get_architecture",
                Some(0..=2) => {
                    name.ends_with("_precision")
                        || matches!(parameter.shape, Shape::Out(Kind::Numbers { bytes: 4, .. }))
                }
                number => number == Some(u32::MAX.into()),
            };
            for (value, line) in [(&parameter.given, first), (&parameter.got, last)] {
                value
                    .iter()
                    .filter(|it| !is_flag(it))
                    .for_each(|value| check(says(line, value), value, line));
            }
        }
    }
    Ok(())
}

/// Runs other cases with everything logged.
fn traced(context: &Context, names: &[&str]) -> Outcome {
    for name in names {
        let test = Test::named(name)
            .ok_or_else(|| Halt::Unresolved(format!("there is no case {name}")))?;
        let calls = at_level(LogLevel::VERBOSE, || match (test.case.body)(context) {
            Err(Halt::Unsupported(_)) if !Process::exists() => Ok(()),
            outcome => outcome,
        })?;
        if !calls.is_empty() {
            expect_traces(&calls)?;
        }
    }
    Ok(())
}

fn names(context: &Context) -> Outcome {
    let calls = at_level(LogLevel::TRACE, || {
        let rig = Rig::attach_only(context)?;
        let (wave, is_current) = (WaveId::from_number(NO_HANDLE), rig.version().at_least(77));
        let last = if is_current {
            Status::PROCESS_NOT_FROZEN
        } else {
            Status::INVALID_WORKGROUP_ID
        };
        (last.0..=0).try_for_each(|number| rig.status_text(Status(number)).map(drop))?;
        for query in signature::queries()
            .filter(|it| is_current || it.function != "amd_dbgapi_process_get_info")
        {
            for handle in [0, NO_HANDLE] {
                // SAFETY: the one pointer is null.
                unsafe {
                    rig.library
                        .call_words(query.function, &[handle, query.number.into(), 8, 0])
                };
            }
        }
        let bits = (0..32)
            .map(|bit| Exceptions(1 << bit))
            .filter(|it| !it.to_string().starts_with("0x"));
        for exceptions in bits
            .filter(|_| is_current)
            .chain([Exceptions::WAVE_ABORT | Exceptions::WAVE_TRAP])
        {
            expect_status(
                "resuming no wave",
                rig.resume(wave, ResumeMode::NORMAL, exceptions),
                Status::INVALID_WAVE_ID,
            );
        }
        rig.detach()
    })?;
    expect_traces(&calls)
}
