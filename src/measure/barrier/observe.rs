//! Tests the software GPU's assumptions on whatever GPU is there, from dbgapi's answers alone.
//!
//! These launches look at waves, so they give no samples.

use std::sync::Arc;
use std::time::Duration;

use super::condition::{At, Condition, Held, Hold, How};
use super::disturb::Bench;
use super::grids::{Gate, Grids, Script};
use crate::Result;
use crate::agent::Link;
use crate::dbgapi::WaveId;
use crate::launch::Module;
use crate::measure::rig::Shape;
use crate::measure::sweep::{between, nanoseconds};
use crate::model::dispatch::Mechanism;
use crate::model::measure::{Clock, GwsPolicy, HaltedArrival, Observation};
use crate::model::stop::{Place, Stop};
use crate::report::units;

const TRIALS: u32 = 3;
/// The queue runs for this long between two looks at a wave.
const GLANCE: Duration = Duration::from_millis(3);
/// A wave that is found in a barrier this many times running is waiting there, not passing.
const LOOKS: (usize, usize) = (3, 100);
/// The others get this long to leave before anything suspends their queue again.
const UNWATCHED: Duration = Duration::from_millis(20);

fn observation(
    name: &str,
    assumed: &str,
    observed: impl Into<String>,
    agrees: Option<bool>,
) -> Observation {
    Observation {
        name: name.into(),
        assumed: assumed.into(),
        observed: observed.into(),
        agrees,
    }
}

/// Stops wave `number` once it is waiting in a place of this kind. `None` if it ends or never waits.
fn catch(
    link: &Link,
    grids: &Arc<Grids>,
    number: usize,
    waits: fn(Place) -> bool,
) -> Result<Option<(WaveId, Stop)>> {
    let mut running = 0;
    for _ in 0..LOOKS.1 {
        let stops = link.stop_where(grids.choosing(move |wave| wave == number), Ok)?;
        let Some((wave, stop)) = stops.into_iter().next() else {
            break;
        };
        running = if waits(stop.place()) { running + 1 } else { 0 };
        if running == LOOKS.0 {
            return Ok(Some((wave, stop)));
        }
        link.release(vec![wave])?;
        std::thread::sleep(GLANCE);
    }
    Ok(None)
}

/// What came of letting the last wave arrive while the first was halted in the barrier.
struct Outcome {
    halted: Stop,
    /// Where the last wave then waited, if it did.
    last: Option<Stop>,
    released: usize,
}

fn halt_first(
    bench: &mut Bench<'_>,
    grids: &Arc<Grids>,
    waits: fn(Place) -> bool,
) -> Result<Option<Outcome>> {
    let link = bench.probe()?.link();
    let flight = grids.start(Script {
        gate: Gate::Last,
        ..Script::default()
    })?;
    flight.await_gates()?;
    let halted = catch(link, grids, 0, waits)?;
    grids.open_gates()?;
    std::thread::sleep(UNWATCHED);
    let last = catch(link, grids, grids.shape.all_waves() - 1, waits)?;
    let released = grids.released()?;
    let waves = halted.iter().chain(&last).map(|caught| caught.0).collect();
    link.release(waves)?;
    flight.land()?;
    Ok(halted.map(|(_, halted)| Outcome {
        halted,
        last: last.map(|caught| caught.1),
        released,
    }))
}

/// `None` if no wave was seen at the barrier's grid step, as in code that cannot be read.
pub(super) fn halted_arrival(
    bench: &mut Bench<'_>,
    modules: &[Module],
    mechanism: Option<Mechanism>,
) -> Result<Option<HaltedArrival>> {
    let grids = Grids::new(modules, Shape::new(4, 1, 1))?;
    let (mut halted, mut trials_held) = (None, 0);
    for _ in 0..TRIALS {
        match halt_first(bench, &grids, Place::is_grid_step)? {
            Some(outcome) if outcome.released > 0 || outcome.last.is_some() => {
                trials_held += u32::from(outcome.released == 0);
                halted = Some(outcome.halted);
            }
            _ => return Ok(None),
        }
    }
    let policy = match trials_held {
        0 => Some(GwsPolicy::Keep),
        TRIALS => Some(GwsPolicy::Replay),
        _ => None,
    };
    Ok(halted.map(|stop| HaltedArrival {
        holds_barrier: trials_held > 0,
        gws_policy: policy.filter(|_| mechanism == Some(Mechanism::Gws)),
        pc: stop.pc,
        location: stop.location().into(),
        instruction: stop.instruction().map(Into::into),
        place: stop.place(),
        trials: TRIALS,
        trials_held,
    }))
}

