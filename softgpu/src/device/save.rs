//! Context save and restore, in the layout that debuggers read and edit.
//!
//! Each XCC has an area of its own: a header, a control stack that ends at a fixed boundary, and
//! above that boundary one record for each wave, the first wave highest. By rising address a
//! record holds vector registers, scalar registers, sixteen hardware registers, the trap
//! temporaries, LDS in a workgroup's first record, and any padding.
//!
//! Restoring reads every register back, so whatever a debugger wrote takes effect.
#![allow(unsafe_code)]

use softgpu_isa::{Access, sreg, status};

use super::barrier::Signal;
use super::dispatch::{Dispatch, Slot, State, Workgroup};
use super::execute::Context;
use super::generation::{Entry, Generation, Saved, get, put};
use super::{Gpu, halves};
use crate::memory::{PageFault, View};

const HEADER_BYTES: usize = size_of::<kfd_sys::kfd_context_save_area_header>();
const HARDWARE_REGISTERS: usize = 16;
const TTMPS: usize = 16;
/// On gfx90a.
const S_ENDPGM: u32 = 0xbf81_0000;
/// `s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)`.
const RELEASE_VGPRS: u32 = 0xbfb6_0003;

/// Where a queue's waves are saved.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SaveArea {
    pub(crate) address: u64,
    pub(crate) bytes_per_xcc: u32,
    /// The boundary between the control stack and the waves.
    pub(crate) stack_bytes: u32,
}

impl SaveArea {
    /// Whether the area is mapped, and has room for its headers.
    pub(crate) fn is_valid(&self, memory: View<'_>, xccs: u32) -> bool {
        let bytes = self.bytes_per_xcc as usize * xccs as usize;
        (HEADER_BYTES..=self.bytes_per_xcc as usize).contains(&(self.stack_bytes as usize))
            && memory.host(self.address, bytes, Access::Write).is_ok()
    }

    fn with_xcc(
        &self,
        memory: View<'_>,
        xcc: u32,
        action: impl FnOnce(&mut [u8]),
    ) -> Result<(), PageFault> {
        let address = self.address + u64::from(xcc) * u64::from(self.bytes_per_xcc);
        let len = self.bytes_per_xcc as usize;
        let host = memory.host(address, len, Access::Write)?;
        // SAFETY: the range is mapped, and during a suspend or resume ioctl it is the hardware's.
        action(unsafe { std::slice::from_raw_parts_mut(host, len) });
        Ok(())
    }

    /// Writes the header of each XCC's area, and the waves of `dispatch`.
    pub(super) fn save(
        &self,
        gpu: &Gpu,
        memory: View<'_>,
        mut dispatch: Option<&mut Dispatch>,
    ) -> Result<(), PageFault> {
        for xcc in 0..gpu.shape.xccs {
            self.with_xcc(memory, xcc, |area| {
                self.save_xcc(gpu, area, xcc, dispatch.as_deref_mut());
            })?;
        }
        Ok(())
    }

    fn save_xcc(&self, gpu: &Gpu, area: &mut [u8], xcc: u32, dispatch: Option<&mut Dispatch>) {
        let boundary = self.stack_bytes as usize;
        let (mut stack, mut wave_bytes) = (Vec::new(), 0);
        if let Some(dispatch) = dispatch {
            stack = control_stack(gpu, dispatch, xcc);
            wave_bytes = dispatch.saved_bytes(gpu, xcc);
            if HEADER_BYTES + 4 * stack.len() > boundary || boundary + wave_bytes > area.len() {
                gpu.config.fail(format_args!(
                    "the context save area at {:#x} is too small for its queue's waves",
                    self.address
                ));
            }
            dispatch.for_each_record(gpu, xcc, &mut area[boundary..][..wave_bytes], Record::save);
        }
        let stack_start = boundary - 4 * stack.len();
        put(&mut area[stack_start..boundary], &stack);
        let header = [
            stack_start,
            4 * stack.len(),
            boundary + wave_bytes,
            wave_bytes,
        ];
        put(area, &header.map(|size| halves(size as u64)[0]));
    }

    /// Reads back what [`Self::save`] wrote for the same waves.
    pub(super) fn restore(
        &self,
        gpu: &Gpu,
        memory: View<'_>,
        dispatch: &mut Dispatch,
    ) -> Result<(), PageFault> {
        for xcc in 0..gpu.shape.xccs {
            self.with_xcc(memory, xcc, |area| {
                let records =
                    &mut area[self.stack_bytes as usize..][..dispatch.saved_bytes(gpu, xcc)];
                dispatch.for_each_record(gpu, xcc, records, Record::restore);
            })?;
        }
        if !gpu.rules().halts_at_end {
            dispatch.release_at_end(memory);
        }
        Ok(())
    }
}

