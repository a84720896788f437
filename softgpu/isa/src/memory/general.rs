//! Accesses one word at a time, with faults, range checks, watches and atomics.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::region::{Place, Region};
use super::{Request, fault, merge_loaded, store_shift};
use crate::cpu::Cpu;
use crate::transfer::{Atomic, Transfer};
use crate::wave::lanes_of;
use crate::{Access, Exit, LANES, WatchMode, trapsts};

/// Notes the watches that `len` bytes at `address` match.
#[cold]
fn check_watches(cpu: &mut Cpu<'_>, address: u64, len: usize, access: Access) {
    for (watch, bit) in cpu.watches.into_iter().flatten().zip(trapsts::ADDR_WATCH) {
        let Some(watch) = watch else { continue };
        let wanted = match watch.mode {
            WatchMode::Read => access == Access::Read,
            WatchMode::NonRead => access != Access::Read,
            WatchMode::Atomic => access == Access::Atomic,
            WatchMode::All => true,
        };
        let matches = |byte| (address.wrapping_add(byte) ^ watch.address) & watch.mask == 0;
        if wanted && (0..len as u64).any(matches) {
            cpu.raised |= bit;
        }
    }
}

/// The host address of `len` bytes at `place`; `None` if they are out of range.
#[inline]
fn reach(
    cpu: &mut Cpu<'_>,
    place: Place,
    len: usize,
    access: Access,
) -> Result<Option<*mut u8>, Exit> {
    match place {
        Place::Nowhere => Ok(None),
        Place::Lds(offset) => Ok(cpu
            .lds
            .get_mut(offset..offset + len)
            .map(<[u8]>::as_mut_ptr)),
        Place::Device(address) => {
            if cpu.watches.is_some() {
                check_watches(cpu, address, len, access);
            }
            let host = cpu
                .tlb
                .find(cpu.device, address, len as u64, access != Access::Read);
            host.map(Some).ok_or_else(|| fault(address, access))
        }
    }
}

/// Loads `len` bytes (1, 2 or 4) or, given a `value`, stores them.
#[inline]
fn move_bytes(
    cpu: &mut Cpu<'_>,
    place: Place,
    len: usize,
    value: Option<u32>,
) -> Result<u32, Exit> {
    let access = if value.is_some() {
        Access::Write
    } else {
        Access::Read
    };
    let Some(host) = reach(cpu, place, len, access)? else {
        return Ok(0);
    };
    // SAFETY: `reach` has checked `len` bytes for this access.
    unsafe {
        match (len, value) {
            (1, None) => return Ok(host.read().into()),
            (2, None) => return Ok(host.cast::<u16>().read_unaligned().into()),
            (_, None) => return Ok(host.cast::<u32>().read_unaligned()),
            (1, Some(value)) => host.write(value as u8),
            (2, Some(value)) => host.cast::<u16>().write_unaligned(value as u16),
            (_, Some(value)) => host.cast::<u32>().write_unaligned(value),
        }
    }
    Ok(0)
}

/// One lane's part of a vector access.
struct LaneAccess<'a> {
    region: &'a Region,
    lane: usize,
    address: u32,
}

impl LaneAccess<'_> {
    fn place(&self, cpu: &Cpu<'_>, byte: usize) -> Result<Place, Exit> {
        self.region.place(cpu, self.lane, self.address, byte as u32)
    }

    /// As [`move_bytes`], for word `word` of the access. An unaligned word may be split between
    /// rows of scratch, or between spans.
    #[inline(never)]
    fn word(
        &self,
        cpu: &mut Cpu<'_>,
        word: usize,
        len: usize,
        value: Option<u32>,
    ) -> Result<u32, Exit> {
        let first = self.place(cpu, 4 * word)?;
        let is_whole = match first {
            Place::Device(address) => address % 4 + len as u64 <= 4,
            _ => self.place(cpu, 4 * word + len - 1)? == first.plus(len - 1),
        };
        if is_whole {
            return move_bytes(cpu, first, len, value);
        }
        (0..len).try_fold(0, |loaded, byte| {
            let place = self.place(cpu, 4 * word + byte)?;
            let value = value.map(|value| value >> (8 * byte));
            Ok(loaded | move_bytes(cpu, place, 1, value)? << (8 * byte))
        })
    }
}

