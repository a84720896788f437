//! Memory accesses.
//!
//! Device memory is shared with host threads, so it is reached only through raw pointers, and only
//! within a span that the TLB has checked. `row` serves the commonest pattern, `bulk` moves a whole
//! wave's data when it lies in one span, and `general` is right for every case, one word at a time.
#![allow(unsafe_code)]

mod bulk;
mod general;
mod region;
mod row;
mod stream;
mod window;

pub(crate) use general::{add_in_lds, scalar};
pub(crate) use region::{Descriptor, Region};
pub(crate) use row::attempt as attempt_row;
pub(crate) use stream::Stream;

use crate::cpu::{Cpu, Flow, Site, Slot};
use crate::simd::{HALF, for_each_path};
use crate::transfer::{Part, Transfer};
use crate::{Access, Exit, LANES};

/// The operands of a vector access.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) transfer: Transfer,
    /// The low 32 bits of each lane's address, or its offset in the [`Region`].
    pub(crate) address: Slot,
    /// What is stored, or an atomic's operands.
    pub(crate) data: [Slot; 2],
    pub(crate) dst: Option<Slot>,
}

/// Does an access that no watch looks at, or gives `None` and changes nothing. The host must have
/// the SIMD path that it was compiled for.
type Attempt = unsafe fn(&mut Cpu<'_>, &Request, &Region, &Stream) -> Option<()>;

/// For each wave size and SIMD path.
static BULK: [[Attempt; 2]; 2] = [
    for_each_path!(bulk::attempt::<HALF>, (cpu: &mut Cpu<'_>, request: &Request, region: &Region, stream: &Stream) -> Option<()>),
    for_each_path!(bulk::attempt::<LANES>, (cpu: &mut Cpu<'_>, request: &Request, region: &Region, stream: &Stream) -> Option<()>),
];

/// An error leaves every register as it was.
#[inline(always)]
pub(crate) fn vector(
    cpu: &mut Cpu<'_>,
    request: &Request,
    region: &Region,
    stream: &Stream,
) -> Result<(), Exit> {
    let attempt = BULK[usize::from(cpu.wave.lanes() == LANES)][cpu.simd as usize];
    // SAFETY: a `Cpu`'s path is one that the host has.
    if cpu.watches.is_none() && unsafe { attempt(cpu, request, region, stream) }.is_some() {
        return Ok(());
    }
    general::vector(cpu, request, region)
}

/// Ends a memory instruction.
#[inline]
pub(crate) fn conclude(cpu: &mut Cpu<'_>, result: Result<(), Exit>, site: Site) -> Flow {
    match result {
        Ok(()) => cpu.report_raised(site),
        Err(exit) => cpu.stop(exit, site.pc),
    }
}

/// The exit for an address that cannot be reached.
pub(crate) fn fault(address: u64, access: Access) -> Exit {
    match address >> 47 {
        0 => Exit::MemoryFault { address, access },
        _ => Exit::ApertureViolation { address },
    }
}

/// The register that results from loading `raw`, of `bytes` bytes, over `old`.
#[inline(always)]
fn merge_loaded(raw: u32, old: u32, bytes: u8, signed: bool, part: Part) -> u32 {
    let spare = 32 - 8 * u32::from(bytes.min(4));
    let value = if signed {
        ((raw << spare) as i32 >> spare) as u32
    } else {
        raw
    };
    match part {
        Part::Whole => value,
        Part::Low => old & 0xffff_0000 | value & 0xffff,
        Part::High => old & 0xffff | value << 16,
    }
}

/// How far a register is shifted right before it is stored.
#[inline(always)]
fn store_shift(part: Part) -> u32 {
    if part == Part::High { 16 } else { 0 }
}
