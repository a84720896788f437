//! Lowers gfx950's conversions with a scale or with random rounding. They keep denormals, and raise
//! no exception.

use super::modifiers::has;
use super::{Builder, Lowered, Refusal};
use crate::cpu::{Cpu, Slot};
use crate::decode::vector::VectorFields;
use crate::mode;
use crate::narrow::scale;
use crate::operand::{Operand, Ty};
use crate::softfloat::Format;
use crate::table::integer::next_random;
use crate::table::scaled::{Conversion, bits};
use crate::table::vector::Vector;
use crate::wave::lanes_of;

/// A lane's part of any operand, and a word more.
type Words = [u32; 33];

/// Where `op_sel` puts a field of `width` bits, given its two bits for that operand.
fn offset(width: usize, byte: u8, is_high: bool) -> usize {
    match width {
        8 => 8 * usize::from(byte & 3),
        16 => 16 * usize::from(is_high),
        _ => 0,
    }
}

fn window(words: &Words, low: usize) -> u64 {
    u64::from(words[low / 32]) | u64::from(words[low / 32 + 1]) << 32
}

fn put(words: &mut Words, low: usize, width: usize, code: u32) {
    let mask = ((1 << width) - 1) << (low % 32);
    let both = window(words, low) & !mask | u64::from(code) << (low % 32) & mask;
    (words[low / 32], words[low / 32 + 1]) = (both as u32, (both >> 32) as u32);
}

fn gather(cpu: &Cpu<'_>, (slot, count): (Slot, usize), lane: usize) -> Words {
    std::array::from_fn(|at| {
        if at < count {
            cpu.lanes(slot.plus(at)).0[lane]
        } else {
            0
        }
    })
}

impl Conversion {
    fn apply(self, src: &[Words; 3], dst: &mut Words, op_sel: u8, saturate: bool) {
        let (count, sources) = (usize::from(self.count), usize::from(self.sources));
        let (from, to) = (bits(self.from), bits(self.to));
        let first_in = offset(from * count, op_sel, has(op_sel, 0));
        let first_out = offset(to * count, op_sel >> 2, has(op_sel, 3));
        let factor = match self.is_scaled {
            true => scale(src[sources + usize::from(self.is_random)][0] >> 23),
            false => 1.0,
        };
        let (factor, mut noise) = (if to < from { factor.recip() } else { factor }, src[1][0]);
        for index in 0..count {
            let low = first_in + index / sources * from;
            let code = (window(&src[index % sources], low) >> (low % 32)) as u32;
            let single = || Format::F32.widen(code.into());
            let value = self.from.map_or_else(single, |format| format.widen(code));
            // A NaN keeps its sign, whatever the scale.
            let value = (value * factor).copysign(value);
            let code = match self.to {
                None => Format::F32.nearest(value) as u32,
                Some(format) if self.is_random => format.randomly(value, saturate, noise),
                Some(format) => format.nearest(value, saturate),
            };
            put(dst, first_out + index * to, to, code);
            noise = next_random(noise);
        }
    }
}

impl Builder<'_> {
    pub(super) fn scaled(
        &mut self,
        row: &Vector,
        conversion: Conversion,
        fields: &VectorFields,
    ) -> Lowered {
        if fields.clamp || fields.omod != 0 {
            return Err(Refusal::Unimplemented);
        }
        let mut src = [(Slot::pool(0), 0); 3];
        for (index, (operand, ty)) in fields.src.into_iter().zip(row.src).enumerate() {
            let (abs, neg) = (has(fields.abs, index), has(fields.neg, index));
            // AMD does not say what a sign or an inline float does to anything but a whole float.
            if ty != Ty::F32 && (abs || neg || matches!(operand, Operand::Float(_))) {
                return Err(Refusal::Unimplemented);
            }
            let slot = match ty {
                Ty::Block(count) => self.register(operand, count.into())?,
                _ => self.source(operand, ty)?,
            };
            src[index] = (self.with_sign(slot, ty, abs, neg), ty.registers());
        }
        let dst = (
            self.register(fields.dst, row.dst.registers())?,
            row.dst.registers(),
        );
        let (op_sel, saturate) = (fields.op_sel, self.context.mode & mode::FP16_OVFL != 0);
        self.step(move |cpu| {
            for lane in lanes_of(cpu.wave.exec()) {
                let mut words = gather(cpu, dst, lane);
                conversion.apply(
                    &src.map(|it| gather(cpu, it, lane)),
                    &mut words,
                    op_sel,
                    saturate,
                );
                for (at, &word) in words[..dst.1].iter().enumerate() {
                    cpu.lanes_mut(dst.0.plus(at)).0[lane] = word;
                }
            }
        });
        Ok(())
    }
}
