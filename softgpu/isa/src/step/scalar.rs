//! The step for bitwise scalar operations, which are most of what divergent code does to masks.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use super::{Step, Work, go_on, own_work, repeats};
use crate::cpu::Cpu;

/// Changes no pair that decodes, but shows the compiler that it is in range.
#[inline(always)]
pub(crate) fn aligned(pair: u8) -> usize {
    usize::from(pair & 126)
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
    /// A register or pair that first gets the second source.
    pub(crate) saves_to: Option<u8>,
}

/// Each register is the start of a pair, or a single one, that exists.
pub(super) struct Registers {
    dst: u8,
    src: [u8; 2],
    /// The destination, unless the second source is to be kept.
    saves_to: u8,
    sets_scc: bool,
}

impl Step {
    pub(crate) fn bitwise(bitwise: Bitwise) -> Self {
        let existing = |register: u8| register & if bitwise.wide { 126 } else { 127 };
        let registers = Registers {
            dst: existing(bitwise.dst),
            src: bitwise.src.map(existing),
            saves_to: existing(bitwise.saves_to.unwrap_or(bitwise.dst)),
            sets_scc: bitwise.sets_scc,
        };
        let handler = if bitwise.wide {
            run::<true>
        } else {
            run::<false>
        };
        Self {
            operands: bitwise.terms,
            ..Self::new(handler, Work::Bitwise(registers))
        }
    }
}

/// One handler serves every function, so that a run of them needs no jumps.
///
/// # Safety
///
/// As for [`super::Handler`].
unsafe fn run<const WIDE: bool>(cpu: &mut Cpu<'_>, mut step: *const Step, _: u64) {
    let (file, mut scc) = (cpu.wave.sgpr.as_mut_ptr(), cpu.scc);
    let at = |register: u8| file.wrapping_add(register.into());
    loop {
        own_work!(Bitwise(registers) = step);
        // SAFETY: the step is this handler's, and `Step::bitwise` has kept its registers in the file.
        unsafe {
            let terms = &(*step).operands;
            let [a, b] = registers.src.map(|register| match WIDE {
                true => at(register).cast::<u64>().read_unaligned(),
                false => at(register).read().into(),
            });
            let mut result = terms[0] ^ terms[1] & a ^ (terms[2] ^ terms[3] & a) & b;
            if WIDE {
                at(registers.saves_to).cast::<u64>().write_unaligned(b);
                at(registers.dst).cast::<u64>().write_unaligned(result);
            } else {
                result &= u64::from(u32::MAX);
                at(registers.saves_to).write(b as u32);
                at(registers.dst).write(result as u32);
            }
            scc = select_unpredictable(registers.sets_scc, result != 0, scc);
            if !repeats(step, 1) {
                cpu.scc = scc;
                return go_on(cpu, step, 1, cpu.wave.exec());
            }
            step = step.add(1);
        }
    }
}
