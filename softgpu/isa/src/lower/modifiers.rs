//! Lowers what selects and modifies a vector instruction's sources and its result.

use super::{Builder, Refusal};
use crate::arch::Generation;
use crate::cpu::Slot;
use crate::decode::vector::{Encoding, Unused, VectorFields};
use crate::operand::Ty;
use crate::table::integer::{
    AND, FIELD, INSERT, MOVE, PACK_HALVES, SHIFT_LEFT, SHIFT_RIGHT, SIGNED_FIELD, XOR,
};
use crate::table::vector::{Vector, flag};

pub(super) fn has(modifier: u8, index: usize) -> bool {
    modifier >> index & 1 == 1
}

impl Builder<'_> {
    /// Source `index`, after DPP, selection and sign modifiers.
    pub(super) fn modified_source(
        &mut self,
        row: &Vector,
        fields: &VectorFields,
        index: usize,
    ) -> Result<Slot, Refusal> {
        let ty = row.src[index];
        let mut slot = self.source(fields.src[index], ty)?;
        if matches!(ty, Ty::Void | Ty::Mask) {
            return Ok(slot);
        }
        if index == 0 {
            slot = self.begin_dpp(fields, slot, ty)?;
        }
        match fields.encoding {
            Encoding::Long
                if row.has(flag::BYTE_SOURCE) && self.target.generation() == Generation::Gfx12 =>
            {
                let by = self.constant(8 * fields.source_byte());
                slot = self.compute(SHIFT_RIGHT, &[by, slot]);
            }
            Encoding::Sdwa(_) if ty.is_wide() => return Err(Refusal::Illegal),
            Encoding::Sdwa(sdwa) if index < 2 => {
                if let Some((offset, width)) = sdwa.src[index].field() {
                    let kernel = if sdwa.sign_extend[index] {
                        SIGNED_FIELD
                    } else {
                        FIELD
                    };
                    let src = [slot, self.constant(offset), self.constant(width)];
                    slot = self.compute(kernel, &src);
                }
            }
            Encoding::Short | Encoding::Long if ty.is_half() => {
                slot = self.half(slot, ty, has(fields.op_sel, index))
            }
            Encoding::Packed if matches!(ty, Ty::F16x2 | Ty::I16x2) => {
                let half = if ty == Ty::F16x2 { Ty::F16 } else { Ty::U16 };
                let halves =
                    [false, true].map(|high| self.packed_half(fields, index, slot, half, high));
                return Ok(self.compute(PACK_HALVES, &halves));
            }
            _ => {}
        }
        Ok(self.with_sign(slot, ty, has(fields.abs, index), has(fields.neg, index)))
    }

    /// One half of a packed operand, whose halves have type `ty`.
    pub(super) fn half(&mut self, slot: Slot, ty: Ty, high: bool) -> Slot {
        match high {
            false => slot,
            true if ty == Ty::F32 => slot.plus(1),
            true => {
                let sixteen = self.constant(16u32);
                self.compute(SHIFT_RIGHT, &[sixteen, slot])
            }
        }
    }

    /// What the low or the high operation of a packed instruction reads from source `index`.
    pub(super) fn packed_half(
        &mut self,
        fields: &VectorFields,
        index: usize,
        slot: Slot,
        ty: Ty,
        high: bool,
    ) -> Slot {
        let (select, neg) = if high {
            (fields.op_sel_hi, fields.neg_hi)
        } else {
            (fields.op_sel, fields.neg)
        };
        let half = self.half(slot, ty, has(select, index));
        self.with_sign(half, ty, false, has(neg, index))
    }

    /// Applies `abs` and `neg` to a float.
    pub(super) fn with_sign(&mut self, slot: Slot, ty: Ty, abs: bool, neg: bool) -> Slot {
        let sign = match ty {
            _ if !abs && !neg => return slot,
            Ty::F16 | Ty::Bf16 => 0x8000,
            Ty::F16x2 => 0x8000_8000,
            Ty::F32 | Ty::F64 => 0x8000_0000u32,
            _ => return slot,
        };
        let (result, top) = (self.temporary(ty.registers()), ty.registers() - 1);
        if top == 1 {
            self.apply(MOVE, result, &[slot]);
        }
        let mut from = slot.plus(top);
        for (wanted, kernel, bits) in [(abs, AND, !sign), (neg, XOR, sign)] {
            if wanted {
                let bits = self.constant(bits);
                self.apply(kernel, result.plus(top), &[from, bits]);
                from = result.plus(top);
            }
        }
        result
    }

    /// Writes the low bits of `value` to a field of `dst`.
    pub(super) fn insert(
        &mut self,
        dst: Slot,
        mut value: Slot,
        (offset, width): (u32, u32),
        unused: Unused,
    ) {
        let [zero, by, bits, mask] =
            [0, offset, width, ((1 << width) - 1) << offset].map(|n| self.constant(n));
        if unused == Unused::SignExtend {
            value = self.compute(SIGNED_FIELD, &[value, zero, bits]);
            return self.apply(SHIFT_LEFT, dst, &[by, value]);
        }
        if offset != 0 {
            value = self.compute(SHIFT_LEFT, &[by, value]);
        }
        self.apply(
            INSERT,
            dst,
            &[mask, value, if unused == Unused::Zero { zero } else { dst }],
        );
    }
}
