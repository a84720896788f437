//! Lowers what moves values between lanes: DPP, single-lane reads and writes, and LDS permutes.

use super::modifiers::has;
use super::uniform::{Read, Source};
use super::{Builder, Lowered, Refusal, Registers};
use crate::arch::Generation;
use crate::cpu::Slot;
use crate::decode::memory::DsFields;
use crate::decode::vector::{Pattern, Unused, VectorFields};
use crate::operand::{Operand, Ty};
use crate::table::integer::MOVE;
use crate::table::memory::Ds;
use crate::table::vector::{Form, Vector};
use crate::wave::{first_lane, lanes_of};
use crate::{Exit, LANES, Lanes, sreg};

/// The lane that `lane` reads under a DPP pattern, if there is one. Only gfx9 `crosses_rows`.
fn dpp_source(pattern: Pattern, crosses_rows: bool, lane: usize) -> Result<Option<usize>, Refusal> {
    let control = match pattern {
        Pattern::Eights(lanes) => {
            return Ok(Some(lane & !7 | lanes as usize >> (3 * (lane % 8)) & 7));
        }
        Pattern::Control(control) => control,
    };
    let (row, place, n) = (lane & !15, lane % 16, usize::from(control % 16));
    Ok(match (control, crosses_rows) {
        (0x000..=0x0ff, _) => Some(lane & !3 | usize::from(control) >> (2 * (lane % 4)) & 3),
        (0x101..=0x10f, _) => (place + n < 16).then_some(lane + n),
        (0x111..=0x11f, _) => place.checked_sub(n).map(|place| row + place),
        (0x121..=0x12f, _) => Some(row + (place + 16 - n) % 16),
        (0x130, true) => (lane + 1 < LANES).then_some(lane + 1),
        (0x134, true) => Some((lane + 1) % LANES),
        (0x138, true) => lane.checked_sub(1),
        (0x13c, true) => Some((lane + LANES - 1) % LANES),
        (0x140, _) => Some(lane ^ 15),
        (0x141, _) => Some(lane ^ 7),
        (0x142, true) => row.checked_sub(1),
        (0x143, true) => (lane >= 32).then_some(31),
        (0x150..=0x15f, _) => Some(row + n),
        (0x160..=0x16f, false) => Some(lane ^ n),
        _ => return Err(Refusal::Illegal),
    })
}

/// The lane that `lane` reads under a `ds_swizzle_b32` pattern. Each half of the wave is separate.
fn swizzle_source(pattern: u16, lane: usize) -> usize {
    let pattern = usize::from(pattern);
    let [low, middle, high] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    let place = match pattern {
        0xe000.. => {
            let reversed = usize::from((lane as u8 % 32).reverse_bits() >> 3);
            reversed >> low.count_ones() | lane & low
        }
        0xc000.. => {
            let turned = lane + if high & 1 == 1 { 32 - middle } else { middle };
            lane & low | turned & !low
        }
        0x8000.. => lane & !3 | pattern >> (2 * (lane % 4)) & 3,
        _ => (lane & low | middle) ^ high,
    };
    (lane & 32) | (place % 32)
}

