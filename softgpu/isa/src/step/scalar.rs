//! The step for bitwise scalar operations, which are most of what divergent code does to masks.
#![allow(unsafe_code)]

use super::{Step, Work, go_on, own_work};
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
    /// A pair that first gets the second source.
    pub(crate) saves_to: Option<u8>,
}

/// Each is the start of a pair, or a single register, that exists.
pub(super) struct Registers {
    dst: u8,
    src: [u8; 2],
    saves_to: u8,
}

const ALL: u64 = u64::MAX;

/// The terms of the functions that have a handler of their own: and, or, and-not, or-not.
const COMMON: [[u64; 4]; 4] = [
    [0, 0, 0, ALL],
    [0, ALL, ALL, ALL],
    [0, ALL, 0, ALL],
    [ALL, 0, ALL, ALL],
];
const ANY: usize = COMMON.len();

impl Step {
    pub(crate) fn bitwise(bitwise: Bitwise) -> Self {
        let common = COMMON.iter().position(|&terms| terms == bitwise.terms);
        let saves = bitwise.saves_to.is_some();
        let handler = match (bitwise.wide, bitwise.sets_scc, saves, common) {
            (false, false, ..) => run::<ANY, false, false, false>,
            (false, true, ..) => run::<ANY, false, true, false>,
            (true, false, ..) => run::<ANY, true, false, false>,
            (true, true, true, _) => run::<ANY, true, true, true>,
            (true, true, false, Some(0)) => run::<0, true, true, false>,
            (true, true, false, Some(1)) => run::<1, true, true, false>,
            (true, true, false, Some(2)) => run::<2, true, true, false>,
            (true, true, false, Some(3)) => run::<3, true, true, false>,
            (true, true, false, _) => run::<ANY, true, true, false>,
        };
        let existing = |register: u8| register & if bitwise.wide { 126 } else { 127 };
        let registers = Registers {
            dst: existing(bitwise.dst),
            src: bitwise.src.map(existing),
            saves_to: existing(bitwise.saves_to.unwrap_or(0)),
        };
        Self {
            operands: bitwise.terms,
            ..Self::new(handler, Work::Bitwise(registers))
        }
    }
}

/// # Safety
///
/// As for [`super::Handler`].
unsafe fn run<const FUNCTION: usize, const WIDE: bool, const SETS_SCC: bool, const SAVES: bool>(
    cpu: &mut Cpu<'_>,
    step: *const Step,
    _: u64,
) {
    own_work!(Bitwise(registers) = step);
    let file = cpu.wave.sgpr.as_mut_ptr();
    let at = |register: u8| file.wrapping_add(register.into());
    // SAFETY: the step is this handler's, and `Step::bitwise` has kept its registers in the file.
    unsafe {
        let terms = COMMON.get(FUNCTION).unwrap_or(&(*step).operands);
        let [a, b] = registers.src.map(|register| match WIDE {
            true => at(register).cast::<u64>().read_unaligned(),
            false => at(register).read().into(),
        });
        let mut result = terms[0] ^ terms[1] & a ^ (terms[2] ^ terms[3] & a) & b;
        if SAVES {
            at(registers.saves_to).cast::<u64>().write_unaligned(b);
        }
        if WIDE {
            at(registers.dst).cast::<u64>().write_unaligned(result);
        } else {
            result &= u64::from(u32::MAX);
            at(registers.dst).write(result as u32);
        }
        if SETS_SCC {
            cpu.scc = result != 0;
        }
        go_on(cpu, step, 1, cpu.wave.exec());
    }
}
