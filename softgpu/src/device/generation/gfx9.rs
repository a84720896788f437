//! CDNA.

use softgpu_isa::{Wave, sreg};

use super::{Entry, Generation, Registers, Resources, STATE_WORD, Saved, get, put};
use crate::device::{Fields, Gpu, field};

/// The SGPRs that an instruction can name as such.
const PLAIN_SGPRS: usize = 102;

pub(super) struct Gfx9;

/// On hardware, FLAT_SCRATCH and VCC are other names for SGPRs near the end of a wave's
/// allocation, and a kernel that does not use one may use those SGPRs. The interpreter keeps them
/// apart, so a save merges them: whichever name changed since the last restore holds the value.
///
/// These are each word's own index, and that of the SGPR that it shares in `saved`.
fn aliases(saved: &Saved<'_>) -> [(usize, usize); 4] {
    let end = (saved.sgprs.len() / 4).min(sreg::TTMP0);
    [
        (sreg::FLAT_SCRATCH, end - 6),
        (sreg::FLAT_SCRATCH + 1, end - 5),
        (sreg::VCC, end - 2),
        (sreg::VCC + 1, end - 1),
    ]
}

impl Generation for Gfx9 {
    fn registers(&self, resources: Resources) -> Result<Registers, String> {
        let all = (field(resources.rsrc1, 0, 6) + 1) * 8;
        let vgprs = (field(resources.rsrc3, 0, 6) + 1) * 4;
        let sgprs = (field(resources.rsrc1, 7, 3) + 1) * 16;
        match all.checked_sub(vgprs) {
            Some(agprs) if sgprs <= 112 => Ok(Registers {
                lanes: 64,
                vgprs,
                agprs,
                sgprs,
            }),
            _ => Err(format!(
                "no compute unit holds waves of {sgprs} SGPRs and {all} vector registers, {vgprs} of them VGPRs"
            )),
        }
    }

    fn set_scratch(&self, wave: &mut Wave, address: u64) {
        wave.set_sgpr_pair(sreg::FLAT_SCRATCH, address);
    }

    fn scratch_descriptor(&self, descriptor: [u32; 4], _: u32) -> [u32; 4] {
        descriptor
    }

    fn hardware_id(&self, gpu: &Gpu, simd: u32, slot: u32) -> u32 {
        let (within_xcc, engines) = (simd / 4 / gpu.shape.xccs, gpu.shape.engines_per_xcc);
        slot | (simd % 4) << 4 | (within_xcc / engines) << 8 | (within_xcc % engines) << 13
    }

    fn state_words(&self, registers: Registers, lds_blocks: u32) -> Vec<u32> {
        let Registers {
            vgprs,
            agprs,
            sgprs,
            ..
        } = registers;
        vec![
            STATE_WORD
                | ((vgprs + agprs) / 8 - 1)
                | (sgprs / 16) << 6
                | lds_blocks << 9
                | (vgprs / 4 - 1) << 24,
        ]
    }

    fn wave_word(&self, entry: Entry) -> u32 {
        let scratch = entry
            .scratch
            .map_or(0, |(engine, slot)| 1 << 15 | engine << 9 | slot);
        scratch | u32::from(entry.is_last) << 16 | u32::from(entry.is_first) << 17
    }

    fn padding(&self) -> usize {
        64
    }

    fn save(&self, wave: &mut Wave, saved: Saved<'_>) {
        for ((named, plain), last) in aliases(&saved).into_iter().zip(*saved.kept) {
            if wave.sgpr[named] != last {
                wave.sgpr[plain] = wave.sgpr[named];
            }
        }
        put(saved.sgprs, &wave.sgpr[..sreg::TTMP0]);
        let xnack = &wave.sgpr[sreg::XNACK_MASK..];
        saved.hardware[5..10].copy_from_slice(&[
            wave.status,
            wave.trapsts,
            xnack[0],
            xnack[1],
            wave.mode,
        ]);
    }

    fn restore(&self, wave: &mut Wave, saved: Saved<'_>) {
        get(saved.sgprs, &mut wave.sgpr[..PLAIN_SGPRS]);
        for ((named, plain), last) in aliases(&saved).into_iter().zip(saved.kept) {
            *last = saved.sgprs.u32_at(4 * plain);
            wave.sgpr[named] = *last;
        }
        wave.sgpr[sreg::XNACK_MASK..][..2].copy_from_slice(&saved.hardware[7..9]);
        [wave.status, wave.trapsts, wave.mode] = [5, 6, 9].map(|word| saved.hardware[word]);
    }
}
