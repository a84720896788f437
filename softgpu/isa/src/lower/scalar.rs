//! Lowers the scalar ALU and program control.

use super::uniform::{Read, Source};
use super::{Builder, Lowered, Refusal, Registers};
use crate::cpu::{Cpu, Stop};
use crate::decode::ScalarFields;
use crate::operand::{Operand, Ty};
use crate::step::{Bitwise, Step, aligned};
use crate::table::scalar::{Action, Condition, Scalar};
use crate::{Arch, Exit, mode, sreg, status};

/// `function` as a step that needs no closure, unless an operand is special.
fn bitwise(
    function: fn(u64, u64) -> u64,
    dst: Destination,
    [a, b]: [Source; 2],
) -> Option<Bitwise> {
    let at = |x: u64, y: u64| function(x & a.mask | a.constant, y & b.mask | b.constant);
    let (none, first, second, both) = (at(0, 0), at(!0, 0), at(0, !0), at(!0, !0));
    a.special.or(b.special).is_none().then_some(Bitwise {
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
struct Destination {
    index: u8,
    wide: bool,
}

impl Destination {
    /// Gives what was written.
    #[inline(always)]
    fn write(self, cpu: &mut Cpu<'_>, value: u64) -> u64 {
        if self.wide {
            cpu.wave.set_sgpr_pair(aligned(self.index), value);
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
        let exec = Source::new(Operand::Scalar(sreg::EXEC as u8), Ty::U64)?;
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
                    let old = cpu.wave.exec();
                    let new = function(a.read(cpu), old);
                    dst.write(cpu, if saves_old { old } else { new });
                    cpu.wave.set_exec(new);
                    cpu.scc = new != 0;
                });
            }
            Action::Nothing => {}
            Action::Branch(condition, wanted) => self.branch(condition, wanted, fields.immediate),
            Action::GetPc => {
                let next = self.site.next;
                self.step(move |cpu| _ = dst.write(cpu, next));
            }
            Action::MoveFromRelative | Action::MoveToRelative => {
                return self.move_relative(row, fields, a, dst);
            }
            Action::GetRegister => {
                let field = HardwareField::new(self.arch, fields.immediate)?;
                self.step(move |cpu| _ = dst.write(cpu, field.get(cpu).into()));
            }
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

    fn branch_target(&self, immediate: u16) -> u64 {
        self.site
            .next
            .wrapping_add_signed(4 * i64::from(immediate as i16))
    }

    /// The block goes on after a branch that may not be taken.
    fn branch(&mut self, condition: Condition, wanted: bool, immediate: u16) {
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
            Condition::Zero(pair) => {
                self.branch_if(target, move |cpu| (cpu.wave.sgpr_pair(pair) == 0) == wanted);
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

    /// M0 is added to the number of the source or of the destination. As on hardware, a source out
    /// of range reads `s0`, and a write out of range is dropped.
    fn move_relative(
        &mut self,
        row: &Scalar,
        fields: &ScalarFields,
        source: Source,
        dst: Destination,
    ) -> Lowered {
        let offset = move |cpu: &Cpu<'_>, base: u8| {
            let index = cpu.wave.sgpr[sreg::M0].checked_add(base.into())?;
            (index < sreg::TTMP0 as u32 - u32::from(dst.wide)).then_some(index as u8)
        };
        match (row.action, fields.src[0]) {
            (Action::MoveToRelative, _) => self.step(move |cpu| {
                if let Some(index) = offset(cpu, dst.index) {
                    Destination { index, ..dst }.write(cpu, source.read(cpu));
                }
            }),
            (_, Operand::Scalar(base)) => self.step(move |cpu| {
                dst.write(
                    cpu,
                    cpu.wave.sgpr_pair(offset(cpu, base).unwrap_or(0).into()),
                );
            }),
            _ => return Err(Refusal::Illegal),
        }
        Ok(())
    }

    /// Instructions that jump, stop the wave or change the context.
    fn control(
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
                let field = HardwareField::new(self.arch, immediate)?;
                self.step(move |cpu| field.set(cpu, a.read(cpu) as u32));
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
            Action::Sleep => self.exit(
                Exit::Sleep {
                    duration: immediate as u8 & 0x7f,
                },
                next,
            ),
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
}

fn replace(register: &mut u32, mask: u32, value: u32) {
    *register = *register & !mask | value & mask;
}

#[derive(Clone, Copy)]
enum HardwareRegister {
    Mode,
    Status,
    Trapsts,
    HwId,
    GprAlloc,
    LdsAlloc,
    IbSts,
    ShMemBases,
    XccId,
}

/// The operand of `s_getreg_b32` and `s_setreg_b32`.
#[derive(Clone, Copy)]
struct HardwareField {
    register: HardwareRegister,
    offset: u32,
    mask: u32,
}

impl HardwareField {
    fn new(arch: Arch, immediate: u16) -> Result<Self, Refusal> {
        let register = match immediate & 63 {
            1 => HardwareRegister::Mode,
            2 => HardwareRegister::Status,
            3 => HardwareRegister::Trapsts,
            4 => HardwareRegister::HwId,
            5 => HardwareRegister::GprAlloc,
            6 => HardwareRegister::LdsAlloc,
            7 => HardwareRegister::IbSts,
            15 => HardwareRegister::ShMemBases,
            20 if arch.facts().has_xcc_id => HardwareRegister::XccId,
            _ => return Err(Refusal::Unimplemented),
        };
        let offset = u32::from(immediate >> 6 & 31);
        Ok(Self {
            register,
            offset,
            mask: u32::MAX >> (31 - (immediate >> 11)) << offset,
        })
    }

    fn get(self, cpu: &Cpu<'_>) -> u32 {
        let wave = &*cpu.wave;
        let whole = match self.register {
            HardwareRegister::Mode => wave.mode,
            HardwareRegister::Status => cpu.status(),
            HardwareRegister::Trapsts => wave.trapsts,
            HardwareRegister::HwId => wave.hw_id,
            HardwareRegister::GprAlloc => wave.gpr_alloc,
            HardwareRegister::LdsAlloc => wave.lds_alloc,
            HardwareRegister::IbSts => wave.ib_sts,
            HardwareRegister::ShMemBases => {
                (cpu.shared_base >> 48 << 16 | cpu.private_base >> 48) as u32
            }
            HardwareRegister::XccId => wave.xcc_id,
        };
        (whole & self.mask) >> self.offset
    }

    /// Writes to what is read-only, or only the trap handler may write, are dropped.
    fn set(self, cpu: &mut Cpu<'_>, value: u32) {
        use status::{IN_BARRIER, IN_TG, PRIV, TRAP_EN, VALID};
        cpu.wave.status = cpu.status();
        let wave = &mut *cpu.wave;
        let privileged = wave.status & PRIV != 0;
        let (register, writable) = match self.register {
            HardwareRegister::Mode => (&mut wave.mode, u32::MAX),
            HardwareRegister::Trapsts => (&mut wave.trapsts, u32::MAX),
            HardwareRegister::IbSts if privileged => (&mut wave.ib_sts, u32::MAX),
            HardwareRegister::Status if privileged => (
                &mut wave.status,
                !(PRIV | TRAP_EN | IN_TG | IN_BARRIER | VALID),
            ),
            _ => return,
        };
        replace(register, self.mask & writable, value << self.offset);
        cpu.scc = cpu.wave.status & status::SCC != 0;
    }
}
