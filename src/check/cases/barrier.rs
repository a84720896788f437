//! Debugging across a grid barrier, through the agent. Workgroups here have two waves, so that
//! one waits for the grid and the other for its workgroup.

use super::prelude::*;
use super::scenarios::{expect_values, workgroup_of};
use super::watch::needs_watchpoints;
use crate::launch::Running;
use crate::model::stop::Stop;
use crate::scenario::{Job, Workgroup};
use crate::{Breakpoint, Probe, Reason, Show, StepSize, StoppedWave};

pub(super) const CASES: &[Case] = &[
    case(
        "barrier/step-across",
        "A wave steps into a grid sync, waits there for a held workgroup, and steps out",
        |context| step_across(context, "grid-sync", "after-sync"),
    )
    .also_unoptimised(),
    case(
        "barrier/step-across-multi",
        "The same through a multi-grid sync",
        |context| step_across(context, "multi-grid-sync", "after-multi-sync"),
    )
    .gpus(2),
    case(
        "barrier/each-gpu",
        "One GPU runs through its own sync while the other's waves are stopped",
        each_gpu,
    )
    .gpus(2),
    case(
        "barrier/conditional",
        "A condition picks exactly its waves on both sides of the sync",
        conditional,
    )
    .also_unoptimised(),
    case(
        "barrier/parked-lanes",
        "Every lane of the waves that wait in the barrier can be read",
        parked_lanes,
    )
    .also_wave64()
    .also_unoptimised(),
    case(
        "barrier/dump",
        "Dumping every register mid-barrier, again and again, changes nothing",
        dump,
    )
    .also_unoptimised(),
    case(
        "barrier/watchpoint",
        "A cooperative buffer's store is caught before the sync, and its load after",
        watchpoint,
    )
    .also_unoptimised(),
];

/// More steps than any sync has, or than a wave should poll for.
const MOST_STEPS: usize = 10_000;

fn prepare(context: &Context, scenario: &str) -> Outcome<(Job, Probe)> {
    let job = context.job_with_block(scenario, 2 * context.lanes()?)?;
    Ok((job, Probe::attach()?))
}

/// Starts the job, and returns all its waves, held before the sync. No breakpoint is left.
fn hold_all(
    context: &Context,
    job: &Job,
    probe: &mut Probe,
) -> Outcome<(Running, Vec<StoppedWave>)> {
    let breakpoint = probe.set(Breakpoint::at("before-sync")?)?;
    let running = set_up(job.start())?;
    let waves = probe.wait_for(2 * job.workgroups().count(), context.patience)?;
    probe.clear(breakpoint)?;
    waves.iter().try_for_each(|wave| expect_values(job, wave))?;
    Ok((running, waves))
}

fn step_across(context: &Context, scenario: &str, end: &str) -> Outcome {
    let (job, mut probe) = prepare(context, scenario)?;
    let (running, mut others) = hold_all(context, &job, &mut probe)?;
    let mut wave = others.remove(0);
    // Its own workgroup's other wave must come to the workgroup barriers.
    others.remove(0).resume()?;
    // Unoptimised, a sync is thousands of instructions, so only its middle is stepped.
    let mut steps_left = MOST_STEPS;
    if context.form == Form::Unoptimised {
        let id = wave.id();
        wave.resume()?;
        await_parked(context, &probe, &Show::default())?;
        wave = probe.stop_waves(&[id])?.remove(0);
    }
    while wave.location() != end && steps_left > 0 {
        let waits = !others.is_empty() && wave.place().is_grid_step();
        wave.start_step(StepSize::Instruction)?;
        if waits {
            probe.snapshot(&Show::default())?;
            expect_eq(
                "the workgroups past the sync while one is held",
                job.passed(),
                vec![],
            );
            probe.resume(others.drain(..))?;
            steps_left = if context.form == Form::Unoptimised {
                50
            } else {
                steps_left
            };
        }
        wave = probe.wait_for(1, context.patience)?.remove(0);
        require("the stop's reason", wave.reason(), Reason::Step)?;
        steps_left -= 1;
    }
    require("the waves still held after the steps", others.len(), 0)?;
    if context.form == Form::Unoptimised {
        probe.set(Breakpoint::at(end)?.when("tid == 0")?)?;
        wave.resume()?;
        wave = probe.wait_for(1, context.patience)?.remove(0);
    }
    require("where the wave ends up", wave.location(), end)?;
    expect_values(&job, &wave)?;
    wave.resume()?;
    context.verify(&job, &running)?;
    Ok(probe.detach()?)
}

fn each_gpu(context: &Context) -> Outcome {
    let (job, mut probe) = prepare(context, "multi-grid-sync")?;
    let (running, mut first) = hold_all(context, &job, &mut probe)?;
    let second = first.split_off(4);
    probe.set(Breakpoint::at("after-sync")?)?;
    for waves in [first, second] {
        let gpu = waves[0].gpu();
        probe.resume(waves)?;
        let arrived = probe.wait_for(4, context.patience)?;
        expect_each(
            "the GPU of each stop",
            &arrived.iter().map(|wave| wave.gpu()).collect::<Vec<_>>(),
            [gpu; 4],
        );
        arrived
            .iter()
            .try_for_each(|wave| expect_values(&job, wave))?;
        expect_eq(
            "the workgroups past the multi-grid sync",
            job.passed(),
            vec![],
        );
        probe.resume(arrived)?;
    }
    context.verify(&job, &running)?;
    Ok(probe.detach()?)
}

