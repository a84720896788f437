//! Prints an instruction from its decoded fields, in a form that LLVM's assembler accepts.
//!
//! Assembling the text must give the words back, which is how decoding is tested. Cache policy
//! bits mean nothing to the interpreter, and are neither decoded nor printed.

mod vector;

use std::fmt;

use super::{
    Addressing, DsFields, Fields, Instruction, MemoryFields, ScalarFields, SmemFields,
    data_registers,
};
use crate::operand::{INLINE_FLOATS, Operand, Special, Ty};
use crate::table::memory::{Ds, Smem};
use crate::table::scalar::{Action, Scalar};
use crate::table::{Op, Space};
use crate::transfer::Transfer;

/// The text after the mnemonic.
#[derive(Default)]
struct Line {
    suffix: &'static str,
    operands: Vec<String>,
    modifiers: String,
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = Line::default();
        match (self.row.op, &self.fields) {
            (Op::Scalar(row), Fields::Scalar(fields)) => line.scalar(self.space, row, fields),
            (Op::Smem(row), Fields::Smem(fields)) => line.smem(row, fields),
            (Op::Vector(row), Fields::Vector(fields)) => line.vector(&row, fields),
            (Op::Matrix(row), Fields::Matrix(fields)) => line.matrix(self.arch, &row, fields),
            (Op::Ds(row), Fields::Ds(fields)) => line.ds(row, fields),
            (Op::Memory(row), Fields::Memory(fields)) => {
                line.memory(row, fields);
                line.flag(fields.to_lds, "lds");
                line.flag(fields.returns, self.arch.facts().returns_flag);
            }
            (Op::LoadToLds(row), Fields::Memory(fields)) => {
                line.memory(row, fields);
                line.flag(fields.returns, self.arch.facts().returns_flag);
            }
            _ => {}
        }
        let Line {
            suffix,
            operands,
            modifiers,
        } = line;
        let space = if operands.is_empty() { "" } else { " " };
        write!(
            f,
            "{}{suffix}{space}{}{modifiers}",
            self.mnemonic(),
            operands.join(", ")
        )
    }
}

fn range(prefix: &str, first: u8, count: usize) -> String {
    match count {
        1 => format!("{prefix}{first}"),
        _ => format!("{prefix}[{first}:{}]", usize::from(first) + count - 1),
    }
}

fn text(operand: Operand, count: usize) -> String {
    let pair = |name: &str, index: u8| match (count, index % 2) {
        (1, 0) => format!("{name}_lo"),
        (1, _) => format!("{name}_hi"),
        _ => name.into(),
    };
    match operand {
        Operand::Absent => "off".into(),
        Operand::Scalar(index @ ..102) => range("s", index, count),
        Operand::Scalar(index @ 102..104) => pair("flat_scratch", index),
        Operand::Scalar(index @ 104..106) => pair("xnack_mask", index),
        Operand::Scalar(index @ 106..108) => pair("vcc", index),
        Operand::Scalar(index @ 108..124) => range("ttmp", index - 108, count),
        Operand::Scalar(124) => "m0".into(),
        Operand::Scalar(index) => pair("exec", index),
        Operand::Vgpr(index) => range("v", index, count),
        Operand::Agpr(index) => range("a", index, count),
        Operand::Integer(value) => value.to_string(),
        Operand::Float(index) => format!("{:?}", INLINE_FLOATS[usize::from(index)]),
        Operand::Literal(word) => format!("{word:#x}"),
        Operand::Special(Special::SharedBase) => "src_shared_base".into(),
        Operand::Special(Special::SharedLimit) => "src_shared_limit".into(),
        Operand::Special(Special::PrivateBase) => "src_private_base".into(),
        Operand::Special(Special::PrivateLimit) => "src_private_limit".into(),
        Operand::Special(Special::Vccz) => "src_vccz".into(),
        Operand::Special(Special::Execz) => "src_execz".into(),
        Operand::Special(Special::Scc) => "src_scc".into(),
    }
}

impl Line {
    /// Adds an operand of `count` registers, unless `count` is 0.
    #[inline(never)]
    fn operand(&mut self, operand: Operand, count: usize) {
        if count > 0 {
            self.operands.push(text(operand, count));
        }
    }

    #[inline(never)]
    fn flag(&mut self, present: bool, text: &str) {
        if present {
            self.modifiers.extend([" ", text]);
        }
    }

    /// Adds `name:value`, unless the value is 0.
    #[inline(never)]
    fn number(&mut self, name: &str, value: i32) {
        self.flag(value != 0, &format!("{name}:{value}"));
    }

    /// Adds a list of the low `count` bits, unless they are the default.
    fn list(&mut self, name: &str, bits: u8, count: usize, default: u8) {
        let items: Vec<_> = (0..count)
            .map(|i| ["0", "1"][usize::from(bits >> i & 1)])
            .collect();
        self.flag(
            (bits ^ default) & !(0xff << count) != 0,
            &format!("{name}:[{}]", items.join(",")),
        );
    }

