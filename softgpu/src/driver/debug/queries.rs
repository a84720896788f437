//! The debug operations that report: pending exceptions, and snapshots of queues and GPUs.

use kfd_sys as kfd;

use crate::chip::VENDOR_ID;
use crate::config::Config;
use crate::driver::exceptions::{Source, mask};
use crate::driver::user::{Call, Plain, size_u32};
use crate::driver::{Errno, Process, ioctls};

impl Process {
    /// Reports all exceptions of the first source that has a subscribed one.
    pub(super) fn next_event(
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

    pub(super) fn exception_info(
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

    pub(super) fn queue_snapshot(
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

    pub(super) fn device_snapshot(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_dbg_trap_device_snapshot_args,
    ) -> Result<(), Errno> {
        if args.snapshot_buf_ptr == 0 {
            return Err(Errno(libc::EINVAL));
        }
        let room = std::mem::replace(&mut args.num_devices, self.config.count);
        let entries = (0..room).zip(&mut self.devices).map(|(index, device)| {
            let (chip, shape) = (self.config.chip(index), self.config.shape(index));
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
                location_id: self.config.location(index),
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
