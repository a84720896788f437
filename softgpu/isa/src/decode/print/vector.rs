//! Prints the vector ALU's instructions, and matrix instructions.

use super::Line;
use crate::arch::Generation;
use crate::decode::matrix::MatrixFields;
use crate::decode::vector::{Dpp, Encoding, Pattern, Sdwa, Select, Unused, VectorFields};
use crate::operand::{Operand, Ty};
use crate::table::Space;
use crate::table::matrix::Matrix;
use crate::table::vector::{Form, Vector, flag};
use crate::table::wmma::Wmma;

impl Line {
    /// An operand, with the half of a VGPR that bit `place` of `op_sel` chooses.
    fn vector_operand(
        &self,
        operand: Operand,
        ty: Ty,
        fields: &VectorFields,
        place: usize,
    ) -> String {
        let has_halves =
            self.target.generation() >= Generation::Gfx11 && self.space != Space::Vop3p;
        let half = match operand {
            Operand::Vgpr(_) if has_halves && ty.is_half() => {
                [".l", ".h"][usize::from(fields.op_sel >> place & 1)]
            }
            _ => "",
        };
        self.text(operand, self.target.registers(ty)) + half
    }

    pub(super) fn vector(&mut self, row: &Vector, fields: &VectorFields) {
        if row.dst != Ty::Void {
            self.operands
                .push(self.vector_operand(fields.dst, row.whole(row.dst), fields, 3));
        }
        let names_mask = match row.form {
            Form::Compare {
                writes_exec: true, ..
            } => self.target.generation() == Generation::Gfx9,
            _ => row.writes_mask() && !row.has(flag::SCALAR),
        };
        if names_mask {
            self.operand(
                Operand::Scalar(fields.mask_dst),
                self.target.mask_registers(),
            );
        }
        let listed = if row.has(flag::ACCUMULATES) { 2 } else { 3 };
        let is_listed =
            |ty: &&Ty| **ty != Ty::Void && (**ty != Ty::Mask || self.space != Space::Vopd);
        let count = row.src[..listed].iter().filter(is_listed).count();
        self.sources(row, fields, count);
        self.selections(row, fields, count);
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
            Encoding::Short | Encoding::Packed => {}
        }
        if let Some(dpp) = fields.dpp {
            self.suffix = if matches!(fields.encoding, Encoding::Short) {
                "_dpp"
            } else {
                "_e64_dpp"
            };
            self.dpp(dpp);
        }
    }

    fn sources(&mut self, row: &Vector, fields: &VectorFields, count: usize) {
        let (abs, neg, extended) = match fields.encoding {
            Encoding::Packed if matches!(row.form, Form::Mixed { .. }) => {
                (fields.neg_hi, fields.neg, [false; 2])
            }
            Encoding::Packed => (0, 0, [false; 2]),
            Encoding::Sdwa(sdwa) => (fields.abs, fields.neg, sdwa.sign_extend),
            _ => (fields.abs, fields.neg, [false; 2]),
        };
        for index in 0..count {
            let mut operand =
                self.vector_operand(fields.src[index], row.whole(row.src[index]), fields, index);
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
    }

    /// What `op_sel` and its relations say.
    fn selections(&mut self, row: &Vector, fields: &VectorFields, count: usize) {
        let (op_sel, has_bytes) = (fields.op_sel, self.target.generation() == Generation::Gfx12);
        self.number("bitop3", fields.truth_table.into());
        match fields.encoding {
            Encoding::Long if matches!(row.form, Form::SwapGroups(_)) => {
                self.number("bound_ctrl", (op_sel >> 1 & 1).into());
                self.number("fi", (op_sel & 1).into());
            }
            Encoding::Long if matches!(row.form, Form::PermuteRows { .. }) => {
                self.list("op_sel", op_sel, 2, 0)
            }
            Encoding::Long if has_bytes && row.has(flag::BYTE_SOURCE) => {
                self.number("byte_sel", fields.source_byte().into())
            }
            Encoding::Long if has_bytes && row.has(flag::BYTE_RESULT) => {
                self.number("byte_sel", (op_sel >> 2).into())
            }
            Encoding::Long if row.has(flag::BYTE_RESULT) => self.list("op_sel", op_sel, 4, 0),
            // The operands have named their halves, and LLVM takes no list beside a mask.
            Encoding::Long if row.src[2] == Ty::Mask && row.dst.is_half() => {}
            Encoding::Long => {
                let count = count + usize::from(row.has(flag::ACCUMULATES));
                let bits = op_sel & !(0xff << count) | op_sel >> 3 << count;
                self.list("op_sel", bits, count + 1, 0);
            }
            Encoding::Packed => {
                let is_mixed = matches!(row.form, Form::Mixed { .. });
                self.list("op_sel", op_sel, count, 0);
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
        let control = match dpp.pattern {
            Pattern::Control(control) => control,
            Pattern::Eights(lanes) => {
                let lanes: [u32; 8] = std::array::from_fn(|lane| lanes >> (3 * lane) & 7);
                self.flag(true, &format!("dpp8:{lanes:?}"));
                return self.flag(dpp.reads_inactive, "fi:1");
            }
        };
        let n = control % 16;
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
            0x150..=0x15f if self.target.generation() == Generation::Gfx9 => {
                format!("row_newbcast:{n}")
            }
            0x150..=0x15f => format!("row_share:{n}"),
            0x160..=0x16f => format!("row_xmask:{n}"),
            _ => format!("reserved:{control:#x}"),
        };
        self.flag(
            true,
            &format!(
                "{pattern} row_mask:{} bank_mask:{}",
                dpp.row_mask, dpp.bank_mask
            ),
        );
        self.flag(dpp.bound_control, "bound_ctrl:1");
        self.flag(dpp.reads_inactive, "fi:1");
    }

    pub(super) fn wmma(&mut self, row: &Wmma, fields: &VectorFields) {
        let (lanes, results) = (self.target.lanes, row.result_registers(self.target.lanes));
        self.operand(fields.dst, results);
        self.operand(fields.src[0], row.input_registers(0, lanes));
        self.operand(fields.src[1], row.input_registers(1, lanes));
        self.operand(fields.src[2], if row.sparse { 1 } else { results });
        if row.sparse {
            self.number("index_key", fields.op_sel.into());
        } else {
            self.list("op_sel", fields.op_sel, 3, 0);
            self.list("op_sel_hi", fields.op_sel_hi, 3, 7);
        }
        self.list("neg_lo", fields.neg, 3, 0);
        self.list("neg_hi", fields.neg_hi, 3, 0);
        self.flag(fields.clamp, "clamp");
    }

    pub(super) fn matrix(&mut self, row: &Matrix, fields: &MatrixFields) {
        let row = &row.with_types(fields.cbsz, fields.blgp).unwrap_or(*row);
        let results = row.result_registers();
        self.operand(fields.dst, results);
        self.operand(fields.src[0], row.input_registers(0));
        self.operand(fields.src[1], row.input_registers(1));
        self.operand(fields.src[2], if row.sparse { 1 } else { results });
        if row.is_scaled {
            let [(a, of_a), (b, of_b)] = fields.scales;
            self.operand(a, 1);
            self.operand(b, 1);
            self.list("op_sel", of_a & 1 | (of_b & 1) << 1, 3, 0);
            self.list("op_sel_hi", of_a >> 1 | of_b & 2, 3, 7);
        }
        self.number("cbsz", fields.cbsz.into());
        self.number("abid", fields.abid.into());
        if row.result() == Ty::F64 && self.target.facts().matrix.negates_doubles {
            self.list("neg", fields.blgp, 3, 0);
        } else {
            self.number("blgp", fields.blgp.into());
        }
    }
}
