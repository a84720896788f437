//! Three clients that do the same work: stop every wave; read its workgroup, number, pc, `exec`
//! and one vector register; and resume it.

use std::sync::Arc;
use std::time::Duration;

use super::resident::Grids;
use crate::Probe;
use crate::agent::Show;
use crate::dbgapi::journal::{self, now_ns};
use crate::dbgapi::{Exceptions, Process, Progress, RegisterId, ResumeMode, WaveId};
use crate::measure::Interrupt;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Client {
    /// waveprobe's agent
    Batched,
    /// The fewest dbgapi calls that can do it, with no forward progress
    Bare,
    /// The same calls in normal progress mode
    Naive,
}

impl Client {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Batched => "batched",
            Self::Bare => "bare",
            Self::Naive => "naive",
        }
    }
}

/// What is read of one wave.
struct Seen {
    workgroup: u32,
    wave: u32,
    pc: u64,
    lanes: Vec<u32>,
}

/// One cycle, on the host's clock.
pub(in crate::measure) struct Cycle {
    pub(in crate::measure) start_ns: u64,
    /// When the last wave had been read, and none had run again.
    pub(super) read_ns: u64,
    pub(in crate::measure) end_ns: u64,
    seen: Vec<Seen>,
}

impl Cycle {
    pub(super) fn waves(&self) -> usize {
        self.seen.len()
    }
}

/// What a cycle is to do.
#[derive(Clone)]
pub(in crate::measure) struct Work {
    grids: Arc<Grids>,
    show: Show,
    register: (RegisterId, usize),
    delay: Duration,
    interrupt: Interrupt,
}

impl Work {
    /// The grids must be running. As a real client would, this looks the register up only once.
    pub(in crate::measure) fn new(
        probe: &Probe,
        grids: &Arc<Grids>,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let name = grids.register.clone();
        let register = probe.link().suspend(move |process, waves| {
            let registers = waves.first().map(|&wave| process.wave_registers(wave));
            for id in registers.transpose()?.into_iter().flatten() {
                if process.register_name(id)? == name {
                    return Ok((id, process.register_size(id)? / 4));
                }
            }
            Err(Error::failed(format!("dbgapi lists no wave with {name}")))
        })?;
        Ok(Self {
            show: grids.register.parse()?,
            grids: Arc::clone(grids),
            register,
            delay: Duration::ZERO,
            interrupt,
        })
    }

    /// The same work, with a pause while the waves are stopped.
    pub(super) fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Runs a cycle. Unless it is `journalled`, the bare client's calls go straight to dbgapi.
    pub(in crate::measure) fn cycle(
        &self,
        probe: &Probe,
        client: Client,
        journalled: bool,
    ) -> Result<Cycle> {
        let work = self.clone();
        let progress = match client {
            Client::Batched => return work.batched(probe),
            Client::Bare => Progress::NO_FORWARD,
            Client::Naive => Progress::NORMAL,
        };
        let is_muted = matches!(client, Client::Bare) && !journalled;
        probe.link().as_bare_client(move |process| match is_muted {
            true => journal::muted(|| work.stop_read_resume(process, progress)),
            false => work.stop_read_resume(process, progress),
        })
    }

    /// Every wave is stopped now, so a watcher's answer marks its first instructions afterwards.
    fn while_stopped(&self) -> Result<u64> {
        self.interrupt.sleep(self.delay);
        self.grids.ask().map(|()| now_ns())
    }

    /// What `Probe::snapshot` does, timed from the caller's thread.
    fn batched(self, probe: &Probe) -> Result<Cycle> {
        let (register, show) = (self.grids.register.clone(), self.show.clone());
        let start_ns = now_ns();
        let (sample, read_ns) = probe
            .link()
            .sample_then(show, move |sample| Ok((sample, self.while_stopped()?)))?;
        let end_ns = now_ns();
        let seen = sample.running.iter().filter_map(|stop| {
            Some(Seen {
                workgroup: stop.workgroup()?[0],
                wave: stop.wave()?,
                pc: stop.pc(),
                lanes: stop.vector(&register)?.to_vec(),
            })
        });
        Ok(Cycle {
            start_ns,
            read_ns,
            end_ns,
            seen: seen.collect(),
        })
    }

    fn stop_read_resume(&self, process: &Process, progress: Progress) -> Result<Cycle> {
        let hurry_if_interrupted = || match self.interrupt.is_set() {
            true => process.set_progress(Progress::NO_FORWARD),
            false => Ok(()),
        };
        let start_ns = now_ns();
        process.set_progress(progress)?;
        let waves = process.waves()?;
        for &wave in &waves {
            hurry_if_interrupted()?;
            process.stop(wave)?;
        }
        while process.skip_event()? {}
        let notifier = process.notifier()?;
        while rustix::io::read(notifier, &mut [0; 4096]).is_ok_and(|count| count > 0) {}
        let mut seen = Vec::with_capacity(waves.len());
        for &wave in &waves {
            hurry_if_interrupted()?;
            seen.push(self.read(process, wave)?);
        }
        let read_ns = self.while_stopped()?;
        for &wave in &waves {
            hurry_if_interrupted()?;
            process.resume(wave, ResumeMode::NORMAL, Exceptions::NONE)?;
        }
        process.set_progress(Progress::NORMAL)?;
        Ok(Cycle {
            start_ns,
            read_ns,
            end_ns: now_ns(),
            seen,
        })
    }

    fn read(&self, process: &Process, wave: WaveId) -> Result<Seen> {
        let (register, words) = self.register;
        let mut lanes = vec![0; words];
        std::hint::black_box(process.wave_exec_mask(wave)?);
        process.read_register(wave, register, 0, bytemuck::cast_slice_mut(&mut lanes))?;
        Ok(Seen {
            workgroup: process.wave_workgroup_coord(wave)?[0],
            wave: process.wave_wave_number_in_workgroup(wave)?,
            pc: process.wave_pc(wave)?,
            lanes,
        })
    }

    /// Checks that the client read every lane of every wave rightly, and waits for the waves to
    /// run again. Returns the watchers' first readings of the clock, for each GPU.
    pub(in crate::measure) fn verify(
        &self,
        client: Client,
        cycle: &Cycle,
    ) -> Result<Vec<Vec<u64>>> {
        let wrong = |what| {
            Err(Error::failed(format!(
                "the {} client read {what}",
                client.name()
            )))
        };
        let expected = self.grids.shape.all_waves();
        if cycle.seen.len() != expected {
            return wrong(format!(
                "{} waves, and {expected} are resident",
                cycle.seen.len()
            ));
        }
        for Seen {
            workgroup,
            wave,
            pc,
            lanes,
        } in &cycle.seen
        {
            let first = self.grids.value_of(*workgroup, *wave);
            if lanes.iter().zip(first..).any(|(&read, held)| read != held) {
                return wrong(format!(
                    "{lanes:?} from {} of workgroup {workgroup}, wave {wave} at {pc:#x}, which counts up from {first}",
                    self.grids.register
                ));
            }
        }
        self.grids.answers()
    }
}
