//! Runs a vector row's precise function, one active lane at a time, under every rule of MODE.

use crate::cpu::{Cpu, Slot};
use crate::operand::Ty;
use crate::softfloat::{DEFAULT_NAN, Format, Fpu, Rounding, is_signalling};
use crate::step::MaskOut;
use crate::table::vector::{FloatFn, IntegerFn, Vector, flag};
use crate::wave::lanes_of;
use crate::{LANES, mode, sreg, trapsts};

/// MODE, as floating point sees it. Single precision has one set of fields, and half and double
/// share the other.
#[derive(Clone, Copy)]
pub(super) struct FloatMode(pub(super) u32);

impl FloatMode {
    fn fields(self, ty: Ty) -> u32 {
        if matches!(ty, Ty::F16 | Ty::Bf16 | Ty::F64) {
            self.0 >> 2
        } else {
            self.0
        }
    }

    fn rounding(self, ty: Ty) -> Rounding {
        use Rounding::{Down, Nearest, TowardZero, Up};
        [Nearest, Up, Down, TowardZero][self.fields(ty) as usize % 4]
    }

    pub(super) fn flushes_input(self, ty: Ty) -> bool {
        self.fields(ty) & 1 << 4 == 0
    }

    pub(super) fn flushes_output(self, ty: Ty) -> bool {
        self.fields(ty) & 1 << 5 == 0
    }

    /// Whether any arithmetic exception traps. Only then are exceptions recorded.
    pub(super) fn traps(self) -> bool {
        self.0 >> mode::EXCP_EN_SHIFT & 0x7f != 0
    }

    /// Whether a kernel gives the right result, with `f32` flushed and clamped around it.
    pub(super) fn suits_kernel(self, operation: &Operation) -> bool {
        const SETTLED: u32 = mode::IEEE | mode::DX10_CLAMP;
        let row = &operation.row;
        let suits = |ty: Ty| match ty {
            Ty::F32 => self.rounding(ty) == Rounding::Nearest,
            Ty::F16 | Ty::F64 => self.fields(ty) & 0x33 == 0x30,
            _ => true,
        };
        self.0 & (SETTLED | mode::FP16_OVFL) == SETTLED
            && !self.traps()
            && suits(row.dst)
            && row.src.into_iter().all(suits)
            && (!operation.clamp || row.dst == Ty::F32)
    }
}

/// A row, with its operands in place.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) row: Vector,
    pub(super) dst: Slot,
    pub(super) src: [Slot; 3],
    pub(super) mask_out: MaskOut,
    pub(super) clamp: bool,
    pub(super) omod: u8,
}

impl Operation {
    pub(super) fn new(row: &Vector, dst: Slot, src: [Slot; 3]) -> Self {
        Self {
            row: *row,
            dst,
            src,
            mask_out: MaskOut::default(),
            clamp: false,
            omod: 0,
        }
    }

    /// The bits of source `index` in every lane.
    #[inline(never)]
    fn read(&self, cpu: &Cpu<'_>, index: usize) -> [u64; LANES] {
        let slot = self.src[index];
        match self.row.src[index] {
            Ty::Void => [0; LANES],
            Ty::Mask => std::array::from_fn(|lane| cpu.mask(slot) >> lane & 1),
            ty if ty.is_wide() => {
                let (low, high) = (&cpu.lanes(slot).0, &cpu.lanes(slot.plus(1)).0);
                std::array::from_fn(|lane| u64::from(low[lane]) | u64::from(high[lane]) << 32)
            }
            _ => cpu.lanes(slot).0.map(u64::from),
        }
    }

    #[inline]
    fn write(&self, cpu: &mut Cpu<'_>, lane: usize, bits: u64) {
        let ty = self.row.dst;
        if ty != Ty::Void {
            cpu.set_lane(
                self.dst,
                lane,
                ty.is_wide(),
                if ty.is_half() { bits & 0xffff } else { bits },
            );
        }
    }

    pub(super) fn run_integer(&self, cpu: &mut Cpu<'_>, function: IntegerFn) {
        let (a, b, c) = (self.read(cpu, 0), self.read(cpu, 1), self.read(cpu, 2));
        let Vector { dst, src, .. } = self.row;
        let mut conditions = 0;
        for lane in lanes_of(cpu.wave.exec()) {
            let exact = function(
                src[0].extend(a[lane]),
                src[1].extend(b[lane]),
                src[2].extend(c[lane]),
            );
            // A carry is the bit above the result.
            conditions |= (exact >> (32 * dst.registers()) & 1) << lane;
            self.write(
                cpu,
                lane,
                if self.clamp {
                    dst.saturate(exact)
                } else {
                    exact
                } as u64,
            );
        }
        if self.row.writes_mask() {
            self.mask_out.write(cpu, conditions as u64, cpu.wave.exec());
        }
    }

