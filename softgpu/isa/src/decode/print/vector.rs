//! Prints the vector ALU's instructions, and matrix instructions.

use super::{Line, text};
use crate::Arch;
use crate::decode::matrix::MatrixFields;
use crate::decode::vector::{Dpp, Encoding, Sdwa, Select, Unused, VectorFields};
use crate::operand::{Operand, Ty};
use crate::table::matrix::Matrix;
use crate::table::vector::{Form, Vector, flag};

impl Line {
    pub(super) fn vector(&mut self, row: &Vector, fields: &VectorFields) {
        self.operand(fields.dst, row.whole(row.dst).registers());
        self.operand(
            Operand::Scalar(fields.mask_dst),
            2 * usize::from(row.writes_mask()),
        );
        let listed = if row.has(flag::ACCUMULATES) { 2 } else { 3 };
        let count = row.src[..listed]
            .iter()
            .filter(|&&ty| ty != Ty::Void)
            .count();
        let is_mixed = matches!(row.form, Form::Mixed { .. });
        let (abs, neg, extended) = match fields.encoding {
            Encoding::Packed if is_mixed => (fields.neg_hi, fields.neg, [false; 2]),
            Encoding::Packed => (0, 0, [false; 2]),
            Encoding::Sdwa(sdwa) => (fields.abs, fields.neg, sdwa.sign_extend),
            _ => (fields.abs, fields.neg, [false; 2]),
        };
        for index in 0..count {
            let mut operand = text(fields.src[index], row.whole(row.src[index]).registers());
            let is_integer = row.src[index].is_integer();
            let is_extended = extended.get(index) == Some(&true);
            let wrappers = [
                (abs >> index & 1 == 1, "abs"),
                (
                    neg >> index & 1 == 1,
                    if is_integer { "sext" } else { "neg" },
                ),
            ];
            for (present, name) in wrappers.into_iter().chain([(is_extended, "sext")]) {
                if present {
                    operand = format!("{name}({operand})");
                }
            }
            self.operands.push(operand);
        }
        self.number("bitop3", fields.truth_table.into());
        match fields.encoding {
            Encoding::Long if matches!(row.form, Form::SwapGroups(_)) => {
                self.number("bound_ctrl", (fields.op_sel >> 1 & 1).into());
                self.number("fi", (fields.op_sel & 1).into());
            }
            Encoding::Long if row.has(flag::BYTE_RESULT) => {
                self.list("op_sel", fields.op_sel, 4, 0)
            }
            Encoding::Long => {
                let bits = fields.op_sel & !(0xff << count) | fields.op_sel >> 3 << count;
                self.list("op_sel", bits, count + 1, 0);
            }
            Encoding::Packed => {
                self.list("op_sel", fields.op_sel, count, 0);
                self.list(
                    "op_sel_hi",
                    fields.op_sel_hi,
                    count,
                    if is_mixed { 0 } else { 7 },
                );
                if !is_mixed {
                    self.list("neg_lo", fields.neg, count, 0);
                    self.list("neg_hi", fields.neg_hi, count, 0);
                }
            }
            _ => {}
        }
        self.flag(fields.clamp, "clamp");
        self.flag(
            fields.omod != 0,
            ["", "mul:2", "mul:4", "div:2"][usize::from(fields.omod)],
        );
        match fields.encoding {
            // LLVM takes no suffix on these two.
            Encoding::Long if matches!(row.form, Form::ReadLane | Form::WriteLane) => {}
            Encoding::Long => self.suffix = "_e64",
            Encoding::Sdwa(sdwa) => self.sdwa(row, sdwa, count),
            Encoding::Dpp(dpp) => self.dpp(dpp),
            Encoding::Short | Encoding::Packed => {}
        }
    }

    fn sdwa(&mut self, row: &Vector, sdwa: Sdwa, sources: usize) {
        const PARTS: [&str; 7] = [
            "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
        ];
        let select =
            |name: &str, part: Select| format!("{name}_sel:{}", PARTS[usize::from(part.0)]);
        let has_dst = row.dst != Ty::Void && !row.has(flag::WHOLE_RESULT);
        self.suffix = "_sdwa";
        self.flag(has_dst, &select("dst", sdwa.dst));
        let unused = match sdwa.unused {
            Unused::Zero => "dst_unused:UNUSED_PAD",
            Unused::SignExtend => "dst_unused:UNUSED_SEXT",
            Unused::Preserve => "dst_unused:UNUSED_PRESERVE",
        };
        self.flag(has_dst, unused);
        self.flag(sources > 0, &select("src0", sdwa.src[0]));
        self.flag(sources > 1, &select("src1", sdwa.src[1]));
    }

    fn dpp(&mut self, dpp: Dpp) {
        let (control, n) = (dpp.control, dpp.control % 16);
        let pattern = match control {
            0x000..=0x0ff => format!("quad_perm:{:?}", [0, 2, 4, 6].map(|at| control >> at & 3)),
            0x101..=0x10f => format!("row_shl:{n}"),
            0x111..=0x11f => format!("row_shr:{n}"),
            0x121..=0x12f => format!("row_ror:{n}"),
            0x130 => "wave_shl:1".into(),
            0x134 => "wave_rol:1".into(),
            0x138 => "wave_shr:1".into(),
            0x13c => "wave_ror:1".into(),
            0x140 => "row_mirror".into(),
            0x141 => "row_half_mirror".into(),
            0x142 => "row_bcast:15".into(),
            0x143 => "row_bcast:31".into(),
            0x150..=0x15f => format!("row_newbcast:{n}"),
            _ => format!("reserved:{control:#x}"),
        };
        self.suffix = "_dpp";
        self.flag(
            true,
            &format!(
                "{pattern} row_mask:{} bank_mask:{}",
                dpp.row_mask, dpp.bank_mask
            ),
        );
        self.flag(dpp.bound_control, "bound_ctrl:1");
    }

    pub(super) fn matrix(&mut self, arch: Arch, row: &Matrix, fields: &MatrixFields) {
        let results = row.result_registers();
        self.operand(fields.dst, results);
        self.operand(fields.src[0], row.input_registers(0));
        self.operand(fields.src[1], row.input_registers(1));
        self.operand(fields.src[2], if row.sparse { 1 } else { results });
        self.number("cbsz", fields.cbsz.into());
        self.number("abid", fields.abid.into());
        if row.result() == Ty::F64 && arch.facts().matrix.negates_doubles {
            self.list("neg", fields.blgp, 3, 0);
        } else {
            self.number("blgp", fields.blgp.into());
        }
    }
}
