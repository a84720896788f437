//! What a script needs of the engine beyond the probe options.

use std::sync::Arc;

use super::Engine;
use super::control::Tracked;
use crate::code::CodeObject;
use crate::dbgapi::WaveId;
use crate::model::stop::{Reason, Stop};
use crate::{Breakpoint, BreakpointId, Error, Result, Show};

/// The size of a call instruction on every architecture.
const CALL_BYTES: u64 = 4;

impl Engine {
    /// Makes every breakpoint, watchpoint and trap hold its wave.
    pub(crate) fn hold_every_stop(&mut self) -> Result<()> {
        (self.hold_at_watchpoints, self.hold_at_traps) = (true, true);
        self.patches.hold_all();
        Ok(())
    }

    pub(crate) fn has_register(&mut self, name: String) -> Result<bool> {
        self.is_register(&name)
    }

    pub(crate) fn check_breakpoint_of(&mut self, breakpoint: Breakpoint) -> Result<()> {
        self.check_breakpoint(&breakpoint)
    }

    pub(crate) fn has_lines_at(&self, pc: u64) -> Result<bool> {
        Ok(self.objects.locate(pc).is_some_and(|it| it.0.has_lines()))
    }

    /// Where the function's body starts, if `pc` is in its prologue.
    pub(crate) fn body_after(&self, pc: u64) -> Result<Option<u64>> {
        let body = |(code, at): (&Arc<CodeObject>, u64)| Some(pc + (code.body_after(at)? - at));
        Ok(self.objects.locate(pc).and_then(body))
    }

    /// How many frames the function at `pc` has there: its own, and the inlined ones.
    pub(crate) fn inlined_at(&mut self, pc: u64) -> Result<usize> {
        Ok(self.spot(pc).trace.frames.len())
    }

    /// For each held wave, the breakpoints that it stopped for and that are still set.
    pub(crate) fn hits(&self, waves: Vec<WaveId>) -> Result<Vec<Vec<BreakpointId>>> {
        let of = |wave| match self.waves.get(&wave) {
            Some(Tracked::Held(held)) => Vec::from_iter(
                held.hit
                    .iter()
                    .copied()
                    .filter(|&id| self.patches.is_set(id)),
            ),
            _ => Vec::new(),
        };
        Ok(waves.into_iter().map(of).collect())
    }

    /// The breakpoints that would stop a wave which a step has brought to `stop`.
    pub(super) fn hits_after_step(
        &mut self,
        wave: WaveId,
        stop: &mut Stop,
    ) -> Result<Vec<BreakpointId>> {
        let mut hit = Vec::new();
        for (id, breakpoint, _) in self.patches.breakpoints_at(stop.pc.0, wave) {
            let condition = breakpoint.condition.as_ref();
            if stop.exec.0 != 0
                && condition.map_or(Ok(true), |it| self.holds_for(wave, stop, it))?
            {
                hit.push(id);
            }
        }
        Ok(hit)
    }

    /// A held wave as it is now.
    pub(crate) fn reread(&mut self, wave: WaveId, show: Show) -> Result<Stop> {
        self.capture_requested(wave, &show)
    }

    /// Sets a breakpoint, for this held wave alone, where its innermost call returns to.
    pub(crate) fn break_on_return(&mut self, wave: WaveId) -> Result<BreakpointId> {
        let stop = self.capture(wave, self.process.wave_pc(wave)?, Reason::Requested)?;
        let [own, call, ..] = stop.calls[..] else {
            let why = stop.frames_incomplete().unwrap_or("it is a kernel");
            return Err(Error::input(format!("the function has no caller: {why}")));
        };
        let address = stop.pc.0.wrapping_sub(own).wrapping_add(call + CALL_BYTES);
        self.set_breakpoint(Breakpoint {
            only: Some((wave, address)),
            ..Breakpoint::at_every_site()
        })
    }
}
