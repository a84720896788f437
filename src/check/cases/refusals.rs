//! Each debug operation of the driver, failing: because the process has exited, and for no good reason.

use super::prelude::*;
use crate::rocm::tap::{Fault, Ioctl};

pub(super) const CASES: &[Case] = &[
    case(
        "driver/exited",
        "A process that exits during any call is no error",
        exited,
    )
    .disturbs(),
    case(
        "driver/errors",
        "A driver that fails during any call is one",
        errors,
    )
    .disturbs(),
];

type Call = fn(&Rig) -> CallResult;

fn watch(rig: &Rig) -> CallResult<WatchpointId> {
    rig.set_watchpoint(4096, 4, WatchKind::LOAD)
}

/// Each operation, with a call that makes it.
const CALLS: [(&str, Call); 10] = [
    ("GET_DEVICE_SNAPSHOT", |rig| rig.agents().map(drop)),
    ("GET_QUEUE_SNAPSHOT", |rig| rig.queues().map(drop)),
    ("SUSPEND_QUEUES", |rig| rig.waves().map(drop)),
    ("RESUME_QUEUES", |rig| rig.waves().map(drop)),
    ("QUERY_DEBUG_EVENT", |rig| rig.next_event().map(drop)),
    ("SET_WAVE_LAUNCH_MODE", |rig| {
        rig.set_wave_creation(WaveCreation::STOP)
    }),
    ("SET_FLAGS", |rig| rig.set_precise_memory(true)),
    ("SET_WAVE_LAUNCH_OVERRIDE", |rig| watch(rig).map(drop)),
    ("CLEAR_NODE_ADDRESS_WATCH", |rig| {
        rig.remove_watchpoint(watch(rig)?)
    }),
    ("SET_NODE_ADDRESS_WATCH", |rig| watch(rig).map(drop)),
];

/// The operations of attaching.
const ATTACHING: [&str; 6] = [
    "ENABLE",
    "GET_DEVICE_SNAPSHOT",
    "GET_QUEUE_SNAPSHOT",
    "SET_WAVE_LAUNCH_MODE",
    "SET_WAVE_LAUNCH_OVERRIDE",
    "SUSPEND_QUEUES",
];

/// The calls of `calls` that this GPU and version have.
fn available(
    context: &Context,
    calls: &[(&'static str, Call)],
) -> Outcome<Vec<(&'static str, Call)>> {
    let rig = idle(context)?;
    let (watches, is_precise) = (rig.watchpoint_count()? > 0, rig.precise_memory_supported()?);
    rig.detach()?;
    let has = |operation: &str| match operation {
        "SET_FLAGS" => is_precise,
        _ => watches || !(operation.ends_with("WATCH") || operation.ends_with("OVERRIDE")),
    };
    Ok(calls.iter().copied().filter(|row| has(row.0)).collect())
}

fn expect_fired(context: &Context, operation: &str) -> Outcome {
    expect_eq(
        format_args!("the calls that did not make {operation}"),
        context.tap()?.clear_faults(),
        0,
    );
    Ok(())
}

fn exited(context: &Context) -> Outcome {
    // With no id from the driver, what dbgapi does with a new watchpoint is undefined.
    for (operation, call) in available(context, &CALLS[..9])? {
        let rig = Rig::attach(context)?;
        context.inject(operation, libc::ESRCH)?;
        let (result, calls) = transcript::during(|| call(&rig));
        expect_status(
            format_args!("a call whose {operation} finds no process"),
            result,
            Status::SUCCESS,
        );
        expect_fired(context, operation)?;
        if operation.ends_with("_SNAPSHOT") {
            let count = calls
                .last()
                .and_then(|call| call.results().next()?.number());
            expect_eq(
                format_args!("the length of the list after {operation}"),
                count,
                Some(0),
            );
        }
        // A process that has not really exited would show the queues that dbgapi has dropped.
        if operation.ends_with("_SNAPSHOT") || operation.ends_with("_QUEUES") {
            context.inject("GET_QUEUE_SNAPSHOT", libc::ESRCH)?;
        }
        rig.detach()?;
    }
    for operation in ["ENABLE", "SET_WAVE_LAUNCH_MODE", "DISABLE"] {
        context.inject(operation, libc::ESRCH)?;
        Rig::attach_only(context)?.detach()?;
        expect_fired(context, operation)?;
    }
    Ok(())
}

fn errors(context: &Context) -> Outcome {
    let expect_failure = |operation: &str, status: Status| {
        let right = matches!(status, Status::FATAL | Status::ERROR);
        expect(
            format_args!("a call whose {operation} fails"),
            right,
            "FATAL or ERROR",
            status,
        );
        expect_fired(context, operation)
    };
    for (operation, call) in available(context, &CALLS)? {
        let rig = Rig::attach(context)?;
        context.inject(operation, libc::EIO)?;
        expect_failure(operation, status_of(&call(&rig)))?;
        // After FATAL, the header promises nothing but that the library can be finalised.
        let _ = rig.abandon();
    }
    for operation in ATTACHING.into_iter().chain(["SET_EXCEPTIONS_ENABLED"]) {
        context.inject(operation, libc::EIO)?;
        let library = context.library()?;
        let (attached, calls) = transcript::during(|| Process::attach_with(library));
        let attach = calls
            .iter()
            .find(|call| call.function == "amd_dbgapi_process_attach");
        expect_failure(
            operation,
            attach
                .and_then(|call| call.status)
                .unwrap_or(Status::SUCCESS),
        )?;
        drop(attached);
    }
    // The first of these only asks which traps there are.
    let twice = "SET_WAVE_LAUNCH_OVERRIDE";
    let tap = context.tap()?;
    if let Some(ioctl) = Ioctl::named(twice) {
        tap.inject(Fault::Errno(ioctl, libc::EIO), 2);
        let attached = Process::attach_with(context.library()?).is_ok();
        let has_fired = tap.clear_faults() == 0;
        expect_eq(
            "attached, though its second call failed",
            attached && has_fired,
            false,
        );
    }
    let rig = Rig::attach(context)?;
    context.inject("DISABLE", libc::EIO)?;
    expect_failure("DISABLE", status_of(&rig.abandon()))
}
