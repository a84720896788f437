//! The unit of lowered code, and how it runs.
//!
//! An indirect call costs about as much as a simple kernel, so the commonest scalar instructions
//! make none.
#![allow(unsafe_code)]

use crate::cpu::{Bank, Cpu, Flow, Slot, pool};
use crate::kernel::{Kernel, KernelFn};
use crate::{LANES, Simd, Wave};

#[repr(u8)]
pub(crate) enum Step {
    Kernel(Call),
    Bitwise(Bitwise),
    Other(Box<dyn Fn(&mut Cpu<'_>) -> Flow + Send>),
}

/// Runs steps, and leaves those that did not start.
///
/// # Safety
///
/// Each kernel's path must be available, and its operands must exist in `cpu`.
#[inline(always)]
pub(crate) unsafe fn run(cpu: &mut Cpu<'_>, steps: &mut std::slice::Iter<'_, Step>) -> Flow {
    for step in steps {
        match step {
            // SAFETY: the caller's promise is the same.
            Step::Kernel(call) => unsafe { call.run(cpu) },
            Step::Bitwise(bitwise) => bitwise.run(cpu.wave),
            Step::Other(action) => (**action)(cpu)?,
        }
    }
    Ok(())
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
pub(crate) struct Call {
    function: KernelFn,
    /// The destination and the three sources, taken apart so that finding each is one addition.
    banks: [Bank; 4],
    offsets: [u32; 4],
    /// Only a register's inactive lanes must keep their values.
    writes_register: bool,
    /// A scalar register whose broadcast copy is brought up to date first.
    broadcast: Option<u8>,
    mask_in: Option<Slot>,
    mask_out: Option<MaskOut>,
    uses_masks: bool,
}

impl Call {
    /// `slots` are the destination and the sources.
    pub(crate) fn new(
        kernel: Kernel,
        simd: Simd,
        slots: [Slot; 4],
        broadcast: Option<u8>,
        mask_out: MaskOut,
    ) -> Self {
        Self {
            function: kernel.paths[simd as usize],
            banks: slots.map(Slot::bank),
            offsets: slots.map(Slot::offset),
            writes_register: kernel.registers[0] > 0 && !slots[0].in_pool(),
            broadcast,
            mask_in: kernel.reads_mask.then_some(slots[3]),
            mask_out: kernel.has_condition.then_some(mask_out),
            uses_masks: kernel.reads_mask || kernel.has_condition,
        }
    }

    /// # Safety
    ///
    /// As for [`run`].
    #[inline(always)]
    unsafe fn run(&self, cpu: &mut Cpu<'_>) {
        if let Some(register) = self.broadcast {
            refresh_broadcast(cpu, register);
        }
        let at = |index: usize| cpu.locate(self.banks[index], self.offsets[index]);
        let (dst, a, b, c) = (at(0), at(1), at(2), at(3));
        if cpu.wave.exec() == u64::MAX && !self.uses_masks {
            // SAFETY: the caller's promise.
            unsafe { (self.function)(dst, a, b, c, 0, None) };
            return;
        }
        let mask = self.mask_in.map_or(0, |slot| cpu.mask(slot));
        let active = if self.writes_register {
            cpu.active.of(cpu.wave.exec())
        } else {
            None
        };
        // SAFETY: the caller's promise, and `active` is in no bank.
        let conditions = unsafe { (self.function)(dst, a, b, c, mask, active) };
        if let Some(mask_out) = self.mask_out {
            mask_out.write(cpu, conditions);
        }
    }
}

/// Brings the broadcast copy of a scalar register up to date.
#[inline(always)]
pub(crate) fn refresh_broadcast(cpu: &mut Cpu<'_>, register: u8) {
    let register = usize::from(register % 128);
    let value = cpu.wave.sgpr[register];
    // SAFETY: every pool has all 128 copies, and `cpu` is borrowed exclusively.
    let copy = unsafe { &mut *cpu.address(Slot::pool(pool::BROADCASTS + register)) };
    if copy.0[0] != value {
        copy.0 = [value; LANES];
    }
}

/// Any bitwise function of two scalar registers or pairs.
#[derive(Clone, Copy)]
pub(crate) struct Bitwise {
    /// The result is `terms[0] ^ terms[1] & a ^ terms[2] & b ^ terms[3] & a & b`.
    /// A constant operand is folded into them.
    pub(crate) terms: [u64; 4],
    pub(crate) dst: u8,
    pub(crate) src: [u8; 2],
    pub(crate) wide: bool,
    pub(crate) sets_scc: bool,
    /// A pair that first gets the second source.
    pub(crate) saves_to: Option<u8>,
}

impl Bitwise {
    #[inline(always)]
    fn run(&self, wave: &mut Wave) {
        let term = |index: usize| self.terms[index];
        let apply = |a: u64, b: u64| term(0) ^ term(1) & a ^ (term(2) ^ term(3) & a) & b;
        let result = if self.wide {
            let (a, b) = (
                wave.sgpr_pair(aligned(self.src[0])),
                wave.sgpr_pair(aligned(self.src[1])),
            );
            let result = apply(a, b);
            if let Some(pair) = self.saves_to {
                wave.set_sgpr_pair(aligned(pair), b);
            }
            wave.set_sgpr_pair(aligned(self.dst), result);
            result
        } else {
            let word = |register: u8| wave.sgpr[usize::from(register % 128)].into();
            let result = apply(word(self.src[0]), word(self.src[1])) as u32;
            wave.sgpr[usize::from(self.dst % 128)] = result;
            result.into()
        };
        if self.sets_scc {
            wave.set_scc(result != 0);
        }
    }
}
