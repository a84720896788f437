//! The commonest access of all: every lane moves one word, and the words lie side by side.
#![allow(unsafe_code)]

use super::region::{Region, swizzle};
use super::{Request, Stream};
use crate::apply::write;
use crate::cpu::Cpu;
use crate::{LANES, Lanes};

/// Lane 0, if each lane is `STEP` more than the one before.
#[inline(always)]
fn start_of<const STEP: u32, const W: usize>(lanes: &Lanes) -> Option<u32> {
    let start = lanes.0[0];
    if start.checked_add((W as u32 - 1) * STEP) != Some(lanes.0[W - 1]) {
        return None;
    }
    let mut differences = 0;
    for lane in 0..W {
        differences |= lanes.0[lane] ^ (start + lane as u32 * STEP);
    }
    (differences == 0).then_some(start)
}

/// Serves only loads and stores of one word: by all `W` lanes, or by any of them in scratch.
#[inline(always)]
pub(crate) fn attempt<const W: usize>(
    cpu: &mut Cpu<'_>,
    request: &Request,
    region: &Region,
    stream: &Stream,
    exec: u64,
) -> Option<()> {
    let (bytes, is_whole) = (4 * W, exec == u64::MAX >> (LANES - W));
    if !is_whole && (exec == 0 || !matches!(region, Region::Private { .. })) {
        return None;
    }
    let region = match *region {
        Region::Wide {
            base,
            high,
            apertures,
        } => Region::of_high_half(cpu, base, start_of::<0, W>(cpu.lanes(high))?, apertures),
        region => region,
    };
    let (addresses, stores) = (cpu.lanes(request.address), request.dst.is_none());
    let host = match region {
        Region::Global { base } => {
            let address = base.wrapping_add(start_of::<4, W>(addresses)?.into());
            let host = cpu.tlb.find(cpu.device, address, bytes as u64, stores)?;
            stream.advance::<W>(host, 1);
            host
        }
        Region::Private { base, offset } => {
            let offset = start_of::<0, W>(addresses)?.wrapping_add(offset);
            let row = offset.is_multiple_of(4).then(|| swizzle(offset, 0, W))?;
            let address = base.wrapping_add(row);
            cpu.tlb.find(cpu.device, address, bytes as u64, stores)?
        }
        Region::Lds { offset } => {
            let start = start_of::<4, W>(addresses)?.wrapping_add(offset) as usize;
            cpu.lds.get_mut(start..start + bytes)?.as_mut_ptr()
        }
        Region::Wide { .. } | Region::Buffer { .. } => return None,
    };
    let row = host.cast::<[u32; W]>();
    // SAFETY: each case has checked the row, and no register is in it.
    unsafe {
        if !is_whole {
            let ([lanes], active) = cpu.group_and_active(request.dst.unwrap_or(request.data[0]));
            let mut words = row.read_unaligned();
            if stores {
                // Only this wave writes its scratch, so inactive lanes' words can be written back.
                write(&mut words, lanes.first(), active);
                row.write_unaligned(words);
            } else {
                write(lanes.first_mut(), &words, active);
            }
            return Some(());
        }
        match request.dst {
            Some(dst) => *cpu.lanes_mut(dst).first_mut() = row.read_unaligned(),
            None => row.write_unaligned(*cpu.lanes(request.data[0]).first()),
        }
    }
    Some(())
}
