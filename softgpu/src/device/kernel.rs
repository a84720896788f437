//! A kernel descriptor, and the registers with which its waves start. LLVM's "AMDGPU Usage"
//! specifies both.

use kfd_sys as kfd;
use softgpu_isa::{Wave, mode, sreg, status};

use super::packet::{Launch, QueueError};
use super::placement::Needs;
use super::{Fields, Gpu, field, halves};
use crate::memory::View;

const LANES: u32 = 64;

/// A kernel with preloaded arguments begins with this much code for firmware that cannot preload.
const PRELOAD_HEADER_BYTES: u64 = 256;

/// A queue's scratch memory, as the runtime describes it in `amd_queue_t`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scratch {
    pub(super) descriptor: [u32; 4],
    pub(super) base: u64,
    pub(super) slots_per_xcc: u32,
    pub(super) bytes_per_wave: u32,
}

/// Where a dispatch's packet is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    /// The address of the `amd_queue_t`.
    pub(super) queue: u64,
    pub(super) packet: u64,
    pub(super) id: u64,
    pub(super) ring_slot: u32,
}

/// One wave's place in its dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub(super) group: [u32; 3],
    pub(super) wave: u32,
    pub(super) xcc: u32,
    pub(super) scratch_slot: u32,
}

/// What the waves of one dispatch share.
#[derive(Debug)]
pub(super) struct Kernel {
    pub(super) launch: Launch,
    /// Present if the dispatch has private memory.
    pub(super) scratch: Option<Scratch>,
    pub(super) needs: Needs,
    /// How many of the vector registers are not AGPRs.
    pub(super) vgprs: u32,
    entry: u64,
    mode: u32,
    resources: u32,
    user_sgprs: Vec<u32>,
    ring_slot: u32,
}

impl Kernel {
    pub(super) fn load(
        gpu: &Gpu,
        launch: Launch,
        origin: Origin,
        scratch: Scratch,
        memory: View<'_>,
    ) -> Result<Self, QueueError> {
        let descriptor = memory.read::<64>(launch.descriptor)?;
        let [rsrc3, rsrc1, rsrc2] = [44, 48, 52].map(|offset| descriptor.u32_at(offset));
        let properties = descriptor.u16_at(56);
        let preload = u32::from(descriptor.u16_at(58));

        let needs = Needs {
            vector_registers: (field(rsrc1, 0, 6) + 1) * 8,
            scalar_registers: (field(rsrc1, 7, 3) + 1) * 16,
            lds_bytes: launch.lds_bytes.next_multiple_of(gpu.rules().lds_granule),
        };
        let vgprs = (field(rsrc3, 0, 6) + 1) * 4;
        let waves = waves_in(launch.group_size);
        if vgprs > needs.vector_registers || !gpu.units.can_ever_fit(needs, waves) {
            return Err(QueueError::Packet(
                kfd::EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID,
                format!(
                    "no compute unit holds {waves} waves of {} SGPRs and {} vector registers, \
                     {vgprs} of them VGPRs",
                    needs.scalar_registers, needs.vector_registers
                ),
            ));
        }

        let optional: [&[u32]; 7] = [
            &scratch.descriptor,
            &halves(origin.packet),
            &halves(origin.queue),
            &halves(launch.arguments),
            &halves(origin.id),
            &halves(scratch.base),
            &[launch.private_bytes.saturating_add(3) & !3],
        ];
        let wanted = (0..)
            .zip(optional)
            .filter(|(bit, _)| properties >> bit & 1 != 0);
        let mut user_sgprs: Vec<u32> = wanted.flat_map(|(_, words)| words).copied().collect();
        let mut entry = launch.descriptor.wrapping_add(descriptor.u64_at(16));
        if field(preload, 0, 7) != 0 && gpu.config.asked.preload != Some(false) {
            entry = entry.wrapping_add(PRELOAD_HEADER_BYTES);
            for word in (field(preload, 7, 9)..).take(field(preload, 0, 7) as usize) {
                let address = launch.arguments.saturating_add(4 * u64::from(word));
                user_sgprs.push(u32::from_le_bytes(memory.read(address)?));
            }
        }
        user_sgprs.resize(field(rsrc2, 1, 5) as usize, 0);

        let exceptions = field(rsrc2, 24, 7) | field(rsrc2, 13, 2) << 7;
        Ok(Self {
            launch,
            scratch: (launch.private_bytes > 0).then_some(scratch),
            needs,
            vgprs,
            entry,
            mode: field(rsrc1, 12, 8)
                | (field(rsrc1, 21, 1) * mode::DX10_CLAMP)
                | (field(rsrc1, 23, 1) * mode::IEEE)
                | (field(rsrc1, 26, 1) * mode::FP16_OVFL)
                | exceptions << mode::EXCP_EN_SHIFT,
            resources: rsrc2,
            user_sgprs,
            ring_slot: origin.ring_slot,
        })
    }

