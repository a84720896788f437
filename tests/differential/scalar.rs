//! The scalar ALU, against Rust's arithmetic.
//!
//! The result is in `s0` or `s[0:1]`, and the sources start at `s2` and `s4`.

use softgpu_isa::status::SCC;

use crate::case::{Case, check_all};
use crate::format::Format;
use crate::spelling::is_rdna;

/// The state beforehand, with each value cut to the row's width.
#[derive(Clone, Copy, Debug)]
struct State {
    a: u64,
    b: u64,
    old: u64,
    exec: u64,
    scc: bool,
    bits: u32,
}

impl State {
    fn signed(self, value: u64) -> i64 {
        (value as i64) << (64 - self.bits) >> (64 - self.bits)
    }

    fn cut(self, value: u64) -> u64 {
        value << (64 - self.bits) >> (64 - self.bits)
    }

    /// SCC says whether the result is not zero.
    fn tested(self, value: u64) -> (u64, bool) {
        (value, self.cut(value) != 0)
    }

    fn place(self, value: u64) -> u64 {
        value % u64::from(self.bits)
    }

    /// The first place, from 0, that `is_it`; or -1.
    fn first(self, is_it: impl Fn(u32) -> bool) -> (u64, bool) {
        (
            (0..self.bits)
                .find(|&place| is_it(place))
                .map_or(u64::MAX, u64::from),
            self.scc,
        )
    }

    fn bit(self, place: u32) -> bool {
        self.a >> place & 1 == 1
    }

    /// The value whose bits are given by `bit`.
    fn collect(self, bit: impl Fn(u32) -> bool) -> u64 {
        (0..self.bits)
            .map(|place| u64::from(bit(place)) << place)
            .sum()
    }

    fn field(self, signed: bool) -> (u64, bool) {
        let (offset, width) = (self.place(self.b) as u32, (self.b >> 16 & 0x7f) as u32);
        let source = |place: u32| {
            if place < self.bits {
                self.bit(place)
            } else {
                signed && self.bit(self.bits - 1)
            }
        };
        let fill = signed && width > 0 && source(offset + width - 1);
        self.tested(self.collect(|place| {
            if place < width {
                source(offset + place)
            } else {
                fill
            }
        }))
    }
}

fn carry(exact: i128) -> (u64, bool) {
    (exact as u64, u32::try_from(exact).is_err())
}

fn overflow(exact: i64) -> (u64, bool) {
    (exact as u64, i32::try_from(exact).is_err())
}

fn pick(s: State, first: bool) -> (u64, bool) {
    (if first { s.a } else { s.b }, first)
}

