//! The queue ioctls, and the scheduling of queues.

use kfd_sys as kfd;
use softgpu_isa::Access;

use super::environment::WaveEnvironment;
use super::exceptions::{Source, mask};
use super::user::Call;
use super::{Driver, Errno, Process};
use crate::device::{Gpu, Queue, Ring, SaveArea};
use crate::memory::{AddressSpace, DOORBELL_BYTES, View};

/// As many as a doorbell page has doorbells.
const MAX_QUEUES: u32 = 1024;

/// A queue, and what the driver knows of it.
#[derive(Debug)]
pub(super) struct UserQueue {
    pub(super) gpu: u32,
    pub(super) hardware: Queue,
    pub(super) exceptions: u64,
    /// The runtime stops a queue by giving it no share of the GPU.
    active: bool,
    being_destroyed: bool,
}

pub(super) fn create(driver: &Driver, call: Call) -> Result<(), Errno> {
    let mut process = driver.shared.lock();
    call.with(|args| process.create_queue(args))?;
    driver.shared.start_engine(&process);
    Ok(())
}

/// Waits for a debugger that has suspended the queue to resume it.
pub(super) fn destroy(driver: &Driver, call: Call) -> Result<(), Errno> {
    let id = call.with(|args: &mut kfd::kfd_ioctl_destroy_queue_args| Ok(args.queue_id))?;
    let mut process = driver.shared.lock();
    let queue = process.queues.get_mut(&id).ok_or(Errno(libc::EINVAL))?;
    if std::mem::replace(&mut queue.being_destroyed, true) {
        return Err(Errno(libc::EBUSY));
    }
    let suspended = |process: &mut Process| process.queues[&id].hardware.is_saved();
    let mut process = driver.shared.block_while(process, suspended);
    if let Some(mut queue) = process.queues.remove(&id) {
        queue.hardware.stop(&mut process.gpus[queue.gpu as usize]);
        process.raise(Source::Device(queue.gpu), mask(kfd::EC_DEVICE_QUEUE_DELETE));
    }
    Ok(())
}

fn check_settings(ring_bytes: u32, percentage: u32, priority: u32) -> Result<(), Errno> {
    // The upper bits of the percentage name an XCC, for PM4 queues.
    let valid = percentage & 0xff <= kfd::KFD_MAX_QUEUE_PERCENTAGE
        && priority <= kfd::KFD_MAX_QUEUE_PRIORITY
        && (ring_bytes == 0 || (ring_bytes.is_power_of_two() && ring_bytes >= 64));
    valid.then_some(()).ok_or(Errno(libc::EINVAL))
}

impl Process {
    fn create_queue(&mut self, args: &mut kfd::kfd_ioctl_create_queue_args) -> Result<(), Errno> {
        check_settings(args.ring_size, args.queue_percentage, args.queue_priority)?;
        let index = self.gpu_index(args.gpu_id)?;
        match args.queue_type {
            kfd::KFD_IOC_QUEUE_TYPE_COMPUTE_AQL => {}
            kfd::KFD_IOC_QUEUE_TYPE_COMPUTE => self.config.fail(format_args!(
                "the queue at {:#x} takes PM4 packets, which are not implemented",
                args.ring_base_address
            )),
            // No SDMA queue is ever free, and the runtime then copies with kernels.
            kfd::KFD_IOC_QUEUE_TYPE_SDMA
            | kfd::KFD_IOC_QUEUE_TYPE_SDMA_XGMI
            | kfd::KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID => return Err(Errno(libc::ENOMEM)),
            _ => return Err(Errno(libc::EINVAL)),
        }
        let ring = Ring {
            address: args.ring_base_address,
            bytes: args.ring_size,
            read_index: args.read_pointer_address,
            write_index: args.write_pointer_address,
        };
        let save_area = SaveArea {
            address: args.ctx_save_restore_address,
            bytes_per_xcc: args.ctx_save_restore_size,
            stack_bytes: args.ctl_stack_size,
        };
        let gpu = &mut self.gpus[index as usize];
        let memory = gpu.view(&self.memory);
        let mapped = ring.bytes > 0
            && memory
                .host(ring.address, ring.bytes as usize, Access::Write)
                .is_ok()
            && memory.u64_at(ring.read_index).is_ok()
            && memory.u64_at(ring.write_index).is_ok()
            && save_area.is_valid(memory, gpu.shape.xccs);
        if !mapped {
            return Err(Errno(libc::EINVAL));
        }
        let id = (0..MAX_QUEUES).find(|id| !self.queues.contains_key(id));
        let id = id.ok_or(Errno(libc::ENOMEM))?;

        let queue = UserQueue {
            gpu: index,
            hardware: Queue::new(gpu, ring, save_area, id),
            exceptions: 0,
            active: args.queue_percentage & 0xff > 0,
            being_destroyed: false,
        };
        self.queues.insert(id, queue);
        self.raise(Source::Queue(id), mask(kfd::EC_QUEUE_NEW));
        args.queue_id = id;
        let doorbell = u64::from(id) * (DOORBELL_BYTES / u64::from(MAX_QUEUES));
        args.doorbell_offset = AddressSpace::doorbell_page(index) + doorbell;
        Ok(())
    }

