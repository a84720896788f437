//! One launch under one condition.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::condition::{At, Condition, Hold, How};
use super::grids::{Flight, Gate, Grids, Record, Script};
use crate::Probe;
use crate::agent::Breakpoint;
use crate::dbgapi::journal::now_ns;
use crate::measure::Method;
use crate::measure::clock::Clocks;
use crate::measure::rig::{self, PATIENCE, Rig};
use crate::model::stop::Place;
use crate::{Error, Result};

/// A wave that has counted itself in may still be a few instructions short of the barrier.
const ATTEMPTS_INSIDE: usize = 16;

/// A hold as it came about, on the host's clock.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pause {
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
    pub(super) waves: usize,
    /// The waves that had left the barrier by its end.
    pub(super) released: usize,
}

/// A launch that has ended.
pub(super) struct Run {
    /// Every wave's, grid by grid, on the host's clock.
    pub(super) records: Vec<Record>,
    pub(super) pause: Option<Pause>,
    pub(super) suspends: u64,
    pub(super) clock_error_ns: u64,
}

impl Run {
    pub(super) fn first(&self, stamp: fn(&Record) -> u64) -> u64 {
        self.records.iter().map(stamp).min().unwrap_or(0)
    }

    pub(super) fn last(&self, stamp: fn(&Record) -> u64) -> u64 {
        self.records.iter().map(stamp).max().unwrap_or(0)
    }
}

pub(super) struct Bench<'a> {
    pub(super) rig: Rig,
    pub(super) clocks: Clocks,
    pub(super) method: &'a Method,
    pub(super) period: Duration,
    /// Attached for every condition but [`How::None`].
    pub(super) probe: Option<Probe>,
    /// A small grid, for warming a new probe up.
    pub(super) primer: Arc<Grids>,
    /// Whether dbgapi saw the last launch's waves.
    pub(super) stale_waves: bool,
    pub(super) launches: u64,
    /// Those in which a GPU's stamps put a release before an arrival.
    pub(super) launches_out_of_order: u64,
}

/// Attaches, and patches every site before any wave runs. A script decides who reaches them.
///
/// A probe's first stop loads the disassembler and the line table, so `primer` pays for that.
pub(in crate::measure) fn attach(primer: &Arc<Grids>) -> Result<Probe> {
    let mut probe = Probe::attach()?;
    probe.set(Breakpoint::at("before")?)?;
    probe.set(Breakpoint::at("after")?)?;
    probe.set(Breakpoint::at("pass")?.passing())?;
    let script = Script {
        at_pass: 1,
        ..Script::default()
    };
    primer.start(script)?.land()?;
    rig::drain(&mut probe)?;
    Ok(probe)
}

