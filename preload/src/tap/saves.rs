//! What each suspend saved, read from the headers and control stacks of the queues' save areas.

use std::collections::BTreeMap;

use kfd_sys as kfd;

use super::{Request, pointer};
use waveprobe_abi::tap::Counters;

/// Control stack words with either bit are events or shared state. The others are waves.
const STATE: u32 = 1 << 31;
const EVENT: u32 = 1 << 30;

/// From this `gfx_target_version` on, a state word is followed by a second one.
const GFX10: u32 = 100_000;

struct Area {
    gpu: u32,
    address: u64,
    bytes_per_xcc: u32,
    suspended: bool,
}

/// What the driver has told the debugger, which asks before it suspends anything.
#[derive(Default)]
pub(super) struct SaveAreas {
    /// By queue id.
    areas: BTreeMap<u32, Area>,
    /// The target version and the number of XCCs, by GPU id.
    gpus: BTreeMap<u32, (u32, u32)>,
}

impl SaveAreas {
    /// Forgets a queue before it is destroyed: its area is then freed, and its id given out again.
    pub(super) fn anticipate(&mut self, request: Request) {
        if request.is(kfd::AMDKFD_IOC_DESTROY_QUEUE) {
            // SAFETY: the structure begins with the queue's id.
            let id = unsafe { request.argument.cast::<u32>().read() };
            self.areas.remove(&id);
        }
    }

    /// Learns from an ioctl that succeeded. `asked` is a DBG_TRAP's argument as it went in.
    pub(super) fn observe(
        &mut self,
        request: Request,
        asked: Option<kfd::kfd_ioctl_dbg_trap_args>,
        counters: &mut Counters,
    ) {
        if request.is(kfd::AMDKFD_IOC_CREATE_QUEUE) {
            let args = request.argument.cast::<kfd::kfd_ioctl_create_queue_args>();
            // SAFETY: every version of the structure has these fields.
            let (id, area) = unsafe {
                let area = Area {
                    gpu: (*args).gpu_id,
                    address: (*args).ctx_save_restore_address,
                    bytes_per_xcc: (*args).ctx_save_restore_size,
                    suspended: false,
                };
                ((*args).queue_id, area)
            };
            self.areas.insert(id, area);
        }
        let Some((asked, args)) = asked.zip(request.debug()) else {
            return;
        };
        // SAFETY: the caller's array outlives its ioctl.
        let ids = unsafe { &*request.queue_ids() };
        match args.op {
            // The id of a queue that was refused has a flag set, and names no area.
            kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES => {
                for id in ids {
                    self.suspended(*id, counters);
                }
            }
            kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES | kfd::KFD_IOC_DBG_TRAP_DISABLE => {
                for (id, area) in &mut self.areas {
                    area.suspended &= !(ids.is_empty() || ids.contains(id));
                }
            }
            kfd::KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT => {
                // SAFETY: this operation takes that member.
                let [asked, answer] =
                    [asked, args].map(|it| unsafe { it.__bindgen_anon_1.device_snapshot });
                self.observe_devices(asked, answer);
            }
            _ => {}
        }
    }

    fn observe_devices(
        &mut self,
        asked: kfd::kfd_ioctl_dbg_trap_device_snapshot_args,
        answer: kfd::kfd_ioctl_dbg_trap_device_snapshot_args,
    ) {
        type Entry = kfd::kfd_dbg_device_info_entry;
        if (answer.entry_size as usize) < std::mem::offset_of!(Entry, capability) {
            return;
        }
        for index in 0..asked.num_devices.min(answer.num_devices) {
            let entry = pointer::<Entry>(
                asked.snapshot_buf_ptr + u64::from(index) * u64::from(asked.entry_size),
            );
            // SAFETY: the driver has just written this entry, at least as far as these fields.
            unsafe {
                self.gpus.insert(
                    (*entry).gpu_id,
                    ((*entry).gfx_target_version, (*entry).num_xcc),
                );
            }
        }
    }

    fn suspended(&mut self, id: u32, counters: &mut Counters) {
        let Some(area) = self.areas.get_mut(&id).filter(|area| !area.suspended) else {
            return;
        };
        area.suspended = true;
        counters.queues_suspended += 1;
        let Some(&(version, xccs)) = self.gpus.get(&area.gpu).filter(|_| area.address != 0) else {
            return;
        };
        for xcc in 0..xccs.max(1) {
            let base = area.address + u64::from(xcc) * u64::from(area.bytes_per_xcc);
            // SAFETY: the area is host memory, and a suspended queue cannot be destroyed.
            let header =
                unsafe { pointer::<kfd::kfd_context_save_area_header>(base).read() }.wave_state;
            let (offset, bytes) = (header.control_stack_offset, header.control_stack_size);
            if offset % 4 != 0
                || offset
                    .checked_add(bytes)
                    .is_none_or(|end| end > area.bytes_per_xcc)
            {
                continue;
            }
            // SAFETY: the stack lies within the area, and nothing writes it while the queue is suspended.
            let stack = unsafe {
                std::slice::from_raw_parts(pointer(base + u64::from(offset)), bytes as usize / 4)
            };
            counters.waves_saved += waves_in(stack, version >= GFX10);
            counters.bytes_saved += u64::from(bytes) + u64::from(header.wave_state_size);
        }
    }
}

fn waves_in(stack: &[u32], two_state_words: bool) -> u64 {
    // The stack begins with a PM4 packet of two words.
    let (mut words, mut waves) = (stack.iter().skip(2), 0);
    while let Some(word) = words.next() {
        match word & (STATE | EVENT) {
            0 => waves += 1,
            STATE if two_state_words => drop(words.next()),
            _ => {}
        }
    }
    waves
}
