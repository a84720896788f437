//! The table of ioctls, and the handlers of those that concern no queue, memory or debugger.

use std::ffi::c_ulong;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kfd_sys as kfd;

use super::user::Call;
use super::{Driver, Errno, Process, debug, queues};
use crate::chip::{APERTURE_BYTES, GPUVM_BASE, GPUVM_LIMIT, LDS_BASE, SCRATCH_BASE};
use crate::clock::host_ns;
use crate::config::Config;
use crate::events::Events;

/// The first version in which the render node maps buffers for KFD's queues. Later ones add only what
/// the model lacks.
const VERSION: (u32, u32) = (1, 15);

enum Handler {
    /// Returns 0 when it succeeds.
    Plain(fn(&Driver, Call) -> Result<(), Errno>),
    /// Returns a count.
    Counting(fn(&Driver, Call) -> Result<i32, Errno>),
    /// The real driver refuses it too.
    Refused(i32),
    /// The real driver has it, and the model does not.
    Lacking(&'static str),
}

use Handler::{Counting, Lacking, Plain, Refused};

/// A handler that is a method of the locked process.
macro_rules! locked {
    ($method:ident) => {
        Plain(|driver, call| call.with(|args| driver.shared.lock().$method(args)))
    };
    ($method:ident, call) => {
        Plain(|driver, call| call.with(|args| driver.shared.lock().$method(call, args)))
    };
}

const IOCTLS: &[(c_ulong, Handler)] = &[
    (kfd::AMDKFD_IOC_GET_VERSION, Plain(get_version)),
    (kfd::AMDKFD_IOC_CREATE_QUEUE, Plain(queues::create)),
    (kfd::AMDKFD_IOC_DESTROY_QUEUE, Plain(queues::destroy)),
    (
        kfd::AMDKFD_IOC_SET_MEMORY_POLICY,
        locked!(set_memory_policy),
    ),
    (
        kfd::AMDKFD_IOC_GET_CLOCK_COUNTERS,
        Plain(get_clock_counters),
    ),
    (
        kfd::AMDKFD_IOC_GET_PROCESS_APERTURES,
        Lacking("GET_PROCESS_APERTURES"),
    ),
    (kfd::AMDKFD_IOC_UPDATE_QUEUE, locked!(update_queue)),
    (kfd::AMDKFD_IOC_CREATE_EVENT, locked!(create_event)),
    (kfd::AMDKFD_IOC_DESTROY_EVENT, Plain(destroy_event)),
    (kfd::AMDKFD_IOC_SET_EVENT, Plain(set_event)),
    (kfd::AMDKFD_IOC_RESET_EVENT, Plain(reset_event)),
    (kfd::AMDKFD_IOC_WAIT_EVENTS, Plain(wait_events)),
    (
        kfd::AMDKFD_IOC_DBG_REGISTER_DEPRECATED,
        Refused(libc::EPERM),
    ),
    (
        kfd::AMDKFD_IOC_DBG_UNREGISTER_DEPRECATED,
        Refused(libc::EPERM),
    ),
    (
        kfd::AMDKFD_IOC_DBG_ADDRESS_WATCH_DEPRECATED,
        Refused(libc::EPERM),
    ),
    (
        kfd::AMDKFD_IOC_DBG_WAVE_CONTROL_DEPRECATED,
        Refused(libc::EPERM),
    ),
    (
        kfd::AMDKFD_IOC_SET_SCRATCH_BACKING_VA,
        locked!(set_scratch_backing),
    ),
    (kfd::AMDKFD_IOC_GET_TILE_CONFIG, locked!(get_tile_config)),
    (kfd::AMDKFD_IOC_SET_TRAP_HANDLER, locked!(set_trap_handler)),
    (
        kfd::AMDKFD_IOC_GET_PROCESS_APERTURES_NEW,
        locked!(get_apertures, call),
    ),
    (kfd::AMDKFD_IOC_ACQUIRE_VM, locked!(acquire_vm)),
    (kfd::AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, locked!(allocate)),
    (kfd::AMDKFD_IOC_FREE_MEMORY_OF_GPU, locked!(free)),
    (kfd::AMDKFD_IOC_MAP_MEMORY_TO_GPU, locked!(map, call)),
    (kfd::AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, locked!(unmap, call)),
    (kfd::AMDKFD_IOC_SET_CU_MASK, locked!(set_cu_mask, call)),
    (
        kfd::AMDKFD_IOC_GET_QUEUE_WAVE_STATE,
        Lacking("GET_QUEUE_WAVE_STATE"),
    ),
    (kfd::AMDKFD_IOC_GET_DMABUF_INFO, locked!(describe_dma_buf)),
    (kfd::AMDKFD_IOC_IMPORT_DMABUF, locked!(import_dma_buf)),
    (kfd::AMDKFD_IOC_ALLOC_QUEUE_GWS, locked!(allocate_gws)),
    (kfd::AMDKFD_IOC_SMI_EVENTS, Lacking("SMI_EVENTS")),
    (kfd::AMDKFD_IOC_SVM, locked!(svm, call)),
    (kfd::AMDKFD_IOC_SET_XNACK_MODE, Plain(set_xnack_mode)),
    (kfd::AMDKFD_IOC_CRIU_OP, Lacking("CRIU_OP")),
    (kfd::AMDKFD_IOC_AVAILABLE_MEMORY, locked!(available_memory)),
    (kfd::AMDKFD_IOC_EXPORT_DMABUF, locked!(export_dma_buf)),
    (kfd::AMDKFD_IOC_RUNTIME_ENABLE, Plain(debug::runtime_enable)),
    (kfd::AMDKFD_IOC_DBG_TRAP, Counting(debug::perform)),
];

/// Dispatches on the command's number alone, since structures have grown between versions.
pub(super) fn perform(driver: &Driver, call: Call) -> Result<i32, Errno> {
    let row = IOCTLS
        .iter()
        .find(|(request, _)| request & 0xff == call.request & 0xff);
    match row.ok_or(Errno(libc::ENOTTY))?.1 {
        Plain(handler) => handler(driver, call).map(|()| 0),
        Counting(handler) => handler(driver, call),
        Refused(errno) => Err(Errno(errno)),
        Lacking(name) => driver.config.fail(format_args!(
            "the ioctl AMDKFD_IOC_{name} ({:#x}) is not implemented",
            call.request
        )),
    }
}

fn get_version(_: &Driver, call: Call) -> Result<(), Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_get_version_args| {
        (args.major_version, args.minor_version) = VERSION;
        Ok(())
    })
}

