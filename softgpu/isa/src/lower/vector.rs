//! Lowers the vector ALU. Operand selection, modifiers and flushing become kernels of their own,
//! before and after the row's.

use super::modifiers::has;
use super::precise::{FloatMode, Operation};
use super::{Builder, Lowered, Refusal, Registers};
use crate::cpu::{Cpu, Slot, pool};
use crate::decode::vector::{Encoding, Sdwa, Unused, VectorFields};
use crate::kernel::Kernel;
use crate::operand::{Operand, Ty};
use crate::step::Step;
use crate::table::float::{FMA_F32, HALF_TO_SINGLE, SINGLE_TO_HALF, canonicalise};
use crate::table::float_kernels::{CLAMP, FLUSH};
use crate::table::integer::{ALIGN, INSERT, MOVE, PACK_HALVES};
use crate::table::vector::{Form, Precise, Vector, flag};
use crate::{mode, sreg};

impl Builder<'_> {
    pub(super) fn vector(&mut self, row: &Vector, fields: &VectorFields) -> Lowered {
        self.operation(row, fields)?;
        self.report_exceptions();
        Ok(())
    }

    /// Both halves read their sources before either writes.
    pub(super) fn dual(
        &mut self,
        rows: [&Vector; 2],
        [first, second]: &[VectorFields; 2],
    ) -> Lowered {
        let mut overwritten = None;
        if let Operand::Vgpr(index) = first.dst
            && second.src.contains(&first.dst)
        {
            let register = self.register(first.dst, 1)?;
            overwritten = Some((index, self.compute(MOVE, &[register])));
        }
        self.operation(rows[0], first)?;
        self.overwritten = overwritten;
        self.vector(rows[1], second)
    }

    fn report_exceptions(&mut self) {
        if self.float_mode().traps() {
            let site = self.site;
            self.fallible(move |cpu| cpu.report_raised(site));
        }
    }

    fn operation(&mut self, row: &Vector, fields: &VectorFields) -> Lowered {
        if let Precise::BySigns(functions) = row.precise {
            let row = row.exact(functions[usize::from(fields.neg & 3)]);
            return self.operation(
                &row,
                &VectorFields {
                    neg: fields.neg & !3,
                    ..*fields
                },
            );
        }
        // What a sign modifier does to an integer is not documented.
        let signs = fields.abs | fields.neg | fields.neg_hi;
        if (0..3).any(|index| has(signs, index) && row.src[index].is_integer()) {
            return Err(Refusal::Unimplemented);
        }
        let is_float = |operand: &Operand| matches!(operand, Operand::Float(_));
        if row.has(flag::BFLOAT) && fields.src[..2].iter().any(is_float) {
            return Err(Refusal::Unimplemented);
        }
        let (fields, writes) = self.indexed(row, fields);
        if !writes {
            return Ok(());
        }
        let (row, fields) = self.with_negation_absorbed(*row, fields);
        let row = &row;
        match row.form {
            Form::Plain | Form::Compare { .. } | Form::CountBelow { .. } | Form::TruthTable => {
                self.plain(row, &fields)?;
            }
            Form::Packed | Form::PackedMove => self.packed(row, &fields)?,
            Form::Sliding if fields.dpp.is_some() => return Err(Refusal::Illegal),
            Form::Sliding => self.sliding(row, &fields)?,
            Form::Mixed { high } => self.mixed(row, &fields, high)?,
            Form::Convert(conversion) => self.scaled(row, conversion, &fields)?,
            Form::Swap => return self.swap(row.dst, &fields),
            Form::PermuteRows { .. } | Form::PermuteHalves if fields.dpp.is_some() => {
                return Err(Refusal::Illegal);
            }
            Form::PermuteRows { .. } | Form::PermuteHalves => {
                return self.permute_rows(row.form, &fields);
            }
            Form::Relative(relative) => return self.vector_relative(relative, &fields),
            Form::ReadFirstLane | Form::ReadLane | Form::WriteLane => {
                return self.single_lane(row.form, &fields);
            }
            Form::SwapGroups(lanes) => return self.swap_groups(lanes.into(), &fields),
            Form::ClearExceptions => self.step(|cpu| cpu.wave.trapsts &= !0x7f),
            Form::Nothing => {}
        }
        self.end_dpp(row, &fields);
        Ok(())
    }

    pub(super) fn float_mode(&self) -> FloatMode {
        FloatMode(self.context.mode)
    }

    /// Applies VGPR indexing. As on hardware, a source out of range reads `v0`; if the destination
    /// is, the second result is false, and the instruction does nothing.
    fn indexed(&self, row: &Vector, fields: &VectorFields) -> (VectorFields, bool) {
        let mut fields = *fields;
        let mut writes = true;
        if self.context.mode & mode::GPR_IDX_EN != 0 {
            let (m0, vgprs) = (
                self.context.indexing as usize,
                self.context.allocation[0] as usize,
            );
            let [a, b, c] = &mut fields.src;
            let types = [row.src[0], row.src[1], row.src[2], row.dst];
            for (place, operand) in [a, b, c, &mut fields.dst].into_iter().enumerate() {
                if let (Operand::Vgpr(base), 1) = (*operand, m0 >> (12 + place) & 1) {
                    let index = usize::from(base) + m0 % 256;
                    let fits = index + row.whole(types[place]).registers() <= vgprs.min(256);
                    *operand = Operand::Vgpr(if fits { index as u8 } else { 0 });
                    writes &= fits || place != 3;
                }
            }
        }
        (fields, writes)
    }

    /// Spares a step, where the row's kernel will be used and can negate a source itself.
    fn with_negation_absorbed(&self, row: Vector, fields: VectorFields) -> (Vector, VectorFields) {
        let Some((kernel, (source, paths))) = row.kernel.and_then(|it| Some((it, it.negating?)))
        else {
            return (row, fields);
        };
        let (bit, is_packed) = (1 << source, row.form == Form::Packed);
        let negated = fields.neg & if is_packed { fields.neg_hi } else { bit } & bit != 0;
        let operation = Operation {
            clamp: fields.clamp,
            ..Operation::new(&row, Slot::pool(0), [Slot::pool(0); 3])
        };
        if !negated || row.has(flag::READS_VCC) || !self.float_mode().suits_kernel(&operation) {
            return (row, fields);
        }
        let fields = VectorFields {
            neg: fields.neg & !bit,
            neg_hi: fields.neg_hi & !bit,
            ..fields
        };
        (row.fast(Kernel { paths, ..kernel }), fields)
    }

    fn plain(&mut self, row: &Vector, fields: &VectorFields) -> Lowered {
        let mut src = [Slot::pool(0); 3];
        for (index, slot) in src.iter_mut().enumerate() {
            *slot = self.modified_source(row, fields, index)?;
        }
        let mut operation = Operation::new(row, Slot::pool(0), src);
        (operation.clamp, operation.omod) = (fields.clamp, fields.omod);
        operation.mask_out = self.mask_out(fields.mask_dst);
        if row.has(flag::SCALAR) {
            return self.on_scalars(operation, fields.dst);
        }
        if matches!(row.form, Form::Compare { .. }) {
            return self.compare(operation);
        }
        if let Form::CountBelow { high } = row.form {
            operation.src[2] = Slot::pool(pool::LOWER_LANES).plus(high.into());
        }
        let dst = self.register(fields.dst, row.dst.registers())?;
        let high = has(fields.op_sel, 3);
        let part = match fields.encoding {
            Encoding::Sdwa(Sdwa { dst, unused, .. }) => dst.field().map(|field| (field, unused)),
            _ if row.has(flag::BYTE_RESULT) => {
                Some(((8 * u32::from(fields.op_sel >> 2), 8), Unused::Preserve))
            }
            _ if row.dst.is_half()
                && (high || row.has(flag::KEEPS_HALF) || self.target.facts().keeps_halves) =>
            {
                Some(((16 * u32::from(high), 16), Unused::Preserve))
            }
            _ => None,
        };
        operation.dst = if part.is_some() {
            self.temporary(2)
        } else {
            dst
        };
        if row.form == Form::TruthTable && !fields.clamp {
            self.look_up(operation.dst, &src, fields.truth_table);
        } else {
            self.operate(operation)?;
        }
        if let Some((field, unused)) = part {
            self.insert(dst, operation.dst, field, unused);
        }
        Ok(())
    }

    /// Gives `dst` the function of `sources` that has the truth `table`. The first source chooses between
    /// the table's halves.
    fn look_up(&mut self, dst: Slot, sources: &[Slot], table: u8) {
        let (rest, rows) = (&sources[1..], 1 << (sources.len() - 1));
        let all = (1 << rows) - 1;
        let [set, clear] = [table >> rows & all, table & all].map(|half| match (rest, half) {
            (_, 0) => self.constant(0u32),
            _ if half == all => self.constant(u32::MAX),
            (&[last], 0b10) => last,
            _ => {
                let part = self.temporary(1);
                self.look_up(part, rest, half);
                part
            }
        });
        self.apply(INSERT, dst, &[sources[0], set, clear]);
    }

    /// Runs an operation for one lane, whatever EXEC is. Its result goes to `dst`, or else to SCC.
    fn on_scalars(&mut self, mut operation: Operation, dst: Operand) -> Lowered {
        let result = self.temporary(1);
        self.step(|cpu| {
            cpu.saved_exec = cpu.wave.exec();
            cpu.wave.set_exec(1);
        });
        operation.dst = result;
        match dst {
            Operand::Absent => self.compare(operation)?,
            _ => self.operate(operation)?,
        }
        self.step(move |cpu| {
            cpu.wave.set_exec(cpu.saved_exec);
            match dst {
                Operand::Scalar(index) => {
                    cpu.wave.sgpr[usize::from(index)] = cpu.lanes(result).0[0]
                }
                _ => cpu.scc = cpu.wave.sgpr[sreg::NULL] != 0,
            }
        });
        Ok(())
    }

    fn compare(&mut self, mut operation: Operation) -> Lowered {
        let Form::Compare {
            swap,
            invert,
            writes_exec,
        } = operation.row.form
        else {
            return Err(Refusal::Illegal);
        };
        (operation.mask_out.invert, operation.mask_out.also_exec) = (invert, writes_exec);
        let (ty, mode) = (operation.row.src[0], self.float_mode());
        // On a comparison, `clamp` asks only for an exception on a quiet NaN.
        operation.clamp = false;
        if ty.format().is_some() && !operation.row.has(flag::BITWISE) {
            for slot in &mut operation.src[..2] {
                if mode.traps() || mode.flushes_input(ty) {
                    *slot = self.convert(&canonicalise(ty), *slot)?;
                }
                if ty == Ty::F16 {
                    *slot = self.convert(&HALF_TO_SINGLE, *slot)?;
                }
            }
        }
        if swap {
            operation.src.swap(0, 1);
        }
        self.operate(operation)
    }

    /// Applies a row of one source, giving a temporary.
    fn convert(&mut self, row: &Vector, source: Slot) -> Result<Slot, Refusal> {
        let dst = self.temporary(row.dst.registers());
        self.operate(Operation::new(row, dst, [source; 3]))?;
        Ok(dst)
    }

    fn packed(&mut self, row: &Vector, fields: &VectorFields) -> Lowered {
        let dst = self.register(fields.dst, row.whole(row.dst).registers())?;
        let mut halves = [[Slot::pool(0); 3]; 2];
        for (index, ty) in row.src.into_iter().enumerate() {
            let mut slot = self.source(fields.src[index], row.whole(ty))?;
            if index == 0 {
                slot = self.begin_dpp(fields, slot, row.whole(ty))?;
            }
            for (high, src) in [false, true].into_iter().zip(&mut halves) {
                src[index] = match ty {
                    Ty::Void => slot,
                    _ => self.packed_half(fields, index, slot, ty, high),
                };
            }
        }
        let mut row = *row;
        if row.form == Form::PackedMove {
            row = Vector::new(&[Ty::U32; 2]).fast(MOVE);
            halves = [[halves[0][0]; 3], [halves[0][1]; 3]];
        }
        let is_half = row.dst.is_half();
        let low = if is_half || halves[1].contains(&dst) {
            self.temporary(1)
        } else {
            dst
        };
        let high = if is_half {
            self.temporary(1)
        } else {
            dst.plus(1)
        };
        for (dst, src) in [low, high].into_iter().zip(halves) {
            self.operate(Operation {
                clamp: fields.clamp,
                ..Operation::new(&row, dst, src)
            })?;
        }
        if is_half {
            self.apply(PACK_HALVES, dst, &[low, high]);
        } else if low != dst {
            self.apply(MOVE, dst, &[low]);
        }
        Ok(())
    }

    fn sliding(&mut self, row: &Vector, fields: &VectorFields) -> Lowered {
        let (dst, sums) = (
            self.register(fields.dst, 4)?,
            self.register(fields.src[2], 4)?,
        );
        let bytes = self.source(fields.src[0], Ty::U64)?;
        let reference = self.source(fields.src[1], Ty::U32)?;
        let mut word_row = *row;
        (word_row.dst, word_row.src) = (Ty::U32, [Ty::U32; 3]);
        let results = self.temporary(4);
        for word in 0..4 {
            let by = self.constant(8 * word as u32);
            let window = self.compute(ALIGN, &[bytes.plus(1), bytes, by]);
            let src = [window, reference, sums.plus(word)];
            self.operate(Operation {
                clamp: fields.clamp,
                ..Operation::new(&word_row, results.plus(word), src)
            })?;
        }
        (0..4).for_each(|word| self.apply(MOVE, dst.plus(word), &[results.plus(word)]));
        Ok(())
    }

    fn mixed(&mut self, row: &Vector, fields: &VectorFields, high: bool) -> Lowered {
        let mut src = [Slot::pool(0); 3];
        for (index, slot) in src.iter_mut().enumerate() {
            let is_half = has(fields.op_sel_hi, index);
            *slot = self.source(fields.src[index], if is_half { Ty::F16 } else { Ty::F32 })?;
            if index == 0 {
                *slot = self.begin_dpp(fields, *slot, Ty::F32)?;
            }
            if is_half {
                let half = self.half(*slot, Ty::F16, has(fields.op_sel, index));
                *slot = self.convert(&HALF_TO_SINGLE, half)?;
            }
            // These instructions use `neg_hi` for the absolute value.
            *slot = self.with_sign(
                *slot,
                Ty::F32,
                has(fields.neg_hi, index),
                has(fields.neg, index),
            );
        }
        let dst = self.register(fields.dst, 1)?;
        let single = if row.dst == Ty::F32 {
            dst
        } else {
            self.temporary(1)
        };
        self.operate(Operation {
            clamp: fields.clamp,
            ..Operation::new(&FMA_F32, single, src)
        })?;
        if single != dst {
            let half = self.convert(&SINGLE_TO_HALF, single)?;
            self.insert(dst, half, (16 * u32::from(high), 16), Unused::Preserve);
        }
        Ok(())
    }

    /// Applies a row to prepared operands: by its kernel where that is exact, and else precisely.
    fn operate(&mut self, mut operation: Operation) -> Lowered {
        let (row, mode) = (operation.row, self.float_mode());
        match (row.kernel, row.precise) {
            (Some(kernel), Precise::Float(function)) if mode.suits_kernel(&operation) => {
                let follows_mode = !row.has(flag::FLUSHES);
                for (slot, ty) in operation.src.iter_mut().zip(row.src) {
                    if ty == Ty::F32 && follows_mode && mode.flushes_input(ty) {
                        *slot = self.compute(FLUSH, &[*slot]);
                    }
                }
                let dst = operation.dst;
                if row.has(flag::READS_VCC) {
                    // The kernel is right only where VCC is clear, which is nearly everywhere.
                    let precisely = move |cpu: &mut Cpu<'_>| {
                        let needed = cpu.wave.mask(sreg::VCC) & cpu.wave.exec() != 0;
                        if needed {
                            operation.run_float(cpu, function, mode);
                        }
                        needed
                    };
                    assert!(kernel.shortcut.is_none());
                    self.push(Step::instead(precisely), Registers::NONE);
                }
                self.kernel(kernel, dst, &operation.src, operation.mask_out);
                if row.dst == Ty::F32 && follows_mode && mode.flushes_output(Ty::F32) {
                    self.apply(FLUSH, dst, &[dst]);
                }
                if row.dst == Ty::F32 && operation.clamp {
                    self.apply(CLAMP, dst, &[dst]);
                }
            }
            (_, Precise::Float(function)) => {
                self.step(move |cpu| operation.run_float(cpu, function, mode));
            }
            (Some(kernel), _) if !operation.clamp => {
                self.kernel(kernel, operation.dst, &operation.src, operation.mask_out);
            }
            // Saturating the bits of floats would be wrong.
            _ if operation.clamp && row.has(flag::WHOLE_RESULT) => {
                return Err(Refusal::Unimplemented);
            }
            (_, Precise::Integer(function)) => {
                self.step(move |cpu| operation.run_integer(cpu, function));
            }
            (_, Precise::None | Precise::BySigns(_)) => return Err(Refusal::Unimplemented),
        }
        Ok(())
    }
}