impl Builder<'_> {
    /// If there is DPP, permutes the first source, and narrows EXEC to the lanes that DPP lets write, until
    /// [`Self::end_dpp`].
    pub(super) fn begin_dpp(
        &mut self,
        fields: &VectorFields,
        source: Slot,
        ty: Ty,
    ) -> Result<Slot, Refusal> {
        let Some(dpp) = fields.dpp else {
            return Ok(source);
        };
        // They would be read while EXEC is narrowed.
        let is_exec = |operand: &Operand| matches!(*operand, Operand::Scalar(index) if usize::from(index) >= sreg::EXEC);
        if fields.src.iter().any(is_exec) {
            return Err(Refusal::Unimplemented);
        }
        let crosses_rows = self.target.generation() == Generation::Gfx9;

        let mut sources = [0u8; LANES];
        let (mut enabled, mut has_source) = (0, 0);
        for (lane, from) in sources[..self.target.lanes].iter_mut().enumerate() {
            let source = dpp_source(dpp.pattern, crosses_rows, lane)?;
            *from = source.unwrap_or(0) as u8;
            has_source |= u64::from(source.is_some()) << lane;
            let bit = dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1;
            enabled |= u64::from(bit) << lane;
        }
        let permuted = self.temporary(2);
        self.step(move |cpu| {
            let exec = cpu.wave.exec();
            let from = |lane: usize| usize::from(sources[lane]) % LANES;
            let valid = match exec {
                _ if dpp.reads_inactive || exec == cpu.wave.all_lanes() => has_source,
                _ => lanes_of(has_source)
                    .fold(0, |valid, lane| valid | (exec >> from(lane) & 1) << lane),
            };
            for word in 0..ty.registers() {
                let (values, mut moved) = (cpu.lanes(source.plus(word)), Lanes::ZERO);
                lanes_of(valid).for_each(|lane| moved.0[lane] = values.0[from(lane)]);
                *cpu.lanes_mut(permuted.plus(word)) = moved;
            }
            cpu.saved_exec = exec;
            cpu.wave
                .set_exec(exec & enabled & if dpp.bound_control { !0 } else { valid });
        });
        Ok(permuted)
    }

    /// An instruction that has written EXEC keeps what it wrote.
    pub(super) fn end_dpp(&mut self, row: &Vector, fields: &VectorFields) {
        let writes_exec = row.writes_mask() && usize::from(fields.mask_dst) == sreg::EXEC;
        if fields.dpp.is_some() && row.src[0] != Ty::Void && !writes_exec {
            self.step(|cpu| cpu.wave.set_exec(cpu.saved_exec));
        }
    }

    pub(super) fn swap(&mut self, ty: Ty, fields: &VectorFields) -> Lowered {
        let registers = [
            self.register(fields.dst, 1)?,
            self.register(fields.src[0], 1)?,
        ];
        let highs = [3, 0].map(|place| has(fields.op_sel, place));
        let old = [0, 1].map(|end| {
            let value = self.half(registers[end], ty, highs[end] && ty.is_half());
            self.compute(MOVE, &[value])
        });
        for (end, value) in [(0, old[1]), (1, old[0])] {
            match ty.is_half() {
                true => self.insert(
                    registers[end],
                    value,
                    (16 * u32::from(highs[end]), 16),
                    Unused::Preserve,
                ),
                false => self.apply(MOVE, registers[end], &[value]),
            }
        }
        Ok(())
    }

    /// `v_permlane16_b32` and its relations. If a lane's source is inactive, the low bits of `op_sel`
    /// say that it is read all the same, or else that it gives zero. With neither, nothing is written.
    pub(super) fn permute_rows(&mut self, form: Form, fields: &VectorFields) -> Lowered {
        let (dst, source) = (
            self.register(fields.dst, 1)?,
            self.register(fields.src[0], 1)?,
        );
        let choices = [
            self.source(fields.src[1], Ty::U32)?,
            self.source(fields.src[2], Ty::U32)?,
        ];
        if form == Form::PermuteHalves && self.target.lanes < LANES {
            return Ok(());
        }
        let (reads_inactive, gives_zero) = (
            form == Form::PermuteHalves || has(fields.op_sel, 0),
            has(fields.op_sel, 1),
        );
        self.step(move |cpu| {
            let (exec, values) = (cpu.wave.exec(), *cpu.lanes(source));
            for lane in lanes_of(exec) {
                let from = match form {
                    Form::PermuteRows { crosses, varies } => {
                        let (word, low) = if varies {
                            (0, 0)
                        } else {
                            (lane / 8 % 2, lane % 8 * 4)
                        };
                        lane & !15 ^ usize::from(crosses) << 4
                            | cpu.lanes(choices[word]).0[lane] as usize >> low & 15
                    }
                    _ => lane ^ 32,
                };
                if reads_inactive || exec >> from & 1 == 1 {
                    cpu.lanes_mut(dst).0[lane] = values.0[from];
                } else if gives_zero {
                    cpu.lanes_mut(dst).0[lane] = 0;
                }
            }
        });
        Ok(())
    }

    pub(super) fn single_lane(&mut self, form: Form, fields: &VectorFields) -> Lowered {
        let last = self.target.lanes - 1;
        let lane = Source::new(fields.src[1], Ty::U32)?;
        if let Operand::Scalar(dst) = fields.dst {
            let source = self.source(fields.src[0], Ty::U32)?;
            self.brief(Registers::range(dst, 1), move |cpu| {
                let lane = match form {
                    Form::ReadFirstLane => first_lane(cpu.wave.exec()),
                    _ => lane.read(cpu) as usize & last,
                };
                cpu.wave.sgpr[usize::from(dst)] = cpu.lanes(source).0[lane];
            });
        } else {
            let (dst, value) = (
                self.register(fields.dst, 1)?,
                Source::new(fields.src[0], Ty::U32)?,
            );
            self.brief(Registers::NONE, move |cpu| {
                cpu.set_lane(dst, lane.read(cpu) as usize & last, false, value.read(cpu));
            });
        }
        Ok(())
    }

    /// What inactive lanes do here is not documented, so the instruction needs them all.
    pub(super) fn swap_groups(&mut self, lanes: usize, fields: &VectorFields) -> Lowered {
        let (dst, source) = (
            self.register(fields.dst, 1)?,
            self.register(fields.src[0], 1)?,
        );
        let (pc, mnemonic) = (self.site.pc, self.mnemonic);
        self.fallible(move |cpu| {
            if cpu.wave.exec() != u64::MAX {
                return cpu.stop(Exit::Unimplemented { mnemonic, pc }, pc);
            }
            for lane in (0..LANES).filter(|lane| lane & lanes == 0) {
                let kept = cpu.lanes(source).0[lane];
                let given = std::mem::replace(&mut cpu.lanes_mut(dst).0[lane + lanes], kept);
                cpu.lanes_mut(source).0[lane] = given;
            }
            Ok(())
        });
        Ok(())
    }

    /// Each lane reads four halves. Every 16 lanes so read four rows of 16, and each gets a column.
    pub(super) fn transpose_halves(&mut self, dst: Slot, read: Slot) {
        let (pc, mnemonic) = (self.site.pc, self.mnemonic);
        self.fallible(move |cpu| {
            // AMD requires this.
            if cpu.wave.exec() != u64::MAX {
                return cpu.stop(Exit::Unimplemented { mnemonic, pc }, pc);
            }
            for lane in 0..LANES {
                let half = |row: usize| {
                    let reader = lane / 16 * 16 + 4 * row + lane % 16 / 4;
                    (cpu.lane(read, reader, true) >> (16 * (lane % 4)) & 0xffff) << (16 * row)
                };
                let column = (0..4).map(half).sum();
                cpu.set_lane(dst, lane, true, column);
            }
            Ok(())
        });
    }

    /// A lane that reads from an inactive one, or that nobody sends to, gets zero.
    pub(super) fn permute(&mut self, row: Ds, fields: &DsFields) -> Lowered {
        let (address, offset) = (self.vgpr(fields.address, 1), fields.offset);
        let data = match row {
            Ds::Swizzle => address,
            _ => self.register(fields.data[0], 1)?,
        };
        let (dst, result) = (self.register(fields.dst, 1)?, self.temporary(1));
        let last = self.target.facts().permuted_lanes.min(self.target.lanes) - 1;
        let reads_inactive = matches!(
            row,
            Ds::BackwardPermute {
                reads_inactive: true
            }
        );
        self.step(move |cpu| {
            let (exec, addresses, data) = (cpu.wave.exec(), cpu.lanes(address), cpu.lanes(data));
            let mut moved = Lanes::ZERO;
            for lane in lanes_of(exec) {
                let other =
                    lane & !last | ((addresses.0[lane] as usize + usize::from(offset)) / 4) & last;
                let (to, from) = match row {
                    Ds::Swizzle => (lane, swizzle_source(offset, lane)),
                    Ds::Permute => (other, lane),
                    _ => (lane, other),
                };
                moved.0[to] = if reads_inactive || exec >> from & 1 == 1 {
                    data.0[from]
                } else {
                    0
                };
            }
            *cpu.lanes_mut(result) = moved;
        });
        self.apply(MOVE, dst, &[result]);
        Ok(())
    }
}