fn get_clock_counters(driver: &Driver, call: Call) -> Result<(), Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_get_clock_counters_args| {
        let gpu = driver.config.index_of_id(args.gpu_id);
        args.gpu_clock_counter = gpu.map_or(0, |gpu| driver.config.clock(gpu).realtime());
        args.cpu_clock_counter = host_ns(libc::CLOCK_MONOTONIC_RAW);
        args.system_clock_counter = host_ns(libc::CLOCK_BOOTTIME);
        args.system_clock_freq = 1_000_000_000;
        Ok(())
    })
}

/// Page faults are never retried. A negative mode is a query.
fn set_xnack_mode(_: &Driver, call: Call) -> Result<(), Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_set_xnack_mode_args| {
        if args.xnack_enabled > 0 {
            return Err(Errno(libc::EPERM));
        }
        args.xnack_enabled = 0;
        Ok(())
    })
}

fn destroy_event(driver: &Driver, call: Call) -> Result<(), Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_destroy_event_args| driver.events.destroy(args.event_id))
}

fn set_event(driver: &Driver, call: Call) -> Result<(), Errno> {
    // The host has changed a signal, for which a barrier packet may be waiting.
    driver.shared.wake_engine();
    call.with(|args: &mut kfd::kfd_ioctl_set_event_args| driver.events.set(args.event_id))
}

fn reset_event(driver: &Driver, call: Call) -> Result<(), Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_reset_event_args| driver.events.reset(args.event_id))
}

