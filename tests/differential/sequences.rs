//! What the interpreter does only across instructions or for a whole wave: joined additions, dropped
//! carries, kept broadcasts and shortcuts. None of it may show, wherever the wave stops.

use softgpu_isa::{Exit, Wave, sreg};

use crate::case::{Case, check_all};
use crate::float::division;
use crate::format::Format::{F32, F64};
use crate::machine::{Machine, active_lanes};
use crate::random::Random;

/// Few registers, so that operands often overlap.
const VGPRS: u32 = 6;
const MASKS: [usize; 3] = [sreg::VCC, sreg::VCC, 2];

#[derive(Clone, Copy)]
enum Kind {
    Add,
    AddWithCarry,
    MultiplyAdd,
    Select,
    Less,
    Rotate,
    FromScalar,
    ToScalar,
    ScalarSum,
    FlipExec,
}

#[derive(Clone, Copy)]
struct Operation {
    kind: Kind,
    /// The destination and two sources.
    vgprs: [usize; 3],
    mask_out: usize,
    mask_in: usize,
}

fn pair_name(mask: usize) -> &'static str {
    if mask == sreg::VCC { "vcc" } else { "s[2:3]" }
}

fn word_name(mask: usize) -> &'static str {
    if mask == sreg::VCC { "vcc_lo" } else { "s2" }
}

impl Operation {
    fn random(kind: Kind, random: &mut Random) -> Self {
        Self {
            kind,
            vgprs: [(); 3].map(|()| random.below(VGPRS) as usize),
            mask_out: random.pick(&MASKS),
            mask_in: random.pick(&MASKS),
        }
    }

    fn text(self) -> String {
        let [d, a, b] = self.vgprs;
        let (to, from) = (pair_name(self.mask_out), pair_name(self.mask_in));
        let (word_to, word_from) = (word_name(self.mask_out), word_name(self.mask_in));
        let pair = |vgpr: usize| format!("v[{}:{}]", vgpr & !1, vgpr | 1);
        match self.kind {
            Kind::Add => format!("v_add_co_u32 v{d}, {to}, v{a}, v{b}"),
            Kind::AddWithCarry => format!("v_addc_co_u32 v{d}, {to}, v{a}, v{b}, {from}"),
            Kind::MultiplyAdd => {
                format!("v_mad_u64_u32 {}, {to}, v{a}, v{b}, {}", pair(d), pair(b))
            }
            Kind::Select => format!("v_cndmask_b32 v{d}, v{a}, v{b}, {from}"),
            Kind::Less => format!("v_cmp_lt_u32 {to}, v{a}, v{b}"),
            Kind::Rotate => format!("v_alignbit_b32 v{d}, v{a}, v{a}, {word_from}"),
            Kind::FromScalar => format!("v_xor_b32 v{d}, {word_from}, v{a}"),
            Kind::ToScalar => format!("v_readlane_b32 {word_to}, v{a}, 5"),
            Kind::ScalarSum => format!("s_add_u32 {word_to}, {word_from}, 9"),
            Kind::FlipExec => format!("s_xor_b64 exec, exec, {from}"),
        }
    }

    /// The instruction, by plain arithmetic.
    fn apply(self, wave: &mut Wave) {
        let ([d, a, b], before) = (self.vgprs, wave.clone());
        let (mask, word) = (before.sgpr_pair(self.mask_in), before.sgpr[self.mask_in]);
        match self.kind {
            Kind::ToScalar => return wave.sgpr[self.mask_out] = before.vgprs()[a].0[5],
            Kind::ScalarSum => return wave.sgpr[self.mask_out] = word.wrapping_add(9),
            Kind::FlipExec => {
                return wave.set_sgpr_pair(sreg::EXEC, before.sgpr_pair(sreg::EXEC) ^ mask);
            }
            _ => {}
        }
        let mut conditions = 0;
        for lane in active_lanes(before.exec()) {
            let get = |vgpr: usize| u128::from(before.vgprs()[vgpr].0[lane]);
            let (x, y, bit) = (get(a), get(b), u128::from(mask >> lane & 1));
            let (first, words, exact) = match self.kind {
                Kind::Add => (d, 1, x + y),
                Kind::AddWithCarry => (d, 1, x + y + bit),
                Kind::MultiplyAdd => (d & !1, 2, x * y + (get(b | 1) << 32 | get(b & !1))),
                Kind::Select => (d, 1, if bit == 1 { y } else { x }),
                Kind::Less => (d, 0, u128::from(x < y)),
                Kind::Rotate => (d, 1, (x << 32 | x) >> (word % 32)),
                _ => (d, 1, x ^ u128::from(word)),
            };
            for index in 0..words {
                wave.vgprs_mut()[first + index].0[lane] = (exact >> (32 * index)) as u32;
            }
            conditions |= ((exact >> (32 * words) & 1) as u64) << lane;
        }
        if let Kind::Add | Kind::AddWithCarry | Kind::MultiplyAdd | Kind::Less = self.kind {
            let kept = before.sgpr_pair(self.mask_out) & !wave.all_lanes();
            wave.set_sgpr_pair(self.mask_out, conditions | kept);
        }
    }
}

