//! Three clients that do the same work: stop every wave; read its workgroup, number, pc, `exec`
//! and one vector register; and resume it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Interrupt;
use crate::dbgapi::journal::{self, now_ns};
use crate::dbgapi::{CallResult, Exceptions, Process, Progress, RegisterId, ResumeMode, WaveId};
use crate::{Error, Link, Result, Show};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
pub enum Client {
    /// waveprobe's agent
    Batched,
    /// The fewest dbgapi calls that can do it, with no forward progress
    Bare,
    /// The same calls in normal progress mode
    Naive,
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::Batched => "batched",
            Self::Bare => "bare",
            Self::Naive => "naive",
        }
    }
}

/// What is read of one wave.
pub struct Seen {
    pub workgroup: u32,
    pub wave: u32,
    pub pc: u64,
    pub lanes: Vec<u32>,
}

/// One cycle, on the host's clock.
pub struct Cycle {
    pub start_ns: u64,
    /// When the last wave had been read, and none had run again.
    pub read_ns: u64,
    pub end_ns: u64,
    pub seen: Vec<Seen>,
}

/// What a cycle is to do.
#[derive(Clone)]
pub struct Work {
    name: Arc<str>,
    show: Show,
    register: (RegisterId, usize),
    delay: Duration,
    interrupt: Interrupt,
}

/// In normal progress, a wave may end between any two calls.
fn unless_exited<T>(answer: CallResult<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.wave_exited() => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

impl Work {
    /// Waves must be resident. As a real client would, this looks the register up only once.
    pub fn new(link: &Link, register: &str, interrupt: Interrupt) -> Result<Self> {
        let name = register.to_owned();
        let found = link.suspend(move |process, waves| {
            let registers = waves.first().map(|&wave| process.wave_registers(wave));
            for id in registers.transpose()?.into_iter().flatten() {
                if process.register_name(id)? == name {
                    return Ok((id, process.register_size(id)? / 4));
                }
            }
            Err(Error::failed(format!("dbgapi lists no wave with {name}")))
        })?;
        Ok(Self {
            name: register.into(),
            show: register.parse()?,
            register: found,
            delay: Duration::ZERO,
            interrupt,
        })
    }

    /// The same work, with a pause while the waves are stopped.
    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Runs a cycle, and calls `while_stopped` when every wave has been read. Unless it is
    /// `journalled`, the bare client's calls go straight to dbgapi.
    pub fn cycle(
        &self,
        link: &Link,
        client: Client,
        journalled: bool,
        while_stopped: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Cycle> {
        let (work, delay, interrupt) = (self.clone(), self.delay, self.interrupt.clone());
        let pause = move || {
            interrupt.sleep(delay);
            while_stopped().map(|()| now_ns())
        };
        let progress = match client {
            Client::Batched => return work.batched(link, pause),
            Client::Bare => Progress::NO_FORWARD,
            Client::Naive => Progress::NORMAL,
        };
        let is_muted = matches!(client, Client::Bare) && !journalled;
        link.as_bare_client(move |process| match is_muted {
            true => journal::muted(|| work.stop_read_resume(process, progress, pause)),
            false => work.stop_read_resume(process, progress, pause),
        })
    }

    /// What `Probe::snapshot` does, timed from the caller's thread.
    fn batched(
        self,
        link: &Link,
        pause: impl FnOnce() -> Result<u64> + Send + 'static,
    ) -> Result<Cycle> {
        let start_ns = now_ns();
        let (sample, read_ns) = link.sample_then(self.show, |sample| Ok((sample, pause()?)))?;
        let end_ns = now_ns();
        let seen = sample.running.iter().filter_map(|stop| {
            Some(Seen {
                workgroup: stop.workgroup()?[0],
                wave: stop.wave()?,
                pc: stop.pc(),
                lanes: stop.vector(&self.name)?.to_vec(),
            })
        });
        Ok(Cycle {
            start_ns,
            read_ns,
            end_ns,
            seen: seen.collect(),
        })
    }

    fn stop_read_resume(
        &self,
        process: &Process,
        progress: Progress,
        pause: impl FnOnce() -> Result<u64>,
    ) -> Result<Cycle> {
        let hurry_if_interrupted = || match self.interrupt.is_set() {
            true => process.set_progress(Progress::NO_FORWARD),
            false => Ok(()),
        };
        let start_ns = now_ns();
        process.set_progress(progress)?;
        let waves = process.waves()?;
        for &wave in &waves {
            hurry_if_interrupted()?;
            unless_exited(process.stop(wave))?;
        }
        while process.skip_event()? {}
        let notifier = process.notifier()?;
        while rustix::io::read(notifier, &mut [0; 4096]).is_ok_and(|count| count > 0) {}
        let mut seen = Vec::with_capacity(waves.len());
        for &wave in &waves {
            hurry_if_interrupted()?;
            seen.extend(unless_exited(self.read(process, wave))?);
        }
        let read_ns = pause()?;
        for &wave in &waves {
            hurry_if_interrupted()?;
            unless_exited(process.resume(wave, ResumeMode::NORMAL, Exceptions::NONE))?;
        }
        process.set_progress(Progress::NORMAL)?;
        Ok(Cycle {
            start_ns,
            read_ns,
            end_ns: now_ns(),
            seen,
        })
    }

    fn read(&self, process: &Process, wave: WaveId) -> CallResult<Seen> {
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
}
