//! Reducing waves to checksums, which tell whether they make progress.

use std::time::Duration;

use super::Engine;
use super::control::Tracked;
use crate::Result;
use crate::dbgapi::{Accessor, WaveId};
use crate::diagnose::progress::{Finding, History};
use crate::model::stop::{Place, Reason, Stop};
use crate::model::survey::Pulse;

/// The DWARF number of a whole wave's private memory, from LLVM's AMDGPU guide.
const PRIVATE_WAVE: u64 = 6;
/// How much of each lane's stack is read. It grows upwards, so the kernel's own frame comes first.
const STACK_BYTES: u64 = 1024;

/// Whether a register holds the program's data, rather than the state of the hardware or debugger.
fn holds_data(name: &str) -> bool {
    let number = name.strip_prefix(['s', 'v', 'a']);
    name == "vcc" || number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
}

/// Waves are read in lots of this many, until one shows progress.
const LOT: usize = 256;

impl Engine {
    /// Notes the waves in `history`. If `narrow`, reads only the waves that are undecided.
    pub(crate) fn look(
        &mut self,
        history: &mut History,
        now: Duration,
        narrow: bool,
    ) -> Result<Finding> {
        let waves = self.suspend_all()?;
        let turned_over = history.note_waves(waves.iter().map(|wave| wave.number()).collect());
        let (scouts, rest) = match history.scouts_and_rest() {
            (scouts, _) if turned_over => (scouts, Vec::new()),
            _ if narrow => (Vec::new(), history.undecided()),
            both => both,
        };
        for lot in std::iter::once(&scouts[..]).chain(rest.chunks(LOT)) {
            let lot: Vec<_> = lot.iter().copied().map(WaveId::from_number).collect();
            if let Some(pulse) = history.note(&self.pulses(&lot)?, now) {
                return Ok(Finding::Progress(pulse.polling_at.clone()));
            }
        }
        Ok(if turned_over {
            Finding::Progress(None)
        } else {
            Finding::Undecided
        })
    }

    /// Whether any wave is held.
    pub(crate) fn holds_any(&self) -> bool {
        self.waves
            .values()
            .any(|tracked| matches!(tracked, Tracked::Held(_)))
    }

    /// Reads those of `waves` that still exist, and leaves each stopped or running as it was.
    pub(crate) fn pulses(&mut self, waves: &[WaveId]) -> Result<Vec<Pulse>> {
        let halted = self.halt(waves.to_vec())?;
        let is_held = |wave: &&WaveId| matches!(self.waves.get(wave), Some(Tracked::Held(_)));
        let stopped: Vec<_> = waves.iter().filter(is_held).copied().collect();
        let pulses = stopped.into_iter().map(|wave| self.pulse(wave)).collect();
        self.carry_all_on(&halted)?;
        pulses
    }

    fn pulse(&mut self, wave: WaveId) -> Result<Pulse> {
        let stop = self.capture(wave, self.process.wave_pc(wave)?, Reason::Requested)?;
        let mut bytes = stop.exec.0.to_le_bytes().to_vec();
        for (name, slot) in self.layout_of(wave)?.iter() {
            if holds_data(name) {
                slot.append(&self.process, wave, &mut bytes)?;
            }
        }
        // Unoptimised code keeps its loop counters there. Without it, the registers must do.
        bytes.extend(self.stack(wave, stop.lanes).unwrap_or_default());
        Ok(Pulse {
            wave: wave.number(),
            position: stop.position(),
            state: crc32fast::hash(&bytes),
            polling_at: self
                .polls(&stop)
                .then(|| stop.source.unwrap_or(stop.location)),
        })
    }

    fn stack(&self, wave: WaveId, lanes: usize) -> Result<Vec<u8>> {
        let process = &self.process;
        let each = process.dispatch_private_segment_size(process.wave_dispatch(wave)?)?;
        let mut bytes = vec![0; usize::try_from(each.min(STACK_BYTES)).unwrap_or(0) * lanes];
        if !bytes.is_empty() {
            let space =
                process.dwarf_address_space(process.wave_architecture(wave)?, PRIVATE_WAVE)?;
            process.read_memory(Accessor::wave(wave), space, 0, &mut bytes)?;
        }
        Ok(bytes)
    }

    fn polls(&mut self, stop: &Stop) -> bool {
        let spot = self.spot(stop.pc.0);
        let code = spot.code.as_ref().filter(|_| stop.place == Place::Outside);
        code.is_some_and(|(code, _)| {
            (stop.calls.iter()).any(|&address| code.polling_loop_at(address).is_some())
        })
    }
}
