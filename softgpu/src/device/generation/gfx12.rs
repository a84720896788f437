//! RDNA 4.

use softgpu_isa::SplitRegister::{
    self, ExcpFlagPriv, ExcpFlagUser, Mode, StatePriv, Status, TrapCtrl,
};
use softgpu_isa::{Wave, mode, sreg};

use super::gfx10::{self, Gfx10};
use super::{Entry, Generation, Identity, LEFT_OVER, Registers, Resources, Saved};
use crate::device::{Gpu, field, halves};

/// The place of each register among a saved wave's hardware registers.
const SAVED: [(usize, SplitRegister); 6] = [
    (5, StatePriv),
    (6, ExcpFlagPriv),
    (8, Mode),
    (11, ExcpFlagUser),
    (12, TrapCtrl),
    (13, Status),
];
const SAVED_BARRIER: usize = 14;
/// In STATUS.
const WAVE64: u32 = 1 << 29;
/// In ttmp8: ttmp7 has the workgroup's y and z.
const HAS_Y_AND_Z: u32 = 1 << 30;

pub(super) struct Gfx12;

impl Generation for Gfx12 {
    fn registers(&self, resources: Resources) -> Result<Registers, String> {
        Ok(gfx10::own_registers(resources))
    }

    /// These two are no longer choices.
    fn mode(&self, rsrc1: u32) -> u32 {
        Gfx10.mode(rsrc1) | mode::DX10_CLAMP | mode::IEEE
    }

    fn has_group_sgprs(&self) -> bool {
        false
    }

    fn identify(&self, wave: &mut Wave, _: &Gpu, resources: Resources, identity: Identity) {
        wave.status |= u32::from(wave.lanes() == 64) * WAVE64;
        let ([x, y, z], ttmp) = (identity.group, &mut wave.sgpr[sreg::TTMP0..]);
        ttmp[4..11].fill(LEFT_OVER);
        ttmp[8] = field(identity.ring_slot, 0, 25) | identity.wave << 25;
        ttmp[9] = x;
        let asked = field(resources.rsrc2, 8, 2);
        if asked != 0 || identity.groups[1..] != [1, 1] {
            // A kernel that asks only for y takes the whole register for it.
            ttmp[7] = field(y, 0, 16) | if asked == 1 { 0 } else { z << 16 };
            ttmp[8] |= HAS_Y_AND_Z;
        }
    }

    fn set_scratch(&self, wave: &mut Wave, address: u64) {
        Gfx10.set_scratch(wave, address);
    }

    fn scratch_descriptor(&self, descriptor: [u32; 4], lanes: u32) -> [u32; 4] {
        Gfx10.scratch_descriptor(descriptor, lanes)
    }

    fn hardware_id(&self, gpu: &Gpu, simd: u32, slot: u32) -> u32 {
        Gfx10.hardware_id(gpu, simd, slot)
    }

    fn trap_state(&self, wave: &Wave, id: u8) -> [u32; 3] {
        let [low, high] = halves(wave.pc);
        [
            low,
            field(high, 0, 16) | u32::from(id) << 28,
            StatePriv.get(wave),
        ]
    }

    fn state_words(&self, registers: Registers, lds_blocks: u32) -> Vec<u32> {
        Gfx10.state_words(registers, lds_blocks)
    }

    fn wave_word(&self, entry: Entry) -> u32 {
        Gfx10.wave_word(entry)
    }

    fn save(&self, wave: &mut Wave, saved: Saved<'_>) {
        let hardware = &mut *saved.hardware;
        Gfx10.save(wave, Saved { hardware, ..saved });
        for (word, register) in SAVED {
            saved.hardware[word] = register.get(wave);
        }
        saved.hardware[SAVED_BARRIER] = saved.barrier;
    }

    fn restore(&self, wave: &mut Wave, saved: Saved<'_>) {
        gfx10::restore_shared(wave, &saved);
        for (word, register) in SAVED {
            register.set(wave, saved.hardware[word]);
        }
    }
}
