//! Registers, memory and queue packets.
#![allow(unsafe_code)]

use std::mem::transmute;

use amd_dbgapi_sys as sys;

use super::handles::Handle;
use super::journal::Argument;
use super::library::call;
use super::owned::{Allocated, answer};
use super::{
    AddressClassId, AddressDependency, AddressSpaceId, CallResult, Process, QueueId, RegisterId,
    Status, WaveId, journal,
};

type RawProcess = sys::amd_dbgapi_process_id_t;
type RawWave = sys::amd_dbgapi_wave_id_t;
type RawSpace = sys::amd_dbgapi_address_space_id_t;

/// `amd_dbgapi_address_dependency` from 0.79 on.
type Dependency79 = unsafe extern "C" fn(RawProcess, RawWave, RawSpace, u64, *mut u32) -> i32;

/// `amd_dbgapi_convert_address_space` from 0.81 on.
type Convert81 = unsafe extern "C" fn(
    RawProcess,
    RawWave,
    u32,
    RawSpace,
    u64,
    RawSpace,
    *mut u64,
    *mut u64,
) -> i32;

const NO_LANE: u32 = u32::MAX;

/// On whose behalf an address is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Accessor {
    wave: WaveId,
    lane: u32,
}

impl Accessor {
    /// No wave, which will do for global memory.
    pub const HOST: Self = Self::wave(WaveId::NONE);

    /// A stopped wave, for its LDS too.
    pub const fn wave(wave: WaveId) -> Self {
        Self {
            wave,
            lane: NO_LANE,
        }
    }

    /// One lane of a stopped wave, for its private memory too.
    pub const fn lane(wave: WaveId, lane: u32) -> Self {
        Self { wave, lane }
    }
}

/// The packets of a queue that have not finished.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packets {
    /// The id of the first.
    pub read: u64,
    /// One past the id of the last.
    pub write: u64,
    /// Their bytes.
    pub bytes: Vec<u8>,
}

impl Process {
    /// `amd_dbgapi_read_register`. A register outside the wave's allocation may read as `s0` or
    /// `v0`, as on hardware: ask [`wave_has_register`](Self::wave_has_register) first.
    pub fn read_register(
        &self,
        wave: WaveId,
        register: RegisterId,
        offset: u64,
        value: &mut [u8],
    ) -> CallResult {
        let (size, value) = (value.len() as u64, value.as_mut_ptr().cast());
        // SAFETY: `size` writable bytes.
        unsafe {
            call!(
                self.library,
                amd_dbgapi_read_register(wave.raw(), register.raw(), offset, size, value)
            )
        }
    }

    /// `amd_dbgapi_write_register`.
    pub fn write_register(
        &self,
        wave: WaveId,
        register: RegisterId,
        offset: u64,
        value: &[u8],
    ) -> CallResult {
        let (size, value) = (value.len() as u64, value.as_ptr().cast());
        // SAFETY: `size` readable bytes.
        unsafe {
            call!(
                self.library,
                amd_dbgapi_write_register(wave.raw(), register.raw(), offset, size, value)
            )
        }
    }

    /// `amd_dbgapi_prefetch_register`.
    pub fn prefetch_registers(&self, wave: WaveId, first: RegisterId, count: u64) -> CallResult {
        // SAFETY: takes handles and a count.
        unsafe {
            call!(
                self.library,
                amd_dbgapi_prefetch_register(wave.raw(), first.raw(), count)
            )
        }
    }

    /// `amd_dbgapi_read_memory`. Returns the bytes read, which end at the first invalid address.
    pub fn read_memory(
        &self,
        by: Accessor,
        space: AddressSpaceId,
        address: u64,
        bytes: &mut [u8],
    ) -> CallResult<u64> {
        let (mut size, bytes) = (bytes.len() as u64, bytes.as_mut_ptr().cast());
        // SAFETY: `size` writable bytes.
        unsafe {
            call!(
                self.library,
                amd_dbgapi_read_memory(
                    self.id.raw(),
                    by.wave.raw(),
                    by.lane,
                    space.raw(),
                    address,
                    &raw mut size,
                    bytes
                )
            )?;
        }
        Ok(size)
    }