/// Gives the old value.
fn atomic(cpu: &mut Cpu<'_>, place: Place, op: Atomic, [x, y]: [u64; 2]) -> Result<u64, Exit> {
    let len = usize::from(op.bytes);
    let address = match place {
        Place::Device(address) => address,
        Place::Lds(offset) => cpu.shared_base + offset as u64,
        Place::Nowhere => 0,
    };
    let misaligned = Err(Exit::ApertureViolation { address });
    if address % len as u64 != 0 {
        return misaligned;
    }
    let Some(host) = reach(cpu, place, len, Access::Atomic)? else {
        return Ok(0);
    };
    if let Place::Lds(offset) = place {
        let mut old = [0; 8];
        old[..len].copy_from_slice(&cpu.lds[offset..offset + len]);
        let old = u64::from_le_bytes(old);
        cpu.lds[offset..offset + len].copy_from_slice(&(op.apply)(old, x, y).to_le_bytes()[..len]);
        return Ok(old);
    }
    if host.addr() % len != 0 {
        return misaligned;
    }
    // SAFETY: the bytes are mapped, writable and aligned.
    Ok(unsafe { update(host, op, [x, y]) })
}

/// Applies `op` atomically, and gives the old value.
///
/// # Safety
///
/// The operation's bytes at `host` must be writable and aligned.
#[inline]
pub(super) unsafe fn update(host: *mut u8, op: Atomic, [x, y]: [u64; 2]) -> u64 {
    let (Ok(old) | Err(old)) = if op.bytes == 4 {
        // SAFETY: the caller's promise.
        let word = unsafe { AtomicU32::from_ptr(host.cast()) };
        let update = |old: u32| Some((op.apply)(old.into(), x, y) as u32);
        word.fetch_update(SeqCst, SeqCst, update)
            .map(u64::from)
            .map_err(u64::from)
    } else {
        // SAFETY: the caller's promise.
        let pair = unsafe { AtomicU64::from_ptr(host.cast()) };
        pair.fetch_update(SeqCst, SeqCst, |old| Some((op.apply)(old, x, y)))
    };
    old
}

/// An aligned 64-bit load or store in device memory, which the host must see whole. `None` if the
/// access is of another kind.
fn move_pair(
    cpu: &mut Cpu<'_>,
    access: &LaneAccess<'_>,
    value: Option<u64>,
) -> Result<Option<u64>, Exit> {
    let place = access.place(cpu, 0)?;
    if !matches!(place, Place::Device(address) if address % 8 == 0)
        || access.place(cpu, 7)? != place.plus(7)
    {
        return Ok(None);
    }
    let kind = if value.is_some() {
        Access::Write
    } else {
        Access::Read
    };
    let Ok(Some(host)) = reach(cpu, place, 8, kind) else {
        return Ok(None);
    };
    // SAFETY: `reach` has checked eight bytes for this access.
    unsafe {
        match value {
            Some(value) => host.cast::<u64>().write_unaligned(value),
            None => return Ok(Some(host.cast::<u64>().read_unaligned())),
        }
    }
    Ok(value)
}

/// What one lane loads, or its atomic returns.
fn transfer_lane(
    cpu: &mut Cpu<'_>,
    request: &Request,
    access: &LaneAccess<'_>,
) -> Result<[u32; 4], Exit> {
    let (transfer, lane, wide) = (request.transfer, access.lane, request.transfer.bytes() == 8);
    let split = |value: u64| [value as u32, (value >> 32) as u32, 0, 0];
    let shift = match transfer {
        Transfer::Load { .. } => None,
        Transfer::Store { part, .. } => Some(store_shift(part)),
        Transfer::Atomic(op) => {
            let operand = |index: usize| cpu.lane(request.data[index], lane, wide);
            let operands = [operand(0), operand(usize::from(op.operands) - 1)];
            return atomic(cpu, access.place(cpu, 0)?, op, operands).map(split);
        }
    };
    if wide {
        let value = shift.map(|_| cpu.lane(request.data[0], lane, true));
        if let Some(pair) = move_pair(cpu, access, value)? {
            return Ok(split(pair));
        }
    }
    let mut words = [0; 4];
    for (word, loaded) in words.iter_mut().enumerate().take(transfer.registers()) {
        let value = shift.map(|shift| cpu.lanes(request.data[0].plus(word)).0[lane] >> shift);
        *loaded = access.word(cpu, word, transfer.bytes().min(4), value)?;
    }
    Ok(words)
}

