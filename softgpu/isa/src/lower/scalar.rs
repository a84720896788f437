//! Lowers the scalar ALU.

use super::uniform::{Read, Source};
use super::{Builder, Lowered, Registers};
use crate::cpu::Cpu;
use crate::decode::scalar::ScalarFields;
use crate::operand::{Operand, Ty};
use crate::sreg;
use crate::step::{Bitwise, Step, aligned};
use crate::table::scalar::{Action, Scalar};

/// `function` as a step that needs no closure, unless an operand is special.
fn bitwise(
    function: fn(u64, u64) -> u64,
    dst: Destination,
    [a, b]: [Source; 2],
) -> Option<Bitwise> {
    let at = |x: u64, y: u64| function(x & a.mask | a.constant, y & b.mask | b.constant);
    let (none, first, second, both) = (at(0, 0), at(!0, 0), at(0, !0), at(!0, !0));
    (a.special.or(b.special).is_none() && !dst.is_null()).then_some(Bitwise {
        terms: [
            none,
            first ^ none,
            second ^ none,
            both ^ first ^ second ^ none,
        ],
        // A constant reads a pair that is always written whole, so the load cannot stall.
        src: [a, b].map(|source| {
            if source.mask == 0 {
                sreg::EXEC as u8
            } else {
                source.words[0]
            }
        }),
        dst: dst.index,
        wide: dst.wide,
        sets_scc: true,
        saves_to: None,
    })
}

#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub(super) index: u8,
    pub(super) wide: bool,
}

impl Destination {
    #[inline(always)]
    fn is_null(self) -> bool {
        usize::from(self.index) == sreg::NULL
    }

    /// Gives what was written.
    #[inline(always)]
    pub(super) fn write(self, cpu: &mut Cpu<'_>, value: u64) -> u64 {
        if self.wide {
            if !self.is_null() {
                cpu.wave.set_sgpr_pair(aligned(self.index), value);
            }
            value
        } else {
            cpu.wave.sgpr[usize::from(self.index % 128)] = value as u32;
            u64::from(value as u32)
        }
    }
}

impl Builder<'_> {
    pub(super) fn scalar(&mut self, row: &Scalar, fields: &ScalarFields) -> Lowered {
        let dst = Destination {
            index: fields.dst,
            wide: row.dst.is_wide(),
        };
        let a = Source::new(fields.src[0], row.src[0])?;
        let b = Source::new(fields.src[1], row.src[1])?;
        // As much of EXEC as the instruction is wide.
        let exec = Source::new(
            Operand::Scalar(sreg::EXEC as u8),
            if dst.wide { Ty::U64 } else { Ty::U32 },
        )?;
        let direct = match row.action {
            Action::Move => bitwise(|a, _| a, dst, [a, b]).map(|step| Bitwise {
                sets_scc: false,
                ..step
            }),
            Action::Bitwise(function) => bitwise(function, dst, [a, b]),
            Action::SaveExec(function) => bitwise(function, dst, [a, exec]).map(|step| Bitwise {
                dst: sreg::EXEC as u8,
                saves_to: Some(dst.index),
                ..step
            }),
            _ => None,
        };
        if let Some(step) = direct {
            let written = |first| Registers::range(first, 1 + usize::from(step.wide));
            let writes = written(step.dst).or(written(step.saves_to.unwrap_or(step.dst)));
            self.push(Step::bitwise(step), writes);
            return Ok(());
        }
        let is_arithmetic = match (a.word(), b.word()) {
            (Some(a), Some(b)) => self.arithmetic(row.action, [a, b], dst),
            _ => self.arithmetic(row.action, [a, b], dst),
        };
        if is_arithmetic {
            return Ok(());
        }
        match row.action {
            Action::Move => self.step(move |cpu| _ = dst.write(cpu, a.read(cpu))),
            Action::SaveExec(function) | Action::WriteExec(function) => {
                let saves_old = matches!(row.action, Action::SaveExec(_));
                self.step(move |cpu| {
                    let old = exec.read(cpu);
                    let new = function(a.read(cpu), old);
                    dst.write(cpu, if saves_old { old } else { new });
                    let index = sreg::EXEC as u8;
                    cpu.scc = Destination { index, ..dst }.write(cpu, new) != 0;
                });
            }
            Action::Nothing => {}
            Action::Branch(condition, wanted) => self.branch(condition, wanted, fields.immediate),
            Action::GetPc => {
                let next = self.site.next;
                self.step(move |cpu| _ = dst.write(cpu, next));
            }
            Action::MoveRelative(relative) => {
                return self.scalar_relative(relative, fields.src[0], a, dst);
            }
            Action::GetRegister => return self.get_register(fields.immediate, dst),
            Action::Ask => return self.ask(fields.immediate, dst),
            _ => return self.control(row, fields, [a, b], dst),
        }
        Ok(())
    }

    /// Lowers an action that is a function of its sources, or gives false.
    fn arithmetic<S: Read>(&mut self, action: Action, [a, b]: [S; 2], dst: Destination) -> bool {
        let writes = Registers::range(dst.index, 1 + usize::from(dst.wide));
        match action {
            Action::Plain(function) => self.brief(writes, move |cpu| {
                dst.write(cpu, function(a.read(cpu), b.read(cpu)));
            }),
            Action::Logic(function) | Action::Bitwise(function) => self.brief(writes, move |cpu| {
                cpu.scc = dst.write(cpu, function(a.read(cpu), b.read(cpu))) != 0;
            }),
            Action::WithScc(function) => self.brief(writes, move |cpu| {
                let (value, scc) = function(a.read(cpu), b.read(cpu), cpu.scc);
                dst.write(cpu, value);
                cpu.scc = scc;
            }),
            Action::Test(function) => self.brief(Registers::NONE, move |cpu| {
                cpu.scc = function(a.read(cpu), b.read(cpu));
            }),
            _ => return false,
        }
        true
    }
}
