//! A kernel descriptor, and the registers with which its waves start. LLVM's "AMDGPU Usage"
//! specifies both.

use kfd_sys as kfd;
use softgpu_isa::{Wave, mode, status};

use super::generation::{Identity, Registers, Resources};
use super::packet::{Launch, QueueError};
use super::placement::Needs;
use super::{Fields, Gpu, field, halves};
use crate::memory::View;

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

/// A kernel descriptor.
pub(super) struct Descriptor {
    bytes: [u8; 64],
    resources: Resources,
    pub(super) registers: Registers,
}

impl Descriptor {
    pub(super) fn read(gpu: &Gpu, address: u64, memory: View<'_>) -> Result<Self, QueueError> {
        let bytes = memory.read::<64>(address)?;
        let [rsrc3, rsrc1, rsrc2] = [44, 48, 52].map(|offset| bytes.u32_at(offset));
        let resources = Resources {
            rsrc1,
            rsrc2,
            rsrc3,
            properties: bytes.u16_at(56),
        };
        let registers = gpu
            .generation()
            .registers(resources)
            .map_err(invalid_registers)?;
        Ok(Self {
            bytes,
            resources,
            registers,
        })
    }

    fn needs(&self, gpu: &Gpu, launch: &Launch) -> Needs {
        let (chip, registers) = (gpu.chip, self.registers);
        let vector_registers = (registers.vgprs + registers.agprs) * registers.lanes / chip.lanes;
        Needs {
            vector_registers: vector_registers.next_multiple_of(chip.vector_registers.1),
            scalar_registers: if chip.pairs_cus { 0 } else { registers.sgprs },
            lds_bytes: launch.lds_bytes.next_multiple_of(gpu.rules().lds_granule),
            cus: 1 + u32::from(chip.pairs_cus) * field(self.resources.rsrc1, 29, 1),
        }
    }
}

fn invalid_registers(reason: String) -> QueueError {
    QueueError::Packet(kfd::EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID, reason)
}

impl Registers {
    /// The number of waves in a workgroup of `size`.
    pub(super) fn waves_in(&self, size: [u32; 3]) -> u32 {
        size.iter().product::<u32>().div_ceil(self.lanes)
    }
}

/// What the waves of one dispatch share.
#[derive(Debug)]
pub(super) struct Kernel {
    pub(super) launch: Launch,
    /// Present if the dispatch has private memory.
    pub(super) scratch: Option<Scratch>,
    pub(super) needs: Needs,
    pub(super) registers: Registers,
    entry: u64,
    mode: u32,
    resources: Resources,
    user_sgprs: Vec<u32>,
    ring_slot: u32,
}

impl Kernel {
    pub(super) fn load(
        gpu: &Gpu,
        (launch, descriptor): (Launch, Descriptor),
        origin: Origin,
        scratch: Scratch,
        memory: View<'_>,
    ) -> Result<Self, QueueError> {
        let needs = descriptor.needs(gpu, &launch);
        let Descriptor {
            bytes,
            resources,
            registers,
        } = descriptor;
        let Resources {
            rsrc1,
            rsrc2,
            properties,
            ..
        } = resources;
        let preload = u32::from(bytes.u16_at(58));
        let waves = registers.waves_in(launch.group_size);
        if !gpu.units.can_ever_fit(needs, waves) {
            let count = registers.vgprs + registers.agprs;
            return Err(invalid_registers(format!(
                "no compute unit holds {waves} waves of {count} vector registers"
            )));
        }
        let optional: [&[u32]; 7] = [
            &gpu.generation()
                .scratch_descriptor(scratch.descriptor, registers.lanes),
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
        let mut entry = launch.descriptor.wrapping_add(bytes.u64_at(16));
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
            registers,
            entry,
            mode: gpu.generation().mode(rsrc1) | exceptions << mode::EXCP_EN_SHIFT,
            resources,
            user_sgprs,
            ring_slot: origin.ring_slot,
        })
    }

    /// Makes `wave` a new one, at the kernel's first instruction.
    pub(super) fn start(&self, wave: &mut Wave, gpu: &Gpu, at: Position) {
        let Registers {
            lanes,
            vgprs,
            agprs,
            ..
        } = self.registers;
        wave.reset(vgprs as usize, agprs as usize);
        wave.set_lanes(lanes as usize);
        let size = self.launch.size_of(at.group);
        let waves = self.registers.waves_in(size);
        wave.pc = self.entry;
        wave.mode = self.mode;
        wave.status = status::VALID | status::TRAP_EN;
        if waves > 1 {
            wave.status |= status::IN_TG;
        }
        wave.xcc_id = at.xcc;
        wave.lds_alloc = (self.needs.lds_bytes / 256) << 12;
        self.set_sgprs(wave, gpu, at, waves);
        self.set_work_items(wave, gpu, size, at.wave * lanes);
        let identity = Identity {
            group: at.group,
            groups: self.launch.groups(),
            wave: at.wave,
            ring_slot: self.ring_slot,
        };
        gpu.generation()
            .identify(wave, gpu, self.resources, identity);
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
            gpu.generation().set_scratch(wave, address);
        }

        let enabled = |bit| field(self.resources.rsrc2, bit, 1) != 0;
        let has_ids = gpu.generation().has_group_sgprs();
        let system = [
            (enabled(7) && has_ids, at.group[0]),
            (enabled(8) && has_ids, at.group[1]),
            (enabled(9) && has_ids, at.group[2]),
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

    /// Gives each lane its work-item id, and enables the lanes that have one.
    fn set_work_items(&self, wave: &mut Wave, gpu: &Gpu, size: [u32; 3], first: u32) {
        let lanes = (size.iter().product::<u32>() - first).min(self.registers.lanes);
        wave.set_exec(u64::MAX >> (u64::BITS - lanes));
        let axes = field(self.resources.rsrc2, 11, 2).min(2) + 1;
        let mask = (1 << (10 * axes)) - 1;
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
        if !gpu.rules().packs_work_items {
            let packed = wave.vgprs()[0].0;
            for (axis, register) in (0..axes).zip(wave.vgprs_mut()) {
                register.0 = packed.map(|id| field(id, 10 * axis, 10));
            }
        }
    }
}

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
