//! RDNA 2 and 3.

use softgpu_isa::{Wave, sreg};

use super::{Entry, Generation, Registers, Resources, STATE_WORD, Saved, get, put};
use crate::device::{Gpu, field, halves};

pub(super) struct Gfx10;

/// Those of a kernel that has no shared VGPRs.
pub(super) fn own_registers(resources: Resources) -> Registers {
    let lanes = 64 >> field(resources.properties.into(), 10, 1);
    Registers {
        lanes,
        vgprs: (field(resources.rsrc1, 0, 6) + 1) * block(lanes),
        agprs: 0,
        sgprs: 128,
    }
}

/// The VGPRs that descriptors and the control stack count as one.
fn block(lanes: u32) -> u32 {
    256 / lanes
}

impl Generation for Gfx10 {
    fn registers(&self, resources: Resources) -> Result<Registers, String> {
        match field(resources.rsrc3, 0, 4) {
            0 => Ok(own_registers(resources)),
            _ => Err("the kernel has shared VGPRs, which are not implemented".into()),
        }
    }

    fn set_scratch(&self, wave: &mut Wave, address: u64) {
        wave.scratch_base = address;
    }

    /// The packet processor fills in how many lanes are interleaved.
    fn scratch_descriptor(&self, [a, b, c, d]: [u32; 4], lanes: u32) -> [u32; 4] {
        [a, b, c, d | (lanes / 8).ilog2() << 21]
    }

    fn hardware_id(&self, gpu: &Gpu, simd: u32, slot: u32) -> u32 {
        let (processor, engines) = (simd / 4, gpu.shape.engines_per_xcc);
        let (engine, within) = (processor % engines, processor / engines);
        slot | (simd % 4) << 8 | (within / 2) << 10 | (within % 2) << 16 | engine << 18
    }

    fn state_words(&self, Registers { lanes, vgprs, .. }: Registers, lds_blocks: u32) -> Vec<u32> {
        let first = STATE_WORD
            | (vgprs / block(lanes) - 1)
            | lds_blocks << 10
            | u32::from(lanes == 32) << 24;
        vec![first, STATE_WORD]
    }

    fn wave_word(&self, entry: Entry) -> u32 {
        let scratch = entry
            .scratch
            .map_or(0, |(engine, slot)| 1 << 11 | engine << 24 | slot);
        scratch | u32::from(entry.is_first) << 12 | u32::from(entry.is_last) << 29
    }

    fn save(&self, wave: &mut Wave, saved: Saved<'_>) {
        put(saved.sgprs, &wave.sgpr[..sreg::TTMP0]);
        let [low, high] = halves(wave.scratch_base);
        saved.hardware[5..11].copy_from_slice(&[
            wave.status,
            wave.trapsts,
            0,
            wave.mode,
            low,
            high,
        ]);
    }

    fn restore(&self, wave: &mut Wave, saved: Saved<'_>) {
        [wave.status, wave.trapsts, wave.mode] = [5, 6, 8].map(|word| saved.hardware[word]);
        restore_shared(wave, &saved);
    }
}

/// Restores what gfx12 keeps in the same places.
pub(super) fn restore_shared(wave: &mut Wave, saved: &Saved<'_>) {
    get(saved.sgprs, &mut wave.sgpr[..sreg::TTMP0]);
    wave.scratch_base = u64::from(saved.hardware[9]) | u64::from(saved.hardware[10]) << 32;
}