    /// `amd_dbgapi_write_memory`. Returns the bytes written.
    ///
    /// # Damage
    ///
    /// Global memory is the whole of this process's, so a wrong address can corrupt the process:
    /// see [`StoppedWave::write_memory`](crate::StoppedWave::write_memory).
    pub fn write_memory(
        &self,
        by: Accessor,
        space: AddressSpaceId,
        address: u64,
        bytes: &[u8],
    ) -> CallResult<u64> {
        let (mut size, bytes) = (bytes.len() as u64, bytes.as_ptr().cast());
        // SAFETY: `size` readable bytes.
        unsafe {
            call!(
                self.library,
                amd_dbgapi_write_memory(
                    self.id.raw(),
                    by.wave.raw(),
                    by.lane,
                    space.raw(),
                    address,
                    &raw mut size,
                    bytes
                )
            )?;
        }
        Ok(size)
    }

    /// `amd_dbgapi_convert_address_space`: the address in `to`, and for how many bytes it holds.
    pub fn convert_address(
        &self,
        by: Accessor,
        from: AddressSpaceId,
        address: u64,
        to: AddressSpaceId,
    ) -> CallResult<(u64, u64)> {
        let mut converted = (0, 0);
        let (start, size) = (&raw mut converted.0, &raw mut converted.1);
        let (wave, from, to) = (by.wave.raw(), from.raw(), to.raw());
        let (process, is_new) = (self.id.raw(), self.version().at_least(81));
        let all: [&dyn Argument; _] = [
            &process, &wave, &by.lane, &from, &address, &to, &start, &size,
        ];
        // SAFETY: the signature is that of the library's version; two valid places.
        unsafe {
            journal::note(
                "amd_dbgapi_convert_address_space",
                &all[usize::from(!is_new)..],
                || {
                    let Ok(function) = self.library.raw.amd_dbgapi_convert_address_space else {
                        return Status::NOT_IMPLEMENTED;
                    };
                    Status(if is_new {
                        let function = transmute::<*const (), Convert81>(function as *const ());
                        function(process, wave, by.lane, from, address, to, start, size)
                    } else {
                        function(wave, by.lane, from, address, to, start, size)
                    })
                },
            )?;
        }
        Ok(converted)
    }

    /// `amd_dbgapi_address_dependency`. Before 0.79 the wave is not used.
    pub fn address_dependency(
        &self,
        wave: WaveId,
        space: AddressSpaceId,
        address: u64,
    ) -> CallResult<AddressDependency> {
        let (process, wave, space) = (self.id.raw(), wave.raw(), space.raw());
        let is_new = self.version().at_least(79);
        // SAFETY: the signature is that of the library's version; a valid place.
        answer(|dependency| unsafe {
            let all: [&dyn Argument; _] = [&process, &wave, &space, &address, &dependency];
            journal::note(
                "amd_dbgapi_address_dependency",
                &all[if is_new { 0 } else { 2 }..],
                || {
                    let Ok(function) = self.library.raw.amd_dbgapi_address_dependency else {
                        return Status::NOT_IMPLEMENTED;
                    };
                    Status(if is_new {
                        let function = transmute::<*const (), Dependency79>(function as *const ());
                        function(process, wave, space, address, dependency)
                    } else {
                        function(space, address, dependency)
                    })
                },
            )
        })
    }

    /// `amd_dbgapi_address_is_in_address_class`.
    pub fn address_is_in_class(
        &self,
        by: Accessor,
        space: AddressSpaceId,
        address: u64,
        class: AddressClassId,
    ) -> CallResult<bool> {
        // SAFETY: a valid place for the answer.
        answer(|member| unsafe {
            call!(
                self.library,
                amd_dbgapi_address_is_in_address_class(
                    by.wave.raw(),
                    by.lane,
                    space.raw(),
                    address,
                    class.raw(),
                    member
                )
            )
        })
    }

    /// `amd_dbgapi_queue_packet_list`.
    pub fn queue_packets(&self, queue: QueueId) -> CallResult<Packets> {
        let (mut read, mut write, mut size) = (0, 0, 0);
        let mut bytes = Allocated::<u8>::default();
        let place = bytes.place().cast();
        // SAFETY: four valid places; dbgapi then reports `size` bytes.
        unsafe {
            call!(
                self.library,
                amd_dbgapi_queue_packet_list(
                    queue.raw(),
                    &raw mut read,
                    &raw mut write,
                    &raw mut size,
                    place
                )
            )?;
            Ok(Packets {
                read,
                write,
                bytes: bytes.elements(size).to_vec(),
            })
        }
    }
}
