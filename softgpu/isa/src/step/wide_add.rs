//! `v_add_co_u32` and `v_addc_co_u32` as one step. Nearly every address is made by that pair, and
//! packing the carry into a mask and back costs more than the additions.
#![allow(unsafe_code)]

use std::ptr::with_exposed_provenance_mut;

use super::vector::{EXPAND_EXEC, LOWER_HALF};
use super::{Handler, Step, go_on, own_work};
use crate::apply::{Target, is_partial, read};
use crate::cpu::Cpu;
use crate::lane::Pair;
use crate::simd::{HALF, for_each_path};
use crate::{Lanes, Simd, wide};

/// Handlers for the first step, which do the second's work too. Both must write registers, and the
/// second must not read the first's result but for its carry, whose place its own then takes.
pub(crate) const WIDE_ADD: [Handler; 2] =
    for_each_path!(add::<true>, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64), with path);

/// The same, but no carry is written.
pub(crate) const QUIET_WIDE_ADD: [Handler; 2] =
    for_each_path!(add::<false>, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64), with path);

/// # Safety
///
/// As for [`Handler`], with a second kernel step after this one, and `simd` as their path.
#[inline(always)]
unsafe fn add<const CARRIES: bool>(cpu: &mut Cpu<'_>, step: *const Step, exec: u64, simd: Simd) {
    const MASKED: [[Handler; 2]; 2] = [
        for_each_path!(add_lanes::<false>, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64), with path),
        for_each_path!(add_lanes::<true>, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64), with path),
    ];
    // SAFETY: the caller's promise is the same.
    unsafe {
        match exec {
            u64::MAX => add_lanes::<CARRIES>(cpu, step, u64::MAX, simd),
            LOWER_HALF => add_lanes::<CARRIES>(cpu, step, LOWER_HALF, simd),
            _ => MASKED[usize::from(CARRIES)][simd as usize](cpu, step, exec),
        }
    }
}

/// # Safety
///
/// As for [`add`].
#[inline(always)]
unsafe fn add_lanes<const CARRIES: bool>(
    cpu: &mut Cpu<'_>,
    step: *const Step,
    exec: u64,
    simd: Simd,
) {
    own_work!(Kernel(call) = step);
    // SAFETY: the caller promises both steps, their operands and the path. `active` is no operand.
    unsafe {
        if is_partial(exec) && !cpu.active.is_for(exec) {
            return EXPAND_EXEC[simd as usize](cpu, step, exec);
        }
        let at = |step: *const Step, index: usize| {
            with_exposed_provenance_mut::<Lanes>((*step).operands[index] as usize)
        };
        let high = step.add(1);
        let target = Target {
            arrays: [at(step, 0), at(high, 0)],
            active: is_partial(exec).then(|| cpu.active.lanes()),
            has_upper: exec >> HALF != 0,
        };
        let (a_low, b_low, a_high, b_high) = (at(step, 1), at(step, 2), at(high, 1), at(high, 2));
        let carries = target.fill_halves(
            simd,
            #[inline(always)]
            move |lane| {
                let pair = |low: *mut Lanes, high: *mut Lanes| Pair {
                    low: read(low.cast(), lane),
                    high: read(high.cast(), lane),
                };
                let (sum, carry) = wide::add(pair(a_low, a_high), pair(b_low, b_high));
                (sum, carry != 0)
            },
        );
        if let (true, Some(carries)) = (CARRIES, carries) {
            call.mask_out.write(cpu, carries, exec);
        }
        go_on(cpu, step, 2, exec);
    }
}
