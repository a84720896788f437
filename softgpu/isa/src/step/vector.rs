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

    /// Makes that many `lanes` of the pool's array at `copy` equal to a scalar register.
    pub(crate) fn broadcast(simd: Simd, lanes: usize, register: u8, copy: usize) -> Self {
        const PATHS: [[Handler; 2]; 2] = [
            for_each_path!(broadcast::<HALF>, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64)),
            for_each_path!(broadcast::<LANES>, (cpu: &mut Cpu<'_>, step: *const Step, exec: u64)),
        ];
        Self {
            operands: [copy as u64, register.into(), 0, 0],
            ..Self::new(
                PATHS[usize::from(lanes == LANES)][simd as usize],
                Work::Nothing,
            )
        }
    }
}

/// # Safety
///
/// As for [`Handler`].
#[inline(always)]
unsafe fn broadcast<const W: usize>(cpu: &mut Cpu<'_>, step: *const Step, exec: u64) {
    // SAFETY: the step is this handler's, and its copy is in the pool that `cpu` borrows.
    unsafe {
        let [copy, register, ..] = (*step).operands;
        let copy = &mut *with_exposed_provenance_mut::<Lanes>(copy as usize);
        let value = cpu.wave.sgpr[register as usize % 128];
        // A wave of 32 leaves the upper half as it was.
        if copy.0[0] != value || W > HALF && copy.0[HALF] != value {
            *copy.first_mut() = [value; W];
        }
        go_on(cpu, step, 1, exec);
    }
}

/// The handlers of a kernel, by SIMD path. The fast one serves only a full wave itself. It leaves the
/// rest to a function whose tests and registers would cost as much as a simple kernel's work.
pub(crate) const fn kernel_handlers<F: LaneFn, const UNIFORM: u8>() -> [Handler; 2] {
    unsafe fn baseline<F: LaneFn, const UNIFORM: u8>(
        cpu: &mut Cpu<'_>,
        step: *const Step,
        exec: u64,
    ) {
        // SAFETY: the caller's promise is the same.
        unsafe { run_masked::<F, UNIFORM>(cpu, step, exec, Simd::Baseline) }
    }
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
    unsafe fn avx2<F: LaneFn, const UNIFORM: u8>(cpu: &mut Cpu<'_>, step: *const Step, exec: u64) {
        // SAFETY: the caller's promise is the same.
        unsafe {
            match exec {
                u64::MAX => run_whole::<F, UNIFORM>(cpu, step, u64::MAX, Simd::Avx2),
                LOWER_HALF => run_whole::<F, UNIFORM>(cpu, step, LOWER_HALF, Simd::Avx2),
                _ => masked::<F, UNIFORM>(cpu, step, exec),
            }
        }
    }
    #[inline(never)]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
    unsafe fn masked<F: LaneFn, const UNIFORM: u8>(
        cpu: &mut Cpu<'_>,
        step: *const Step,
        exec: u64,
    ) {
        // SAFETY: the caller's promise is the same.
        unsafe { run_masked::<F, UNIFORM>(cpu, step, exec, Simd::Avx2) }
    }
    [baseline::<F, UNIFORM>, avx2::<F, UNIFORM>]
}

pub(super) const LOWER_HALF: u64 = u32::MAX as u64;

/// Runs the step, and those that repeat it, for all 64 lanes or for the first 32.
///
/// # Safety
///
/// As for [`Handler`], with `simd` as the kernel's path.
#[inline(always)]
unsafe fn run_whole<F: LaneFn, const UNIFORM: u8>(
    cpu: &mut Cpu<'_>,
    mut step: *const Step,
    exec: u64,
    simd: Simd,
) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        loop {
            let (distance, after) = run_kernel::<F, UNIFORM>(cpu, step, exec, false, simd);
            if F::Out::HAS_CONDITION || !repeats(step, distance) {
                return go_on(cpu, step, distance, after);
            }
            step = step.add(distance);
        }
    }
}

/// Runs the step for any lanes.
///
/// # Safety
///
/// As for [`run_whole`].
#[inline(always)]
unsafe fn run_masked<F: LaneFn, const UNIFORM: u8>(
    cpu: &mut Cpu<'_>,
    step: *const Step,
    exec: u64,
    simd: Simd,
) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        // Only a register's inactive lanes must keep their values.
        let is_partial =
            F::Out::REGISTERS > 0 && apply::is_partial(exec) && (*step).in_wave & 1 != 0;
        if is_partial && !cpu.active.is_for(exec) {
            return EXPAND_EXEC[simd as usize](cpu, step, exec);
        }
        let (distance, after) = run_kernel::<F, UNIFORM>(cpu, step, exec, is_partial, simd);
        go_on(cpu, step, distance, after);
    }
}

/// Gives the distance to the step that runs next, and EXEC.
///
/// # Safety
///
/// As for [`run_whole`]. If `is_partial`, `cpu.active` must be for `exec`.
#[inline(always)]
unsafe fn run_kernel<F: LaneFn, const UNIFORM: u8>(
    cpu: &mut Cpu<'_>,
    step: *const Step,
    mut exec: u64,
    is_partial: bool,
    simd: Simd,
) -> (usize, u64) {
    own_work!(Kernel(call) = step);
    // SAFETY: the caller promises the step, its operands and the path. `active` is no operand. A
    // shortcut is followed by the kernel that it stands for.
    unsafe {
        let at =
            |index: usize| with_exposed_provenance_mut::<Lanes>((*step).operands[index] as usize);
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
            return (1, exec);
        };
        if F::Out::HAS_CONDITION {
            call.mask_out.write(cpu, conditions, exec);
            exec = cpu.wave.exec();
        }
        (1 + usize::from(F::Out::IS_SHORTCUT), exec)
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
