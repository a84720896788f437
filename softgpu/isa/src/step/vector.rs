//! The steps that apply a lane kernel, and that broadcast a scalar register for one.
#![allow(unsafe_code)]

use std::ptr::with_exposed_provenance_mut;

use super::{Handler, Step, Work, aligned, go_on, own_work, repeats};
use crate::apply::{self, Target, expand, read};
use crate::cpu::{Cpu, Slot};
use crate::lane::{Input, LaneFn, Output};
use crate::simd::{HALF, for_each_path};
use crate::{LANES, Lanes, Simd, sreg};

/// Where an array of lanes is.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// At this offset in the wave's vector registers.
    Wave(u32),
    /// At this address, in the pool.
    Pool(usize),
}

/// Where a condition goes.
#[derive(Clone, Copy, Default)]
pub(crate) struct MaskOut {
    /// The scalar pair, or the one register if `is_narrow`.
    pub(crate) register: u8,
    pub(crate) is_narrow: bool,
    pub(crate) invert: bool,
    pub(crate) also_exec: bool,
}

impl MaskOut {
    /// Writes the condition, with zero for inactive lanes.
    #[inline(always)]
    pub(crate) fn write(self, cpu: &mut Cpu<'_>, bits: u64, exec: u64) {
        let bits = (bits ^ u64::from(self.invert).wrapping_neg()) & exec;
        if self.is_narrow {
            cpu.wave.sgpr[usize::from(self.register % 128)] = bits as u32;
            return;
        }
        cpu.wave.set_sgpr_pair(aligned(self.register), bits);
        if self.also_exec {
            cpu.wave.set_sgpr_pair(sreg::EXEC, bits);
        }
    }
}

/// The masks of one use of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// The third source, if that is a mask.
    pub(crate) mask_in: Slot,
    pub(crate) mask_out: MaskOut,
}

impl Step {
    /// `handler` is a kernel's, and `places` are its destination and sources.
    pub(crate) fn kernel(handler: Handler, places: [Place; 4], call: Call) -> Self {
        Self {
            operands: places.map(|place| match place {
                Place::Wave(offset) => offset.into(),
                Place::Pool(address) => address as u64,
            }),
            in_wave: (0..4)
                .map(|at| u8::from(matches!(places[at], Place::Wave(_))) << at)
                .sum(),
            ..Self::new(handler, Work::Kernel(call))
        }
    }

    /// Makes every lane of the pool's array at `copy` equal to a scalar register.
    pub(crate) fn broadcast(simd: Simd, register: u8, copy: usize) -> Self {
        const PATHS: [Handler; 2] =
            for_each_path!(broadcast, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64));
        Self {
            operands: [copy as u64, register.into(), 0, 0],
            ..Self::new(PATHS[simd as usize], Work::Nothing)
        }
    }
}

/// # Safety
///
/// As for [`Handler`].
#[inline(always)]
unsafe fn broadcast(cpu: &mut Cpu<'_>, step: *const Step, exec: u64) {
    // SAFETY: the step is this handler's, and its copy is in the pool that `cpu` borrows.
    unsafe {
        let [copy, register, ..] = (*step).operands;
        let copy = &mut *with_exposed_provenance_mut::<Lanes>(copy as usize);
        let value = cpu.wave.sgpr[register as usize % 128];
        if copy.0[0] != value {
            copy.0 = [value; LANES];
        }
        go_on(cpu, step, 1, exec);
    }
}

/// The handlers of a kernel, by SIMD path.
pub(crate) const fn kernel_handlers<F: LaneFn, const UNIFORM: u8>() -> [Handler; 2] {
    unsafe fn baseline<F: LaneFn, const UNIFORM: u8>(
        cpu: &mut Cpu<'_>,
        step: *const Step,
        exec: u64,
    ) {
        // SAFETY: the caller's promise is the same.
        unsafe { run_kernel::<F, UNIFORM>(cpu, step, exec, Simd::Baseline) }
    }
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
    unsafe fn avx2<F: LaneFn, const UNIFORM: u8>(cpu: &mut Cpu<'_>, step: *const Step, exec: u64) {
        // SAFETY: the caller's promise is the same.
        unsafe { run_kernel::<F, UNIFORM>(cpu, step, exec, Simd::Avx2) }
    }
    [baseline::<F, UNIFORM>, avx2::<F, UNIFORM>]
}

/// # Safety
///
/// As for [`Handler`], with `simd` as the kernel's path.
#[inline(always)]
unsafe fn run_kernel<F: LaneFn, const UNIFORM: u8>(
    cpu: &mut Cpu<'_>,
    mut step: *const Step,
    mut exec: u64,
    simd: Simd,
) {
    loop {
        own_work!(Kernel(call) = step);
        // SAFETY: the caller promises the step, its operands and the path. `active` is no operand. A
        // shortcut is followed by the kernel that it stands for.
        unsafe {
            // Only a register's inactive lanes must keep their values.
            let is_partial =
                F::Out::REGISTERS > 0 && apply::is_partial(exec) && (*step).in_wave & 1 != 0;
            if is_partial && !cpu.active.is_for(exec) {
                return EXPAND_EXEC[simd as usize](cpu, step, exec);
            }
            let at = |index: usize| {
                with_exposed_provenance_mut::<Lanes>((*step).operands[index] as usize)
            };
            let mask;
            let (a, b, mut c) = (at(1), at(2), at(3).cast_const());
            if F::C::IS_MASK {
                mask = expand(cpu.mask(call.mask_in));
                c = &raw const mask;
            }
            let target = Target {
                arrays: [at(0), at(0).wrapping_add(1)],
                active: is_partial.then(|| cpu.active.lanes()),
                has_upper: exec >> HALF != 0,
            };
            let function = std::convert::identity(
                #[inline(always)]
                move |lane| {
                    let from = |source: u8| if source == UNIFORM { 0 } else { lane };
                    F::call(
                        read(a.cast(), from(0)),
                        read(b.cast(), from(1)),
                        read(c.cast(), from(2)),
                    )
                },
            );
            let conditions = if const { F::Out::IS_SHORTCUT } {
                // It must write all of the wave or none.
                match target.has_upper {
                    true => target.fill::<_, LANES>(0, simd, function),
                    false => target.fill::<_, HALF>(0, simd, function),
                }
            } else if const { F::Out::REGISTERS + F::Out::HAS_CONDITION as u8 > 1 } {
                target.fill_halves(simd, function)
            } else {
                target.fill_needed(simd, function)
            };
            let Some(conditions) = conditions else {
                return go_on(cpu, step, 1, exec);
            };
            if F::Out::HAS_CONDITION {
                call.mask_out.write(cpu, conditions, exec);
                exec = cpu.wave.exec();
            }
            let distance = 1 + usize::from(F::Out::IS_SHORTCUT);
            if !repeats(step, distance) {
                return go_on(cpu, step, distance, exec);
            }
            step = step.add(distance);
        }
    }
}

pub(super) const EXPAND_EXEC: [Handler; 2] =
    for_each_path!(expand_exec, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64));

/// Expands a new EXEC and starts the step again, so that no kernel has that code.
///
/// # Safety
///
/// As for [`Handler`].
#[inline(always)]
unsafe fn expand_exec(cpu: &mut Cpu<'_>, step: *const Step, exec: u64) {
    cpu.active.of(exec);
    // SAFETY: the caller's promise is the same.
    unsafe { go_on(cpu, step, 0, exec) }
}
