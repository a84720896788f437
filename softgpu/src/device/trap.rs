//! Trap entry: what the hardware and the driver's first-level handler do before the runtime's
//! handler, which is ordinary code, takes over.

use softgpu_isa::{Access, Instruction, Wave, sreg, status, trapsts};

use super::{Gpu, Interrupt, field, halves};
use crate::memory::{PageFault, View};

/// TRAPSTS: the page tables refused an access.
const XNACK_ERROR: u32 = 1 << 28;

/// Where the first-level handler says that a debugger is attached, below the saved IB_STS.
const DEBUGGER_ATTACHED: u32 = 1 << 23;
const SAVED_IB_STS: u32 = 0x3f << 26;

const MESSAGE_INTERRUPT: u32 = 1;
const MESSAGE_RELEASE_VGPRS: u32 = 3;
const MESSAGE_GET_DOORBELL: u32 = 10;
const DOORBELL_BITS: u32 = 10;

/// Enters the trap handler. `id` is that of an `s_trap`, or 0 for an exception.
pub(super) fn enter(gpu: &Gpu, wave: &mut Wave, id: u8) {
    let pc = wave.pc;
    if wave.status & status::PRIV != 0 {
        gpu.config
            .fail(format_args!("the trap handler itself trapped at {pc:#x}"));
    }
    let Some((handler, memory)) = gpu.trap_handler else {
        gpu.config.fail(format_args!(
            "a wave trapped at {pc:#x}, and there is no trap handler"
        ));
    };
    wave.status |= status::PRIV;
    let (state, flags) = (
        gpu.generation().trap_state(wave, id),
        gpu.rules().flags_ttmp,
    );
    wave.pc = handler;
    let ttmp = &mut wave.sgpr[sreg::TTMP0..];
    [ttmp[0], ttmp[1], ttmp[12]] = state;
    ttmp[14..16].copy_from_slice(&halves(memory));
    ttmp[flags] &= !(SAVED_IB_STS | DEBUGGER_ATTACHED);
    ttmp[flags] |= u32::from(gpu.debug.attached) * DEBUGGER_ATTACHED;
}

/// Traps after an instruction that completed: for an exception that it raised, or for a step.
pub(super) fn after_instruction(gpu: &Gpu, wave: &mut Wave) {
    if wave.is_stepping() {
        wave.trapsts |= gpu.rules().step_status;
    }
    enter(gpu, wave, 0);
}

/// Completes an instruction of `len` bytes that the interpreter left to the device.
pub(super) fn pass(gpu: &Gpu, wave: &mut Wave, len: u8) {
    wave.pc += u64::from(len);
    if wave.is_stepping() && !wave.is_halted() {
        after_instruction(gpu, wave);
    }
}

/// Traps for an illegal address. Hardware issues a memory instruction and moves on before the
/// answer comes, so even a precise report has the pc on the next instruction.
pub(super) fn violation(gpu: &Gpu, wave: &mut Wave, memory: View<'_>) {
    // The first word of a memory instruction gives its length.
    let word = memory.read(wave.pc).map_or(0, u32::from_le_bytes);
    wave.trapsts |= trapsts::MEM_VIOL;
    wave.pc += 4 * Instruction::word_count(gpu.rules().isa, &[word]) as u64;
    after_instruction(gpu, wave);
}

/// Reports a page fault twice, as hardware does: to the driver, and to the wave.
pub(super) fn page_fault(gpu: &mut Gpu, wave: &mut Wave, memory: View<'_>, fault: PageFault) {
    gpu.interrupts.push(Interrupt::PageFault(fault));
    wave.trapsts |= XNACK_ERROR | trapsts::MEM_VIOL;
    if fault.access == Access::Execute {
        enter(gpu, wave, 0);
    } else {
        violation(gpu, wave, memory);
    }
}

/// Delivers an `s_sendmsg`.
pub(super) fn message(gpu: &mut Gpu, wave: &mut Wave, doorbell: u32, message: u16) {
    let releases = gpu.rules().releases_vgprs;
    match field(message.into(), 0, if releases { 8 } else { 4 }) {
        MESSAGE_RELEASE_VGPRS if releases => wave.status |= status::NO_VGPRS,
        MESSAGE_INTERRUPT if wave.status & status::PRIV != 0 => {
            let exceptions = field(wave.sgpr[sreg::M0], DOORBELL_BITS, 14);
            gpu.interrupts.push(Interrupt::Exception(exceptions.into()));
        }
        MESSAGE_INTERRUPT => gpu.interrupts.push(Interrupt::Mailbox),
        MESSAGE_GET_DOORBELL if !releases => wave.sgpr[sreg::EXEC] = doorbell,
        other => gpu.config.fail(format_args!(
            "s_sendmsg {other} at {:#x} is not implemented",
            wave.pc - 4
        )),
    }
    pass(gpu, wave, 0);
}