    /// The values of source `index` in the active lanes.
    #[inline(never)]
    fn read_real(&self, cpu: &Cpu<'_>, index: usize, mode: FloatMode) -> [f64; LANES] {
        let ty = self.row.src[index];
        let mut values = [0.0; LANES];
        if ty == Ty::Void {
            return values;
        }
        let bits = self.read(cpu, index);
        let flushes = self.row.has(flag::FLUSHES) || mode.flushes_input(ty);
        for lane in lanes_of(cpu.wave.exec()) {
            values[lane] = match ty.format() {
                Some(format) if flushes => format.flush(format.widen(bits[lane])),
                Some(format) => format.widen(bits[lane]),
                None => ty.extend(bits[lane]) as i64 as f64,
            };
        }
        values
    }

    pub(super) fn run_float(&self, cpu: &mut Cpu<'_>, function: FloatFn, mode: FloatMode) {
        let row = &self.row;
        let [a, b, c] = &[0, 1, 2].map(|index| self.read_real(cpu, index, mode));
        let mut fpu = Fpu::new(
            row.dst.format().unwrap_or(Format::F64),
            mode.rounding(row.dst),
        );
        fpu.ieee = mode.0 & mode::IEEE != 0;
        fpu.clamp = self.clamp;
        fpu.saturate = mode.0 & mode::FP16_OVFL != 0;
        let vcc = if row.has(flag::READS_VCC) {
            cpu.wave.sgpr_pair(sreg::VCC)
        } else {
            0
        };
        let mut conditions = 0;
        for lane in lanes_of(cpu.wave.exec()) {
            let inputs = [a[lane], b[lane], c[lane]];
            fpu.condition = vcc >> lane & 1 == 1;
            let value = function(&mut fpu, inputs[0], inputs[1], inputs[2]);
            conditions |= u64::from(fpu.condition) << lane;
            let made_nan = value.is_nan() && !inputs.iter().any(|input| input.is_nan());
            if mode.traps() {
                fpu.raised |= self.input_exceptions(inputs, value, made_nan);
            }
            let bits = match row.dst.format() {
                Some(_) => self.finish(&mut fpu, if made_nan { DEFAULT_NAN } else { value }, mode),
                None => row.dst.saturate((value as i64).into()) as u64,
            };
            self.write(cpu, lane, bits);
        }
        if row.writes_mask() {
            self.mask_out.write(cpu, conditions, cpu.wave.exec());
        }
        if mode.traps() {
            cpu.raised |= match row.has(flag::INTEGER_EXCEPTIONS) {
                true if fpu.raised & trapsts::FLOAT_DIV0 != 0 => trapsts::INT_DIV0,
                false if !row.has(flag::SILENT) => fpu.raised,
                _ => 0,
            };
        }
    }

    #[cold]
    fn input_exceptions(&self, inputs: [f64; 3], result: f64, made_nan: bool) -> u32 {
        let dst = self.row.dst;
        let whole = i128::from(result as i64);
        let unrepresentable =
            dst.format().is_none() && (result.is_nan() || dst.saturate(whole) != whole);
        let is_denormal =
            |(input, ty): (f64, Ty)| ty.format().is_some_and(|f| f.is_denormal(input));
        let invalid = made_nan || unrepresentable || inputs.into_iter().any(is_signalling);
        let denormal = inputs.into_iter().zip(self.row.src).any(is_denormal);
        (trapsts::INVALID * u32::from(invalid)) | (trapsts::INPUT_DENORMAL * u32::from(denormal))
    }

    /// Rounds a result, and applies the output modifier, flushing and the clamp.
    #[inline]
    fn finish(&self, fpu: &mut Fpu, value: f64, mode: FloatMode) -> u64 {
        let flushes = self.row.has(flag::FLUSHES) || mode.flushes_output(self.row.dst);
        if !flushes && !self.clamp {
            return fpu.narrow(value);
        }
        let mut value = fpu.rounded(value);
        // The hardware ignores the output modifier in IEEE mode, and when denormals are kept.
        if self.omod != 0 && !fpu.ieee && mode.flushes_output(self.row.dst) {
            value = fpu.scale(value, [0, 1, 2, -1][usize::from(self.omod % 4)]) + 0.0;
        }
        if flushes && fpu.format.is_denormal(value) {
            value = 0f64.copysign(value);
            fpu.raised |= trapsts::UNDERFLOW | trapsts::INEXACT;
        }
        if self.clamp && (!value.is_nan() || mode.0 & mode::DX10_CLAMP != 0) {
            value = if value > 0.0 { value.min(1.0) } else { 0.0 };
        }
        fpu.narrow(value)
    }
}