/// `*` stands for 32 and for 64. `D`, `A` and `B` are operands of that width.
type Row = (&'static str, fn(State) -> (u64, bool));

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("s_add_u32 D, A, B", |s| carry((s.a + s.b).into())),
    ("s_sub_u32 D, A, B", |s| carry(i128::from(s.a) - i128::from(s.b))),
    ("s_addc_u32 D, A, B", |s| carry((s.a + s.b + u64::from(s.scc)).into())),
    ("s_subb_u32 D, A, B", |s| carry(i128::from(s.a) - i128::from(s.b) - i128::from(s.scc))),
    ("s_add_i32 D, A, B", |s| overflow(s.signed(s.a) + s.signed(s.b))),
    ("s_sub_i32 D, A, B", |s| overflow(s.signed(s.a) - s.signed(s.b))),
    ("s_lshl1_add_u32 D, A, B", |s| carry((2 * s.a + s.b).into())),
    ("s_lshl2_add_u32 D, A, B", |s| carry((4 * s.a + s.b).into())),
    ("s_lshl3_add_u32 D, A, B", |s| carry((8 * s.a + s.b).into())),
    ("s_lshl4_add_u32 D, A, B", |s| carry((16 * s.a + s.b).into())),
    ("s_min_u32 D, A, B", |s| pick(s, s.a < s.b)),
    ("s_max_u32 D, A, B", |s| pick(s, s.a > s.b)),
    ("s_min_i32 D, A, B", |s| pick(s, s.signed(s.a) < s.signed(s.b))),
    ("s_max_i32 D, A, B", |s| pick(s, s.signed(s.a) > s.signed(s.b))),
    ("s_cselect_b* D, A, B", |s| pick(s, s.scc)),
    ("s_and_b* D, A, B", |s| s.tested(s.a & s.b)),
    ("s_or_b* D, A, B", |s| s.tested(s.a | s.b)),
    ("s_xor_b* D, A, B", |s| s.tested(s.a ^ s.b)),
    ("s_andn2_b* D, A, B", |s| s.tested(s.a & !s.b)),
    ("s_orn2_b* D, A, B", |s| s.tested(s.a | !s.b)),
    ("s_nand_b* D, A, B", |s| s.tested(!(s.a & s.b))),
    ("s_nor_b* D, A, B", |s| s.tested(!(s.a | s.b))),
    ("s_xnor_b* D, A, B", |s| s.tested(!(s.a ^ s.b))),
    ("s_andn2_b* D, -5, B", |s| s.tested(!4 & !s.b)),
    ("s_xor_b* D, A, 0x87654321", |s| s.tested(s.a ^ 0x8765_4321)),
    ("s_or_b32 D, A, src_scc", |s| s.tested(s.a | u64::from(s.scc))),
    ("s_lshl_b* D, A, s4", |s| s.tested(s.a << s.place(s.b))),
    ("s_lshr_b* D, A, s4", |s| s.tested(s.a >> s.place(s.b))),
    ("s_ashr_i* D, A, s4", |s| s.tested((s.signed(s.a) >> s.place(s.b)) as u64)),
    ("s_ashr_i* D, -9, s4", |s| s.tested((-9i64 >> s.place(s.b)) as u64)),
    ("s_bfm_b* D, s2, s4", |s| (((1 << s.place(s.a)) - 1) << s.place(s.b), s.scc)),
    ("s_bfe_u* D, A, s4", |s| s.field(false)),
    ("s_bfe_i* D, A, s4", |s| s.field(true)),
    ("s_mul_i32 D, A, B", |s| (s.a * s.b, s.scc)),
    ("s_mul_hi_u32 D, A, B", |s| ((s.a * s.b) >> 32, s.scc)),
    ("s_mul_hi_i32 D, A, B", |s| (((s.signed(s.a) * s.signed(s.b)) >> 32) as u64, s.scc)),
    ("s_absdiff_i32 D, A, B", |s| s.tested(s.signed(s.a.wrapping_sub(s.b)).unsigned_abs())),
    ("s_pack_ll_b32_b16 D, A, B", |s| (s.a & 0xffff | s.b << 16, s.scc)),
    ("s_pack_lh_b32_b16 D, A, B", |s| (s.a & 0xffff | s.b >> 16 << 16, s.scc)),
    ("s_pack_hh_b32_b16 D, A, B", |s| (s.a >> 16 | s.b >> 16 << 16, s.scc)),
    ("s_pack_hl_b32_b16 D, A, B", |s| (s.a >> 16 | s.b << 16, s.scc)),
    ("s_add_nc_u64 D, A, B", |s| ((u128::from(s.a) + u128::from(s.b)) as u64, s.scc)),
    ("s_sub_nc_u64 D, A, B", |s| ((i128::from(s.a) - i128::from(s.b)) as u64, s.scc)),
    ("s_mul_u64 D, A, B", |s| ((u128::from(s.a) * u128::from(s.b)) as u64, s.scc)),
    ("s_mov_b32 m0, 0x20004; s_movrelsd_2_b32 s0, s0; s_mov_b32 D, A", |s| (s.b, s.scc)),
    ("s_movk_i32 D, 0x8001", |s| (0xffff_8001, s.scc)),
    ("s_cmovk_i32 D, 0x8001", |s| (if s.scc { 0xffff_8001 } else { s.old }, s.scc)),
    ("s_addk_i32 D, 0x8001", |s| overflow(s.signed(s.old) - 0x7fff)),
    ("s_mulk_i32 D, 0x8001", |s| ((s.signed(s.old) * -0x7fff) as u64, s.scc)),
    ("s_mov_b* D, A", |s| (s.a, s.scc)),
    ("s_mov_b* D, -2", |s| (!1, s.scc)),
    ("s_mov_b* D, 0x87654321", |s| (0x8765_4321, s.scc)),
    ("s_mov_b* D, 1.0", |s| (if s.bits == 32 { 1f32.to_bits().into() } else { 1f64.to_bits() }, s.scc)),
    ("s_mov_b64 D, src_private_base", |s| (crate::machine::PRIVATE_BASE, s.scc)),
    ("s_cmov_b* D, A", |s| (if s.scc { s.a } else { s.old }, s.scc)),
    ("s_not_b* D, A", |s| s.tested(!s.a)),
    ("s_abs_i32 D, A", |s| s.tested(s.signed(s.a).unsigned_abs())),
    ("s_wqm_b* D, A", |s| s.tested(s.collect(|place| s.a >> (place / 4 * 4) & 15 != 0))),
    ("s_quadmask_b* D, A", |s| s.tested(s.collect(|place| s.a.unbounded_shr(4 * place) & 15 != 0))),
    ("s_brev_b* D, A", |s| (s.collect(|place| s.bit(s.bits - 1 - place)), s.scc)),
    ("s_bitreplicate_b64_b32 D, s2", |s| (s.collect(|place| s.bit(place / 2)), s.scc)),
    ("s_bcnt0_i32_b* s0, A", |s| s.tested((s.bits - s.a.count_ones()).into())),
    ("s_bcnt1_i32_b* s0, A", |s| s.tested(s.a.count_ones().into())),
    ("s_ff0_i32_b* s0, A", |s| s.first(|place| !s.bit(place))),
    ("s_ff1_i32_b* s0, A", |s| s.first(|place| s.bit(place))),
    ("s_flbit_i32_b* s0, A", |s| s.first(|place| s.bit(s.bits - 1 - place))),
    ("s_flbit_i32 s0, A", |s| s.first(|place| s.bit(31 - place) != s.bit(31))),
    ("s_flbit_i32_i64 s0, A", |s| s.first(|place| s.bit(63 - place) != s.bit(63))),
    ("s_sext_i32_i8 D, A", |s| (s.a as i8 as u64, s.scc)),
    ("s_sext_i32_i16 D, A", |s| (s.a as i16 as u64, s.scc)),
    ("s_bitset0_b* D, s2", |s| (s.old & !(1 << s.place(s.a)), s.scc)),
    ("s_bitset1_b* D, s2", |s| (s.old | 1 << s.place(s.a), s.scc)),
    ("s_bitcmp0_b* A, s4", |s| (0, s.a >> s.place(s.b) & 1 == 0)),
    ("s_bitcmp1_b* A, s4", |s| (0, s.a >> s.place(s.b) & 1 == 1)),
    ("s_cmp_eq_u64 A, B", |s| (0, s.a == s.b)),
    ("s_cmp_lg_u64 A, B", |s| (0, s.a != s.b)),
    ("s_mov_b32 m0, 2; s_movrels_b* D, A", |s| (s.b, s.scc)),
    ("s_mov_b32 m0, 2; s_movreld_b* A, A; s_mov_b* D, B", |s| (s.a, s.scc)),
];

