//! Reading all waves in one suspension, and making a [`Dump`] of them.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;

use crate::code::SourceLine;
use crate::diagnose::Masks;
use crate::engine::{Depth, Reading};
use crate::model::dispatch::Dispatch;
use crate::model::dump::{Dump, Instruction, Spot, Trigger, Wave};
use crate::model::hex::Hex;
use crate::model::outcome::{Evidence, Verdict, VerdictKind};
use crate::model::stop::Stop;
use crate::model::survey::Survey;
use crate::{Agent, Link, Show};
use crate::{Error, Result};

/// How many waves the agent may be ahead of whoever writes them out.
const READ_AHEAD: usize = 64;
/// How many spots get their code, and how many instructions on each side of the pc.
const MOST_DISASSEMBLED: usize = 64;
const REACH: usize = 4;

static CU_MASKS: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Notes that the program has confined a queue to this many compute units.
pub fn note_cu_mask(size: u64) {
    let mut sizes = CU_MASKS.lock().unwrap_or_else(PoisonError::into_inner);
    if !sizes.contains(&size) {
        sizes.push(size);
    }
}

pub(super) fn cu_masks() -> Masks {
    let sizes = CU_MASKS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    let is_set = |name| std::env::var_os(name).is_some_and(|mask| !mask.is_empty());
    Masks {
        unknown: is_set("HSA_CU_MASK") || (sizes.is_empty() && is_set("ROC_GLOBAL_CU_MASK")),
        sizes,
    }
}

/// Hands each wave to `take` on this thread, while the agent reads the next.
pub(super) fn survey(
    probe: &Agent,
    show: Show,
    depth: (Depth, bool),
    take: impl FnMut(Reading),
) -> Result<Survey> {
    let (sender, readings) = crossbeam_channel::bounded(READ_AHEAD);
    let link = Link::clone(probe);
    let read = move || link.survey(show, depth, sender);
    let thread = std::thread::Builder::new()
        .name("waveprobe-dump".into())
        .spawn(read);
    let thread =
        thread.map_err(|error| Error::environment(format!("cannot start a dump: {error}")))?;
    readings.into_iter().for_each(take);
    thread
        .join()
        .unwrap_or_else(|_| Err(Error::failed("the dump's thread panicked")))
}

/// Reads what every wave waits for, and records nothing.
pub(super) fn glance(probe: &Agent) -> Result<Survey> {
    survey(probe, Show::default(), (Depth::Faults, true), drop)
}

/// How long ago this process was started.
pub(super) fn process_age() -> Option<Duration> {
    /// The place of `starttime` among the fields after the name.
    const STARTED: usize = 19;
    /// `USER_HZ`, which is part of the kernel's ABI.
    const TICKS: f64 = 100.0;
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit_once(") ")?.1.split(' ').nth(STARTED)?;
    let started = ticks.parse::<f64>().ok()? / TICKS;
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    Duration::try_from(now)
        .ok()?
        .checked_sub(Duration::try_from_secs_f64(started).ok()?)
}

/// Groups a survey's waves, which `order` lists as they were handed over.
pub(super) fn dump(
    probe: &Agent,
    survey: &Survey,
    order: &[bool],
    trigger: Trigger,
    verdict: Verdict,
) -> Result<Dump> {
    let sample = &survey.sample;
    let (mut running, mut held) = (sample.running.iter(), sample.held.iter());
    let next =
        |&is_held: &bool| Some((if is_held { held.next() } else { running.next() }?, is_held));
    let stops: Vec<(&Stop, bool)> = order.iter().filter_map(next).collect();

    let key = |stop: &Stop| (stop.position(), stop.reason);
    let mut groups: IndexMap<_, (&Stop, usize)> = IndexMap::new();
    for (stop, _) in &stops {
        groups.entry(key(stop)).or_insert((stop, 0)).1 += 1;
    }
    groups.sort_by_cached_key(|_, (stop, count)| (!stop.reason.is_fault(), Reverse(*count)));

    let pcs = groups
        .values()
        .take(MOST_DISASSEMBLED)
        .map(|group| group.0.pc.0);
    let mut code = probe.code_around(pcs.collect(), REACH)?.into_iter();
    let spot = |&(stop, _): &(&Stop, usize)| {
        let mut last = None;
        let instruction = |(address, text, line): (u64, _, Option<SourceLine>)| Instruction {
            address: Hex(address),
            text,
            source: line
                .filter(|line| last.replace(line.clone()).as_ref() != Some(line))
                .map(quote),
        };
        Spot {
            location: stop.location.clone(),
            reason: stop.reason,
            pc: stop.pc,
            place: stop.place,
            source: stop.source.clone(),
            frames: stop.frames.clone(),
            frames_incomplete: stop.frames_incomplete.clone(),
            exceptions: stop.exceptions.clone(),
            values: stop.values.clone(),
            unavailable: stop.unavailable.clone(),
            code: code.next().into_iter().flatten().map(instruction).collect(),
        }
    };
    let wave = |&(stop, held): &(&Stop, bool)| Wave {
        gpu: stop.gpu,
        dispatch: stop.dispatch,
        workgroup: stop.workgroup,
        wave: stop.wave,
        spot: groups.get_index_of(&key(stop)).unwrap_or_default(),
        exec: stop.exec,
        held,
    };
    Ok(Dump {
        trigger,
        verdict,
        dispatches: sample
            .dispatches
            .iter()
            .map(|each| Dispatch::clone(each))
            .collect(),
        spots: groups.values().map(spot).collect(),
        waves: stops.iter().map(wave).collect(),
    })
}

/// `file:line`, and the line's text if the file is here.
fn quote(line: SourceLine) -> String {
    const LARGEST_SOURCE: u64 = 16 << 20;
    const LONGEST_LINE: usize = 160;
    let text = || {
        // Opening a pipe would block.
        std::fs::metadata(&line.file)
            .ok()
            .filter(|file| file.is_file())?;
        let lines = BufReader::new(File::open(&line.file).ok()?.take(LARGEST_SOURCE)).split(b'\n');
        let text = lines
            .map_while(Result::ok)
            .nth(line.line.checked_sub(1)? as usize)?;
        let text = String::from_utf8_lossy(&text);
        Some(text.trim().chars().take(LONGEST_LINE).collect::<String>())
    };
    text().map_or_else(|| line.to_string(), |text| format!("{line}  {text}"))
}

/// The verdict on a process that has no waves.
pub(super) fn host_blocked() -> Verdict {
    let summary = "no GPU has a wave, so whatever holds the program up is on the host";
    Verdict {
        evidence: vec![Evidence::remark("no waves on any GPU".into())],
        ..Verdict::new(VerdictKind::HostBlocked, summary, Vec::new())
    }
}
