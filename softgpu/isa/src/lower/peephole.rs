//! Finds cheaper handlers for a block that runs whole: it leaves out carries that are overwritten
//! unread, and joins the halves of 64-bit additions.
//!
//! Registers are exact wherever the block can be left, since any step but a kernel or a broadcast
//! counts as reading them all.

use std::collections::BTreeMap;

use super::Registers;
use crate::cpu::Slot;
use crate::kernel::{Kernel, Role};
use crate::step::{Handler, MaskOut, QUIET_WIDE_ADD, WIDE_ADD};
use crate::{Simd, sreg};

#[derive(Default)]
pub(super) struct Peephole {
    /// The handler to use instead, by step.
    substitutes: BTreeMap<usize, Handler>,
    /// Masks that nothing has read yet, with the step that wrote each and its handler that does not.
    unread: Vec<(Registers, usize, Handler)>,
    /// The step, destination and carry of the latest low half of an addition.
    low_half: Option<(usize, Slot, u8)>,
}

impl Peephole {
    pub(super) fn note_read(&mut self, registers: Registers) {
        self.unread.retain(|(mask, ..)| !mask.overlaps(registers));
    }

    /// Notes that `step` applies `kernel` to `slots`.
    pub(super) fn note_kernel(
        &mut self,
        (step, simd): (usize, Simd),
        kernel: &Kernel,
        [dst, a, b, c]: [Slot; 4],
        mask_out: MaskOut,
    ) {
        if let Some(register) = c.scalar_index() {
            self.note_read(Registers::range(register, 2));
        }
        let pair = mask_out.register;
        if !kernel.has_condition || usize::from(pair) == sreg::EXEC {
            return;
        }
        let mask = Registers::range(pair, 2 - usize::from(mask_out.is_narrow));
        let overwritten = self.unread.extract_if(.., |(other, ..)| *other == mask);
        self.substitutes
            .extend(overwritten.map(|(_, step, quiet)| (step, quiet)));

        let low_half = self.low_half.take().filter(|&(low_step, low, carry)| {
            low_step + 1 == step
                && c == Slot::scalar(carry.into())
                && carry == pair
                && a != low
                && b != low
        });
        let quiet = match (kernel.role, low_half) {
            (Role::HighHalfOfSum, Some((low_step, ..))) if !dst.in_pool() => {
                self.substitutes.insert(low_step, WIDE_ADD[simd as usize]);
                Some((low_step, QUIET_WIDE_ADD))
            }
            _ => kernel.quiet.map(|paths| (step, paths)),
        };
        self.unread
            .extend(quiet.map(|(step, paths)| (mask, step, paths[simd as usize])));
        if kernel.role == Role::LowHalfOfSum && !dst.in_pool() {
            self.low_half = Some((step, dst, pair));
        }
    }

    pub(super) fn finish(self) -> Vec<(usize, Handler)> {
        self.substitutes.into_iter().collect()
    }
}