/// The new EXEC, from the source and the old one.
type ExecRow = (&'static str, fn(u64, u64) -> u64);

const EXEC_ROWS: [ExecRow; 12] = [
    ("and_saveexec", |a, exec| a & exec),
    ("or_saveexec", |a, exec| a | exec),
    ("xor_saveexec", |a, exec| a ^ exec),
    ("andn1_saveexec", |a, exec| !a & exec),
    ("andn2_saveexec", |a, exec| a & !exec),
    ("orn1_saveexec", |a, exec| !a | exec),
    ("orn2_saveexec", |a, exec| a | !exec),
    ("nand_saveexec", |a, exec| !(a & exec)),
    ("nor_saveexec", |a, exec| !(a | exec)),
    ("xnor_saveexec", |a, exec| !(a ^ exec)),
    ("andn1_wrexec", |a, exec| !a & exec),
    ("andn2_wrexec", |a, exec| a & !exec),
];

type Test = (&'static str, fn(&i64, &i64) -> bool);

const TESTS: [Test; 6] = [
    ("eq", i64::eq),
    ("lg", i64::ne),
    ("gt", i64::gt),
    ("ge", i64::ge),
    ("lt", i64::lt),
    ("le", i64::le),
];

/// `expect` gives the result, SCC and EXEC.
fn case(template: &str, expect: impl Fn(State) -> (u64, bool, u64) + 'static) -> Case {
    let bits = if template.contains("64") { 64 } else { 32 };
    let mut source = template.to_owned();
    for (letter, first) in [('D', 0), ('A', 2), ('B', 4)] {
        let operand = if bits == 64 {
            format!("s[{first}:{}]", first + 1)
        } else {
            format!("s{first}")
        };
        source = source.replace(letter, &operand);
    }
    let written = match (source.contains("s[0:1]"), source.contains("s0")) {
        (true, _) => u64::MAX,
        (_, true) => u32::MAX.into(),
        _ => 0,
    };
    Case::random(source, 40, move |machine| {
        let random = &mut machine.random;
        let [old, a, b, exec] = [(); 4].map(|()| Format::Integer.awkward(random));
        let a = if random.one_in(6) {
            random.pick(&[0, u64::MAX, 0x8001, 0xffff_8001, exec])
        } else {
            a
        };
        let (b, scc) = (if random.one_in(6) { a } else { b }, random.one_in(2));
        for (register, value) in [(0, old), (2, a), (4, b), (softgpu_isa::sreg::EXEC, exec)] {
            machine.wave.set_sgpr_pair(register, value);
        }
        machine.wave.status = if scc { SCC } else { 0 };
        machine.finish();
        let state = State {
            a,
            b,
            old,
            exec,
            scc,
            bits,
        };
        let state = State {
            a: state.cut(a),
            b: state.cut(b),
            old: state.cut(old),
            ..state
        };
        let ((value, scc, exec), wave) = (expect(state), &machine.wave);
        let actual = (
            wave.sgpr_pair(0),
            wave.status & SCC != 0,
            wave.sgpr_pair(softgpu_isa::sreg::EXEC),
        );
        assert_eq!(
            actual,
            (value & written | old & !written, scc, exec),
            "from {state:x?}"
        );
    })
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for &(template, function) in ROWS {
        for width in if template.contains('*') {
            &["32", "64"][..]
        } else {
            &[""]
        } {
            cases.push(case(&template.replace('*', width), move |s| {
                (function(s).0, function(s).1, s.exec)
            }));
        }
    }
    for (name, function) in EXEC_ROWS {
        for (operand, bits) in ["A", "D", "-1"]
            .into_iter()
            .flat_map(|operand| [(operand, 32), (operand, 64)])
        {
            cases.push(case(&format!("s_{name}_b{bits} D, {operand}"), move |s| {
                let source = match operand {
                    "A" => s.a,
                    "D" => s.old,
                    _ => u64::MAX,
                };
                let exec = s.cut(function(source, s.exec));
                let result = if name.ends_with("saveexec") {
                    s.exec
                } else {
                    exec
                };
                (result, exec != 0, s.exec ^ s.cut(s.exec) | exec)
            }));
        }
    }
    let null = case(
        "s_mov_b32 m0, 5; s_or_b64 null, A, null; s_cselect_b64 D, B, null",
        |s| (if s.a != 0 { s.b } else { 0 }, s.a != 0, s.exec),
    );
    cases.push(null.only(is_rdna));
    for (name, test) in TESTS {
        let mut add = |template: String, values: fn(State) -> (i64, i64)| {
            cases.push(case(&template, move |s| {
                (0, test(&values(s).0, &values(s).1), s.exec)
            }));
        };
        add(format!("s_cmp_{name}_u32 A, B"), |s| {
            (s.a as i64, s.b as i64)
        });
        add(format!("s_cmp_{name}_i32 A, B"), |s| {
            (s.signed(s.a), s.signed(s.b))
        });
        add(format!("s_cmpk_{name}_u32 A, 0x8001"), |s| {
            (s.a as i64, 0x8001)
        });
        add(format!("s_cmpk_{name}_i32 A, 0x8001"), |s| {
            (s.signed(s.a), -0x7fff)
        });
    }
    cases
}

#[test]
fn scalar_instructions_give_their_results_and_condition_codes() {
    check_all(&cases());
}
