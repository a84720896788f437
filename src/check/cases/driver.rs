//! A driver that fails, through the tap's fault injection.
#![allow(unsafe_code)]

use super::prelude::*;
use crate::rocm::tap::{Fault, Tap};

pub(super) const CASES: &[Case] = &[
    case(
        "driver/eintr",
        "Debug ioctls that a signal interrupts are retried",
        eintr,
    ),
    case(
        "driver/failed-suspend",
        "A suspend that fails is an error with a reason, and harms no wave",
        failed_suspend,
    )
    .disturbs(),
    case(
        "driver/vanished-queue",
        "A queue that vanishes takes its waves with it, and nothing else",
        vanished_queue,
    )
    .disturbs(),
    case(
        "driver/resume-vanished-queue",
        "A queue that vanishes while it is suspended goes, and one that is resumed with it stays",
        resume_vanished_queue,
    )
    .disturbs(),
    case(
        "driver/step-as-queue-vanishes",
        "A step whose queue is destroyed is reported as terminated",
        step_as_queue_vanishes,
    )
    .disturbs(),
    case(
        "driver/stop-as-queue-vanishes",
        "A wave whose queue goes during a stop request is INVALID_WAVE_ID",
        stop_as_queue_vanishes,
    )
    .disturbs(),
    case(
        "driver/busy",
        "A driver that will not debug the process's queues is a restriction",
        busy,
    )
    .without_gpu(),
];

fn spinning(context: &Context) -> Outcome<(Rig, Spinning, Tap)> {
    context.gpu()?;
    Ok((
        Rig::attach(context)?,
        Spinning::start(context)?,
        context.tap()?,
    ))
}

fn eintr(context: &Context) -> Outcome {
    let (rig, spin, tap) = spinning(context)?;
    for operation in [
        "GET_QUEUE_SNAPSHOT",
        "QUERY_DEBUG_EVENT",
        "SUSPEND_QUEUES",
        "RESUME_QUEUES",
    ]
    .repeat(2)
    {
        context.inject(operation, libc::EINTR)?;
    }
    rig.run(&spin.halt_all(&rig)?)?;
    rig.expect_quiet()?;
    expect_eq("the faults that never fired", tap.clear_faults(), 0);
    spin.finish(context)?;
    rig.detach()
}

fn failed_suspend(context: &Context) -> Outcome {
    let (rig, spin, tap) = spinning(context)?;
    tap.inject(Fault::SuspendFails, 1);
    let log = journal::recent_messages();
    // The header has no other status for it, and success would mean waves read from a stale save.
    expect_status("listing waves", rig.waves(), Status::FATAL);
    expect(
        "the log",
        journal::recent_messages() != log,
        "a line that says why",
        log,
    );
    spin.finish(context)
}

/// Makes the next suspend find that `wave`'s queue has been destroyed.
fn doom_queue(rig: &Rig, tap: Tap, wave: WaveId) -> Outcome {
    let id = rig.queue_os_id(rig.wave_queue(wave)?)?;
    tap.inject(Fault::QueueVanishes(id.try_into().ok()), 1);
    Ok(())
}

fn vanished_queue(context: &Context) -> Outcome {
    let (rig, spin, tap) = spinning(context)?;
    let waves = rig.waves()?;
    require("the waves of the first queue", waves.len(), 4)?;
    let (queue, dispatch) = (rig.wave_queue(waves[0])?, rig.wave_dispatch(waves[0])?);
    let other = Spinning::launch(context, &context.kernels()?, 1, 1, 0)?;
    other.await_progress(context, &[0])?;
    let left: Vec<_> = rig
        .waves()?
        .into_iter()
        .filter(|wave| !waves.contains(wave))
        .collect();
    require("the waves of the second queue", left.len(), 1)?;

    doom_queue(&rig, tap, waves[0])?;
    // This list is of the moment at which the queue goes, so it may still have its waves.
    rig.waves()?;
    expect_eq("the waves that are left", &rig.waves()?, &left);
    expect_eq(
        "the queue is still listed",
        rig.queues()?.contains(&queue),
        false,
    );
    expect_status("the queue", rig.queue_type(queue), Status::INVALID_QUEUE_ID);
    expect_status(
        "its dispatch",
        rig.dispatch_queue(dispatch),
        Status::INVALID_DISPATCH_ID,
    );
    expect_status("its wave", rig.stop(waves[0]), Status::INVALID_WAVE_ID);
    rig.halt(left[0])?;
    rig.run(&left)?;
    other.finish(context)?;
    rig.detach()?;
    spin.finish(context)
}

fn resume_vanished_queue(context: &Context) -> Outcome {
    let (rig, _spin, tap) = spinning(context)?;
    let waves = rig.waves()?;
    let other = Spinning::launch(context, &context.kernels()?, 1, 1, 0)?;
    other.await_progress(context, &[0])?;
    let mut left = rig.waves()?;
    left.retain(|wave| !waves.contains(wave));
    require("the waves of each queue", [waves.len(), left.len()], [4, 1])?;

    rig.set_progress(Progress::NO_FORWARD)?;
    rig.halt(waves[0])?;
    // It goes at the next suspend, which is the other queue's.
    doom_queue(&rig, tap, waves[0])?;
    rig.halt(left[0])?;
    rig.run(&left)?;
    rig.set_progress(Progress::NORMAL)?;
    other.await_progress(context, &[0])?;
    rig.waves()?;
    expect_eq("the waves that are left", &rig.waves()?, &left);
    other.finish(context)
}

fn step_as_queue_vanishes(context: &Context) -> Outcome {
    let (rig, _spin, tap) = spinning(context)?;
    let wave = rig.waves()?.pop().unwrap_or(WaveId::NONE);
    rig.halt(wave)?;
    rig.start_step(wave)?;
    doom_queue(&rig, tap, wave)?;
    rig.waves()?;
    require("the waves that are left", rig.waves()?, vec![])?;
    expect_eq(
        "the event",
        rig.next()?,
        EventKind::WaveCommandTerminated(wave),
    );
    Ok(())
}

fn stop_as_queue_vanishes(context: &Context) -> Outcome {
    let (rig, spin, tap) = spinning(context)?;
    let wave = rig.waves()?.pop().unwrap_or(WaveId::NONE);
    doom_queue(&rig, tap, wave)?;
    expect_status(
        "stopping a wave as its queue goes",
        rig.stop(wave),
        Status::INVALID_WAVE_ID,
    );
    spin.finish(context)
}

/// KFD says EBUSY where a process has a cooperative queue that cannot be debugged, as on gfx1100.
fn busy(context: &Context) -> Outcome {
    let library = context.library()?;
    library.initialize()?;
    context.inject("ENABLE", libc::EBUSY)?;
    let mut id = 0_u64;
    // SAFETY: the client's handle is opaque; a valid place for the process's.
    let status = unsafe { library.call_words("amd_dbgapi_process_attach", &[1, word(&mut id)]) };
    require(
        "attaching when the driver says EBUSY",
        status,
        Status::RESTRICTION,
    )
}