impl Bench<'_> {
    pub(super) fn probe(&mut self) -> Result<&mut Probe> {
        let probe = self.probe.take().map_or_else(|| attach(&self.primer), Ok)?;
        Ok(self.probe.insert(probe))
    }

    pub(super) fn detach(&mut self) -> Result<()> {
        self.probe.take().map_or(Ok(()), Probe::detach)
    }

    pub(super) fn forget_waves(&mut self) -> Result<()> {
        let stale = std::mem::take(&mut self.stale_waves);
        self.probe
            .iter()
            .filter(|_| stale)
            .try_for_each(rig::forget_waves)
    }

    /// Runs the kernel for `repeats` passes and one.
    pub(super) fn launch(
        &mut self,
        grids: &Arc<Grids>,
        condition: Condition,
        repeats: u32,
    ) -> Result<Run> {
        let (how, shape) = (condition.how, grids.shape);
        match how {
            How::None => self.detach()?,
            _ => drop(self.probe()?),
        }
        self.forget_waves()?;
        let mut script = Script {
            repeats,
            ..Script::default()
        };
        match (
            how,
            condition.hold.map(|hold| (hold.at, hold.held.count(shape))),
        ) {
            (_, Some((At::Inside, _))) => script.gate = Gate::Last,
            (How::Queue, Some((At::Before, count))) => script.gate = Gate::Before(count),
            (How::Queue, Some((At::After, count))) => script.gate = Gate::After(count),
            (_, Some((At::Before, count))) => script.at_before = count,
            (_, Some((At::After, count))) => script.at_after = count,
            (How::Breakpoint, None) => script.at_pass = shape.all_waves(),
            (_, None) => {}
        }

        let before = self.rig.tap.counters();
        let flight = grids.start(script)?;
        flight.await_gates()?;
        let pause = match (how, condition.hold) {
            (How::Queue, Some(hold)) => Some(self.hold_queue(grids, hold)?),
            (_, Some(hold)) if hold.at == At::Inside => Some(self.hold_inside(grids, hold)?),
            (_, Some(hold)) => Some(self.hold_at_site(grids, hold)?),
            (How::Periodic, None) => self.suspend_periodically(&flight).map(|()| None)?,
            (_, None) => None,
        };
        let records = flight.land()?;
        if let Some(probe) = &mut self.probe {
            let (hits, expected) = (rig::drain(probe)?, script.at_pass * (repeats as usize + 1));
            if hits != expected {
                return Err(Error::failed(format!(
                    "{hits} breakpoint hits were reported, of {expected}"
                )));
            }
        }
        let suspends = self.rig.tap.counters().since(&before).suspends;
        self.stale_waves = suspends > 0;
        self.align(records, pause, suspends)
    }

    fn align(
        &mut self,
        grids: Vec<Vec<Record>>,
        pause: Option<Pause>,
        suspends: u64,
    ) -> Result<Run> {
        let instant = pause.map_or_else(now_ns, |pause| pause.end_ns);
        let bracket = self.clocks.end_trial()?;
        let out_of_order = |records: &Vec<Record>| {
            records.iter().map(|it| it.release).min() < records.iter().map(|it| it.arrival).max()
        };
        self.launches += 1;
        self.launches_out_of_order += u64::from(grids.iter().any(out_of_order));
        let mut run = Run {
            records: Vec::new(),
            pause,
            suspends,
            clock_error_ns: 0,
        };
        for (rank, records) in grids.into_iter().enumerate() {
            let clock = bracket.alignment(rank, instant);
            let aligned = records
                .into_iter()
                .map(|it| it.map(|ticks| clock.host_ns(ticks)));
            run.records.extend(aligned);
            run.clock_error_ns = run.clock_error_ns.max(clock.error_ns);
        }
        Ok(run)
    }

    fn hold_at_site(&mut self, grids: &Grids, hold: Hold) -> Result<Pause> {
        let method = self.method;
        let probe = self.probe()?;
        let waves = probe.wait_for(hold.held.count(grids.shape), PATIENCE)?;
        let pause = pause(grids, hold, waves.len(), method)?;
        probe.resume(waves).map(|()| pause)
    }

    /// The last wave of each grid is never held: it keeps the others inside until they are stopped.
    fn hold_inside(&mut self, grids: &Arc<Grids>, hold: Hold) -> Result<Pause> {
        let (method, link) = (self.method, self.probe()?.link());
        let (count, each) = (hold.held.count(grids.shape), grids.shape.waves as usize);
        for _ in 0..ATTEMPTS_INSIDE {
            let shared = Arc::clone(grids);
            let wanted = grids.choosing(move |wave| wave < count && wave % each != each - 1);
            let (waves, inside) = link.stop_where(wanted, move |stops| {
                let inside = stops.iter().all(|(_, stop)| stop.place() != Place::Outside);
                if inside {
                    shared.open_gates()?;
                }
                Ok((
                    stops.into_iter().map(|(wave, _)| wave).collect::<Vec<_>>(),
                    inside,
                ))
            })?;
            let paused = inside.then(|| pause(grids, hold, waves.len(), method));
            link.release(waves)?;
            if let Some(paused) = paused {
                return paused;
            }
        }
        Err(Error::failed(
            "waves that had counted themselves in never entered the barrier",
        ))
    }

    fn hold_queue(&mut self, grids: &Arc<Grids>, hold: Hold) -> Result<Pause> {
        let (method, grids) = (self.method.clone(), Arc::clone(grids));
        self.probe()?.link().suspend(move |_, waves| {
            grids.open_gates()?;
            pause(&grids, hold, waves.len(), &method)
        })
    }

    fn suspend_periodically(&mut self, flight: &Flight) -> Result<()> {
        let (period, method, link) = (self.period, self.method, self.probe()?.link());
        let start = std::time::Instant::now();
        while flight.running.done().recv_timeout(period) == Err(RecvTimeoutError::Timeout)
            && !method.interrupt.is_set()
            && start.elapsed() < PATIENCE
        {
            link.blink()?;
        }
        Ok(())
    }
}

/// Waits out a hold of `waves`, which begins now.
fn pause(grids: &Grids, hold: Hold, waves: usize, method: &Method) -> Result<Pause> {
    let start_ns = now_ns();
    method.interrupt.sleep(hold.time);
    let released = grids.released()?;
    let end_ns = now_ns();
    method.interrupt.sleep(method.injected_delay);
    Ok(Pause {
        start_ns,
        end_ns,
        waves,
        released,
    })
}