#[inline(never)]
pub(super) fn vector(cpu: &mut Cpu<'_>, request: &Request, region: &Region) -> Result<(), Exit> {
    let exec = cpu.wave.exec();
    let mut results = [[0; 4]; LANES];
    for lane in lanes_of(exec) {
        let access = LaneAccess {
            region,
            lane,
            address: cpu.lanes(request.address).0[lane],
        };
        results[lane] = transfer_lane(cpu, request, &access)?;
    }
    let Some(dst) = request.dst else {
        return Ok(());
    };
    for lane in lanes_of(exec) {
        for (word, &loaded) in results[lane][..request.transfer.registers()]
            .iter()
            .enumerate()
        {
            let register = &mut cpu.lanes_mut(dst.plus(word)).0[lane];
            *register = match request.transfer {
                Transfer::Load {
                    bytes,
                    signed,
                    part,
                } => merge_loaded(loaded, *register, bytes, signed, part),
                _ => loaded,
            };
        }
    }
    Ok(())
}

/// A scalar access at an aligned `address`, of which only `room` bytes are in range. `data` is the
/// first scalar register.
pub(crate) fn scalar(
    cpu: &mut Cpu<'_>,
    transfer: Transfer,
    address: u64,
    room: u64,
    data: usize,
    returns: bool,
) -> Result<(), Exit> {
    let (count, bytes) = (transfer.registers(), transfer.bytes());
    let place = |word: usize| match 4 * word as u64 {
        offset if offset < room => Place::Device(address.wrapping_add(offset)),
        _ => Place::Nowhere,
    };
    let mut words = [0; 16];
    match transfer {
        Transfer::Load {
            bytes: bytes @ ..4,
            signed,
            part,
        } => {
            let loaded = move_bytes(cpu, place(0), bytes.into(), None)?;
            words[0] = merge_loaded(loaded, 0, bytes, signed, part);
        }
        Transfer::Load { .. } => {
            let whole = (room >= bytes as u64).then(|| reach(cpu, place(0), bytes, Access::Read));
            for (word, loaded) in words[..count].iter_mut().enumerate() {
                *loaded = match whole {
                    // SAFETY: `reach` has checked all the words.
                    Some(Ok(Some(host))) => unsafe {
                        host.cast::<u32>().add(word).read_unaligned()
                    },
                    _ => move_bytes(cpu, place(word), 4, None)?,
                };
            }
        }
        Transfer::Store { .. } => {
            return (0..count).try_for_each(|word| {
                move_bytes(cpu, place(word), 4, Some(cpu.wave.sgpr[data + word])).map(drop)
            });
        }
        Transfer::Atomic(op) => {
            let operand = |index: usize| match count {
                1 => cpu.wave.sgpr[data + index].into(),
                _ => cpu.wave.sgpr_pair(data + 2 * index),
            };
            let operands = [operand(0), operand(usize::from(op.operands) - 1)];
            let old = atomic(cpu, place(0), op, operands)?;
            if !returns {
                return Ok(());
            }
            (words[0], words[1]) = (old as u32, (old >> 32) as u32);
        }
    }
    cpu.wave.sgpr[data..data + count].copy_from_slice(&words[..count]);
    Ok(())
}

/// Adds to a word of LDS, and gives its old value.
pub(crate) fn add_in_lds(cpu: &mut Cpu<'_>, offset: u32, change: i32) -> u32 {
    let word = cpu
        .lds
        .get_mut(offset as usize..)
        .and_then(<[u8]>::first_chunk_mut);
    let Some(word) = word else { return 0 };
    let old = u32::from_le_bytes(*word);
    *word = old.wrapping_add_signed(change).to_le_bytes();
    old
}