fn sequence(random: &mut Random) -> Vec<Operation> {
    use Kind::*;
    let mut operations = Vec::new();
    while operations.len() < 12 {
        let kinds: &[Kind] = match random.below(4) {
            0 | 1 => &[Add, AddWithCarry],
            2 => &[random.pick(&[Add, AddWithCarry, MultiplyAdd, Select, Less, FromScalar])],
            _ => &[random.pick(&[Rotate, FromScalar, ToScalar, ScalarSum, FlipExec])],
        };
        operations.extend(kinds.iter().map(|&kind| Operation::random(kind, random)));
    }
    operations
}

fn check(operations: &[Operation], machine: &mut Machine) {
    let random = &mut machine.random;
    for word in machine.wave.vgprs_mut().iter_mut().flat_map(|it| &mut it.0) {
        let any = random.next() as u32;
        *word = random.pick(&[0, 1, u32::MAX, any, any]);
    }
    for mask in MASKS {
        machine.wave.set_sgpr_pair(mask, machine.random.next());
    }
    machine.choose_exec();
    let mut expected = machine.wave.clone();
    let mut rest = operations;
    loop {
        // Half of the runs take all that is left.
        let budget = 1 + machine.random.below(2 * operations.len() as u32);
        let exit = machine.run_for(budget);
        let done;
        (done, rest) = rest.split_at(rest.len().min(budget as usize));
        done.iter().for_each(|it| it.apply(&mut expected));
        assert_eq!(machine.wave.sgpr, expected.sgpr, "{} left", rest.len());
        assert_eq!(
            machine.wave.vgprs(),
            expected.vgprs(),
            "{} left",
            rest.len()
        );
        if exit == Exit::End {
            return assert!(rest.is_empty());
        }
    }
}

#[test]
fn registers_are_exact_wherever_a_sequence_stops() {
    let mut random = Random(1);
    let case = |_| {
        let operations = sequence(&mut random);
        let lines: Vec<_> = operations.iter().map(|it| it.text()).collect();
        Case::random(lines.join(";"), 3, move |machine| {
            check(&operations, machine)
        })
    };
    check_all(&(0..100).map(case).collect::<Vec<_>>());
}

/// Lanes of one size let a wave skip the scaling, which a single awkward lane prevents.
#[test]
fn a_wave_of_like_numbers_divides_exactly() {
    let cases = [(F32, 23, 127), (F64, 52, 1023)].map(|(format, mantissa_bits, bias)| {
        Case::random(division(format), 200, move |machine| {
            let random = &mut machine.random;
            let reach = random.pick(&[bias / 4 + 2, bias]);
            let exponents = [(); 2].map(|()| u64::from(bias - reach + random.below(2 * reach + 1)));
            let operands: [[u64; 2]; 64] = std::array::from_fn(|_| {
                let others = format.sign() | ((1 << mantissa_bits) - 1);
                exponents.map(|exponent| exponent << mantissa_bits | random.next() & others)
            });
            for (lane, [a, b]) in operands.into_iter().enumerate() {
                machine.set_pair(2, lane, a);
                machine.set_pair(4, lane, b);
            }
            let exec = machine.choose_exec();
            machine.finish();
            for (lane, [a, b]) in operands.into_iter().enumerate() {
                let quotient = format.nearest(format.value(a) / format.value(b));
                let expected = if exec >> lane & 1 == 1 { quotient } else { 0 };
                let actual = machine.pair(0, lane);
                assert!(
                    format.agree(actual, expected, 0),
                    "{a:#x} / {b:#x}: {actual:#x}"
                );
            }
        })
    });
    check_all(&cases);
}
