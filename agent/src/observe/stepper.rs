//! `--step`, `--step-lines` and `--lock`.

use std::time::{Duration, Instant};

use crate::Result;
use crate::dbgapi::{WaveCreation, WaveId};
use crate::{Agent, StepSize, StoppedWave};

/// How long a step under lock may take. One into a barrier never ends while the others are held.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Steps the first wave that it is offered.
pub(super) struct Stepper {
    size: StepSize,
    remaining: u32,
    wants_lock: bool,
    wave: Option<WaveId>,
    lock: Option<Lock>,
}

struct Lock {
    /// Stopped by the lock itself.
    halted: Vec<StoppedWave>,
    /// Stopped by a breakpoint, and still to be treated as such.
    reported: Vec<StoppedWave>,
    until: Instant,
}

impl Stepper {
    pub(super) fn new(size: StepSize, count: u32, wants_lock: bool) -> Self {
        Self {
            size,
            remaining: count,
            wants_lock,
            wave: None,
            lock: None,
        }
    }

    pub(super) fn is_locking(&self) -> bool {
        self.lock.is_some()
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.lock.as_ref().map(|lock| lock.until)
    }

    /// Takes a stopped wave, and returns the waves that stepping has no more use for.
    pub(super) fn offer(&mut self, probe: &Agent, wave: StoppedWave) -> Result<Vec<StoppedWave>> {
        if *self.wave.get_or_insert(wave.id()) != wave.id() {
            let Some(lock) = &mut self.lock else {
                return Ok(vec![wave]);
            };
            lock.reported.push(wave);
            return Ok(Vec::new());
        }
        if self.remaining == 0 {
            let mut waves = self.unlock(probe)?;
            waves.push(wave);
            return Ok(waves);
        }
        self.remaining -= 1;
        if std::mem::take(&mut self.wants_lock) {
            probe.set_wave_creation(WaveCreation::STOP)?;
            self.lock = Some(Lock {
                halted: probe.stop(None)?,
                reported: Vec::new(),
                until: Instant::now(),
            });
        }
        wave.start_step(self.size)?;
        if let Some(lock) = &mut self.lock {
            lock.until = Instant::now() + LOCK_PATIENCE;
        }
        Ok(Vec::new())
    }

    /// Ends the lock, if there is one, and returns the waves that breakpoints stopped meanwhile.
    pub(super) fn unlock(&mut self, probe: &Agent) -> Result<Vec<StoppedWave>> {
        let Some(lock) = self.lock.take() else {
            return Ok(Vec::new());
        };
        probe.set_wave_creation(WaveCreation::NORMAL)?;
        probe.resume(lock.halted)?;
        Ok(lock.reported)
    }

    /// Whether the wave under step is in a barrier now, where it waits for the locked ones.
    /// If it is not, a line is just taking long, and it gets more time.
    pub(super) fn is_stuck(&mut self, probe: &Agent) -> Result<bool> {
        let sample = probe.sample(&crate::Show::default())?;
        if let Some(lock) = &mut self.lock {
            lock.until = Instant::now() + LOCK_PATIENCE;
        }
        Ok(sample
            .running
            .iter()
            .any(|stop| stop.place != crate::Place::Outside))
    }
}
