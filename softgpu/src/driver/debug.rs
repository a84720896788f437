//! The debug interface, for a process that debugs itself: DBG_TRAP and RUNTIME_ENABLE.

use std::os::fd::{FromRawFd, OwnedFd};

use kfd_sys as kfd;
use softgpu_isa::{Watch, WatchMode};

use super::exceptions::{Debugger, Source, mask};
use super::user::{Call, Plain, size_u32};
use super::{Driver, Errno, Process, ioctls};
use crate::chip::VENDOR_ID;
use crate::config::Config;
use crate::device::DebugRegisters;

/// The exceptions that a launch override can enable: those of MODE.EXCP_EN.
const OVERRIDABLE: u32 = 0x1ff;

/// Records that the runtime has loaded or unloaded, and waits for a debugger to acknowledge it.
pub(super) fn runtime_enable(driver: &Driver, call: Call) -> Result<(), Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_runtime_enable_args| {
        let mut process = driver.shared.lock();
        if args.mode_mask & kfd::KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK != 0 {
            if process.runtime_is_enabled() {
                return Err(Errno(libc::EBUSY));
            }
            if !process.queues.is_empty() {
                return Err(Errno(libc::EEXIST));
            }
            let wants_ttmps = args.mode_mask & kfd::KFD_RUNTIME_ENABLE_MODE_TTMP_SAVE_MASK != 0;
            process.set_runtime(kfd::kfd_runtime_info {
                r_debug: args.r_debug,
                runtime_state: kfd::DEBUG_RUNTIME_STATE_ENABLED,
                ttmp_setup: wants_ttmps.into(),
            });
        } else {
            process.deactivate();
            process.set_runtime(kfd::kfd_runtime_info::default());
            driver.shared.debugger_acted.notify_all();
        }
        args.capabilities_mask = 0;
        if process.debugger.is_some() {
            process.raise(Source::Process, mask(kfd::EC_PROCESS_RUNTIME));
            let unanswered = |process: &mut Process| process.runtime_acknowledgements == 0;
            driver
                .shared
                .block_while(process, unanswered)
                .runtime_acknowledgements -= 1;
        }
        Ok(())
    })
}

pub(super) fn perform(driver: &Driver, call: Call) -> Result<i32, Errno> {
    call.with(|args: &mut kfd::kfd_ioctl_dbg_trap_args| {
        // No other process shares these GPUs, so no other process is known to the driver.
        if args.pid != std::process::id() {
            return Err(Errno(libc::ESRCH));
        }
        let result = driver.shared.lock().debug(call, args);
        if matches!(
            args.op,
            kfd::KFD_IOC_DBG_TRAP_DISABLE
                | kfd::KFD_IOC_DBG_TRAP_SEND_RUNTIME_EVENT
                | kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES
        ) {
            driver.shared.debugger_acted.notify_all();
            driver.shared.wake_engine();
        }
        result
    })
}

impl Process {
    fn debug(&mut self, call: Call, args: &mut kfd::kfd_ioctl_dbg_trap_args) -> Result<i32, Errno> {
        if args.op != kfd::KFD_IOC_DBG_TRAP_ENABLE && self.debugger.is_none() {
            return Err(Errno(libc::EINVAL));
        }
        let touches_hardware =
            kfd::KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_OVERRIDE..=kfd::KFD_IOC_DBG_TRAP_SET_FLAGS;
        if touches_hardware.contains(&args.op) && !self.runtime_is_enabled() {
            return Err(Errno(libc::EPERM));
        }
        macro_rules! member {
            ($name:ident) => {
                // SAFETY: every member of the union is plain integers.
                unsafe { &mut args.__bindgen_anon_1.$name }
            };
        }
        match args.op {
            kfd::KFD_IOC_DBG_TRAP_ENABLE => self.enable(call, member!(enable))?,
            kfd::KFD_IOC_DBG_TRAP_DISABLE => self.disable(),
            kfd::KFD_IOC_DBG_TRAP_SEND_RUNTIME_EVENT => {
                self.forward(member!(send_runtime_event))?
            }
            kfd::KFD_IOC_DBG_TRAP_SET_EXCEPTIONS_ENABLED => {
                self.subscribe(member!(set_exceptions_enabled).exception_mask);
            }
            kfd::KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_OVERRIDE => {
                self.set_override(member!(launch_override))?
            }
            kfd::KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_MODE => {
                self.set_launch_mode(member!(launch_mode).launch_mode)?
            }
            kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES => {
                return self.suspend(call, member!(suspend_queues));
            }
            kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES => {
                return self.resume(call, member!(resume_queues));
            }
            kfd::KFD_IOC_DBG_TRAP_SET_NODE_ADDRESS_WATCH => {
                self.set_watch(member!(set_node_address_watch))?
            }
            kfd::KFD_IOC_DBG_TRAP_CLEAR_NODE_ADDRESS_WATCH => {
                self.clear_watch(member!(clear_node_address_watch))?
            }
            kfd::KFD_IOC_DBG_TRAP_SET_FLAGS => self.set_flags(&mut member!(set_flags).flags)?,
            kfd::KFD_IOC_DBG_TRAP_QUERY_DEBUG_EVENT => {
                self.next_event(member!(query_debug_event))?
            }
            kfd::KFD_IOC_DBG_TRAP_QUERY_EXCEPTION_INFO => {
                self.exception_info(call, member!(query_exception_info))?
            }
            kfd::KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT => {
                self.queue_snapshot(call, member!(queue_snapshot))?
            }
            kfd::KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT => {
                self.device_snapshot(call, member!(device_snapshot))?
            }
            _ => return Err(Errno(libc::EINVAL)),
        }
        Ok(0)
    }

