//! Prints an instruction from its decoded fields, in a form that LLVM's assembler accepts.
//!
//! Assembling the text must give the words back, which is how decoding is tested. Cache policy
//! bits mean nothing to the interpreter, and are neither decoded nor printed.

mod vector;

use std::fmt;

use super::memory::{Addressing, DsFields, MemoryFields, data_registers};
use super::scalar::{ScalarFields, SmemFields};
use super::{Fields, Instruction};
use crate::arch::{Generation, Target};
use crate::operand::{INLINE_FLOATS, Operand, Special, Ty};
use crate::table::memory::{Ds, Smem};
use crate::table::scalar::{Action, Scalar};
use crate::table::{Op, Row, Space};
use crate::transfer::Transfer;

/// The text after the mnemonic.
struct Line {
    target: Target,
    space: Space,
    suffix: &'static str,
    operands: Vec<String>,
    modifiers: String,
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fields::Dual(first, halves) = self.fields else {
            return f.write_str(&self.line(self.row, &self.fields));
        };
        let [x, y] = halves.map(Fields::Vector);
        write!(f, "{} :: {}", self.line(first, &x), self.line(self.row, &y))
    }
}

impl Instruction {
    fn line(&self, row: &Row, fields: &Fields) -> String {
        let mut line = Line {
            target: self.target,
            space: self.space,
            suffix: "",
            operands: Vec::new(),
            modifiers: String::new(),
        };
        match (row.op, fields) {
            (Op::Scalar(row), Fields::Scalar(fields)) => line.scalar(row, fields),
            (Op::Smem(row), Fields::Smem(fields)) => line.smem(row, fields),
            (Op::Vector(row), Fields::Vector(fields)) => line.vector(&row, fields),
            (Op::Matrix(row), Fields::Matrix(fields)) => line.matrix(&row, fields),
            (Op::Wmma(row), Fields::Vector(fields)) => line.wmma(&row, fields),
            (Op::Ds(row), Fields::Ds(fields)) => line.ds(row, fields),
            (
                Op::Memory(transfer) | Op::ByLane(transfer) | Op::LoadToLds(transfer),
                Fields::Memory(fields),
            ) => {
                line.memory(transfer, fields);
                line.flag(fields.to_lds && !matches!(row.op, Op::LoadToLds(_)), "lds");
                line.flag(fields.returns, self.target.facts().returns_flag);
            }
            _ => {}
        }
        let space = if line.operands.is_empty() { "" } else { " " };
        [
            row.name,
            line.suffix,
            space,
            &line.operands.join(", "),
            &line.modifiers,
        ]
        .concat()
    }
}

fn range(prefix: &str, first: u8, count: usize) -> String {
    match count {
        1 => format!("{prefix}{first}"),
        _ => format!("{prefix}[{first}:{}]", usize::from(first) + count - 1),
    }
}

impl Line {
    fn text(&self, operand: Operand, count: usize) -> String {
        let is_gfx9 = self.target.generation() == Generation::Gfx9;
        let pair = |name: &str, index: u8| match (count, index % 2) {
            (1, 0) => format!("{name}_lo"),
            (1, _) => format!("{name}_hi"),
            _ => name.into(),
        };
        match operand {
            Operand::Absent => "off".into(),
            Operand::Scalar(index @ 102..104) if is_gfx9 => pair("flat_scratch", index),
            Operand::Scalar(index @ 104..106) if is_gfx9 => pair("xnack_mask", index),
            Operand::Scalar(index @ ..106) => range("s", index, count),
            Operand::Scalar(index @ 106..108) => pair("vcc", index),
            Operand::Scalar(index @ 108..124) => range("ttmp", index - 108, count),
            Operand::Scalar(124) => "m0".into(),
            Operand::NULL => "null".into(),
            Operand::Scalar(index) => pair("exec", index),
            Operand::Vgpr(index) => range("v", index, count),
            Operand::Agpr(index) => range("a", index, count),
            Operand::Integer(value) => value.to_string(),
            // LLVM takes 1/(2π) for a narrower type only with the digits of a float.
            Operand::Float(8) if count == 1 => "0.15915494".into(),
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

    /// Adds an operand of `count` registers, unless `count` is 0.
    #[inline(never)]
    fn operand(&mut self, operand: Operand, count: usize) {
        if count > 0 {
            self.operands.push(self.text(operand, count));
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

    fn scalar(&mut self, row: &Scalar, fields: &ScalarFields) {
        let (space, [a, b]) = (self.space, fields.src);
        let immediate = Operand::Literal(fields.immediate.into());
        self.operand(Operand::Scalar(fields.dst), row.dst.registers());
        if let Action::SetRegister | Action::SetRegisterToLiteral = row.action {
            self.operand(immediate, 1);
            return self.operand(a, 1);
        }
        if space != Space::Sopk || row.dst == Ty::Void {
            self.operand(a, row.src[0].registers());
        }
        if let Action::IndexingOn | Action::Ask = row.action {
            self.operand(immediate, 1);
        } else if space != Space::Sop1 {
            self.operand(b, row.src[1].registers());
        }
    }

    fn smem(&mut self, row: Smem, fields: &SmemFields) {
        let data = Operand::Scalar(fields.data);
        let (number, base) = (
            Operand::Literal(fields.data.into()),
            Operand::Scalar(fields.base),
        );
        let offset = fields.offset.unwrap_or(0);
        match row {
            Smem::Fence => return,
            Smem::ShaderClock | Smem::RealTime => return self.operand(data, 2),
            Smem::Prefetch(kind) => {
                self.operand(base, kind.registers());
                self.operands.push(offset.to_string());
                self.operand(fields.scalar_offset, 1);
                return self.operand(number, 1);
            }
            Smem::Access {
                transfer,
                base: kind,
            } => {
                self.operand(data, data_registers(transfer));
                self.operand(base, kind.registers());
            }
            Smem::Probe(kind) => {
                self.operand(number, 1);
                self.operand(base, kind.registers());
            }
            Smem::Discard => self.operand(base, 2),
        }
        if let Operand::Absent | Operand::NULL = fields.scalar_offset {
            self.operands.push(offset.to_string());
        } else {
            self.operand(fields.scalar_offset, 1);
            self.flag(fields.offset.is_some(), &format!("offset:{offset}"));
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
            Ds::Permute | Ds::BackwardPermute { .. } => [1, 1, 1, 0],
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
            Addressing::ByLane { base } => ((Operand::Absent, 0), (sgpr(base), 2)),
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
