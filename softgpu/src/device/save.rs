//! Context save and restore, in the layout that debuggers read and edit.
//!
//! Each XCC has an area of its own: a header, a control stack that ends at a fixed boundary, and
//! above that boundary one record for each wave, the first wave highest. By rising address a
//! record holds vector registers, scalar registers, sixteen hardware registers, the trap
//! temporaries, LDS in a workgroup's first record, and padding.
//!
//! Restoring reads every register back, so whatever a debugger wrote takes effect.
#![allow(unsafe_code)]

use softgpu_isa::{Access, sreg};

use super::dispatch::{Dispatch, Slot, State, Workgroup};
use super::execute::Context;
use super::kernel::Kernel;
use super::{Fields, Gpu, halves};
use crate::memory::{PageFault, View};

const HEADER_BYTES: usize = size_of::<kfd_sys::kfd_context_save_area_header>();
const PADDING_BYTES: usize = 64;
const HARDWARE_REGISTERS: usize = 16;
const TTMPS: usize = 16;

/// The SGPRs that an instruction can name as such.
const PLAIN_SGPRS: usize = 102;

const S_ENDPGM: u32 = 0xbf81_0000;

const STATE_WORD: u32 = 1 << 31;
const FIRST_WAVE: u32 = 1 << 17;
const LAST_WAVE: u32 = 1 << 16;
const HAS_SCRATCH: u32 = 1 << 15;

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
            wave_bytes = dispatch.saved_bytes(xcc);
            if HEADER_BYTES + 4 * stack.len() > boundary || boundary + wave_bytes > area.len() {
                gpu.config.fail(format_args!(
                    "the context save area at {:#x} is too small for its queue's waves",
                    self.address
                ));
            }
            dispatch.for_each_record(xcc, &mut area[boundary..][..wave_bytes], Record::save);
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
                let records = &mut area[self.stack_bytes as usize..][..dispatch.saved_bytes(xcc)];
                dispatch.for_each_record(xcc, records, Record::restore);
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
    let state = STATE_WORD
        | (kernel.needs.vector_registers / 8 - 1)
        | (kernel.needs.scalar_registers / 16) << 6
        | (kernel.needs.lds_bytes / gpu.rules().lds_granule) << 9
        | (kernel.vgprs / 4 - 1) << 24;
    // Readers skip the first two words, which are a PM4 packet on hardware.
    let mut stack = vec![0, 0, state];
    let engines = gpu.shape.engines_per_xcc;
    for group in dispatch.groups_on(xcc) {
        let first = stack.len();
        stack.extend(group.live().map(|slot| {
            kernel.scratch.map_or(0, |scratch| {
                let per_engine = (scratch.slots_per_xcc / engines).max(1);
                HAS_SCRATCH
                    | (slot.scratch_slot / per_engine) << 9
                    | (slot.scratch_slot % per_engine)
            })
        }));
        let last = stack.len() - 1;
        stack[first] |= FIRST_WAVE;
        stack[last] |= LAST_WAVE;
    }
    if stack.len() == 3 {
        stack.clear();
    }
    stack
}

impl Dispatch {
    /// Takes every wave out of its barrier. A wave that waited is left
    /// with its pc on the instruction, and executes it again.
    pub(super) fn preempt(&mut self, context: &mut Context<'_>) {
        for slot in self.groups.iter_mut().flat_map(|group| &mut group.slots) {
            slot.bring_to_life(&self.kernel, context.gpu);
            if let (State::AtGws(ticket, _), Some(gws)) = (slot.state, &mut context.gws) {
                slot.kept = gws.preempt(ticket, context.gpu.config.asked.gws.unwrap_or_default());
            }
            if slot.state != State::Ended {
                (slot.state, slot.polling) = (State::Ready, false);
            }
        }
        self.pause(context.gpu);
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
                slot.wave.status &= !softgpu_isa::status::HALT;
                slot.state = State::Ready;
            }
        }
    }

    fn groups_on(&self, xcc: u32) -> impl Iterator<Item = &Workgroup> {
        self.groups.iter().filter(move |group| group.xcc == xcc)
    }

    fn saved_bytes(&self, xcc: u32) -> usize {
        let wave = record_bytes(&self.kernel);
        let group = |group: &Workgroup| group.live().count() * wave + group.lds.len();
        self.groups_on(xcc).map(group).sum()
    }

    fn for_each_record(&mut self, xcc: u32, mut rest: &mut [u8], action: fn(Record<'_>)) {
        let size = record_bytes(&self.kernel);
        let sgprs = self.kernel.needs.scalar_registers as usize;
        for group in self.groups.iter_mut().filter(|group| group.xcc == xcc) {
            let mut lds = group.lds.as_mut_slice();
            for slot in group
                .slots
                .iter_mut()
                .filter(|slot| slot.state != State::Ended)
            {
                let bytes;
                (rest, bytes) = rest.split_at_mut(rest.len() - size - lds.len());
                let (vectors, bytes) = bytes.split_at_mut(slot.wave.vector_bytes().len());
                let (scalars, bytes) = bytes.split_at_mut(4 * sgprs);
                let (hardware, bytes) = bytes.split_at_mut(4 * HARDWARE_REGISTERS);
                let (ttmps, bytes) = bytes.split_at_mut(4 * TTMPS);
                action(Record {
                    slot,
                    vectors,
                    scalars,
                    hardware,
                    ttmps,
                    saved_lds: &mut bytes[..lds.len()],
                    lds: std::mem::take(&mut lds),
                });
            }
        }
    }
}