    fn runtime_is_enabled(&self) -> bool {
        self.runtime.runtime_state == kfd::DEBUG_RUNTIME_STATE_ENABLED
    }

    fn set_runtime(&mut self, runtime: kfd::kfd_runtime_info) {
        self.runtime = runtime;
        let attached = self.debugger.is_some() && self.runtime_is_enabled();
        for gpu in &mut self.gpus {
            gpu.runtime_wants_ttmps = runtime.ttmp_setup != 0;
            gpu.debug.attached = attached;
        }
    }

    fn enable(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_dbg_trap_enable_args,
    ) -> Result<(), Errno> {
        if self.debugger.is_some() {
            return Err(Errno(libc::EALREADY));
        }
        if !self.config.chip.debugs_with_gws && self.queues.values().any(|it| it.hardware.has_gws())
        {
            return Err(Errno(libc::EBUSY));
        }
        // SAFETY: duplicating a descriptor harms nothing, whatever its number.
        let fd = unsafe { libc::fcntl(args.dbg_fd.cast_signed(), libc::F_DUPFD_CLOEXEC, 0) };
        if fd < 0 {
            return Err(Errno(libc::EBADF));
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let notifier = unsafe { OwnedFd::from_raw_fd(fd) };
        if args.rinfo_size > 0 {
            call.write(args.rinfo_ptr, &self.runtime, args.rinfo_size as usize)?;
        }
        args.rinfo_size = size_u32::<kfd::kfd_runtime_info>();
        self.debugger = Some(Debugger {
            notifier,
            subscribed: args.exception_mask,
            flags: 0,
        });
        self.set_runtime(self.runtime);
        Ok(())
    }

    fn disable(&mut self) {
        self.deactivate();
        self.debugger = None;
        for queue in self.queues.values_mut() {
            queue.exceptions = 0;
        }
        for device in &mut self.devices {
            device.exceptions = 0;
        }
        self.exceptions = 0;
    }

    /// Undoes what a debugger did to the hardware. Waves that it halted stay halted.
    fn deactivate(&mut self) {
        for gpu in &mut self.gpus {
            gpu.debug = DebugRegisters::default();
        }
        if let Some(debugger) = &mut self.debugger {
            debugger.flags = 0;
        }
        self.resume_all();
    }

    fn resume_all(&mut self) -> i32 {
        let ids: Vec<u32> = self.queues.keys().copied().collect();
        ids.into_iter()
            .map(|id| i32::from(self.resume_queue(id)))
            .sum()
    }

    /// Passes exceptions that the debugger has seen on to the runtime.
    fn forward(
        &mut self,
        args: &kfd::kfd_ioctl_dbg_trap_send_runtime_event_args,
    ) -> Result<(), Errno> {
        let (fault, runtime) = (
            mask(kfd::EC_DEVICE_MEMORY_VIOLATION),
            mask(kfd::EC_PROCESS_RUNTIME),
        );
        if args.exception_mask & fault != 0 {
            let gpu = self
                .gpu_index(args.gpu_id)
                .map_err(|_| Errno(libc::ENODEV))?;
            let data = self.devices[gpu as usize].fault.unwrap_or_default();
            let gpu_id = args.gpu_id;
            self.evict(gpu, kfd::kfd_hsa_memory_exception_data { gpu_id, ..data });
        }
        if args.exception_mask & runtime != 0 {
            self.runtime_acknowledgements += 1;
        }
        match args.exception_mask & !(fault | runtime) {
            0 => Ok(()),
            rest => self.send_to_runtime(args.queue_id, rest),
        }
    }

    fn subscribe(&mut self, exceptions: u64) {
        let pending = self.sources().any(|(_, status)| status & exceptions != 0);
        if let Some(debugger) = &mut self.debugger {
            debugger.subscribed = exceptions;
            if pending {
                debugger.notify();
            }
        }
    }

    fn set_override(
        &mut self,
        args: &mut kfd::kfd_ioctl_dbg_trap_set_wave_launch_override_args,
    ) -> Result<(), Errno> {
        let (wanted, changed) = (args.enable_mask, args.support_request_mask);
        args.support_request_mask = OVERRIDABLE;
        if args.override_mode > kfd::KFD_DBG_TRAP_OVERRIDE_REPLACE {
            return Err(Errno(libc::EPERM));
        }
        if changed & !OVERRIDABLE != 0 {
            return Err(Errno(libc::EACCES));
        }
        for gpu in &mut self.gpus {
            args.enable_mask = gpu.debug.exceptions;
            gpu.debug.exceptions = wanted & changed | gpu.debug.exceptions & !changed;
            gpu.debug.replace_exceptions = args.override_mode == kfd::KFD_DBG_TRAP_OVERRIDE_REPLACE;
        }
        Ok(())
    }

    fn set_launch_mode(&mut self, mode: u32) -> Result<(), Errno> {
        if !matches!(
            mode,
            kfd::KFD_DBG_TRAP_WAVE_LAUNCH_MODE_NORMAL
                | kfd::KFD_DBG_TRAP_WAVE_LAUNCH_MODE_HALT
                | kfd::KFD_DBG_TRAP_WAVE_LAUNCH_MODE_DEBUG
        ) {
            return Err(Errno(libc::EINVAL));
        }
        for gpu in &mut self.gpus {
            gpu.debug.launch_mode = mode;
        }
        Ok(())
    }

    /// Swaps the flags. Every access completes before the next instruction, so precision is free.
    fn set_flags(&mut self, flags: &mut u32) -> Result<(), Errno> {
        let debugger = self.debugger.as_mut().ok_or(Errno(libc::EINVAL))?;
        let wanted = std::mem::replace(flags, debugger.flags);
        let supported =
            u32::from(self.config.chip.precise_memory) * kfd::KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP;
        if wanted & !supported != 0 {
            return Err(Errno(libc::EACCES));
        }
        debugger.flags = wanted;
        Ok(())
    }

    fn suspend(
        &mut self,
        call: Call,
        args: &kfd::kfd_ioctl_dbg_trap_suspend_queues_args,
    ) -> Result<i32, Errno> {
        each_queue(call, args.queue_array_ptr, args.num_queues, |id| {
            let suspended = self.suspend_queue(id);
            if let Some(status) = self.status(Source::Queue(id)).filter(|_| suspended) {
                *status &= !args.exception_mask;
            }
            suspended
        })
    }

    fn resume(
        &mut self,
        call: Call,
        args: &kfd::kfd_ioctl_dbg_trap_resume_queues_args,
    ) -> Result<i32, Errno> {
        if args.queue_array_ptr == 0 {
            return Ok(self.resume_all());
        }
        each_queue(call, args.queue_array_ptr, args.num_queues, |id| {
            self.resume_queue(id)
        })
    }

    fn set_watch(
        &mut self,
        args: &mut kfd::kfd_ioctl_dbg_trap_set_node_address_watch_args,
    ) -> Result<(), Errno> {
        // Hardware ignores the address bits below its mask, and always compares those above it.
        let (low, high) = self.config.chip.watch_bits;
        let compared = (u64::from(args.mask) | u64::MAX << (high + 1)) & u64::MAX << low;
        let gpu = self.gpu(args.gpu_id).map_err(|_| Errno(libc::ENODEV))?;
        let free = (0..)
            .zip(&mut gpu.debug.watches)
            .find(|(_, it)| it.is_none());
        let (id, watch) = free.ok_or(Errno(libc::ENOMEM))?;
        *watch = Some(Watch {
            address: args.address,
            mask: compared,
            mode: match args.mode & 3 {
                kfd::KFD_DBG_TRAP_ADDRESS_WATCH_MODE_READ => WatchMode::Read,
                kfd::KFD_DBG_TRAP_ADDRESS_WATCH_MODE_NONREAD => WatchMode::NonRead,
                kfd::KFD_DBG_TRAP_ADDRESS_WATCH_MODE_ATOMIC => WatchMode::Atomic,
                _ => WatchMode::All,
            },
        });
        args.id = id;
        Ok(())
    }

    fn clear_watch(
        &mut self,
        args: &kfd::kfd_ioctl_dbg_trap_clear_node_address_watch_args,
    ) -> Result<(), Errno> {
        let gpu = self.gpu(args.gpu_id).map_err(|_| Errno(libc::ENODEV))?;
        let watch = gpu
            .debug
            .watches
            .get_mut(args.id as usize)
            .and_then(Option::take);
        watch.map(drop).ok_or(Errno(libc::EINVAL))
    }

    /// Reports all exceptions of the first source that has a subscribed one.
    fn next_event(
        &mut self,
        args: &mut kfd::kfd_ioctl_dbg_trap_query_debug_event_args,
    ) -> Result<(), Errno> {
        let subscribed = self
            .debugger
            .as_ref()
            .map_or(0, |debugger| debugger.subscribed);
        let clear = std::mem::take(args).exception_mask;
        let found = self.sources().find(|(_, status)| status & subscribed != 0);
        let (source, status) = found.ok_or(Errno(libc::EAGAIN))?;
        args.exception_mask = status;
        (args.gpu_id, args.queue_id) = match source {
            Source::Queue(id) => (Config::gpu_id(self.queues[&id].gpu), id),
            Source::Device(index) => (Config::gpu_id(index), 0),
            Source::Process => (0, 0),
        };
        if let Some(status) = self.status(source) {
            *status &= !clear;
        }
        Ok(())
    }

    fn exception_info(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_dbg_trap_query_exception_info_args,
    ) -> Result<(), Errno> {
        let source = match args.exception_code {
            _ if args.info_ptr == 0 => return Err(Errno(libc::EINVAL)),
            kfd::EC_QUEUE_WAVE_ABORT..=kfd::EC_QUEUE_WAVE_APERTURE_VIOLATION
            | kfd::EC_QUEUE_PACKET_DISPATCH_DIM_INVALID..=kfd::EC_QUEUE_PACKET_VENDOR_UNSUPPORTED
            | kfd::EC_QUEUE_PREEMPTION_ERROR
            | kfd::EC_QUEUE_NEW => Source::Queue(args.source_id),
            kfd::EC_DEVICE_QUEUE_DELETE..=kfd::EC_DEVICE_NEW => {
                Source::Device(self.gpu_index(args.source_id)?)
            }
            kfd::EC_PROCESS_RUNTIME | kfd::EC_PROCESS_DEVICE_REMOVE => Source::Process,
            _ => return Err(Errno(libc::EINVAL)),
        };
        let (bit, clear) = (mask(args.exception_code), args.clear_exception != 0);
        let status = self.status(source).ok_or(Errno(libc::EINVAL))?;
        if *status & bit == 0 {
            return Err(Errno(libc::ENODATA));
        }
        if clear {
            *status &= !bit;
        }
        let room = std::mem::take(&mut args.info_size) as usize;
        match (args.exception_code, source) {
            (kfd::EC_PROCESS_RUNTIME, _) => {
                args.info_size = size_u32::<kfd::kfd_runtime_info>();
                call.write(args.info_ptr, &self.runtime, room)
            }
            (kfd::EC_DEVICE_MEMORY_VIOLATION, Source::Device(index)) => {
                let fault = &mut self.devices[index as usize].fault;
                let data = if clear { fault.take() } else { *fault };
                args.info_size = size_u32::<kfd::kfd_hsa_memory_exception_data>();
                call.write(args.info_ptr, &data.unwrap_or_default(), room)
            }
            _ => Ok(()),
        }
    }

    fn queue_snapshot(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_dbg_trap_queue_snapshot_args,
    ) -> Result<(), Errno> {
        if args.entry_size == 0 {
            return Err(Errno(libc::EINVAL));
        }
        let room = std::mem::replace(&mut args.num_queues, self.queues.keys().map(|_| 1).sum());
        let entries = self
            .queues
            .iter_mut()
            .take(room as usize)
            .map(|(&id, queue)| {
                let (status, ring, area) = (
                    queue.exceptions,
                    queue.hardware.ring,
                    queue.hardware.save_area,
                );
                queue.exceptions &= !args.exception_mask;
                kfd::kfd_queue_snapshot_entry {
                    exception_status: status,
                    ring_base_address: ring.address,
                    write_pointer_address: ring.write_index,
                    read_pointer_address: ring.read_index,
                    ctx_save_restore_address: area.address,
                    queue_id: id,
                    gpu_id: Config::gpu_id(queue.gpu),
                    ring_size: ring.bytes,
                    queue_type: kfd::KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
                    ctx_save_restore_area_size: area.bytes_per_xcc,
                    reserved: 0,
                }
            });
        write_snapshot(call, args.snapshot_buf_ptr, &mut args.entry_size, entries)
    }

    fn device_snapshot(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_dbg_trap_device_snapshot_args,
    ) -> Result<(), Errno> {
        if args.snapshot_buf_ptr == 0 {
            return Err(Errno(libc::EINVAL));
        }
        let (chip, shape) = (self.config.chip, self.config.shape);
        let room = std::mem::replace(&mut args.num_devices, self.config.count);
        let entries = (0..room).zip(&mut self.devices).map(|(index, device)| {
            let (status, apertures) = (device.exceptions, ioctls::apertures(index));
            device.exceptions &= !args.exception_mask;
            kfd::kfd_dbg_device_info_entry {
                exception_status: status,
                lds_base: apertures.lds_base,
                lds_limit: apertures.lds_limit,
                scratch_base: apertures.scratch_base,
                scratch_limit: apertures.scratch_limit,
                gpuvm_base: apertures.gpuvm_base,
                gpuvm_limit: apertures.gpuvm_limit,
                gpu_id: apertures.gpu_id,
                location_id: Config::location(index),
                vendor_id: VENDOR_ID,
                device_id: chip.device_id,
                subsystem_vendor_id: VENDOR_ID,
                fw_version: chip.firmware_version,
                gfx_target_version: chip.target_version,
                simd_count: shape.cus * chip.simds_per_cu,
                max_waves_per_simd: chip.waves_per_simd,
                // Unlike sysfs, this counts the arrays of one XCC.
                array_count: shape.engines_per_xcc * chip.arrays_per_engine,
                simd_arrays_per_engine: chip.arrays_per_engine,
                num_xcc: shape.xccs,
                capability: chip.capability(),
                debug_prop: chip.debug_properties(),
                ..Default::default()
            }
        });
        write_snapshot(call, args.snapshot_buf_ptr, &mut args.entry_size, entries)
    }
}

/// Applies `action` to an array of queue ids, flags those that it refuses, and counts the others.
fn each_queue(
    call: Call,
    array: u64,
    count: u32,
    mut action: impl FnMut(u32) -> bool,
) -> Result<i32, Errno> {
    let mut ids: Vec<u32> = call.read_array(array, count)?;
    let mut done = 0;
    for id in &mut ids {
        *id &= !kfd::KFD_DBG_QUEUE_INVALID_MASK;
        if action(*id) {
            done += 1;
        } else {
            *id |= kfd::KFD_DBG_QUEUE_INVALID_MASK;
        }
    }
    call.write_array(array, &ids, size_of::<u32>())?;
    Ok(done)
}

/// Writes entries at the caller's stride, and tells it how much of each is filled.
fn write_snapshot<T: Plain>(
    call: Call,
    buffer: u64,
    entry_size: &mut u32,
    entries: impl Iterator<Item = T>,
) -> Result<(), Errno> {
    let stride = std::mem::replace(entry_size, (*entry_size).min(size_u32::<T>()));
    call.write_array(buffer, &entries.collect::<Vec<_>>(), stride as usize)
}
