//! Why a wave stopped running, and where its pc then stands.

use crate::Access;

/// A global wave sync operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GwsOp {
    /// `ds_gws_init`.
    Init,
    /// `ds_gws_barrier`.
    Barrier,
    /// `ds_gws_sema_v`.
    SemaV,
    /// `ds_gws_sema_br`.
    SemaBr,
    /// `ds_gws_sema_p`.
    SemaP,
    /// `ds_gws_sema_release_all`.
    SemaReleaseAll,
}

/// One of gfx12's instructions for the workgroup's barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierOp {
    /// `s_barrier_signal`.
    Signal,
    /// `s_barrier_signal_isfirst`, which says in SCC whether no other wave has signalled.
    SignalIsFirst,
    /// `s_barrier_wait`.
    Wait,
    /// `s_get_barrier_state`, into this scalar register.
    GetState(u8),
}

/// Why [`run`](crate::Interpreter::run) returned.
///
/// "pc **on**" means that the pc is the instruction's own address, and running again repeats it.
/// "pc **after**" means that the instruction is complete, and the pc is the next one to execute.
///
/// # Single steps
///
/// An ordinary instruction of a wave that [`is_stepping`](crate::Wave::is_stepping) gives
/// [`Step`](Self::Step); so does `s_sleep`. When the device itself completes a barrier, a `Gws`
/// or a `SendMsg` for such a wave, it owes the wave that trap. `Watch` and `AluException` take its
/// place. `s_rfe_b64` is never a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The budget is used up. pc **after**.
    Budget,
    /// `s_endpgm`. pc **on**.
    End,
    /// `s_barrier`. pc **on**; add `len` to pass it.
    Barrier {
        /// The instruction's length in bytes.
        len: u8,
    },
    /// A part of a split barrier. pc **on**; add 4 to pass it.
    SplitBarrier(BarrierOp),
    /// A GWS instruction, which executes whatever EXEC holds. pc **on**; add `len` to pass it.
    Gws {
        /// The operation.
        op: GwsOp,
        /// M0\[21:16\] plus the instruction's offset, modulo 64. The queue's base is not included.
        resource: u8,
        /// The data operand in the first active lane (lane 0 if there is none); 0 if it takes none.
        value: u32,
        /// The instruction's length in bytes.
        len: u8,
    },
    /// `s_sleep`. pc **after**.
    Sleep {
        /// The operand, in units of 64 clocks.
        duration: u8,
    },
    /// `s_trap`. pc **on**, which is what the trap handler expects in ttmp0.
    Trap {
        /// The trap id.
        id: u8,
    },
    /// One instruction was executed under MODE.DEBUG_EN. pc **after**.
    Step,
    /// `s_sendmsg`, or `s_sendmsghalt`, which has also set HALT. pc **after**. M0 is in the wave,
    /// and the device writes any reply there.
    SendMsg {
        /// The whole immediate; the message is in bits 3:0, and from gfx11 in bits 7:0.
        message: u16,
    },
    /// `s_rfe_b64`. PRIV is clear, and the pc is the return address. HALT may now be in effect.
    ReturnFromTrap,
    /// The wave [`is_halted`](crate::Wave::is_halted): it was on entry, and nothing ran, or it has
    /// just halted itself, with the pc **after**.
    Halted,
    /// An access matched an address watch while MODE enables that trap. pc **after**. The watch's
    /// bit in TRAPSTS is set.
    Watch,
    /// An arithmetic exception that MODE enables. pc **after**. Its bit in TRAPSTS is set.
    AluException,
    /// An address is unmapped, or a write met read-only memory. pc **on**. No register has changed,
    /// TRAPSTS included, but other lanes' stores and atomics may have happened. So may their loads,
    /// if it was the host that refused the access.
    MemoryFault {
        /// The GPU address.
        address: u64,
        /// The access.
        access: Access,
    },
    /// What hardware reports as MEM_VIOL: an address outside every aperture (2^47 or more), a flat
    /// access beyond the workgroup's LDS, or a misaligned atomic. As `MemoryFault` otherwise.
    ApertureViolation {
        /// The address.
        address: u64,
    },
    /// The words are no instruction of this architecture, or name a register outside the wave's
    /// allocation. pc **on**. ILLEGAL_INST is set in TRAPSTS.
    IllegalInstruction {
        /// The first word.
        word: u32,
    },
    /// A real instruction that the interpreter lacks. pc **on**.
    Unimplemented {
        /// LLVM's name for it.
        mnemonic: &'static str,
        /// Its address.
        pc: u64,
    },
}
