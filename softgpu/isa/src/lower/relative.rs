//! Lowers the moves that add M0 to a register's number. As on hardware, a source out of range reads
//! the first register, and a write out of range is dropped.

use super::scalar::Destination;
use super::uniform::{Read, Source};
use super::{Builder, Lowered, Refusal};
use crate::cpu::{Cpu, Slot};
use crate::decode::vector::{Encoding, VectorFields};
use crate::operand::{Operand, Ty};
use crate::sreg;
use crate::table::vector::Relative;
use crate::wave::lanes_of;

/// The source and the destination, each if it is below `limit`.
fn locate(cpu: &Cpu<'_>, relative: Relative, bases: [u8; 2], limit: usize) -> [Option<usize>; 2] {
    let m0 = cpu.wave.sgpr[sreg::M0] as usize;
    let offsets = match relative {
        Relative::Source => [m0, 0],
        Relative::Destination => [0, m0],
        Relative::Both => [m0; 2],
        Relative::Apart | Relative::Swap => [m0 & 0x3ff, m0 >> 16 & 0x3ff],
    };
    [0, 1].map(|end| {
        Some(usize::from(bases[end]) + offsets[end])
            .filter(|&index| index < limit || offsets[end] == 0)
    })
}

impl Builder<'_> {
    pub(super) fn scalar_relative(
        &mut self,
        relative: Relative,
        operand: Operand,
        value: Source,
        dst: Destination,
    ) -> Lowered {
        let source = match operand {
            _ if relative == Relative::Destination => None,
            Operand::Scalar(index) => Some(index),
            _ => return Err(Refusal::Illegal),
        };
        let (bases, limit) = (
            [source.unwrap_or(0), dst.index],
            sreg::TTMP0 - usize::from(dst.wide),
        );
        self.step(move |cpu| {
            let [from, Some(to)] = locate(cpu, relative, bases, limit) else {
                return;
            };
            let value = match source {
                None => value.read(cpu),
                _ => cpu.wave.sgpr_pair(from.unwrap_or(0)),
            };
            Destination {
                index: to as u8,
                ..dst
            }
            .write(cpu, value);
        });
        Ok(())
    }

    pub(super) fn vector_relative(&mut self, relative: Relative, fields: &VectorFields) -> Lowered {
        if fields.dpp.is_some() || matches!(fields.encoding, Encoding::Sdwa(_)) {
            return Err(Refusal::Unimplemented);
        }
        let (value, dst) = (
            self.source(fields.src[0], Ty::U32)?,
            self.register(fields.dst, 1)?,
        );
        let source = match fields.src[0] {
            _ if relative == Relative::Destination => None,
            Operand::Vgpr(index) => Some(index),
            _ => return Err(Refusal::Illegal),
        };
        let bases = [source.unwrap_or(0), dst.index() as u8];
        let limit = usize::from(self.context.allocation[0]);
        self.step(move |cpu| {
            let [from, Some(to)] = locate(cpu, relative, bases, limit) else {
                return;
            };
            let (from, to) = (
                source.map_or(value, |_| Slot::vgpr(from.unwrap_or(0))),
                Slot::vgpr(to),
            );
            for lane in lanes_of(cpu.wave.exec()) {
                let value = cpu.lanes(from).0[lane];
                let old = std::mem::replace(&mut cpu.lanes_mut(to).0[lane], value);
                if relative == Relative::Swap {
                    cpu.lanes_mut(from).0[lane] = old;
                }
            }
        });
        Ok(())
    }
}