    /// Makes `wave` a new one, at the kernel's first instruction.
    pub(super) fn start(&self, wave: &mut Wave, gpu: &Gpu, at: Position) {
        let agprs = self.needs.vector_registers - self.vgprs;
        wave.reset(self.vgprs as usize, agprs as usize);
        let size = self.launch.size_of(at.group);
        wave.pc = self.entry;
        wave.mode = self.mode;
        wave.status = status::VALID | status::TRAP_EN;
        if waves_in(size) > 1 {
            wave.status |= status::IN_TG;
        }
        wave.xcc_id = at.xcc;
        wave.lds_alloc = (self.needs.lds_bytes / 256) << 12;
        self.set_sgprs(wave, gpu, at, waves_in(size));
        self.set_work_items(wave, size, at.wave * LANES);
        if gpu.sets_ttmps() {
            self.set_ttmps(wave, gpu, at);
        } else {
            wave.sgpr[sreg::TTMP0..][8..11].fill(LEFT_OVER);
        }
        if !gpu.sets_ttmps() || !gpu.rules().clears_wave_id {
            wave.sgpr[sreg::TTMP0..][4..6].fill(LEFT_OVER);
        }
        apply_debug_registers(wave, gpu);
    }

    fn set_sgprs(&self, wave: &mut Wave, gpu: &Gpu, at: Position, waves: u32) {
        let scratch = self.scratch.unwrap_or_default();
        let offset = u64::from(at.scratch_slot) * u64::from(scratch.bytes_per_wave);
        let architected = gpu.rules().architected_scratch;
        if architected {
            // COMPUTE_TMPRING_SIZE describes one XCC's share, and the shares follow each other.
            let earlier_slots = u64::from(at.xcc) * u64::from(scratch.slots_per_xcc);
            let xcc = earlier_slots * u64::from(scratch.bytes_per_wave);
            let address = scratch.base.wrapping_add(xcc).wrapping_add(offset);
            wave.set_sgpr_pair(sreg::FLAT_SCRATCH, address);
        }

        let enabled = |bit| field(self.resources, bit, 1) != 0;
        let system = [
            (enabled(7), at.group[0]),
            (enabled(8), at.group[1]),
            (enabled(9), at.group[2]),
            (enabled(10), u32::from(at.wave == 0) << 31 | waves),
            (enabled(0) && !architected, halves(offset)[0]),
        ];
        let system = system.iter().filter_map(|(on, value)| on.then_some(value));
        for (sgpr, value) in wave
            .sgpr
            .iter_mut()
            .zip(self.user_sgprs.iter().chain(system))
        {
            *sgpr = *value;
        }
    }

    /// Packs the work-item ids into v0, ten bits each, and enables the lanes that have one.
    fn set_work_items(&self, wave: &mut Wave, size: [u32; 3], first: u32) {
        let lanes = (size.iter().product::<u32>() - first).min(LANES);
        wave.set_exec(u64::MAX >> (LANES - lanes));
        let mask = (1 << (10 * (field(self.resources, 11, 2).min(2) + 1))) - 1;
        let (mut row, mut x) = (first / size[0], first % size[0]);
        let mut rest = &mut wave.vgprs_mut()[0].0[..lanes as usize];
        while !rest.is_empty() {
            let ids;
            (ids, rest) = rest.split_at_mut(rest.len().min((size[0] - x) as usize));
            let upper = ((row % size[1]) << 10 | (row / size[1]) << 20) & mask;
            for (id, x) in ids.iter_mut().zip(x..size[0]) {
                *id = upper | x;
            }
            (row, x) = (row + 1, 0);
        }
    }

    fn set_ttmps(&self, wave: &mut Wave, gpu: &Gpu, at: Position) {
        let ttmp = &mut wave.sgpr[sreg::TTMP0..];
        ttmp[8..11].copy_from_slice(&at.group);
        ttmp[11] = at.wave;
        let (register, bit) = gpu.rules().ring_slot_at;
        ttmp[register] |= field(self.ring_slot, 0, 25) << bit;
    }
}

/// What an earlier wave has left in a trap temporary that the hardware does not set.
const LEFT_OVER: u32 = 0x0bad_7717;

fn apply_debug_registers(wave: &mut Wave, gpu: &Gpu) {
    if gpu.debug.replace_exceptions {
        wave.mode &= !(0x1ff << mode::EXCP_EN_SHIFT);
    }
    wave.mode |= gpu.debug.exceptions << mode::EXCP_EN_SHIFT;
    match gpu.debug.launch_mode {
        kfd::KFD_DBG_TRAP_WAVE_LAUNCH_MODE_HALT => wave.status |= status::HALT,
        kfd::KFD_DBG_TRAP_WAVE_LAUNCH_MODE_DEBUG => wave.mode |= mode::DEBUG_EN,
        _ => {}
    }
}

/// The number of waves in a workgroup of `size`.
pub(super) fn waves_in(size: [u32; 3]) -> u32 {
    size.iter().product::<u32>().div_ceil(LANES)
}
