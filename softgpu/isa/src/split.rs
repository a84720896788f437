//! gfx12's view of a wave's state, which it spreads over more registers than its forerunners.

use crate::Wave;

/// One of gfx12's state registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitRegister {
    /// MODE.
    Mode,
    /// STATUS.
    Status,
    /// STATE_PRIV.
    StatePriv,
    /// EXCP_FLAG_PRIV.
    ExcpFlagPriv,
    /// EXCP_FLAG_USER.
    ExcpFlagUser,
    /// TRAP_CTRL.
    TrapCtrl,
}

/// Where a [`Wave`] keeps a field.
#[derive(Clone, Copy)]
enum Home {
    Mode,
    Status,
    Trapsts,
    StatePriv,
}

impl SplitRegister {
    /// The bit of STATE_PRIV that says that the workgroup's barrier has opened.
    pub const BARRIER_COMPLETE: u32 = 1 << 2;

    /// Each field's first bit, its width, its home, and its first bit there.
    #[rustfmt::skip]
    fn fields(self) -> &'static [(u32, u32, Home, u32)] {
        use Home::{Mode, StatePriv, Status, Trapsts};
        match self {
            Self::Mode => &[(0, 8, Mode, 0), (23, 2, Mode, 23), (27, 1, Mode, 27)],
            Self::Status => &[(5, 2, Status, 5), (8, 4, Status, 8), (14, 3, Status, 14), (18, 1, Status, 18), (22, 10, Status, 22)],
            Self::StatePriv => &[(0, 9, StatePriv, 0), (9, 5, Status, 0), (14, 1, Status, 13), (15, 6, StatePriv, 15)],
            Self::ExcpFlagPriv => &[(0, 1, Trapsts, 7), (1, 3, Trapsts, 12), (4, 1, Trapsts, 8), (5, 2, Trapsts, 10), (7, 5, Trapsts, 16), (12, 1, Trapsts, 28)],
            Self::ExcpFlagUser => &[(0, 7, Trapsts, 0), (30, 1, Trapsts, 15)],
            Self::TrapCtrl => &[(0, 8, Mode, 12), (8, 1, Mode, 21), (9, 1, Mode, 11)],
        }
    }

    /// The register's value in `wave`.
    pub fn get(self, wave: &Wave) -> u32 {
        let homes = [wave.mode, wave.status, wave.trapsts, wave.state_priv];
        let field = |&(low, width, home, from): &(u32, u32, Home, u32)| {
            (homes[home as usize] >> from & ((1 << width) - 1)) << low
        };
        self.fields().iter().map(field).sum()
    }

    /// Writes every field of the register.
    pub fn set(self, wave: &mut Wave, value: u32) {
        let homes = [
            &mut wave.mode,
            &mut wave.status,
            &mut wave.trapsts,
            &mut wave.state_priv,
        ];
        for &(low, width, home, to) in self.fields() {
            let mask = (1 << width) - 1;
            let home = &mut *homes[home as usize];
            *home = *home & !(mask << to) | (value >> low & mask) << to;
        }
    }
}