fn wait_events(driver: &Driver, call: Call) -> Result<(), Errno> {
    // A thread that waits has often just rung a doorbell.
    driver.shared.wake_engine();
    call.with(|args: &mut kfd::kfd_ioctl_wait_events_args| {
        args.wait_result = kfd::KFD_IOC_WAIT_RESULT_FAIL;
        let mut list = call.read_array(args.events_ptr, args.num_events)?;
        let timeout =
            (args.timeout != u32::MAX).then(|| Duration::from_millis(args.timeout.into()));
        if driver
            .events
            .wait(&mut list, args.wait_for_all != 0, timeout)?
        {
            call.write_array(args.events_ptr, &list, size_of::<kfd::kfd_event_data>())?;
            args.wait_result = kfd::KFD_IOC_WAIT_RESULT_COMPLETE;
        } else {
            args.wait_result = kfd::KFD_IOC_WAIT_RESULT_TIMEOUT;
        }
        Ok(())
    })
}

/// The apertures of GPU number `index`.
pub(super) fn apertures(index: u32) -> kfd::kfd_process_device_apertures {
    kfd::kfd_process_device_apertures {
        lds_base: LDS_BASE,
        lds_limit: LDS_BASE + APERTURE_BYTES - 1,
        scratch_base: SCRATCH_BASE,
        scratch_limit: SCRATCH_BASE + APERTURE_BYTES - 1,
        gpuvm_base: GPUVM_BASE,
        gpuvm_limit: GPUVM_LIMIT,
        gpu_id: Config::gpu_id(index),
        pad: 0,
    }
}

impl Process {
    fn get_apertures(
        &self,
        call: Call,
        args: &mut kfd::kfd_ioctl_get_process_apertures_new_args,
    ) -> Result<(), Errno> {
        if args.num_of_nodes == 0 {
            args.num_of_nodes = self.config.count;
            return Ok(());
        }
        args.num_of_nodes = args.num_of_nodes.min(self.config.count);
        let list: Vec<_> = (0..args.num_of_nodes).map(apertures).collect();
        call.write_array(
            args.kfd_process_device_apertures_ptr,
            &list,
            size_of_val(&list[0]),
        )
    }

    /// The process has one address space from the start.
    fn acquire_vm(&self, args: &kfd::kfd_ioctl_acquire_vm_args) -> Result<(), Errno> {
        self.gpu_index(args.gpu_id).map(drop)
    }

    /// There are no caches for a policy to govern.
    fn set_memory_policy(&self, args: &kfd::kfd_ioctl_set_memory_policy_args) -> Result<(), Errno> {
        if args.default_policy.max(args.alternate_policy) > kfd::KFD_IOC_CACHE_POLICY_NONCOHERENT {
            return Err(Errno(libc::EINVAL));
        }
        self.gpu_index(args.gpu_id).map(drop)
    }

    /// From gfx9 on, each queue carries its own scratch address.
    fn set_scratch_backing(
        &self,
        args: &kfd::kfd_ioctl_set_scratch_backing_va_args,
    ) -> Result<(), Errno> {
        self.gpu_index(args.gpu_id).map(drop)
    }

    fn get_tile_config(&self, args: &mut kfd::kfd_ioctl_get_tile_config_args) -> Result<(), Errno> {
        (args.num_tile_configs, args.num_macro_tile_configs) = (0, 0);
        self.gpu_index(args.gpu_id).map(drop)
    }

    fn set_trap_handler(
        &mut self,
        args: &kfd::kfd_ioctl_set_trap_handler_args,
    ) -> Result<(), Errno> {
        self.gpu(args.gpu_id)?.trap_handler =
            (args.tba_addr != 0).then_some((args.tba_addr, args.tma_addr));
        Ok(())
    }

    /// The first event brings the handle of the mailbox page, in place of an offset.
    fn create_event(&mut self, args: &mut kfd::kfd_ioctl_create_event_args) -> Result<(), Errno> {
        if args.event_page_offset != 0 {
            let page = self.memory.words(args.event_page_offset);
            for mailbox in page.ok_or(Errno(libc::EINVAL))? {
                mailbox.store(super::exceptions::EMPTY_MAILBOX, Relaxed);
            }
            self.mailboxes = Some(args.event_page_offset);
        }
        args.event_id = self.events.create(args.event_type, args.auto_reset != 0)?;
        args.event_trigger_data = args.event_id;
        // Callers that brought their own page only test the offset for zero.
        (args.event_page_offset, args.event_slot_index) = if Events::is_signal(args.event_type) {
            (2 << 62, args.event_id)
        } else {
            (0, 0)
        };
        Ok(())
    }
}