    fn scalar(&mut self, space: Space, row: &Scalar, fields: &ScalarFields) {
        let [a, b] = fields.src;
        let immediate = Operand::Literal(fields.immediate.into());
        self.operand(Operand::Scalar(fields.dst), row.dst.registers());
        if let Action::SetRegister | Action::SetRegisterToLiteral = row.action {
            self.operand(immediate, 1);
            return self.operand(a, 1);
        }
        if space != Space::Sopk || row.dst == Ty::Void {
            self.operand(a, row.src[0].registers());
        }
        if let Action::IndexingOn = row.action {
            self.operand(immediate, 1);
        } else if space != Space::Sop1 {
            self.operand(b, row.src[1].registers());
        }
    }

    fn smem(&mut self, row: Smem, fields: &SmemFields) {
        let data = Operand::Scalar(fields.data);
        let Smem::Access { transfer, buffer } = row else {
            return self.operand(data, if matches!(row, Smem::Fence) { 0 } else { 2 });
        };
        self.operand(data, data_registers(transfer));
        self.operand(Operand::Scalar(fields.base), if buffer { 4 } else { 2 });
        match (fields.scalar_offset, fields.offset) {
            (Operand::Absent, offset) => self.operands.push(offset.unwrap_or(0).to_string()),
            (scalar, offset) => {
                self.operand(scalar, 1);
                self.flag(offset.is_some(), &format!("offset:{}", offset.unwrap_or(0)));
            }
        }
        self.flag(fields.returns, "glc");
    }

    fn ds(&mut self, row: Ds, fields: &DsFields) {
        // The registers of the result, the address, and the two data operands.
        let counts = match row {
            Ds::Access { transfer, returns } => {
                let (size, operands) = (transfer.registers(), transfer.operands());
                let used = |is_used: bool| if is_used { size } else { 0 };
                [
                    used(returns || operands == 0),
                    1,
                    used(operands > 0),
                    used(operands > 1),
                ]
            }
            Ds::Pair { transfer, .. } => {
                let data = transfer.registers() * transfer.operands();
                let returns = !matches!(transfer, Transfer::Store { .. });
                [
                    2 * transfer.registers() * usize::from(returns),
                    1,
                    data,
                    data,
                ]
            }
            Ds::ByLane(transfer) => [1 - transfer.operands(), 0, transfer.operands(), 0],
            Ds::Count { .. } => [1, 0, 0, 0],
            Ds::TransposeHalves => [2, 1, 0, 0],
            Ds::Swizzle => [1, 1, 0, 0],
            Ds::Permute | Ds::BackwardPermute => [1, 1, 1, 0],
            Ds::Gws { has_data, .. } => {
                self.operand(fields.gws_data(), has_data.into());
                [0; 4]
            }
            Ds::Nothing => [0; 4],
        };
        let operands = [
            fields.dst,
            Operand::Vgpr(fields.address),
            fields.data[0],
            fields.data[1],
        ];
        for (operand, count) in operands.into_iter().zip(counts) {
            self.operand(operand, count);
        }
        if let Ds::Pair { .. } = row {
            self.number("offset0", (fields.offset & 0xff).into());
            self.number("offset1", (fields.offset >> 8).into());
        } else {
            self.number("offset", fields.offset.into());
        }
        self.flag(fields.gds, "gds");
    }

    fn memory(&mut self, transfer: Transfer, fields: &MemoryFields) {
        let vgpr = |index: Option<u8>| index.map_or(Operand::Absent, Operand::Vgpr);
        let sgpr = |index: Option<u8>| index.map_or(Operand::Absent, Operand::Scalar);
        let (address, scalar) = match fields.addressing {
            Addressing::Flat { pair } => ((Operand::Vgpr(pair), 2), (Operand::Absent, 0)),
            Addressing::Global { vector, base } => (
                (Operand::Vgpr(vector), 2 - usize::from(base.is_some())),
                (sgpr(base), 2),
            ),
            Addressing::Scratch { vector, scalar } => ((vgpr(vector), 1), (sgpr(scalar), 1)),
            Addressing::Buffer {
                descriptor,
                index,
                vector,
                scalar,
            } => {
                self.operand(
                    fields.data,
                    if fields.to_lds {
                        0
                    } else {
                        data_registers(transfer)
                    },
                );
                self.operand(
                    vgpr(index.or(vector)),
                    1 + usize::from(index.and(vector).is_some()),
                );
                self.operand(Operand::Scalar(descriptor), 4);
                self.operand(scalar, 1);
                self.flag(index.is_some(), "idxen");
                self.flag(vector.is_some(), "offen");
                return self.number("offset", fields.offset);
            }
        };
        let has_result = match transfer {
            Transfer::Load { .. } => !fields.to_lds,
            Transfer::Store { .. } => false,
            Transfer::Atomic(_) => fields.returns,
        };
        self.operand(fields.dst, transfer.registers() * usize::from(has_result));
        self.operand(address.0, address.1);
        self.operand(fields.data, transfer.registers() * transfer.operands());
        self.operand(scalar.0, scalar.1);
        self.number("offset", fields.offset);
    }
}
