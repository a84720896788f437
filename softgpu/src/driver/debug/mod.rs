//! The debug interface, for a process that debugs itself: DBG_TRAP and RUNTIME_ENABLE.

mod controls;
mod queries;

use std::os::fd::{FromRawFd, OwnedFd};

use kfd_sys as kfd;

use super::exceptions::{Debugger, Source, mask};
use super::user::{Call, size_u32};
use super::{Driver, Errno, Process};
use crate::device::DebugRegisters;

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
        let refuses = |gpu| !self.config.chip(gpu).debugs_with_gws;
        if self
            .queues
            .values()
            .any(|it| it.hardware.has_gws() && refuses(it.gpu))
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
}