fn conditional(context: &Context) -> Outcome {
    let (job, mut probe) = prepare(context, "grid-sync")?;
    let lanes = context.lanes()?;
    // One lane of the last wave; and the lane of the first wave that reads slot 2 * lanes + 5.
    for (site, condition) in [
        (
            "before-sync",
            format!("wg.x == 1 && tid == {}", 3 * lanes + 9),
        ),
        (
            "after-sync",
            format!("neighbour == {}", 3 * (2 * lanes + 5) + 7),
        ),
    ] {
        probe.set(Breakpoint::at(site)?.when(&condition)?.passing())?;
    }
    context.verify(&job, &set_up(job.start())?)?;
    let stops = probe.passed()?;
    stops
        .iter()
        .try_for_each(|stop| expect_values(&job, stop))?;
    let stops: Vec<_> = stops
        .iter()
        .map(|it| (it.location(), it.workgroup(), it.wave()))
        .collect();
    let expected = [
        ("before-sync", Some([1, 0, 0]), Some(1)),
        ("after-sync", Some([0, 0, 0]), Some(0)),
    ];
    expect_eq("the stops", &stops[..], &expected);
    Ok(probe.detach()?)
}

/// Reads all four waves, once the first workgroup waits for the second. The wave that polls an
/// atomic barrier may be caught in a function that its loop calls, so this looks until it is not.
fn await_parked(context: &Context, probe: &Probe, show: &Show) -> Outcome<Vec<Stop>> {
    let mut waves = Vec::new();
    context.until(
        "one wave waits for the grid, and one for its workgroup",
        || {
            waves = probe.snapshot(show)?;
            Ok(waves.len() == 4
                && waves[0].place().is_grid_step()
                && waves[1].place().is_workgroup_barrier())
        },
    )?;
    Ok(waves)
}

/// Runs `look` while the second workgroup is held, and the first is free to enter the barrier.
fn with_one_held(context: &Context, look: impl Fn(&Job, &Probe) -> Outcome) -> Outcome {
    let (job, mut probe) = prepare(context, "grid-sync")?;
    let (running, mut first) = hold_all(context, &job, &mut probe)?;
    let held = first.split_off(2);
    probe.resume(first)?;
    look(&job, &probe)?;
    expect_eq(
        "the workgroups past the sync while one is held",
        job.passed(),
        vec![],
    );
    probe.resume(held)?;
    context.verify(&job, &running)?;
    Ok(probe.detach()?)
}

/// Checks the register that every lane keeps through the barrier, whether it is active or not.
fn expect_pinned(job: &Job, stop: &Stop) -> Outcome {
    let (group, lanes): (Workgroup, u32) = (workgroup_of(stop)?, job.block().0[0] / 2);
    let first = stop.wave().unwrap_or(0) * lanes;
    let expected = (first..first + lanes).filter_map(|local| job.pinned(group, [local, 0, 0]));
    expect_each(
        format_args!("v47 of {group:?} from work-item {first}"),
        stop.vector("v47").unwrap_or_default(),
        expected,
    );
    Ok(())
}

fn parked_lanes(context: &Context) -> Outcome {
    with_one_held(context, |job, probe| {
        let waves = await_parked(context, probe, &"v47".parse()?)?;
        expect_hex(
            "the lanes of the wave that waits for the grid",
            waves[0].exec(),
            1,
        );
        expect_hex(
            "the lanes of the other",
            waves[1].exec(),
            u64::MAX >> (64 - job.block().0[0] / 2),
        );
        waves.iter().try_for_each(|wave| expect_pinned(job, wave))
    })
}

fn dump(context: &Context) -> Outcome {
    with_one_held(context, |job, probe| {
        await_parked(context, probe, &Show::default())?;
        let mut first = None;
        for _ in 0..4 {
            let waves = probe.snapshot(&"all".parse()?)?;
            require("the number of waves", waves.len(), 4)?;
            waves.iter().try_for_each(|wave| expect_pinned(job, wave))?;
            let general = |name: &str| {
                name.starts_with(['v', 's', 'a']) && name.ends_with(|c: char| c.is_ascii_digit())
            };
            let held = waves[2..].iter().flat_map(|wave| wave.registers.clone());
            let held: Vec<_> = held.filter(|(name, _)| general(name)).collect();
            expect_each(
                "the held waves' registers",
                &held,
                first.get_or_insert_with(|| held.clone()).clone(),
            );
        }
        Ok(())
    })
}

fn watchpoint(context: &Context) -> Outcome {
    let (job, mut probe) = prepare(context, "grid-sync")?;
    probe.with_dbgapi(|process| Ok(needs_watchpoints(process, 1)))??;
    let gpu = job.launches()[0].module().gpu();
    // The last wave's first slot, which the first workgroup's second wave reads.
    let slot = job
        .buffer(gpu.index(), "slots")
        .map_or(0, |slots| slots.address())
        + u64::from(4 * 3 * context.lanes()?);
    probe.watch(slot, 4, WatchKind::ALL)?;
    let running = set_up(job.start())?;
    for (access, group, passed) in [("store", 1, false), ("load", 0, true)] {
        let wave = probe.wait_for(1, context.patience)?.remove(0);
        let observed = (wave.reason(), wave.workgroup(), wave.wave());
        expect_eq(
            format_args!("the stop for the {access}"),
            observed,
            (Reason::Watchpoint, Some([group, 0, 0]), Some(1)),
        );
        let arrived = job.arrived().len() == 2;
        expect_eq(
            format_args!("the sync is over at the {access}"),
            if passed {
                arrived
            } else {
                !job.passed().is_empty()
            },
            passed,
        );
        wave.resume()?;
    }
    context.verify(&job, &running)?;
    Ok(probe.detach()?)
}