pub(super) fn of_arrival(
    arrival: Option<&HaltedArrival>,
    mechanism: Option<Mechanism>,
) -> Vec<Observation> {
    const UNSEEN: &str = "no wave was seen waiting at the barrier's grid step";
    let gws = mechanism == Some(Mechanism::Gws);
    let assumed = match gws {
        true => "a wave that is halted in GWS loses its arrival, and holds the barrier",
        false => "an arrival at the atomic counter outlives halting its wave",
    };
    let observed = arrival.map_or(UNSEEN.into(), |it| {
        format!(
            "it held the barrier in {} of {} trials",
            it.trials_held, it.trials
        )
    });
    let agrees = arrival.map(|it| it.trials_held == if gws { it.trials } else { 0 });
    let mut found = vec![observation("halted-arrival", assumed, observed, agrees)];
    if gws {
        let at = |it: &HaltedArrival| {
            let instruction = it
                .instruction
                .as_deref()
                .unwrap_or("an unknown instruction");
            format!("{instruction}, at {}", it.location)
        };
        found.push(observation(
            "gws-pc",
            "a wave that is saved in GWS has its pc on ds_gws_barrier",
            arrival.map_or(UNSEEN.into(), at),
            arrival.map(|it| it.place == Place::Gws),
        ));
    }
    found
}

pub(super) fn workgroup_barrier(bench: &mut Bench<'_>, modules: &[Module]) -> Result<Observation> {
    let grids = Grids::new(modules, Shape::new(2, 2, 1))?;
    let outcome = halt_first(bench, &grids, Place::is_workgroup_barrier)?;
    let places = outcome.and_then(|outcome| Some((outcome.halted, outcome.last?)));
    let observed = places.as_ref().map_or(
        "no wave was seen waiting at s_barrier".into(),
        |(halted, last)| {
            format!(
                "halted at {}; the other wave waited at {}",
                halted.location(),
                last.location()
            )
        },
    );
    let is_split = modules[0].gpu().architecture()?.generation.splits_barrier();
    Ok(observation(
        "halted-in-workgroup-barrier",
        match is_split {
            true => {
                "a wave that is halted at s_barrier_wait has signalled, and the rest of its workgroup goes on"
            }
            false => "a wave that is halted at s_barrier keeps the rest of its workgroup there",
        },
        observed,
        places.map(|(halted, last)| (halted.pc() == last.pc()) != is_split),
    ))
}

pub(super) fn clock_through_suspend(
    bench: &mut Bench<'_>,
    modules: &[Module],
) -> Result<Observation> {
    let hold = Hold {
        held: Held::All,
        at: At::Before,
        time: UNWATCHED,
    };
    let condition = Condition {
        how: How::Queue,
        hold: Some(hold),
    };
    let run = bench.launch(&Grids::new(modules, Shape::new(1, 1, 1))?, condition, 0)?;
    let counted = between(run.first(|it| it.entry), run.last(|it| it.release));
    let held = nanoseconds(UNWATCHED) as f64;
    Ok(observation(
        "clock-runs-while-suspended",
        "wall_clock64 runs on while a queue is suspended",
        format!(
            "it counted {} around a hold of {}",
            units::time(counted),
            units::time(held)
        ),
        Some(counted >= 0.99 * held),
    ))
}

/// What the whole sweep showed of the clocks.
pub(super) fn of_clocks(bench: &Bench<'_>, clocks: &[Clock]) -> [Observation; 2] {
    let rates = clocks.iter().map(|clock| match clock.reported_khz {
        Some(khz) => format!("{:.1} kHz measured, {khz} reported", clock.measured_khz),
        None => format!("{:.1} kHz measured, none reported", clock.measured_khz),
    });
    let as_reported = |clock: &Clock| clock.reported_khz.map(f64::from) == Some(clock.khz);
    [
        observation(
            "clock-rate",
            "wall_clock64 runs at the rate that HIP reports",
            rates.collect::<Vec<_>>().join("; "),
            Some(clocks.iter().all(as_reported)),
        ),
        observation(
            "one-clock",
            "all compute units of a GPU read one clock",
            format!(
                "a release was stamped before an arrival in {} of {} launches",
                bench.launches_out_of_order, bench.launches
            ),
            (bench.launches > 0).then_some(bench.launches_out_of_order == 0),
        ),
    ]
}