fn control_stack(gpu: &Gpu, dispatch: &Dispatch, xcc: u32) -> Vec<u32> {
    let kernel = &dispatch.kernel;
    let (generation, engines) = (gpu.generation(), gpu.shape.engines_per_xcc);
    if dispatch.groups_on(xcc).next().is_none() {
        return Vec::new();
    }
    // Readers skip the first two words, which are a PM4 packet on hardware.
    let mut stack = vec![0, 0];
    stack.extend(generation.state_words(
        kernel.registers,
        kernel.needs.lds_bytes / gpu.rules().lds_granule,
    ));
    let per_engine = kernel
        .scratch
        .map(|scratch| (scratch.slots_per_xcc / engines).max(1));
    for group in dispatch.groups_on(xcc) {
        let count = group.live().count();
        stack.extend(group.live().enumerate().map(|(index, slot)| {
            generation.wave_word(Entry {
                is_first: index == 0,
                is_last: index + 1 == count,
                scratch: per_engine
                    .map(|slots| (slot.scratch_slot / slots, slot.scratch_slot % slots)),
            })
        }));
    }
    stack
}

impl Dispatch {
    /// Takes every wave out of its barrier. A wave that waited is left
    /// with its pc on the instruction, and executes it again.
    pub(super) fn preempt(&mut self, context: &mut Context<'_>) {
        if context.gpu.rules().releases_vgprs {
            self.end_without_vgprs(context);
        }
        for slot in self.groups.iter_mut().flat_map(|group| &mut group.slots) {
            slot.bring_to_life(&self.kernel, context.gpu);
            if slot.signal == Signal::UntilSaved {
                slot.signal = Signal::None;
            }
            if let (State::AtGws(ticket, _), Some(gws)) = (slot.state, &mut context.gws) {
                slot.kept = gws.preempt(ticket, context.gpu.config.asked.gws.unwrap_or_default());
            }
            if slot.state != State::Ended {
                (slot.state, slot.polling) = (State::Ready, false);
            }
        }
        self.pause(context.gpu);
    }

    /// A wave cannot be saved without its VGPRs, so the driver's trap handler ends it. The hardware
    /// counts them as gone once a wave is halted at the instruction that gives them back.
    fn end_without_vgprs(&mut self, context: &mut Context<'_>) {
        for group in 0..self.groups.len() {
            for index in 0..self.groups[group].slots.len() {
                let slot = &self.groups[group].slots[index];
                let next = || context.memory.read(slot.wave.pc).map(u32::from_le_bytes);
                let are_gone = match slot.state {
                    State::Ended => false,
                    State::Halted if next().is_ok_and(|word| word == RELEASE_VGPRS) => true,
                    _ => slot.is_born() && slot.wave.status & status::NO_VGPRS != 0,
                };
                if are_gone {
                    self.end(context, group, index);
                }
            }
        }
    }

    /// Lets every wave that is halted at `s_endpgm` run it, which is why debuggers park waves.
    fn release_at_end(&mut self, memory: View<'_>) {
        // Halted waves are mostly at one pc.
        let mut last = (0, false);
        let slots = self.groups.iter_mut().flat_map(|group| &mut group.slots);
        for slot in slots.filter(|slot| slot.state == State::Halted) {
            if slot.wave.pc != last.0 {
                let word = memory.read(slot.wave.pc).map(u32::from_le_bytes);
                last = (slot.wave.pc, word.is_ok_and(|word| word == S_ENDPGM));
            }
            if last.1 {
                slot.wave.status &= !status::HALT;
                slot.state = State::Ready;
            }
        }
    }

    fn groups_on(&self, xcc: u32) -> impl Iterator<Item = &Workgroup> {
        self.groups.iter().filter(move |group| group.xcc == xcc)
    }

    /// The bytes of a wave's vector registers, of its SGPRs, and of its whole record without LDS.
    fn record_bytes(&self, gpu: &Gpu) -> [usize; 3] {
        let registers = self.kernel.registers;
        let vectors = 4 * (registers.lanes * (registers.vgprs + registers.agprs)) as usize;
        let sgprs = 4 * registers.sgprs as usize;
        [
            vectors,
            sgprs,
            vectors + sgprs + 4 * (HARDWARE_REGISTERS + TTMPS) + gpu.generation().padding(),
        ]
    }

    fn saved_bytes(&self, gpu: &Gpu, xcc: u32) -> usize {
        let [.., wave] = self.record_bytes(gpu);
        let group = |group: &Workgroup| group.live().count() * wave + group.lds.len();
        self.groups_on(xcc).map(group).sum()
    }

