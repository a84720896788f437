//! Lowers program control.

use super::hardware::replace;
use super::scalar::Destination;
use super::uniform::{Read, Source};
use super::{Builder, Lowered, Refusal, Registers};
use crate::cpu::{Cpu, Stop};
use crate::decode::scalar::ScalarFields;
use crate::operand::Ty;
use crate::step::Step;
use crate::table::scalar::{Action, Condition, Scalar};
use crate::{BarrierOp, Exit, LANES, mode, sreg, status};

/// The number by which gfx12's instructions name the workgroup's barrier.
const WORKGROUP_BARRIER: u64 = u64::MAX;

impl Builder<'_> {
    fn branch_target(&self, immediate: u16) -> u64 {
        self.site
            .next
            .wrapping_add_signed(4 * i64::from(immediate as i16))
    }

    /// The block goes on after a branch that may not be taken.
    pub(super) fn branch(&mut self, condition: Condition, wanted: bool, immediate: u16) {
        let target = self.branch_target(immediate);
        self.ends_block |= matches!(condition, Condition::All(0));
        match condition {
            Condition::Scc => self.branch_if(target, move |cpu| cpu.scc == wanted),
            Condition::All(bits) => {
                self.branch_if(target, move |cpu| {
                    (cpu.wave.status & bits == bits) == wanted
                });
            }
            Condition::None(bits) => {
                self.branch_if(target, move |cpu| (cpu.wave.status & bits == 0) == wanted);
            }
            Condition::Zero(mask) => {
                self.branch_if(target, move |cpu| (cpu.wave.mask(mask) == 0) == wanted);
            }
        }
    }

    fn branch_if(&mut self, target: u64, taken: impl Fn(&Cpu<'_>) -> bool + Send + 'static) {
        let done = self.instructions;
        let action = move |cpu: &mut Cpu<'_>| {
            if !taken(cpu) {
                return Ok(());
            }
            cpu.wave.pc = target;
            Err(Stop::Branch(done))
        };
        self.push(Step::other::<true, _>(action), Registers::NONE);
    }

    /// Instructions that jump, stop the wave or change the context.
    pub(super) fn control(
        &mut self,
        row: &Scalar,
        fields: &ScalarFields,
        [a, b]: [Source; 2],
        dst: Destination,
    ) -> Lowered {
        let (pc, next, immediate) = (self.site.pc, self.site.next, fields.immediate);
        self.ends_block = true;
        match row.action {
            Action::Jump | Action::Call => {
                let to = if row.src[0] == Ty::Void {
                    Source::constant(self.branch_target(immediate))
                } else {
                    a
                };
                let links = row.dst != Ty::Void;
                self.step(move |cpu| {
                    cpu.wave.pc = to.read(cpu);
                    if links {
                        dst.write(cpu, next);
                    }
                });
            }
            Action::ReturnFromTrap => self.fallible(move |cpu| {
                cpu.wave.status &= !status::PRIV;
                // The pc has 48 bits; the handler leaves the trap id above them.
                cpu.stop(Exit::ReturnFromTrap, a.read(cpu) & ((1 << 48) - 1))
            }),
            Action::SetRegister | Action::SetRegisterToLiteral => {
                return self.set_register(immediate, a);
            }
            Action::SetMode(low) => self.step(move |cpu| {
                replace(&mut cpu.wave.mode, 15 << low, u32::from(immediate) << low)
            }),
            Action::Subvector { .. } if self.target.lanes != LANES => {
                return Err(Refusal::Unimplemented);
            }
            Action::Subvector { begins } => {
                let target = self.branch_target(immediate);
                self.step(move |cpu| {
                    if subvector(cpu, begins, dst.index.into()) {
                        cpu.wave.pc = target;
                    }
                });
            }
            Action::SignalBarrier { tells_first: false } => {
                return self.split_barrier(a, BarrierOp::Signal);
            }
            Action::SignalBarrier { .. } => return self.split_barrier(a, BarrierOp::SignalIsFirst),
            Action::AwaitBarrier => return self.split_barrier(b, BarrierOp::Wait),
            Action::GetBarrierState => {
                return self.split_barrier(a, BarrierOp::GetState(dst.index));
            }
            Action::SetVskip => self.step(move |cpu| {
                let skips = a.read(cpu) >> (b.read(cpu) % 32) & 1;
                replace(&mut cpu.wave.mode, mode::VSKIP, mode::VSKIP * skips as u32);
            }),
            Action::IndexingOn => self.step(move |cpu| {
                let value = a.read(cpu) as u32 & 0xff | u32::from(immediate) << 12;
                replace(&mut cpu.wave.sgpr[sreg::M0], 0xf0ff, value);
                cpu.wave.mode |= mode::GPR_IDX_EN;
            }),
            Action::IndexingOff => self.step(|cpu| cpu.wave.mode &= !mode::GPR_IDX_EN),
            Action::IndexingIndex => self.step(move |cpu| {
                let index = a.read(cpu) as u32;
                replace(&mut cpu.wave.sgpr[sreg::M0], 0xff, index);
            }),
            Action::IndexingMode => self.step(move |cpu| {
                replace(
                    &mut cpu.wave.sgpr[sreg::M0],
                    0xf000,
                    u32::from(immediate) << 12,
                );
            }),
            Action::InvalidateCode => self.step(|cpu| cpu.tlb.distrust_code()),
            Action::End => self.exit(Exit::End, pc),
            Action::Barrier => self.exit(Exit::Barrier { len: 4 }, pc),
            Action::SetHalt => self.step(move |cpu| {
                replace(
                    &mut cpu.wave.status,
                    status::HALT,
                    status::HALT * u32::from(immediate & 1),
                );
            }),
            Action::Sleep => self.fallible(move |cpu| {
                // One of the sources is absent.
                let duration = (a.read(cpu) | b.read(cpu)) as u8 & 0x7f;
                cpu.stop(Exit::Sleep { duration }, next)
            }),
            Action::Message { halt } => {
                if halt {
                    self.step(|cpu| cpu.wave.status |= status::HALT);
                }
                self.exit(Exit::SendMsg { message: immediate }, next);
            }
            Action::Trap => self.exit(
                Exit::Trap {
                    id: immediate as u8,
                },
                pc,
            ),
            _ => unreachable!("`scalar` lowers every other action"),
        }
        Ok(())
    }

    /// Named barriers, and the trap handler's, are not modelled.
    fn split_barrier(&mut self, number: Source, op: BarrierOp) -> Lowered {
        if number.constant != WORKGROUP_BARRIER {
            return Err(Refusal::Unimplemented);
        }
        self.exit(Exit::SplitBarrier(op), self.site.pc);
        Ok(())
    }

    /// `s_sendmsg_rtn`.
    pub(super) fn ask(&mut self, message: u16, dst: Destination) -> Lowered {
        let answer: fn(&Cpu<'_>) -> u64 = match message {
            128 => |cpu| cpu.doorbell.into(),
            131 => |cpu| cpu.device.realtime(),
            _ => return Err(Refusal::Unimplemented),
        };
        self.step(move |cpu| _ = dst.write(cpu, answer(cpu)));
        Ok(())
    }
}

/// Begins or ends a pass over one half of the wave, and says whether to branch. The scalar register
/// `kept` has the other half of EXEC meanwhile.
fn subvector(cpu: &mut Cpu<'_>, begins: bool, kept: usize) -> bool {
    let sgpr = &mut cpu.wave.sgpr;
    let (low, high, other) = (sgpr[sreg::EXEC], sgpr[sreg::EXEC + 1], sgpr[kept]);
    let (state, branches) = match (begins, low, high) {
        (true, 0, 0) => ([0, 0, other], true),
        (true, 0, _) => ([0, high, 0], false),
        (true, ..) => ([low, 0, high], false),
        (false, _, 0) if other != 0 => ([0, other, low], true),
        (false, _, 0) => ([low, 0, 0], false),
        (false, ..) => ([other, high, other], false),
    };
    [sgpr[sreg::EXEC], sgpr[sreg::EXEC + 1], sgpr[kept]] = state;
    branches
}
