//! What differs between the generations in how a wave starts, traps and is saved.
//!
//! The layouts are those that amd-dbgapi reads, and that the driver's trap handlers write.

mod gfx10;
mod gfx12;
mod gfx9;

use softgpu_isa::{Wave, mode, sreg};

use super::{Gpu, field, halves};
use crate::chip::Family;

/// What an earlier wave has left in a trap temporary that the hardware does not set.
const LEFT_OVER: u32 = 0x0bad_7717;
/// Marks the control stack's word that describes the waves after it.
const STATE_WORD: u32 = 1 << 31;

pub(super) fn of(family: Family) -> &'static dyn Generation {
    match family {
        Family::Gfx9 => &gfx9::Gfx9,
        Family::Gfx10 => &gfx10::Gfx10,
        Family::Gfx12 => &gfx12::Gfx12,
    }
}

/// The fields of a kernel descriptor that say what its waves are like.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resources {
    pub(super) rsrc1: u32,
    pub(super) rsrc2: u32,
    pub(super) rsrc3: u32,
    pub(super) properties: u16,
}

/// The registers of each of a kernel's waves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Registers {
    pub(super) lanes: u32,
    pub(super) vgprs: u32,
    pub(super) agprs: u32,
    /// As many as a saved wave has room for.
    pub(super) sgprs: u32,
}

/// Who a new wave is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Identity {
    pub(super) group: [u32; 3],
    /// The workgroups of the grid.
    pub(super) groups: [u32; 3],
    pub(super) wave: u32,
    pub(super) ring_slot: u32,
}

/// What the control stack says of one wave.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) is_first: bool,
    pub(super) is_last: bool,
    /// The shader engine and the slot of its scratch, if it has any.
    pub(super) scratch: Option<(u32, u32)>,
}

/// A saved wave's scalar state.
pub(super) struct Saved<'a> {
    pub(super) sgprs: &'a mut [u8],
    pub(super) hardware: &'a mut [u32; 16],
    /// The generation's to use, from one restore to the next save.
    pub(super) kept: &'a mut [u32; 4],
    /// The workgroup's barrier, as `s_get_barrier_state` gives it.
    pub(super) barrier: u32,
}

pub(super) trait Generation {
    /// The error says why no such wave can start.
    fn registers(&self, resources: Resources) -> Result<Registers, String>;

    /// MODE for a new wave, without its exceptions.
    fn mode(&self, rsrc1: u32) -> u32 {
        field(rsrc1, 12, 8)
            | (field(rsrc1, 21, 1) * mode::DX10_CLAMP)
            | (field(rsrc1, 23, 1) * mode::IEEE)
            | (field(rsrc1, 26, 1) * mode::FP16_OVFL)
    }

    /// Whether a kernel finds its workgroup's ids in SGPRs, and not in trap temporaries.
    fn has_group_sgprs(&self) -> bool {
        true
    }

    /// Gives a new wave its trap temporaries, and whatever else only this generation has.
    fn identify(&self, wave: &mut Wave, gpu: &Gpu, _: Resources, identity: Identity) {
        let ttmp = &mut wave.sgpr[sreg::TTMP0..];
        if gpu.sets_ttmps() {
            ttmp[8..11].copy_from_slice(&identity.group);
            ttmp[11] = identity.wave;
            let (register, bit) = gpu.rules().ring_slot_at;
            ttmp[register] |= field(identity.ring_slot, 0, 25) << bit;
        } else {
            ttmp[8..11].fill(LEFT_OVER);
        }
        if !gpu.sets_ttmps() || !gpu.rules().clears_wave_id {
            ttmp[4..6].fill(LEFT_OVER);
        }
    }

    /// Tells a wave the address of its scratch.
    fn set_scratch(&self, wave: &mut Wave, address: u64);

    /// The scratch buffer's descriptor as a wave of `lanes` gets it.
    fn scratch_descriptor(&self, descriptor: [u32; 4], lanes: u32) -> [u32; 4];

    /// HW_ID for the wave in `slot` of `simd`, which counts through the whole GPU.
    fn hardware_id(&self, gpu: &Gpu, simd: u32, slot: u32) -> u32;

    /// What a trap leaves in ttmp0, ttmp1 and ttmp12.
    fn trap_state(&self, wave: &Wave, id: u8) -> [u32; 3] {
        let [low, high] = halves(wave.pc);
        [low, field(high, 0, 16) | u32::from(id) << 16, wave.status]
    }

    /// The control stack's words for waves with these registers and blocks of LDS.
    fn state_words(&self, registers: Registers, lds_blocks: u32) -> Vec<u32>;

    fn wave_word(&self, entry: Entry) -> u32;

    /// The bytes above a wave's record that hold nothing.
    fn padding(&self) -> usize {
        0
    }

    /// Writes the SGPRs, and the hardware registers after EXEC.
    fn save(&self, wave: &mut Wave, saved: Saved<'_>);

    fn restore(&self, wave: &mut Wave, saved: Saved<'_>);
}

/// Copies as many of `words` as fit.
pub(super) fn put(bytes: &mut [u8], words: &[u32]) {
    for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
}

/// Fills as many of `words` as `bytes` holds.
pub(super) fn get(bytes: &[u8], words: &mut [u32]) {
    for (bytes, word) in bytes.as_chunks().0.iter().zip(words) {
        *word = u32::from_le_bytes(*bytes);
    }
}
