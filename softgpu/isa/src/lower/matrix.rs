//! Lowers matrix instructions. They ignore EXEC and the rounding mode.

use super::{Builder, Lowered, Refusal, Registers};
use crate::cpu::Cpu;
use crate::decode::matrix::MatrixFields;
use crate::decode::vector::VectorFields;
use crate::operand::{Operand, Ty};
use crate::product::{Addend, Input, Product};
use crate::step::Step;
use crate::table::matrix::{Element, Matrix};
use crate::table::wmma::Wmma;
use crate::wmma::Tile;
use crate::{LANES, mode};

type Permutation = Option<[u8; LANES]>;

/// The lane from which each lane's part of A is read.
fn broadcast(row: &Matrix, cbsz: u8, abid: u8) -> Result<Permutation, Refusal> {
    let (group, chosen) = (1 << cbsz, usize::from(abid));
    if cbsz == 0 {
        return Ok(None);
    }
    // AMD leaves these undefined.
    if group > row.blocks || chosen >= group {
        return Err(Refusal::Unimplemented);
    }
    let source =
        |lane: usize| (lane / row.size / group * group + chosen) * row.size + lane % row.size;
    Ok(Some(std::array::from_fn(|lane| source(lane) as u8)))
}

/// The same for B.
fn lane_groups(blgp: u8) -> Permutation {
    let source = |lane: u8| match blgp {
        1 | 2 => lane % 32 + 32 * (blgp - 1),
        3 => (lane + 16) % 64,
        _ => lane % 16 + 16 * (blgp - 4),
    };
    (blgp != 0).then(|| std::array::from_fn(|lane| source(lane as u8)))
}

impl Builder<'_> {
    pub(super) fn matrix(&mut self, row: &Matrix, fields: &MatrixFields) -> Lowered {
        let row = &(row.with_types(fields.cbsz, fields.blgp)).ok_or(Refusal::Unimplemented)?;
        let is_double = row.result() == Ty::F64;
        if !self.is_modelled(row, fields) {
            return Err(Refusal::Unimplemented);
        }
        let lanes = match row.sparse || is_double || row.chooses_types {
            true => [None; 2],
            false => [
                broadcast(row, fields.cbsz, fields.abid)?,
                lane_groups(fields.blgp),
            ],
        };
        let mut input = |index: usize| {
            let scale = match fields.scales[index] {
                (Operand::Absent, _) => None,
                (Operand::Vgpr(register), byte) => {
                    Some((self.vgpr(register, 1), 8 * u32::from(byte)))
                }
                _ => return Err(Refusal::Unimplemented),
            };
            Ok(Input {
                scale,
                registers: self.register(fields.src[index], row.input_registers(index))?,
                lanes: lanes[index],
            })
        };
        let inputs = [input(0)?, input(1)?];
        let dst = self.register(fields.dst, row.result_registers())?;
        let addend = match fields.src[2] {
            indices if row.sparse => {
                // The register has room for several sets of indices, of two bits for each item.
                let width = 2 * row.items(0) as u32;
                let set = if fields.cbsz & 3 == 0 { fields.abid } else { 0 };
                Addend::Sparse(self.register(indices, 1)?, u32::from(set) * width % 32)
            }
            c @ (Operand::Vgpr(_) | Operand::Agpr(_)) => {
                Addend::Registers(self.register(c, row.result_registers())?)
            }
            constant => Addend::Uniform(self.source(constant, row.result())?),
        };
        let flushes_halves =
            row.inputs[0].bits() == 16 && self.target.facts().matrix.flushes_halves;
        let flushes_singles =
            matches!(row.inputs[0], Element::F32) && self.float_mode().flushes_input(Ty::F32);
        let product = Product {
            row: *row,
            inputs,
            addend,
            dst,
            work: self.temporary(row.items(0) + row.items(1)),
            flushes_inputs: flushes_halves || flushes_singles,
            flushes_sums: flushes_halves,
            negations: if is_double { fields.blgp } else { 0 },
        };
        let step = Step::other::<false, _>(move |cpu| {
            product.run(cpu);
            Ok(())
        });
        self.push(step, Registers::NONE);
        Ok(())
    }

    pub(super) fn wmma(&mut self, row: &Wmma, fields: &VectorFields) -> Lowered {
        if self.context.mode & mode::FP16_OVFL != 0 {
            return Err(Refusal::Unimplemented);
        }
        let (lanes, [a, b, c]) = (self.target.lanes, fields.src);
        let (results, is_uniform) = (row.result_registers(lanes), !matches!(c, Operand::Vgpr(_)));
        let tile = Tile {
            row: *row,
            dst: self.register(fields.dst, results)?,
            src: [
                self.register(a, row.input_registers(0, lanes))?,
                self.register(b, row.input_registers(1, lanes))?,
                match is_uniform {
                    true => self.source(c, row.result)?,
                    false => self.register(c, if row.sparse { 1 } else { results })?,
                },
            ],
            is_uniform,
            neg: fields.neg,
            neg_hi: fields.neg_hi,
            choice: usize::from(if row.sparse {
                fields.op_sel
            } else {
                fields.op_sel >> 2
            }),
            clamp: fields.clamp,
        };
        let action = move |cpu: &mut Cpu<'_>| {
            tile.run(cpu);
            Ok(())
        };
        self.push(Step::other::<false, _>(action), Registers::NONE);
        Ok(())
    }

    /// Saturation, exceptions and register indexing are not. Nor is a `blgp` that AMD's manual and its
    /// calculator disagree on.
    fn is_modelled(&self, row: &Matrix, fields: &MatrixFields) -> bool {
        let facts = &self.target.facts().matrix;
        let takes_blgp = match row.inputs[0] {
            Element::F64 => facts.negates_doubles,
            Element::F32 => true,
            _ => row.blocks > 1 || row.chooses_types || facts.permutes_one_block,
        };
        let traps = row.result() == Ty::F64 && self.float_mode().traps();
        (fields.blgp == 0 || takes_blgp)
            && !traps
            && self.context.mode & (mode::FP16_OVFL | mode::GPR_IDX_EN) == 0
    }
}
