//! Leaving the process as it was found.

use super::Engine;
use super::control::{Goal, Tracked};
use crate::Result;
use crate::dbgapi::{Progress, WaveCreation};

impl Engine {
    /// Restores the code, resumes the waves and detaches.
    ///
    /// Every step is tried even if an earlier one failed, and the first failure is returned.
    pub(crate) fn detach(mut self) -> Result<()> {
        if self.process.dumped.is_some() {
            return Ok(self.process.detach()?);
        }
        let frozen = self
            .process
            .set_progress(Progress::NO_FORWARD)
            .map_err(Into::into);
        (self.hold_workgroup, self.hold_at_watchpoints) = (None, false);
        self.hold_at_traps = false;
        self.show = crate::Show::default();
        // In this order: with the queues suspended and nothing left to stop at, no further wave can
        // trap, and those that have are put back on their instruction.
        let steps = [
            frozen,
            self.disarm(),
            self.suspend_all().map(drop),
            self.serve_events(),
            self.resume_everything(),
            match self.broken {
                Some(_) => self.mend_strays(),
                None => Ok(()),
            },
            self.process
                .set_wave_creation(WaveCreation::NORMAL)
                .map_err(Into::into),
        ];
        let undone: Result<()> = steps.into_iter().collect();
        let undone = undone.inspect_err(crate::stranded::note);
        // This resumes the queues. It is FATAL if a wave has stopped since events were served.
        undone.and(self.process.detach().map_err(Into::into))
    }

    /// Removes every breakpoint and watchpoint.
    pub(crate) fn disarm(&mut self) -> Result<()> {
        self.pending.forget();
        self.retired.clear();
        self.unpatch_all()?;
        let watchpoints: Vec<_> = self.watchpoints.keys().copied().collect();
        watchpoints
            .into_iter()
            .try_for_each(|watchpoint| self.unwatch(watchpoint))
    }

    fn resume_everything(&mut self) -> Result<()> {
        let stepping = self
            .waves
            .iter()
            .filter(|(_, tracked)| matches!(tracked, Tracked::Stepping(_)));
        let moving = stepping
            .map(|(wave, _)| *wave)
            .chain(self.deferred.iter().map(|entry| entry.0));
        let mut result = self.halt(moving.collect()).map(drop);
        // A halt that has failed leaves them marked.
        self.halting.clear();
        for wave in self.waves.keys().copied().collect::<Vec<_>>() {
            result = result.and(self.resume(wave, Goal::Run));
        }
        result
    }
}
