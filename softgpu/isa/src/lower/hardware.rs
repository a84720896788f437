//! Lowers `s_getreg_b32` and `s_setreg_b32`.

use super::scalar::Destination;
use super::uniform::{Read, Source};
use super::{Builder, Lowered, Refusal};
use crate::arch::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::cpu::Cpu;
use crate::{SplitRegister, Target, status};

impl Builder<'_> {
    pub(super) fn get_register(&mut self, immediate: u16, dst: Destination) -> Lowered {
        let field = Field::new(self.target, immediate)?;
        self.step(move |cpu| {
            cpu.wave.status = cpu.status();
            dst.write(
                cpu,
                ((field.register.get(cpu) & field.mask) >> field.offset).into(),
            );
        });
        Ok(())
    }

    pub(super) fn set_register(&mut self, immediate: u16, value: Source) -> Lowered {
        let field = Field::new(self.target, immediate)?;
        self.step(move |cpu| {
            cpu.wave.status = cpu.status();
            let mut whole = field.register.get(cpu);
            replace(
                &mut whole,
                field.mask,
                (value.read(cpu) as u32) << field.offset,
            );
            field.register.set(cpu, whole);
            cpu.scc = cpu.wave.status & status::SCC != 0;
        });
        Ok(())
    }
}

pub(super) fn replace(register: &mut u32, mask: u32, value: u32) {
    *register = *register & !mask | value & mask;
}

#[derive(Clone, Copy)]
enum Register {
    Mode,
    Status,
    Trapsts,
    Split(SplitRegister),
    HwId,
    GprAlloc,
    LdsAlloc,
    IbSts,
    ShMemBases,
    XccId,
    /// The half of the scratch address from this bit.
    Scratch(u32),
    /// The bits of the shader clock from this one, and their mask.
    Cycles(u32, u32),
}

/// The instructions' immediate.
#[derive(Clone, Copy)]
struct Field {
    register: Register,
    offset: u32,
    mask: u32,
}

impl Field {
    fn new(target: Target, immediate: u16) -> Result<Self, Refusal> {
        let register = match (immediate & 63, target.generation()) {
            (1, Gfx12) => Register::Split(SplitRegister::Mode),
            (2, Gfx12) => Register::Split(SplitRegister::Status),
            (4, Gfx12) => Register::Split(SplitRegister::StatePriv),
            (17, Gfx12) => Register::Split(SplitRegister::ExcpFlagPriv),
            (18, Gfx12) => Register::Split(SplitRegister::ExcpFlagUser),
            (19, Gfx12) => Register::Split(SplitRegister::TrapCtrl),
            (1, _) => Register::Mode,
            (2, _) => Register::Status,
            (3, Gfx9 | Gfx10 | Gfx11) => Register::Trapsts,
            (4, Gfx9) | (23, Gfx10 | Gfx11 | Gfx12) => Register::HwId,
            (5, _) => Register::GprAlloc,
            (6, _) => Register::LdsAlloc,
            (7, _) => Register::IbSts,
            (15, Gfx9 | Gfx10 | Gfx11) => Register::ShMemBases,
            (20, _) if target.facts().has_xcc_id => Register::XccId,
            (20, Gfx10 | Gfx11 | Gfx12) => Register::Scratch(0),
            (21, Gfx10 | Gfx11 | Gfx12) => Register::Scratch(32),
            (29, Gfx10 | Gfx11) => Register::Cycles(0, 0xf_ffff),
            (29, Gfx12) => Register::Cycles(0, u32::MAX),
            (30, Gfx12) => Register::Cycles(32, u32::MAX),
            _ => return Err(Refusal::Unimplemented),
        };
        let offset = u32::from(immediate >> 6 & 31);
        Ok(Self {
            register,
            offset,
            mask: u32::MAX >> (31 - (immediate >> 11)) << offset,
        })
    }
}

impl Register {
    fn get(self, cpu: &Cpu<'_>) -> u32 {
        let wave = &*cpu.wave;
        match self {
            Self::Mode => wave.mode,
            Self::Status => wave.status,
            Self::Trapsts => wave.trapsts,
            Self::Split(register) => register.get(wave),
            Self::HwId => wave.hw_id,
            Self::GprAlloc => wave.gpr_alloc,
            Self::LdsAlloc => wave.lds_alloc,
            Self::IbSts => wave.ib_sts,
            Self::ShMemBases => (cpu.shared_base >> 48 << 16 | cpu.private_base >> 48) as u32,
            Self::XccId => wave.xcc_id,
            Self::Scratch(low) => (wave.scratch_base >> low) as u32,
            Self::Cycles(low, mask) => (cpu.device.shader_clock() >> low) as u32 & mask,
        }
    }

    /// Writes to what is read-only, or only the trap handler may write, are dropped.
    fn set(self, cpu: &mut Cpu<'_>, value: u32) {
        use status::{IN_BARRIER, IN_TG, NO_VGPRS, PRIV, TRAP_EN, VALID};
        let wave = &mut *cpu.wave;
        let privileged = wave.status & PRIV != 0;
        match self {
            Self::Mode => wave.mode = value,
            Self::Trapsts => wave.trapsts = value,
            Self::Split(SplitRegister::Status) => {}
            Self::Split(register @ (SplitRegister::Mode | SplitRegister::ExcpFlagUser)) => {
                register.set(wave, value)
            }
            Self::Scratch(low) if privileged || cpu.generation == Gfx10 => {
                wave.scratch_base =
                    wave.scratch_base & !(0xffff_ffff << low) | u64::from(value) << low;
            }
            _ if !privileged => {}
            Self::Split(register) => register.set(wave, value),
            Self::IbSts => wave.ib_sts = value,
            Self::Status => replace(
                &mut wave.status,
                !(PRIV | TRAP_EN | IN_TG | IN_BARRIER | VALID | NO_VGPRS),
                value,
            ),
            _ => {}
        }
    }
}
