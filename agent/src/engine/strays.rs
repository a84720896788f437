//! Waves that a failed call has left stopped without our knowledge.
//!
//! Detaching resumes a wave from wherever its pc is. One that has run a breakpoint's trap, and has
//! not been put back, would skip an instruction; one that has faulted would stay halted for ever.

use super::Engine;
use super::events::fault;
use crate::dbgapi::{StopReasons, WaveId, WaveState};
use crate::{Error, Result};

impl Engine {
    /// Makes every wave that is still stopped fit to be resumed by the detach, or fails.
    pub(super) fn mend_strays(&mut self) -> Result<()> {
        for wave in self.suspend_all()? {
            if self.process.wave_state(wave)? == WaveState::STOP {
                self.mend(wave)?;
            }
        }
        Ok(())
    }

    fn mend(&self, wave: WaveId) -> Result<()> {
        let reasons = self.process.wave_stop_reason(wave)?;
        if let Some((reason, _)) = fault(reasons) {
            return Err(Error::failed(format!(
                "{wave:?} has faulted ({reason}), and the runtime cannot be told"
            )));
        }
        if !reasons.intersects(StopReasons::BREAKPOINT) {
            return Ok(());
        }
        let pc = self.process.wave_pc(wave)?;
        let architecture = self.process.wave_architecture(wave)?;
        let trap = pc.wrapping_sub(self.process.breakpoint_pc_adjust(architecture)?);
        match self.patches.known(trap) {
            Some(patch) if patch.replaces_nop() => Ok(()),
            Some(_) if self.patches.known(pc).is_some() => Err(Error::failed(format!(
                "it is not known which of two adjacent breakpoints {wave:?} has stopped at"
            ))),
            Some(_) => self.set_pc(wave, trap),
            None => Ok(()),
        }
    }
}
