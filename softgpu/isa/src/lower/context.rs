//! What lowered code may take for granted.

use crate::{Wave, mode, sreg};

/// The wave state that lowering depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub(crate) mode: u32,
    /// While VGPR indexing is on, the low half of M0; otherwise zero.
    pub(crate) indexing: u16,
    /// The wave's VGPRs and AGPRs.
    pub(crate) allocation: [u16; 2],
    pub(crate) lanes: u16,
}

impl Context {
    #[inline]
    pub(crate) fn of(wave: &Wave) -> Self {
        let indexing = match wave.mode & mode::GPR_IDX_EN {
            0 => 0,
            _ => wave.sgpr[sreg::M0] as u16,
        };
        Self {
            mode: wave.mode & !mode::DEBUG_EN,
            indexing,
            allocation: [wave.vgpr_count, wave.vector.len() - wave.vgpr_count].map(|n| n as u16),
            lanes: wave.lanes() as u16,
        }
    }
}
