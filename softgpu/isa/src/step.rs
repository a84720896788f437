//! The unit of lowered code, and how it runs.
//!
//! The code is threaded: each step's handler ends by calling the next one's, which the compiler
//! makes a jump. The host predicts those jumps much better than one call in a loop. A handler that
//! lets the address of a local escape loses that, and is then only slower, as blocks are short.
#![allow(unsafe_code)]

use std::hint::unreachable_unchecked;

use crate::cpu::{Bank, Cpu, Flow, Slot, pool};
use crate::kernel::{Input, Kernel, LaneFn, Output, apply};
use crate::{LANES, Lanes, Simd};

/// Runs the steps, starting with its own.
///
/// # Safety
///
/// The first step must be the handler's own. For the rest, see [`run`].
pub(crate) type Handler = unsafe fn(&mut Cpu<'_>, &[Step]);

pub(crate) struct Step {
    /// Made for `work`, whose variant it does not check.
    handler: Handler,
    work: Work,
}

enum Work {
    Kernel(Call),
    Bitwise(Bitwise),
    /// A closure, of a type that the handler knows.
    Other(Box<dyn Send>),
}

/// Runs steps until one stops the wave, which sets [`Cpu::stopped`].
///
/// # Safety
///
/// Each kernel's path must be available, and its operands must exist in `cpu`.
#[inline(always)]
pub(crate) unsafe fn run(cpu: &mut Cpu<'_>, steps: &[Step]) {
    if let Some(step) = steps.first() {
        // SAFETY: the handler is this step's, and the caller promises the rest.
        unsafe { (step.handler)(cpu, steps) }
    }
}

/// Binds what a handler's own step holds, and the steps after it.
macro_rules! own_step {
    ($variant:ident($work:ident), $rest:ident = $steps:ident) => {
        let [
            Step {
                work: Work::$variant($work),
                ..
            },
            $rest @ ..,
        ] = $steps
        else {
            // SAFETY: a handler is given its own step first, and is made for one variant.
            unsafe { unreachable_unchecked() }
        };
    };
}

impl Step {
    /// `slots` are the destination and the sources. The copy of the scalar register `broadcast` is
    /// brought up to date first.
    pub(crate) fn kernel(
        kernel: Kernel,
        simd: Simd,
        slots: [Slot; 4],
        broadcast: Option<u8>,
        mask_out: MaskOut,
    ) -> Self {
        let paths = match kernel.if_uniform {
            Some((source, paths)) if slots[1 + usize::from(source)].is_uniform() => paths,
            _ => kernel.paths,
        };
        let call = Call {
            banks: slots.map(Slot::bank),
            offsets: slots.map(Slot::offset),
            writes_register: !slots[0].in_pool(),
            broadcast,
            mask_in: slots[3],
            mask_out,
        };
        Self {
            handler: paths[simd as usize],
            work: Work::Kernel(call),
        }
    }

    pub(crate) fn bitwise(bitwise: Bitwise) -> Self {
        let handler = match (bitwise.wide, bitwise.sets_scc, bitwise.saves_to.is_some()) {
            (false, false, _) => run_bitwise::<false, false, false>,
            (false, true, _) => run_bitwise::<false, true, false>,
            (true, false, _) => run_bitwise::<true, false, false>,
            (true, true, false) => run_bitwise::<true, true, false>,
            (true, true, true) => run_bitwise::<true, true, true>,
        };
        Self {
            handler,
            work: Work::Bitwise(bitwise),
        }
    }

    pub(crate) fn other<F: Fn(&mut Cpu<'_>) -> Flow + Send + 'static>(action: F) -> Self {
        Self {
            handler: run_other::<F>,
            work: Work::Other(Box::new(action)),
        }
    }
}

/// # Safety
///
/// As for [`Handler`].
unsafe fn run_other<F: Fn(&mut Cpu<'_>) -> Flow>(cpu: &mut Cpu<'_>, steps: &[Step]) {
    /// Keeps the closure's locals out of the handler.
    #[inline(never)]
    fn call<F: Fn(&mut Cpu<'_>) -> Flow>(action: &F, cpu: &mut Cpu<'_>) -> Flow {
        action(cpu)
    }
    own_step!(Other(action), rest = steps);
    // SAFETY: `Step::other` boxed an `F`.
    let action = unsafe { &*std::ptr::from_ref::<dyn Send>(&**action).cast::<F>() };
    if let Err(stop) = call(action, cpu) {
        cpu.stopped = Some((stop, rest.len()));
        return;
    }
    // SAFETY: the caller's promise.
    unsafe { run(cpu, rest) }
}

/// Changes no pair that decodes, but shows the compiler that it is in range.
#[inline(always)]
pub(crate) fn aligned(pair: u8) -> usize {
    usize::from(pair & 126)
}

/// Where a condition goes.
#[derive(Clone, Copy, Default)]
pub(crate) struct MaskOut {
    /// The scalar pair.
    pub(crate) register: u8,
    pub(crate) invert: bool,
    pub(crate) also_exec: bool,
}

impl MaskOut {
    /// Writes the condition, with zero for inactive lanes.
    #[inline(always)]
    pub(crate) fn write(self, cpu: &mut Cpu<'_>, bits: u64) {
        let bits = if self.invert { !bits } else { bits } & cpu.wave.exec();
        cpu.wave.set_sgpr_pair(aligned(self.register), bits);
        if self.also_exec {
            cpu.wave.set_exec(bits);
        }
    }
}

/// One use of a kernel.
struct Call {
    /// The destination and the three sources, taken apart so that finding each is one addition.
    banks: [Bank; 4],
    offsets: [u32; 4],
    /// Only a register's inactive lanes must keep their values.
    writes_register: bool,
    broadcast: Option<u8>,
    mask_in: Slot,
    mask_out: MaskOut,
}

/// The handlers of a kernel, by SIMD path.
pub(crate) const fn kernel_handlers<F: LaneFn, const UNIFORM: u8>() -> [Handler; 2] {
    unsafe fn baseline<F: LaneFn, const UNIFORM: u8>(cpu: &mut Cpu<'_>, steps: &[Step]) {
        // SAFETY: the caller's promise is the same.
        unsafe { run_kernel::<F, UNIFORM>(cpu, steps, Simd::Baseline, prepare_baseline) }
    }
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
    unsafe fn avx2<F: LaneFn, const UNIFORM: u8>(cpu: &mut Cpu<'_>, steps: &[Step]) {
        // SAFETY: the caller's promise is the same.
        unsafe { run_kernel::<F, UNIFORM>(cpu, steps, Simd::Avx2, prepare_avx2) }
    }
    [baseline::<F, UNIFORM>, avx2::<F, UNIFORM>]
}

/// # Safety
///
/// As for [`Handler`], with `simd` as the path of both this kernel and `prepare`.
#[inline(always)]
unsafe fn run_kernel<F: LaneFn, const UNIFORM: u8>(
    cpu: &mut Cpu<'_>,
    mut steps: &[Step],
    simd: Simd,
    prepare: Handler,
) {
    loop {
        own_step!(Kernel(call), rest = steps);
        let exec = cpu.wave.exec();
        let is_partial = F::Out::REGISTERS > 0 && exec != u64::MAX && call.writes_register;
        let is_stale = |register| {
            let (copy, value) = broadcast(cpu, register);
            copy.0[0] != value
        };
        if call.broadcast.is_some_and(is_stale) || is_partial && !cpu.active.is_for(exec) {
            // SAFETY: the caller's promise.
            return unsafe { prepare(cpu, steps) };
        }
        let at = |index: usize| cpu.locate(call.banks[index], call.offsets[index]);
        let mask = if F::C::IS_MASK {
            cpu.mask(call.mask_in)
        } else {
            0
        };
        let (dst, sources) = (at(0), [at(1).cast_const(), at(2), at(3)]);
        // SAFETY: the caller promises that the operands exist, and `active` is in no bank.
        let conditions = unsafe {
            apply::<F, UNIFORM>(
                dst,
                sources,
                mask,
                is_partial.then(|| cpu.active.lanes()),
                simd,
            )
        };
        if F::Out::HAS_CONDITION {
            call.mask_out.write(cpu, conditions);
        }
        // A jump that is sometimes to here and sometimes elsewhere would be predicted badly.
        if !rest
            .first()
            .is_some_and(|next| std::ptr::fn_addr_eq(next.handler, steps[0].handler))
        {
            // SAFETY: the caller's promise.
            return unsafe { run(cpu, rest) };
        }
        steps = rest;
    }
}

/// Brings up to date what a kernel found stale, and starts it again. No kernel has this code.
///
/// # Safety
///
/// As for a kernel's [`Handler`].
#[inline(always)]
unsafe fn prepare(cpu: &mut Cpu<'_>, steps: &[Step]) {
    own_step!(Kernel(call), _rest = steps);
    if let Some(register) = call.broadcast {
        refresh_broadcast(cpu, register);
    }
    cpu.active.of(cpu.wave.exec());
    // SAFETY: the caller's promise.
    unsafe { run(cpu, steps) }
}

#[inline(never)]
unsafe fn prepare_baseline(cpu: &mut Cpu<'_>, steps: &[Step]) {
    // SAFETY: the caller's promise is the same.
    unsafe { prepare(cpu, steps) }
}

#[inline(never)]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
unsafe fn prepare_avx2(cpu: &mut Cpu<'_>, steps: &[Step]) {
    // SAFETY: the caller's promise is the same.
    unsafe { prepare(cpu, steps) }
}

/// The broadcast copy of a scalar register, and what it should hold.
#[inline(always)]
fn broadcast<'a>(cpu: &'a mut Cpu<'_>, register: u8) -> (&'a mut Lanes, u32) {
    let register = usize::from(register % 128);
    let copy = cpu.locate(Bank::Pool, Slot::pool(pool::BROADCASTS + register).offset());
    // SAFETY: every pool has all 128 copies, and `cpu` is borrowed exclusively.
    (unsafe { &mut *copy }, cpu.wave.sgpr[register])
}

#[inline(always)]
pub(crate) fn refresh_broadcast(cpu: &mut Cpu<'_>, register: u8) {
    let (copy, value) = broadcast(cpu, register);
    if copy.0[0] != value {
        copy.0 = [value; LANES];
    }
}

/// Any bitwise function of two scalar registers or pairs.
#[derive(Clone, Copy)]
pub(crate) struct Bitwise {
    /// The result is `terms[0] ^ terms[1] & a ^ terms[2] & b ^ terms[3] & a & b`. A constant
    /// operand is folded into them.
    pub(crate) terms: [u64; 4],
    pub(crate) dst: u8,
    pub(crate) src: [u8; 2],
    pub(crate) wide: bool,
    pub(crate) sets_scc: bool,
    /// A pair that first gets the second source.
    pub(crate) saves_to: Option<u8>,
}

/// # Safety
///
/// As for [`Handler`].
unsafe fn run_bitwise<const WIDE: bool, const SETS_SCC: bool, const SAVES: bool>(
    cpu: &mut Cpu<'_>,
    steps: &[Step],
) {
    own_step!(Bitwise(step), rest = steps);
    let (wave, terms) = (&mut *cpu.wave, &step.terms);
    let read = |register: u8| match WIDE {
        true => wave.sgpr_pair(aligned(register)),
        false => wave.sgpr[usize::from(register % 128)].into(),
    };
    let (a, b) = (read(step.src[0]), read(step.src[1]));
    let mut result = terms[0] ^ terms[1] & a ^ (terms[2] ^ terms[3] & a) & b;
    if SAVES && let Some(pair) = step.saves_to {
        wave.set_sgpr_pair(aligned(pair), b);
    }
    if WIDE {
        wave.set_sgpr_pair(aligned(step.dst), result);
    } else {
        result &= u64::from(u32::MAX);
        wave.sgpr[usize::from(step.dst % 128)] = result as u32;
    }
    if SETS_SCC {
        wave.set_scc(result != 0);
    }
    // SAFETY: the caller's promise.
    unsafe { run(cpu, rest) }
}