/// The size of a wave's record, without LDS.
fn record_bytes(kernel: &Kernel) -> usize {
    let words = kernel.needs.scalar_registers as usize + HARDWARE_REGISTERS + TTMPS;
    256 * kernel.needs.vector_registers as usize + 4 * words + PADDING_BYTES
}

/// On hardware, FLAT_SCRATCH and VCC are other names for SGPRs near the end of a wave's
/// allocation, and a kernel that does not use one may use those SGPRs. The interpreter keeps them
/// apart, so a save merges them: whichever name changed since the last save holds the value. These
/// are the four words as they were then.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Aliases([u32; 4]);

impl Aliases {
    /// Each word's own index, and that of the SGPR that it shares in an allocation of `sgprs`.
    fn pairs(sgprs: usize) -> [(usize, usize); 4] {
        let end = sgprs.min(sreg::TTMP0);
        [
            (sreg::FLAT_SCRATCH, end - 6),
            (sreg::FLAT_SCRATCH + 1, end - 5),
            (sreg::VCC, end - 2),
            (sreg::VCC + 1, end - 1),
        ]
    }
}

/// One wave, and the parts of its record.
struct Record<'a> {
    slot: &'a mut Slot,
    /// Empty but for a workgroup's first wave.
    lds: &'a mut [u8],
    vectors: &'a mut [u8],
    scalars: &'a mut [u8],
    hardware: &'a mut [u8],
    ttmps: &'a mut [u8],
    saved_lds: &'a mut [u8],
}

impl Record<'_> {
    fn save(record: Record<'_>) {
        let (wave, sgprs) = (&mut *record.slot.wave, record.scalars.len() / 4);
        for ((named, plain), last) in Aliases::pairs(sgprs).into_iter().zip(record.slot.aliases.0) {
            if wave.sgpr[named] != last {
                wave.sgpr[plain] = wave.sgpr[named];
            }
        }
        let ([pc_low, pc_high], sgpr) = (halves(wave.pc), &wave.sgpr);
        let hardware = [
            sgpr[sreg::M0],
            pc_low,
            pc_high,
            sgpr[sreg::EXEC],
            sgpr[sreg::EXEC + 1],
            wave.status,
            wave.trapsts,
            sgpr[sreg::XNACK_MASK],
            sgpr[sreg::XNACK_MASK + 1],
            wave.mode,
        ];
        record.vectors.copy_from_slice(wave.vector_bytes());
        put(record.scalars, &sgpr[..sreg::TTMP0]);
        put(record.hardware, &hardware);
        put(record.ttmps, &sgpr[sreg::TTMP0..][..TTMPS]);
        record.saved_lds.copy_from_slice(record.lds);
    }

    fn restore(record: Record<'_>) {
        let (wave, sgprs) = (&mut *record.slot.wave, record.scalars.len() / 4);
        wave.vector_bytes_mut().copy_from_slice(record.vectors);
        get(record.scalars, &mut wave.sgpr[..PLAIN_SGPRS]);
        for ((named, plain), last) in Aliases::pairs(sgprs)
            .into_iter()
            .zip(&mut record.slot.aliases.0)
        {
            *last = record.scalars.u32_at(4 * plain);
            wave.sgpr[named] = *last;
        }
        let hardware = &*record.hardware;
        wave.sgpr[sreg::M0] = hardware.u32_at(0);
        wave.pc = hardware.u64_at(4) & 0xffff_ffff_ffff;
        wave.set_exec(hardware.u64_at(12));
        wave.status = hardware.u32_at(20) & !softgpu_isa::status::PRIV;
        wave.trapsts = hardware.u32_at(24);
        wave.set_sgpr_pair(sreg::XNACK_MASK, hardware.u64_at(28));
        wave.mode = hardware.u32_at(36);
        get(record.ttmps, &mut wave.sgpr[sreg::TTMP0..][..TTMPS]);
        record.lds.copy_from_slice(record.saved_lds);
        if wave.is_halted() {
            record.slot.state = State::Halted;
        }
    }
}

/// Copies as many of `words` as fit.
fn put(bytes: &mut [u8], words: &[u32]) {
    for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
}

/// Fills as many of `words` as `bytes` holds.
fn get(bytes: &[u8], words: &mut [u32]) {
    for (bytes, word) in bytes.as_chunks().0.iter().zip(words) {
        *word = u32::from_le_bytes(*bytes);
    }
}