    pub(super) fn update_queue(
        &mut self,
        args: &kfd::kfd_ioctl_update_queue_args,
    ) -> Result<(), Errno> {
        check_settings(args.ring_size, args.queue_percentage, args.queue_priority)?;
        let queue = self
            .queues
            .get_mut(&args.queue_id)
            .ok_or(Errno(libc::EFAULT))?;
        let has_ring = args.ring_size > 0 && args.ring_base_address != 0;
        if has_ring {
            let memory = self.gpus[queue.gpu as usize].view(&self.memory);
            let ring = memory.host(
                args.ring_base_address,
                args.ring_size as usize,
                Access::Write,
            );
            ring.map_err(|_| Errno(libc::EFAULT))?;
            queue.hardware.ring.address = args.ring_base_address;
            queue.hardware.ring.bytes = args.ring_size;
        }
        queue.active = has_ring && args.queue_percentage & 0xff > 0;
        Ok(())
    }

    pub(super) fn set_cu_mask(
        &mut self,
        call: Call,
        args: &kfd::kfd_ioctl_set_cu_mask_args,
    ) -> Result<(), Errno> {
        if args.num_cu_mask == 0 || !args.num_cu_mask.is_multiple_of(32) {
            return Err(Errno(libc::EINVAL));
        }
        let words = call.read_array(args.cu_mask_ptr, args.num_cu_mask.min(1024) / 32)?;
        let queue = self
            .queues
            .get_mut(&args.queue_id)
            .ok_or(Errno(libc::EFAULT))?;
        queue.hardware.cu_mask = words;
        Ok(())
    }

    /// One queue on each GPU may have GWS, and it gets all of it.
    pub(super) fn allocate_gws(
        &mut self,
        args: &mut kfd::kfd_ioctl_alloc_queue_gws_args,
    ) -> Result<(), Errno> {
        let gpu = self
            .queues
            .get(&args.queue_id)
            .ok_or(Errno(libc::EINVAL))?
            .gpu;
        let taken = self
            .queues
            .values()
            .any(|it| it.gpu == gpu && it.hardware.has_gws());
        let refused = self.debugger.is_some() && !self.config.chip(gpu).debugs_with_gws;
        if refused || (args.num_gws > 0 && taken) {
            return Err(Errno(libc::EBUSY));
        }
        if args.num_gws == 0 && !taken {
            return Err(Errno(libc::EINVAL));
        }
        self.with_queue(args.queue_id, |queue, _, _| queue.set_gws(args.num_gws > 0));
        args.first_gws = 0;
        Ok(())
    }

    /// Gives each runnable queue a turn, in which at most `polls` waves poll. Returns whether any had work.
    pub(super) fn take_turns(&mut self, polls: usize) -> bool {
        self.forget_unmapped();
        let (mut worked, mut next) = (false, 0);
        while let Some((&id, queue)) = self.queues.range(next..).next() {
            next = id + 1;
            if self.is_runnable(queue) {
                worked |= self
                    .with_queue(id, |queue, gpu, memory| queue.take_turn(gpu, memory, polls))
                    == Some(true);
            }
        }
        worked
    }

    fn is_runnable(&self, queue: &UserQueue) -> bool {
        queue.active && !queue.hardware.is_saved() && !self.devices[queue.gpu as usize].evicted
    }

    /// Saves a queue's waves, unless the debugger has yet to hear of the queue or it is going away.
    pub(super) fn suspend_queue(&mut self, id: u32) -> bool {
        let Some(queue) = self.queues.get(&id) else {
            return false;
        };
        if queue.hardware.is_saved() {
            return true;
        }
        if queue.being_destroyed || queue.exceptions & mask(kfd::EC_QUEUE_NEW) != 0 {
            return false;
        }
        if self.is_runnable(queue) {
            let _environment = WaveEnvironment::enter();
            self.with_queue(id, Queue::catch_up);
        }
        self.with_queue(id, Queue::save).is_some()
    }

    /// Restores a queue's waves if they are saved. Returns whether there is such a queue.
    pub(super) fn resume_queue(&mut self, id: u32) -> bool {
        let resume = |queue: &mut Queue, gpu: &mut Gpu, memory: View<'_>| {
            if queue.is_saved() {
                queue.restore(gpu, memory);
            }
        };
        self.with_queue(id, resume).is_some()
    }

    /// Calls into the hardware, and then serves the interrupts that this raised.
    fn with_queue<T>(
        &mut self,
        id: u32,
        action: impl FnOnce(&mut Queue, &mut Gpu, View<'_>) -> T,
    ) -> Option<T> {
        let queue = self.queues.get_mut(&id)?;
        let (index, gpu) = (queue.gpu, &mut self.gpus[queue.gpu as usize]);
        let memory = gpu.view(&self.memory);
        let result = action(&mut queue.hardware, gpu, memory);
        for interrupt in std::mem::take(&mut gpu.interrupts) {
            self.serve(interrupt, index, id);
        }
        Some(result)
    }
}
