//! Lowers the scalar ALU and program control.

use super::{Builder, Lowered, Refusal};
use crate::cpu::Cpu;
use crate::decode::ScalarFields;
use crate::operand::{Operand, Special, Ty};
use crate::table::scalar::{Action, Scalar};
use crate::{Arch, Exit, mode, sreg, status};

/// A uniform operand, extended to 64 bits as its type says.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Constant(u64),
    Unsigned(u8),
    Signed(u8),
    Pair(u8),
    Special(Special, Ty),
}

impl Source {
    pub(super) fn new(operand: Operand, ty: Ty) -> Result<Self, Refusal> {
        Ok(match operand {
            Operand::Scalar(index) if ty.is_wide() => Self::Pair(index),
            Operand::Scalar(index) if ty == Ty::I32 => Self::Signed(index),
            Operand::Scalar(index) => Self::Unsigned(index),
            Operand::Special(special) => Self::Special(special, ty),
            _ => Self::Constant(ty.extend(operand.constant(ty).ok_or(Refusal::Illegal)?) as u64),
        })
    }

    #[inline(always)]
    pub(super) fn read(self, cpu: &Cpu<'_>) -> u64 {
        let word = |index: u8| cpu.wave.sgpr[usize::from(index % 128)];
        match self {
            Self::Constant(value) => value,
            Self::Unsigned(index) => word(index).into(),
            Self::Signed(index) => word(index) as i32 as u64,
            Self::Pair(index) => cpu.wave.sgpr_pair(index.into()),
            Self::Special(special, ty) => read_special(cpu, special, ty),
        }
    }
}

#[cold]
fn read_special(cpu: &Cpu<'_>, special: Special, ty: Ty) -> u64 {
    ty.extend(cpu.special(special)) as u64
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
            cpu.wave.set_sgpr_pair(self.index.into(), value);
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
        match row.action {
            Action::Plain(function) => self.step(move |cpu| {
                dst.write(cpu, function(a.read(cpu), b.read(cpu)));
            }),
            Action::Logic(function) => self.step(move |cpu| {
                let written = dst.write(cpu, function(a.read(cpu), b.read(cpu)));
                cpu.wave.set_scc(written != 0);
            }),
            Action::WithScc(function) => self.step(move |cpu| {
                let (value, scc) = function(a.read(cpu), b.read(cpu), cpu.wave.scc());
                dst.write(cpu, value);
                cpu.wave.set_scc(scc);
            }),
            Action::Test(function) => self.step(move |cpu| {
                let scc = function(a.read(cpu), b.read(cpu));
                cpu.wave.set_scc(scc);
            }),
            Action::SaveExec(function) | Action::WriteExec(function) => {
                let saves_old = matches!(row.action, Action::SaveExec(_));
                self.step(move |cpu| {
                    let old = cpu.wave.exec();
                    let new = function(a.read(cpu), old);
                    dst.write(cpu, if saves_old { old } else { new });
                    cpu.wave.set_exec(new);
                    cpu.wave.set_scc(new != 0);
                });
            }
            Action::Nothing => {}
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

    /// Instructions that can branch, stop the wave or change the context.
    fn control(
        &mut self,
        row: &Scalar,
        fields: &ScalarFields,
        [a, b]: [Source; 2],
        dst: Destination,
    ) -> Lowered {
        let (pc, next, immediate) = (self.site.pc, self.site.next, fields.immediate);
        let target = next.wrapping_add_signed(4 * i64::from(immediate as i16));
        self.ends_block = true;
        match row.action {
            Action::Branch(is_taken) => self.step(move |cpu| {
                if is_taken(cpu.wave) {
                    cpu.wave.pc = target;
                }
            }),
            Action::Jump | Action::Call => {
                let to = if row.src[0] == Ty::Void {
                    Source::Constant(target)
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
            // Ending the block is enough: the next one is compared with memory.
            Action::InvalidateCode => {}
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
            20 if arch == Arch::Gfx942 => HardwareRegister::XccId,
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
            HardwareRegister::Status => wave.live_status(),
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
    }
}
