//! Architectures: their registers, address spaces and instructions.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use super::handles::Handle;
use super::journal::Call;
use super::library::call;
use super::owned::{Allocated, answer, list};
use super::{
    AddressClassId, AddressSpaceId, ArchitectureId, CallError, CallResult, InstructionKind,
    Process, RegisterClassId, RegisterId, Status, WaveId,
};

/// A disassembled instruction.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Assembly text.
    pub text: String,
    /// Length in bytes.
    pub size: u64,
}

/// What an instruction does to the flow of control.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Classified {
    /// Its kind.
    pub kind: InstructionKind,
    /// Length in bytes.
    pub size: u64,
    /// The words of `instruction_information`: a target address, register handles or a trap code.
    pub information: Vec<u64>,
}

/// No instruction is longer.
const LONGEST_INSTRUCTION: usize = 32;

/// `code` with zeros after it, so that it cannot end inside an instruction: LLVM 22's disassembler
/// crashes on a literal that is cut off.
fn padded(code: &[u8]) -> Vec<u8> {
    let mut bytes = code[..code.len().min(LONGEST_INSTRUCTION)].to_vec();
    // dbgapi has an error of its own for no bytes.
    bytes.resize(
        if code.is_empty() {
            0
        } else {
            LONGEST_INSTRUCTION
        },
        0,
    );
    bytes
}

/// Refuses an instruction of `size` bytes that reached into the padding, as dbgapi would have.
fn check_whole(function: &'static str, size: u64, code: &[u8]) -> CallResult {
    if size <= code.len() as u64 {
        return Ok(());
    }
    Err(CallError::new(Call {
        function,
        subject: None,
        status: Status::ILLEGAL_INSTRUCTION,
    }))
}

macro_rules! lists {
    ($($method:ident($owner:ident) -> $handle:ident = $function:ident;)*) => {$(
        #[doc = concat!("`", stringify!($function), "`.")]
        pub fn $method(&self, id: $owner) -> CallResult<Vec<$handle>> {
            // SAFETY: valid places for the count and the array.
            unsafe { list(|count, handles| call!(self.library, $function(id.raw(), count, handles))) }
        }
    )*};
}

/// Defines methods for functions that take handles and integers, and fill in one value.
macro_rules! lookups {
    ($(fn $method:ident($($name:ident: $ty:ty),*) -> $answer:ty
        = $function:ident($($argument:expr),*);)*) => {$(
        #[doc = concat!("`", stringify!($function), "`.")]
        pub fn $method(&self $(, $name: $ty)*) -> CallResult<$answer> {
            // SAFETY: the one pointer is a valid place for the answer.
            answer(|value| unsafe { call!(self.library, $function($($argument,)* value)) })
        }
    )*};
}

impl Process {
    lists! {
        address_classes(ArchitectureId) -> AddressClassId = amd_dbgapi_architecture_address_class_list;
        address_spaces(ArchitectureId) -> AddressSpaceId = amd_dbgapi_architecture_address_space_list;
        register_classes(ArchitectureId) -> RegisterClassId = amd_dbgapi_architecture_register_class_list;
        registers(ArchitectureId) -> RegisterId = amd_dbgapi_architecture_register_list;
        wave_registers(WaveId) -> RegisterId = amd_dbgapi_wave_register_list;
    }

    lookups! {
        fn architecture(elf_machine: u32) -> ArchitectureId
            = amd_dbgapi_get_architecture(elf_machine);
        fn dwarf_address_class(id: ArchitectureId, dwarf: u64) -> AddressClassId
            = amd_dbgapi_dwarf_address_class_to_address_class(id.raw(), dwarf);
        fn dwarf_address_space(id: ArchitectureId, dwarf: u64) -> AddressSpaceId
            = amd_dbgapi_dwarf_address_space_to_address_space(id.raw(), dwarf);
        fn dwarf_register(id: ArchitectureId, dwarf: u64) -> RegisterId
            = amd_dbgapi_dwarf_register_to_register(id.raw(), dwarf);
        fn register_is_in_class(class: RegisterClassId, register: RegisterId) -> bool
            = amd_dbgapi_register_is_in_register_class(class.raw(), register.raw());
        fn wave_has_register(wave: WaveId, register: RegisterId) -> bool
            = amd_dbgapi_wave_register_exists(wave.raw(), register.raw());
    }

    /// `amd_dbgapi_disassemble_instruction` on the first instruction in `code`.
    pub fn disassemble(
        &self,
        id: ArchitectureId,
        address: u64,
        code: &[u8],
    ) -> CallResult<Instruction> {
        let bytes = padded(code);
        let (mut size, start) = (bytes.len() as u64, bytes.as_ptr().cast());
        // SAFETY: `size` readable bytes; a valid place for the text; no symboliser.
        let text = answer::<String>(|text| unsafe {
            call!(
                self.library,
                amd_dbgapi_disassemble_instruction(
                    id.raw(),
                    address,
                    &raw mut size,
                    start,
                    text.cast(),
                    null_mut(),
                    None
                )
            )
        })?;
        check_whole("amd_dbgapi_disassemble_instruction", size, code)?;
        Ok(Instruction { text, size })
    }

    /// `amd_dbgapi_classify_instruction` on the first instruction in `code`.
    pub fn classify(
        &self,
        id: ArchitectureId,
        address: u64,
        code: &[u8],
    ) -> CallResult<Classified> {
        let bytes = padded(code);
        let (mut size, start) = (bytes.len() as u64, bytes.as_ptr().cast());
        let mut information = Allocated::<u64>::default();
        let place = information.place().cast();
        // SAFETY: `size` readable bytes; valid places for the answers; properties may be null.
        let kind = answer(|kind| unsafe {
            call!(
                self.library,
                amd_dbgapi_classify_instruction(
                    id.raw(),
                    address,
                    &raw mut size,
                    start,
                    kind,
                    null_mut(),
                    place
                )
            )
        })?;
        check_whole("amd_dbgapi_classify_instruction", size, code)?;
        let words = match kind {
            InstructionKind::DIRECT_BRANCH
            | InstructionKind::DIRECT_BRANCH_CONDITIONAL
            | InstructionKind::TRAP => 1,
            InstructionKind::INDIRECT_BRANCH_REGISTER_PAIR
            | InstructionKind::INDIRECT_BRANCH_CONDITIONAL_REGISTER_PAIR => 2,
            InstructionKind::DIRECT_CALL_REGISTER_PAIR => 3,
            InstructionKind::INDIRECT_CALL_REGISTER_PAIRS => 4,
            _ => 0,
        };
        // SAFETY: the header gives each kind that many 64-bit words.
        let information = unsafe { information.elements(words) }.to_vec();
        Ok(Classified {
            kind,
            size,
            information,
        })
    }
}