    fn for_each_record(
        &mut self,
        gpu: &Gpu,
        xcc: u32,
        mut rest: &mut [u8],
        action: fn(Record<'_>),
    ) {
        let ([vector_bytes, sgpr_bytes, size], generation) =
            (self.record_bytes(gpu), gpu.generation());
        for group in self.groups.iter_mut().filter(|group| group.xcc == xcc) {
            let barrier = group.barrier_state();
            let mut lds = group.lds.as_mut_slice();
            for slot in group
                .slots
                .iter_mut()
                .filter(|slot| slot.state != State::Ended)
            {
                let bytes;
                (rest, bytes) = rest.split_at_mut(rest.len() - size - lds.len());
                let (vectors, bytes) = bytes.split_at_mut(vector_bytes);
                let (sgprs, bytes) = bytes.split_at_mut(sgpr_bytes);
                let (hardware, bytes) = bytes.split_at_mut(4 * HARDWARE_REGISTERS);
                let (ttmps, bytes) = bytes.split_at_mut(4 * TTMPS);
                action(Record {
                    generation,
                    slot,
                    barrier,
                    vectors,
                    sgprs,
                    hardware,
                    ttmps,
                    saved_lds: &mut bytes[..lds.len()],
                    lds: std::mem::take(&mut lds),
                });
            }
        }
    }
}

/// One wave, and the parts of its record.
struct Record<'a> {
    generation: &'static dyn Generation,
    slot: &'a mut Slot,
    barrier: u32,
    /// Empty but for a workgroup's first wave.
    lds: &'a mut [u8],
    vectors: &'a mut [u8],
    sgprs: &'a mut [u8],
    hardware: &'a mut [u8],
    ttmps: &'a mut [u8],
    saved_lds: &'a mut [u8],
}

/// The bytes of a register in a wave, and of one of 32 lanes in its record.
const ROW: usize = 256;
const HALF_ROW: usize = ROW / 2;

impl Record<'_> {
    fn save(record: Record<'_>) {
        let (wave, mut hardware) = (&mut *record.slot.wave, [0; HARDWARE_REGISTERS]);
        hardware[0] = wave.sgpr[sreg::M0];
        hardware[1..3].copy_from_slice(&halves(wave.pc));
        hardware[3..5].copy_from_slice(&wave.sgpr[sreg::EXEC..]);
        let saved = Saved {
            sgprs: record.sgprs,
            hardware: &mut hardware,
            kept: &mut record.slot.kept_words,
            barrier: record.barrier,
        };
        record.generation.save(wave, saved);
        put(record.hardware, &hardware);
        put(record.ttmps, &wave.sgpr[sreg::TTMP0..][..TTMPS]);
        record.saved_lds.copy_from_slice(record.lds);
        if wave.lanes() == 64 {
            return record.vectors.copy_from_slice(wave.vector_bytes());
        }
        let rows = wave.vector_bytes().as_chunks::<ROW>().0;
        for (saved, row) in record
            .vectors
            .as_chunks_mut::<HALF_ROW>()
            .0
            .iter_mut()
            .zip(rows)
        {
            saved.copy_from_slice(&row[..HALF_ROW]);
        }
    }

    fn restore(record: Record<'_>) {
        let (wave, mut hardware) = (&mut *record.slot.wave, [0; HARDWARE_REGISTERS]);
        get(record.hardware, &mut hardware);
        wave.sgpr[sreg::M0] = hardware[0];
        wave.pc = u64::from(hardware[1]) | u64::from(hardware[2] & 0xffff) << 32;
        wave.sgpr[sreg::EXEC..].copy_from_slice(&hardware[3..5]);
        let saved = Saved {
            sgprs: record.sgprs,
            hardware: &mut hardware,
            kept: &mut record.slot.kept_words,
            barrier: record.barrier,
        };
        record.generation.restore(wave, saved);
        // The handler that restores a wave cannot write these.
        wave.status &= !(status::PRIV | status::NO_VGPRS);
        get(record.ttmps, &mut wave.sgpr[sreg::TTMP0..][..TTMPS]);
        record.lds.copy_from_slice(record.saved_lds);
        if wave.is_halted() {
            record.slot.state = State::Halted;
        }
        if wave.lanes() == 64 {
            return wave.vector_bytes_mut().copy_from_slice(record.vectors);
        }
        let rows = wave.vector_bytes_mut().as_chunks_mut::<ROW>().0;
        for (saved, row) in record.vectors.as_chunks::<HALF_ROW>().0.iter().zip(rows) {
            row[..HALF_ROW].copy_from_slice(saved);
        }
    }
}
