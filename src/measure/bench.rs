//! What `benches/` times. It is not part of the public interface.
//!
//! Each function sets a GPU up inside [`isolated`](crate::isolated), and gives `body` an operation
//! that returns its own time, so that checking its result is left out.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use rustix::event::{PollFd, PollFlags, poll};

use super::barrier::{disturb, grids};
use super::rig::{self, Rig, Shape};
use super::suspend::clients::Work;
use super::suspend::{Client, VGPRS, resident};
use crate::code::CodeObject;
use crate::dbgapi::{EventKind, Exceptions, Process, Progress, ResumeMode, journal};
use crate::{Error, Options, Probe, Result, Show};

/// An operation, which gives the time that it took.
pub type Timed<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// `options`, with room for `waves`.
pub fn sized(options: Options, waves: u32) -> Options {
    options.cus_wanted(Shape::new(waves, 1, 1).compute_units(VGPRS, 0))
}

fn with_resident(
    waves: u32,
    body: impl FnOnce(&Probe, &Arc<resident::Grids>) -> Result<()>,
) -> Result<()> {
    let modules = resident::compile(&Rig::open(1)?, 1, VGPRS)?;
    let grids = resident::Grids::new(&modules, Shape::new(waves, 1, 1), VGPRS, 0)?;
    let probe = Probe::attach()?;
    let resident = grids.start()?;
    body(&probe, &grids)?;
    resident.finish()?;
    probe.detach()
}

/// A cycle of `measure suspend`, by the client of this name.
pub fn cycle(client: &str, waves: u32, body: impl FnOnce(Timed<'_>)) -> Result<()> {
    let client = Client::from_str(client, false).map_err(Error::input)?;
    with_resident(waves, |probe, grids| {
        let work = Work::new(probe, grids, Default::default())?;
        body(&mut || {
            let cycle = work.cycle(probe, client, false)?;
            work.verify(client, &cycle)?;
            Ok(Duration::from_nanos(cycle.end_ns - cycle.start_ns))
        });
        Ok(())
    })
}

/// A snapshot of the registers in `show`.
pub fn capture(show: &Show, waves: u32, body: impl FnOnce(Timed<'_>)) -> Result<()> {
    with_resident(waves, |probe, _| {
        body(&mut || time(|| probe.snapshot(show)));
        Ok(())
    })
}

/// A launch in which every wave passes a breakpoint `passes` times.
pub fn breakpoints(waves: u32, passes: u32, body: impl FnOnce(Timed<'_>)) -> Result<()> {
    let modules = Rig::open(1)?.compile(4, &[])?;
    let grids = grids::Grids::new(&modules, Shape::new(waves, 4, 1))?;
    let mut probe = disturb::attach(&grids)?;
    let script = grids::Script {
        repeats: passes.saturating_sub(1),
        at_pass: waves as usize,
        ..Default::default()
    };
    body(&mut || {
        let elapsed = time(|| grids.start(script)?.land())?;
        match rig::drain(&mut probe)? {
            hits if hits == (waves * passes) as usize => Ok(elapsed),
            hits => Err(Error::failed(format!("{hits} hits were reported"))),
        }
    });
    probe.detach()
}

/// A launch of one wave that passes a site `passes` times, served by the probe or, if `is_bare`, by
/// the fewest dbgapi calls that read the same of it.
pub fn lone_hits(is_bare: bool, passes: u32, body: impl FnOnce(Timed<'_>)) -> Result<()> {
    if !is_bare {
        return breakpoints(1, passes, body);
    }
    let modules = Rig::open(1)?.compile(4, &[])?;
    let grids = grids::Grids::new(&modules, Shape::new(1, 1, 1))?;
    let probe = disturb::attach(&grids)?;
    let script = grids::Script {
        repeats: passes.saturating_sub(1),
        at_pass: 1,
        ..Default::default()
    };
    body(&mut || {
        let grids = Arc::clone(&grids);
        probe.link().as_bare_client(move |process| {
            time(|| {
                let flight = grids.start(script)?;
                journal::muted(|| serve_hits(process, passes))?;
                flight.land()
            })
        })
    });
    probe.detach()
}

fn serve_hits(process: &Process, mut left: u32) -> Result<()> {
    let notifier = process.notifier()?;
    while left > 0 {
        let mut awaited = [PollFd::new(&notifier, PollFlags::IN)];
        let _ = poll(&mut awaited, None);
        while rustix::io::read(notifier, &mut [0; 4096]).is_ok_and(|count| count > 0) {}
        process.set_progress(Progress::NO_FORWARD)?;
        while let Some(event) = process.next_event()? {
            let kind = event.kind();
            process.event_processed(event)?;
            if let EventKind::WaveStop(wave) = kind {
                black_box((process.wave_stop_reason(wave)?, process.wave_pc(wave)?));
                black_box((
                    process.wave_exec_mask(wave)?,
                    process.wave_workgroup_coord(wave)?,
                ));
                black_box(process.wave_wave_number_in_workgroup(wave)?);
                process.resume(wave, ResumeMode::NORMAL, Exceptions::NONE)?;
                left -= 1;
            }
        }
        process.set_progress(Progress::NORMAL)?;
    }
    Ok(())
}

/// Parsing the barrier kernel's code object, and with `listed` its barriers and lines too.
pub fn parsing(listed: bool, body: impl FnOnce(Timed<'_>)) -> Result<()> {
    let modules = Rig::open(1)?.compile(4, &[])?;
    let parse = || {
        let code = CodeObject::parse(Arc::clone(modules[0].code().bytes()))?;
        Ok((listed.then(|| code.listing(String::new())), code))
    };
    body(&mut || time(parse));
    Ok(())
}

fn time<T>(operation: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    let _result = black_box(operation()?);
    Ok(start.elapsed())
}
