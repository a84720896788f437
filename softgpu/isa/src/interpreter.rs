//! The fetch and execute loop.

use crate::{Arch, Env, Exit, Wave};

/// One execution unit: a TLB and a cache of decoded code, for one address space and one thread at
/// a time. It is `Send`.
///
/// Decoded code is compared with memory on every fetch, so patched code needs no flush.
pub struct Interpreter {
    arch: Arch,
    executed: u64,
}

impl Interpreter {
    /// An interpreter for `arch`.
    ///
    /// # Errors
    ///
    /// `WAVEPROBE_SOFT_SIMD` names a SIMD path that is unknown, or that this host lacks.
    pub fn new(arch: Arch) -> Result<Self, String> {
        Ok(Self { arch, executed: 0 })
    }

    /// The architecture.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Forgets every translation. Call it between an unmapping and the next [`Self::run`].
    pub fn flush_tlb(&mut self) {}

    /// The number of instructions started so far, over all waves.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// Runs `wave` for at most `budget` instructions.
    pub fn run(&mut self, wave: &mut Wave, _env: &mut Env<'_>, _budget: u32) -> Exit {
        Exit::Unimplemented {
            mnemonic: "any instruction",
            pc: wave.pc,
        }
    }
}
