//! What a matrix instruction should give. The place of each element is from the formulas in AMD's manual
//! for the MI300, or from its calculator where the two differ. For gfx950's inputs of eight registers, it
//! is from the tables in AMD's Composable Kernel.

use softgpu_isa::{Arch, Lanes};

use super::{FLUSHING_MODE, Opcode, Operands, SCALES, bits_of, format_of, read};
use crate::float8::Byte;
use crate::format::Format;

impl Opcode {
    /// The item and the lane of `D[block, i, j]`.
    fn result_at(self, block: usize, i: usize, j: usize) -> (usize, usize) {
        let height = if self.types[2] == "f64" { 1 } else { 4 };
        if height == 1 && self.blocks > 1 {
            // The calculator has the rows outermost, and the manual the blocks.
            return (0, j + 4 * block + 16 * i);
        }
        let blocks_in_item = 64usize.div_ceil(self.size * self.size / height);
        let rows_in_item = 64 / blocks_in_item / self.size;
        let groups = self.size / (height * rows_in_item);
        (
            i % height + height * (i / (height * rows_in_item) + groups * (block / blocks_in_item)),
            j + self.size * (i / height % rows_in_item + rows_in_item * (block % blocks_in_item)),
        )
    }

    /// The bits of every element of D, by item and lane.
    pub fn expected(
        self,
        arch: Arch,
        mode: u32,
        operands: Operands,
        before: &[Lanes],
    ) -> Vec<(usize, usize, u64)> {
        let (per_lane, is_double) = (self.per_lane(), self.types[2] == "f64");
        let flushes_halves = arch == Arch::Gfx90a && bits_of(self.types[0]) == 16;
        let flushes = flushes_halves || self.types[0] == "f32" && mode == FLUSHING_MODE;
        let sign = |operand: usize| {
            if is_double && operands.blgp >> operand & 1 == 1 {
                -1.0
            } else {
                1.0
            }
        };
        let [a, b] = [0, 1].map(|input| {
            let (ty, first) = (self.types[input], operands.at[input]);
            let value = |item, lane| {
                sign(input) * value_of(arch, ty, flushes, read(&before[first..], ty, item, lane))
            };
            let items = self.registers()[input] * 32 / bits_of(ty);
            (0..items)
                .map(|item| std::array::from_fn(|lane| value(item, lane)))
                .collect::<Vec<[f64; 64]>>()
        });
        let b_lane = |lane: usize| match operands.blgp {
            _ if is_double => lane,
            blgp => [
                lane,
                lane % 32,
                lane % 32 + 32,
                (lane + 16) % 64,
                lane % 16,
                lane % 16 + 16,
                lane % 16 + 32,
                lane % 16 + 48,
            ][blgp],
        };
        let factors = |block: usize, i: usize, j: usize, k: usize| {
            let lane = |index, block| index + self.size * (block + self.blocks * (k / per_lane));
            let item = k % per_lane;
            let element = |input: usize, values: &[[f64; 64]], index: usize, lane: usize| {
                let scale = self.scales.map_or(1.0, |bytes| {
                    let exponent = before[SCALES + input].0[index + self.size * (k / 32)]
                        .to_le_bytes()[bytes[input]];
                    2f64.powi(i32::from(exponent) - 127)
                });
                let (run, half) = (per_lane / 2, self.depth / 2);
                scale
                    * match self.registers()[input] {
                        8 => values[k / half * run + k % run][index + self.size * (k % half / run)],
                        _ => values[item][lane],
                    }
            };
            let from_b = element(1, &b, j, b_lane(lane(j, block)));
            if !self.sparse {
                let broadcast = if is_double {
                    block
                } else {
                    (block >> operands.cbsz << operands.cbsz) + operands.abid
                };
                return Some((element(0, &a, i, lane(i, broadcast)), from_b));
            }
            let set = if operands.cbsz == 0 { operands.abid } else { 0 };
            let indices = before[operands.at[2]].0[lane(i, 0)] as usize >> (set * per_lane);
            let stored = (item / 4 * 2..)
                .take(2)
                .find(|stored| indices >> (2 * stored) & 3 == item % 4)?;
            Some((a[stored][lane(i, 0)], from_b))
        };
        let element = |number: usize| {
            let (block, i, j) = (
                number / self.size.pow(2),
                number / self.size % self.size,
                number % self.size,
            );
            let (item, lane) = self.result_at(block, i, j);
            let c = read(
                &before[operands.at[2 + usize::from(self.sparse)]..],
                self.types[2],
                item,
                lane,
            );
            let pairs = (0..self.depth).filter_map(|k| factors(block, i, j, k));
            let tame = |bits| {
                if flushes_halves {
                    Format::F32.flush(bits)
                } else {
                    bits
                }
            };
            let sum = match self.types[2] {
                "i32" => {
                    let c = if operands.constant { 3 } else { c as i64 };
                    u64::from(pairs.fold(c, |sum, (a, b)| sum + (a * b) as i64) as u32)
                }
                "f32" => {
                    let c = if operands.constant {
                        2.0
                    } else {
                        f32::from_bits(tame(c) as u32)
                    };
                    tame(
                        pairs
                            .fold(c, |sum, (a, b)| (a as f32).mul_add(b as f32, sum))
                            .to_bits()
                            .into(),
                    )
                }
                _ => {
                    let c = if operands.constant {
                        2.0
                    } else {
                        f64::from_bits(c)
                    };
                    pairs
                        .fold(sign(2) * c, |sum, (a, b)| a.mul_add(b, sum))
                        .to_bits()
                }
            };
            (item, lane, sum)
        };
        (0..self.size.pow(2) * self.blocks).map(element).collect()
    }
}

pub fn value_of(arch: Arch, ty: &str, flushes: bool, bits: u64) -> f64 {
    match (ty, format_of(ty)) {
        ("i8", _) => (bits as i8).into(),
        ("fp8" | "bf8" | "fp6" | "bf6" | "fp4", _) => Byte::of(arch, ty).value(bits as u8),
        ("xf32", format) if !format.is_nan(bits) => format.value(bits >> 13 << 13),
        (_, format) if flushes => format.value(format.flush(bits)),
        (_, format) => format.value(bits),
    }
}
