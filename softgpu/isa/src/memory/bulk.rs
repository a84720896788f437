//! Accesses whose active lanes all lie in one span, or all in LDS, with no watch set.
//!
//! One range check then covers the wave. This module finds the addresses' pattern and makes that
//! check, and `window` moves the data.
#![allow(unsafe_code)]

use super::region::{Region, swizzle};
use super::window::{Layout, Window};
use super::{Request, Stream};
use crate::apply::write;
use crate::cpu::{Cpu, Slot};

use crate::Lanes;
use crate::transfer::Transfer;
use crate::wave::first_lane;

/// The active lanes of one register.
struct Values<'a, const W: usize> {
    lanes: &'a Lanes,
    active: Option<&'a Lanes>,
    first: usize,
}

impl<'a, const W: usize> Values<'a, W> {
    #[inline(always)]
    fn of(cpu: &'a mut Cpu<'_>, slot: Slot) -> Self {
        let first = first_lane(cpu.wave.exec());
        let ([lanes], active) = cpu.group_and_active(slot);
        Self {
            lanes,
            active,
            first,
        }
    }

    /// The value that lane 0 has, or would have, if each lane is `step` more than the one before
    /// and none would wrap.
    #[inline(always)]
    fn linear(&self, step: u32) -> Option<u32> {
        let start = self.lanes.0[self.first].checked_sub(self.first as u32 * step)?;
        start.checked_add((W as u32 - 1) * step)?;
        let difference = |lane: usize| self.lanes.0[lane] ^ (start + lane as u32 * step);
        // A `fold` is not always inlined, and is then not compiled for the path.
        let mut differences = 0;
        if let Some(active) = self.active {
            for lane in 0..W {
                differences |= difference(lane) & active.0[lane];
            }
        } else {
            for lane in 0..W {
                differences |= difference(lane);
            }
        }
        (differences == 0).then_some(start)
    }

    /// All lanes, with the first active lane's value in each inactive one.
    #[inline(always)]
    fn filled(&self) -> [u32; W] {
        let mut filled = [self.lanes.0[self.first]; W];
        write(&mut filled, self.lanes.first(), self.active);
        filled
    }
}

/// The layout, the offset of the first byte, and the length.
type Plan = (Layout, u64, u64);

#[inline(always)]
pub(super) fn attempt<const W: usize>(
    cpu: &mut Cpu<'_>,
    request: &Request,
    region: &Region,
    stream: &Stream,
) -> Option<()> {
    let exec = cpu.wave.exec();
    if exec == 0 {
        return Some(());
    }
    let narrowed;
    let region = match *region {
        Region::Wide {
            base,
            high,
            apertures,
        } => {
            let high = Values::<W>::of(cpu, high).linear(0)?;
            narrowed = Region::of_high_half(cpu, base, high, apertures);
            &narrowed
        }
        _ => region,
    };
    let addresses = Values::<W>::of(cpu, request.address);
    let bytes = request.transfer.bytes();
    let mut offsets = None;
    let (layout, start, len) = match *region {
        Region::Private { offset, .. } => plan_scratch(&addresses, offset, bytes, &mut offsets)?,
        _ => plan_linear(&addresses, bytes, &mut offsets),
    };
    let writes = !matches!(request.transfer, Transfer::Load { .. });
    let host = match *region {
        Region::Global { base } | Region::Private { base, .. } => {
            cpu.tlb
                .find(cpu.device, base.wrapping_add(start), len, writes)?
        }
        Region::Lds { offset } => {
            let start = (start as u32).wrapping_add(offset) as usize;
            cpu.lds.get_mut(start..start + len as usize)?.as_mut_ptr()
        }
        Region::Wide { .. } | Region::Buffer { .. } => return None,
    };
    if layout == Layout::Consecutive && matches!(region, Region::Global { .. }) {
        stream.advance::<W>(host, request.transfer.registers());
    }
    let offsets = offsets.as_ref().unwrap_or(Lanes::ZERO.first());
    let window = Window {
        host,
        layout,
        offsets,
        exec,
    };
    // SAFETY: the plan's `len` bytes from `host` hold the access of all lanes, and are checked.
    unsafe { window.transfer(cpu, request) }
}

/// Fills `offsets` if the layout is scattered.
#[inline(always)]
fn plan_linear<const W: usize>(
    addresses: &Values<'_, W>,
    bytes: usize,
    offsets: &mut Option<[u32; W]>,
) -> Plan {
    // A lone lane counts as uniform, so that its range is only its own.
    let lanes = &addresses.lanes.0;
    let may_be_uniform = addresses.active.is_some() || lanes[0] == lanes[1];
    if may_be_uniform && let Some(address) = addresses.linear(0) {
        return (Layout::Uniform, address.into(), bytes as u64);
    }
    if let Some(start) = addresses.linear(bytes as u32) {
        return (Layout::Consecutive, start.into(), (bytes * W) as u64);
    }
    let (min, max) = rebase(offsets.insert(addresses.filled()));
    let len = u64::from(max - min) + bytes as u64;
    (Layout::Scattered { word_stride: 4 }, min.into(), len)
}

/// The same for scratch, if no lane's word is split between rows.
#[inline(always)]
fn plan_scratch<const W: usize>(
    addresses: &Values<'_, W>,
    offset: u32,
    bytes: usize,
    offsets: &mut Option<[u32; W]>,
) -> Option<Plan> {
    let misalignment = bytes.min(4) as u32 - 1;
    let tail = ((bytes.div_ceil(4) - 1) * 4 * W + bytes.min(4)) as u64;
    if let Some(address) = addresses.linear(0) {
        let at = address.wrapping_add(offset);
        let len = tail + 4 * W as u64 - 4;
        return (at & misalignment == 0).then(|| (Layout::Rows, swizzle(at, 0, W), len));
    }
    let offsets = offsets.insert(addresses.filled());
    let mut all_bits = 0;
    for (lane, value) in offsets.iter_mut().enumerate() {
        let at = value.wrapping_add(offset);
        all_bits |= at;
        *value = swizzle(at, lane, W) as u32;
    }
    if all_bits & misalignment != 0 || all_bits >= 1 << 24 {
        return None;
    }
    let (min, max) = rebase(offsets);
    let layout = Layout::Scattered { word_stride: 4 * W };
    Some((layout, min.into(), u64::from(max - min) + tail))
}

/// Subtracts the least value from all, and gives the least and greatest as they were.
#[inline(always)]
fn rebase<const W: usize>(lanes: &mut [u32; W]) -> (u32, u32) {
    let (mut min, mut max) = (u32::MAX, 0);
    for &value in &*lanes {
        (min, max) = (min.min(value), max.max(value));
    }
    lanes.iter_mut().for_each(|value| *value -= min);
    (min, max)
}
