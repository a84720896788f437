//! AQL queues, their dispatch packets, and the signals that tell of a kernel's end.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa_runtime_sys as sys;

use super::{Agent, Hsa};
use crate::{Error, Result};

/// Packets in a queue of our own. The cooperative queue has the size that the runtime gave it.
const QUEUE_SIZE: u32 = 1024;

/// A three-dimensional dispatch that waits for the packets before it, with fences for the system.
const HEADER: u32 = sys::HSA_PACKET_TYPE_KERNEL_DISPATCH << sys::HSA_PACKET_HEADER_TYPE
    | 1 << sys::HSA_PACKET_HEADER_BARRIER
    | sys::HSA_FENCE_SCOPE_SYSTEM << sys::HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
    | sys::HSA_FENCE_SCOPE_SYSTEM << sys::HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE
    | 3 << (16 + sys::HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS);

/// One kernel dispatch.
pub(crate) struct Packet {
    /// The address of the kernel's descriptor.
    pub(crate) kernel: u64,
    /// The address of its arguments.
    pub(crate) arguments: u64,
    pub(crate) work_items: [u32; 3],
    pub(crate) block: [u16; 3],
    pub(crate) lds_bytes: u32,
    pub(crate) private_bytes: u32,
}

/// A queue that several producers may share.
#[derive(Clone, Copy)]
pub(crate) struct Queue {
    hsa: Hsa,
    raw: *mut sys::hsa_queue_t,
}

// SAFETY: the fields that are read never change, and the indices are updated atomically.
unsafe impl Send for Queue {}
// SAFETY: as for `Send`.
unsafe impl Sync for Queue {}

impl Agent {
    /// A new queue, or the GPU's one cooperative queue, which has GWS and is shared with HIP.
    pub(crate) fn queue(self, cooperative: bool) -> Result<Queue> {
        let kind = if cooperative {
            sys::HSA_QUEUE_TYPE_COOPERATIVE
        } else {
            sys::HSA_QUEUE_TYPE_MULTI
        };
        let (mut raw, unknown) = (ptr::null_mut(), u32::MAX);
        // SAFETY: there is no callback, and `raw` is a valid place for the answer.
        unsafe {
            call!(
                self.hsa,
                hsa_queue_create(
                    self.handle,
                    QUEUE_SIZE,
                    kind,
                    None,
                    ptr::null_mut(),
                    unknown,
                    unknown,
                    &mut raw
                )
            )?;
            call!(self.hsa, hsa_amd_profiling_set_profiler_enabled(raw, 1))?;
        }
        Ok(Queue { hsa: self.hsa, raw })
    }

    /// A signal for one dispatch.
    pub(crate) fn signal(self) -> Result<Signal> {
        let mut handle = sys::hsa_signal_t { handle: 0 };
        // SAFETY: with no consumers named, their list may be null.
        unsafe { call!(self.hsa, hsa_signal_create(1, 0, ptr::null(), &mut handle))? };
        Ok(Signal {
            hsa: self.hsa,
            agent: self.handle,
            handle,
        })
    }
}

impl Queue {
    pub(crate) fn address(self) -> u64 {
        self.raw as u64
    }

    /// The upper halves of the flat addresses at which LDS and the stack begin.
    pub(crate) fn apertures(self) -> [u32; 2] {
        let queue = self.raw.cast::<sys::amd_queue_t>();
        // SAFETY: on an AMD GPU every queue is an `amd_queue_t`, and these fields are constant.
        unsafe {
            [
                (*queue).group_segment_aperture_base_hi,
                (*queue).private_segment_aperture_base_hi,
            ]
        }
    }

    /// Queues a kernel, which `done` hears the end of.
    pub(crate) fn dispatch(self, packet: &Packet, done: Option<&Signal>) -> Result<()> {
        let Self { hsa, raw } = self;
        let ring = function!(hsa, hsa_signal_store_screlease);
        let ([x, y, z], [width, height, depth]) = (packet.work_items, packet.block);
        let body = sys::hsa_kernel_dispatch_packet_t {
            header: 0,
            setup: 0,
            workgroup_size_x: width,
            workgroup_size_y: height,
            workgroup_size_z: depth,
            reserved0: 0,
            grid_size_x: x,
            grid_size_y: y,
            grid_size_z: z,
            private_segment_size: packet.private_bytes,
            group_segment_size: packet.lds_bytes,
            kernel_object: packet.kernel,
            kernarg_address: packet.arguments as *mut _,
            reserved2: 0,
            completion_signal: done.map_or(sys::hsa_signal_t { handle: 0 }, |done| done.handle),
        };
        let index = self.reserve()?;
        // SAFETY: the slot is inside the ring and is ours. The GPU reads only its first word until
        // that says that the packet is valid, so it is written last and atomically.
        unsafe {
            let place = usize::try_from(index % u64::from((*raw).size)).unwrap_or(0);
            let slot = (*raw)
                .base_address
                .cast::<[u32; 16]>()
                .add(place)
                .cast::<u32>();
            ptr::copy_nonoverlapping((&raw const body).cast::<u32>().add(1), slot.add(1), 15);
            AtomicU32::from_ptr(slot).store(HEADER, Ordering::Release);
            ring((*raw).doorbell_signal, index.cast_signed());
        }
        Ok(())
    }

    /// Takes the next slot. A full queue is an error: its oldest kernel may never end.
    fn reserve(self) -> Result<u64> {
        let Self { hsa, raw } = self;
        // SAFETY: the queue is live.
        unsafe {
            loop {
                let read = function!(hsa, hsa_queue_load_read_index_scacquire)(raw);
                let next = function!(hsa, hsa_queue_load_write_index_scacquire)(raw);
                if next - read >= u64::from((*raw).size) {
                    return Err(Error::failed("the HSA queue is full"));
                }
                if function!(hsa, hsa_queue_cas_write_index_scacq_screl)(raw, next, next + 1)
                    == next
                {
                    return Ok(next);
                }
            }
        }
    }
}

/// Tells of the end of one dispatch.
pub(crate) struct Signal {
    hsa: Hsa,
    agent: sys::hsa_agent_t,
    handle: sys::hsa_signal_t,
}

impl Signal {
    /// Sleeps until the dispatch has ended. Returns its time, if the runtime knows that.
    pub(crate) fn wait(self) -> Result<Option<u64>> {
        let (mut time, mut hz) = (
            sys::hsa_amd_profiling_dispatch_time_t { start: 0, end: 0 },
            0_u64,
        );
        let wait = function!(self.hsa, hsa_signal_wait_scacquire);
        let (below, asleep) = (sys::HSA_SIGNAL_CONDITION_LT, sys::HSA_WAIT_STATE_BLOCKED);
        // SAFETY: the signal is live until this destroys it, and by then the GPU is done with it.
        unsafe {
            while wait(self.handle, below, 1, u64::MAX, asleep) >= 1 {}
            let rate = sys::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY;
            // After a failure the rate stays 0.
            let _ = call!(
                self.hsa,
                hsa_amd_profiling_get_dispatch_time(self.agent, self.handle, &mut time)
            )
            .and_then(|()| call!(self.hsa, hsa_system_get_info(rate, (&raw mut hz).cast())));
            call!(self.hsa, hsa_signal_destroy(self.handle))?;
        }
        let ticks = u128::from(time.end.saturating_sub(time.start));
        let ns = (ticks * 1_000_000_000).checked_div(hz.into());
        Ok(ns.and_then(|ns| ns.try_into().ok()))
    }
}
