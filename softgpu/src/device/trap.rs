//! Trap entry: what the hardware and the driver's first-level handler do before the runtime's
//! handler, which is ordinary code, takes over.

use softgpu_isa::{Access, Wave, sreg, status, trapsts};

use super::{Gpu, Interrupt, field, halves};
use crate::memory::PageFault;

/// TRAPSTS: the page tables refused an access.
const XNACK_ERROR: u32 = 1 << 28;

/// Where the first-level handler says that a debugger is attached, below the saved IB_STS.
const DEBUGGER_ATTACHED: u32 = 1 << 23;
const SAVED_IB_STS: u32 = 0x3f << 26;

/// The length of every gfx9 instruction that can reach memory.
const MEMORY_INSTRUCTION_BYTES: u64 = 8;

const MESSAGE_INTERRUPT: u32 = 1;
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
    wave.pc = handler;
    let flags = gpu.rules().flags_ttmp;
    let ttmp = &mut wave.sgpr[sreg::TTMP0..];
    ttmp[..2].copy_from_slice(&halves(pc & 0xffff_ffff_ffff | u64::from(id) << 48));
    ttmp[12] = wave.status;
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
pub(super) fn violation(gpu: &Gpu, wave: &mut Wave) {
    wave.trapsts |= trapsts::MEM_VIOL;
    wave.pc += MEMORY_INSTRUCTION_BYTES;
    after_instruction(gpu, wave);
}

/// Reports a page fault twice, as hardware does: to the driver, and to the wave.
pub(super) fn page_fault(gpu: &mut Gpu, wave: &mut Wave, fault: PageFault) {
    gpu.interrupts.push(Interrupt::PageFault(fault));
    wave.trapsts |= XNACK_ERROR | trapsts::MEM_VIOL;
    if fault.access == Access::Execute {
        enter(gpu, wave, 0);
    } else {
        violation(gpu, wave);
    }
}

/// Delivers an `s_sendmsg`.
pub(super) fn message(gpu: &mut Gpu, wave: &mut Wave, doorbell: u32, message: u16) {
    match field(message.into(), 0, 4) {
        MESSAGE_INTERRUPT if wave.status & status::PRIV != 0 => {
            let exceptions = field(wave.sgpr[sreg::M0], DOORBELL_BITS, 14);
            gpu.interrupts.push(Interrupt::Exception(exceptions.into()));
        }
        MESSAGE_INTERRUPT => gpu.interrupts.push(Interrupt::Mailbox),
        MESSAGE_GET_DOORBELL => wave.sgpr[sreg::EXEC] = doorbell,
        other => gpu.config.fail(format_args!(
            "s_sendmsg {other} at {:#x} is not implemented",
            wave.pc - 4
        )),
    }
    pass(gpu, wave, 0);
}
