//! The debug operations that act on the hardware: wave launch, watches, suspend and resume.

use kfd_sys as kfd;
use softgpu_isa::{Watch, WatchMode};

use crate::driver::exceptions::Source;
use crate::driver::user::Call;
use crate::driver::{Errno, Process};

/// The exceptions that a launch override can enable: those of MODE.EXCP_EN.
const OVERRIDABLE: u32 = 0x1ff;

impl Process {
    pub(super) fn set_override(
        &mut self,
        args: &mut kfd::kfd_ioctl_dbg_trap_set_wave_launch_override_args,
    ) -> Result<(), Errno> {
        let (wanted, changed) = (args.enable_mask, args.support_request_mask);
        let (supported, last_mode) = match self.gpus.iter().all(|gpu| gpu.chip.overrides_exceptions)
        {
            true => (OVERRIDABLE, kfd::KFD_DBG_TRAP_OVERRIDE_REPLACE),
            false => (
                kfd::KFD_DBG_TRAP_MASK_DBG_ADDRESS_WATCH.cast_unsigned(),
                kfd::KFD_DBG_TRAP_OVERRIDE_OR,
            ),
        };
        args.support_request_mask = supported;
        if args.override_mode > last_mode {
            return Err(Errno(libc::EPERM));
        }
        if changed & !supported != 0 {
            return Err(Errno(libc::EACCES));
        }
        for gpu in &mut self.gpus {
            args.enable_mask = gpu.debug.exceptions;
            gpu.debug.exceptions = wanted & changed | gpu.debug.exceptions & !changed;
            gpu.debug.replace_exceptions = args.override_mode == kfd::KFD_DBG_TRAP_OVERRIDE_REPLACE;
        }
        Ok(())
    }

    pub(super) fn set_launch_mode(&mut self, mode: u32) -> Result<(), Errno> {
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

    /// Swaps the flags. Every instruction completes before the next, so precision is free.
    pub(super) fn set_flags(&mut self, flags: &mut u32) -> Result<(), Errno> {
        let debugger = self.debugger.as_mut().ok_or(Errno(libc::EINVAL))?;
        let wanted = std::mem::replace(flags, debugger.flags);
        let supported = self
            .gpus
            .iter()
            .fold(!0, |all, gpu| all & gpu.chip.precision);
        if wanted & !supported != 0 {
            return Err(Errno(libc::EACCES));
        }
        debugger.flags = wanted;
        Ok(())
    }

    pub(super) fn suspend(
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

    pub(super) fn resume(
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

    pub(super) fn set_watch(
        &mut self,
        args: &mut kfd::kfd_ioctl_dbg_trap_set_node_address_watch_args,
    ) -> Result<(), Errno> {
        let gpu = self.gpu(args.gpu_id).map_err(|_| Errno(libc::ENODEV))?;
        // Hardware ignores the address bits below its mask, and always compares those above it.
        let (low, high) = gpu.chip.watch_bits;
        let compared = (u64::from(args.mask) | u64::MAX << (high + 1)) & u64::MAX << low;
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

    pub(super) fn clear_watch(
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
