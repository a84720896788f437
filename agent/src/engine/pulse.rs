//! Reducing waves to checksums, which tell whether they make progress.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use super::Engine;
use super::control::Tracked;
use super::queues::read_word;
use super::rehearsal::Scripts;
use crate::dbgapi::{Accessor, WaveId};
use crate::diagnose::progress::{Finding, History};
use crate::diagnose::stillness::{Sign, Stillness};
use crate::model::stop::{Place, Reason};
use crate::model::survey::Pulse;
use crate::model::wait::{Course, Rehearsal};
use crate::{Result, own_memory};

/// The DWARF number of a whole wave's private memory, from LLVM's AMDGPU guide.
pub(super) const PRIVATE_WAVE: u64 = 6;
/// How much of each lane's stack is read. It grows upwards, so the kernel's own frame comes first.
const STACK_BYTES: u64 = 1024;

/// Whether a register holds the program's data, rather than the state of the hardware or debugger.
fn holds_data(name: &str) -> bool {
    let number = name.strip_prefix(['s', 'v', 'a']);
    name == "vcc" || number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
}

/// Waves are read in lots of this many, until one shows progress.
const LOT: usize = 256;
const PAGE: usize = 4096;
const MOST_POINTERS: usize = 32;

/// What looks carry from one to the next.
#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) history: History,
    pub(crate) stillness: Stillness,
    /// How far each queue had come.
    taken: Option<BTreeMap<u64, u64>>,
    /// A checksum of what the arguments of the dispatches pointed at.
    data: Option<u32>,
    /// Whether a packet was taken between the last two looks.
    pub(crate) is_busy: bool,
}

impl Engine {
    /// Looks at the waves, the queues and, unless `narrow`, at each dispatch.
    pub(crate) fn look(
        &mut self,
        memory: &mut Memory,
        now: Duration,
        narrow: bool,
    ) -> Result<Finding> {
        let waves = self.suspend_all()?;
        let taken = self.packets_taken();
        memory.is_busy = memory.taken.as_ref().is_some_and(|before| *before != taken);
        memory.taken = Some(taken);
        if !narrow {
            self.look_at_each(&waves, &mut memory.stillness, now)?;
        }
        let finding = self.look_at_all(&waves, &mut memory.history, now, narrow)?;
        // A server of identical requests is always found as it was, but it leaves results behind.
        let dispatches = memory.stillness.all().map(|each| each.0);
        let data = (finding != Finding::Progress).then(|| self.data_of(dispatches));
        let before = std::mem::replace(&mut memory.data, data);
        Ok(match before.zip(data) {
            Some((before, now)) if before != now => Finding::Progress,
            _ => finding,
        })
    }

    /// A checksum of the rest of the page that each argument points into.
    fn data_of(&self, dispatches: impl Iterator<Item = u64>) -> u32 {
        let (mut sum, mut page) = (crc32fast::Hasher::new(), [0; PAGE]);
        for (address, size) in dispatches.filter_map(|it| self.arguments_of(it)) {
            let offsets = (0..size / 8).take(MOST_POINTERS).map(|word| 8 * word);
            for pointer in offsets.filter_map(|it| read_word(address.wrapping_add(it))) {
                let rest = &mut page[usize::try_from(pointer % PAGE as u64).unwrap_or(0)..];
                if own_memory::read(pointer, rest).is_ok() {
                    sum.update(rest);
                }
            }
        }
        sum.finalize()
    }

    fn look_at_each(
        &mut self,
        waves: &[WaveId],
        stillness: &mut Stillness,
        now: Duration,
    ) -> Result<()> {
        let mut dispatches: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for &wave in waves {
            if let Ok(dispatch) = self.process.wave_dispatch(wave) {
                dispatches
                    .entry(dispatch.number())
                    .or_default()
                    .push(wave.number());
            }
        }
        let scripts = &mut Scripts::default();
        for (dispatch, scouts) in stillness.note_waves(dispatches, now) {
            let scouts: Vec<_> = scouts.into_iter().map(WaveId::from_number).collect();
            let mut has_moved = false;
            self.read_each(&scouts, |engine, wave| {
                has_moved = has_moved
                    || stillness.note(dispatch, wave.number(), engine.sign(wave, scripts)?, now);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn sign(&mut self, wave: WaveId, scripts: &mut Scripts) -> Result<Sign> {
        let stop = self.capture(wave, self.process.wave_pc(wave)?, Reason::Requested)?;
        let is_free = stop.place == Place::Outside || stop.place == Place::GridPoll;
        let round = match is_free {
            true => self.rehearse(wave, &stop, scripts),
            false => Rehearsal::default(),
        };
        Ok(match round.course {
            Course::Unread => Sign::At(stop.position(), self.pulse(wave)?.state),
            Course::Leaves | Course::Counted | Course::Timed if round.polls.is_empty() => {
                Sign::AtWork
            }
            _ => {
                let hasher = BuildHasherDefault::<DefaultHasher>::default();
                let words: Vec<_> = round.polls.iter().map(|it| (it.word, it.value)).collect();
                Sign::InLoop(hasher.hash_one((round.at, words)))
            }
        })
    }

    /// Notes the waves in `history`. If `narrow`, reads only the waves that are undecided.
    fn look_at_all(
        &mut self,
        waves: &[WaveId],
        history: &mut History,
        now: Duration,
        narrow: bool,
    ) -> Result<Finding> {
        let turned_over = history.note_waves(waves.iter().map(|wave| wave.number()).collect());
        let (scouts, rest) = match history.scouts_and_rest() {
            (scouts, _) if turned_over => (scouts, Vec::new()),
            _ if narrow => (Vec::new(), history.undecided()),
            both => both,
        };
        for lot in std::iter::once(&scouts[..]).chain(rest.chunks(LOT)) {
            let lot: Vec<_> = lot.iter().copied().map(WaveId::from_number).collect();
            if history
                .note(&self.read_each(&lot, Self::pulse)?, now)
                .is_some()
            {
                return Ok(Finding::Progress);
            }
        }
        Ok(if turned_over {
            Finding::Progress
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
    fn read_each<T>(
        &mut self,
        waves: &[WaveId],
        mut read: impl FnMut(&mut Self, WaveId) -> Result<T>,
    ) -> Result<Vec<T>> {
        let halted = self.halt(waves.to_vec())?;
        let is_held = |wave: &&WaveId| matches!(self.waves.get(wave), Some(Tracked::Held(_)));
        let stopped: Vec<_> = waves.iter().filter(is_held).copied().collect();
        let all = stopped.into_iter().map(|wave| read(self, wave)).collect();
        self.carry_all_on(&halted)?;
        all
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
}
