//! WMMA and SWMMAC, element by element. The places are those that AMD's matrix instruction calculator
//! gives for RDNA 3 and RDNA 4, written out case by case.

use softgpu_isa::{Lanes, Target};

use super::reference::value_of;
use super::{bits_of, format_of, random_element, read, write};
use crate::case::Case;
use crate::machine::Machine;
use crate::spelling::generation;

/// The first registers of D, A, B, and C or the indices.
const AT: [usize; 4] = [0, 8, 16, 24];

#[derive(Clone, Copy)]
struct Opcode {
    target: Target,
    name: &'static str,
    /// LLVM's words for the types of A, B and D.
    types: [&'static str; 3],
    depth: usize,
    sparse: bool,
}

#[derive(Clone, Copy, Default)]
struct Modifiers {
    /// A bit for each of A, B and C.
    neg: usize,
    neg_hi: usize,
    /// The set of indices, or RDNA 3's half of a result's register.
    choice: usize,
    clamp: bool,
    /// C is the integer 3, or the float 2.
    constant: bool,
}

impl Opcode {
    fn new(target: Target, name: &'static str) -> Self {
        let words: Vec<_> = name.split('_').collect();
        Self {
            target,
            name,
            types: [words[4], words[words.len() - 1], words[2]],
            depth: words[3][6..].parse().unwrap(),
            sparse: words[1] == "swmmac",
        }
    }

    fn is_rdna3(self) -> bool {
        generation(self.target) == 11
    }

    /// The group of 16 lanes and the item of column `k` of a dense A, or row `k` of B. For a sparse A, the
    /// item counts as if it were dense.
    fn input(self, input: usize, k: usize) -> (usize, usize) {
        let (bits, wide) = (bits_of(self.types[input]), self.target.lanes == 64);
        match (self.sparse, bits, self.depth, wide) {
            _ if self.is_rdna3() => (0, k),
            (false, 16, _, false) => (k / 4 % 2, k / 8 * 4 + k % 4),
            (false, 16, _, true) => (k / 4, k % 4),
            (false, 8, _, true) => (k / 4 % 2 * 2 + k / 8, k % 4),
            (false, _, 16, _) => (k / 8, k % 8),
            (true, 16, _, false) => (k / 8 % 2, k / 16 * 8 + k % 8),
            (true, 16, _, true) => (k / 8, k % 8),
            (true, 4, 32, true) if input == 0 => (k / 16, k % 16),
            (_, _, 32, false) => (k / 16, k % 16),
            (_, _, 32, true) => (k / 8 % 2 * 2 + k / 16, k % 8),
            (.., false) => (k / 32, k % 32),
            (.., true) => (k / 16 % 2 * 2 + k / 32, k % 16),
        }
    }

    /// The same for row `i` of C and D.
    fn output(self, i: usize, half: usize) -> (usize, usize) {
        let groups = self.target.lanes / 16;
        match self.is_rdna3() {
            true if bits_of(self.types[2]) == 16 => (i % groups, i / groups * 2 + half),
            true => (i % groups, i / groups),
            false if groups == 2 => (i / 8, i % 8),
            false => (i / 4 % 2 * 2 + i / 8, i % 4),
        }
    }

    /// The items that a lane of an input holds.
    fn items(self, input: usize) -> usize {
        (self.input(input, self.depth - 1).1 + 1) / (1 + usize::from(self.sparse && input == 0))
    }

    fn text(self, with: Modifiers) -> String {
        let results = ((self.output(15, 1).1 + 1) * bits_of(self.types[2])).div_ceil(32);
        let [a, b] = [0, 1].map(|input| self.items(input) * bits_of(self.types[input]) / 32);
        let counts = [results, a, b, if self.sparse { 1 } else { results }];
        let [d, a, b, mut c] =
            [0, 1, 2, 3].map(|at| format!("v[{}:{}]", AT[at], AT[at] + counts[at] - 1));
        if with.constant {
            c = if self.types[2] == "i32" { "3" } else { "2.0" }.into();
        }
        let list = |name: &str, bits: usize| match bits {
            0 => String::new(),
            _ => format!(" {name}:{:?}", [0, 1, 2].map(|bit| bits >> bit & 1)),
        };
        let choice = match with.choice {
            0 => String::new(),
            key if self.sparse => format!(" index_key:{key}"),
            _ => list("op_sel", 4),
        };
        let clamp = if with.clamp { " clamp" } else { "" };
        format!(
            "{} {d}, {a}, {b}, {c}{choice}{}{}{clamp}",
            self.name,
            list("neg_lo", with.neg),
            list("neg_hi", with.neg_hi)
        )
    }

    fn fill(self, machine: &mut Machine) {
        machine.restart(32, 0);
        let (random, file) = (&mut machine.random, machine.wave.vgprs_mut());
        for (first, ty, repeats) in [
            (AT[0], 2, false),
            (AT[1], 0, self.is_rdna3()),
            (AT[2], 1, self.is_rdna3()),
            (AT[3], 2, false),
        ] {
            let (ty, registers) = (self.types[ty], &mut file[first..first + 8]);
            for (item, lane) in (0..8 * 64 * 32 / bits_of(ty)).map(|at| (at / 64, at % 64)) {
                let value = match repeats && lane >= 16 {
                    true => read(registers, ty, item, lane % 16),
                    false => random_element(random, ty, false),
                };
                write(registers, ty, item, lane, value);
            }
        }
        if self.sparse {
            // In each group of four, the first index is below the second.
            let pairs = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110];
            file[AT[3]]
                .0
                .fill_with(|| (0..8).fold(0, |word, _| word << 4 | random.pick(&pairs)));
        }
    }

    /// The factors of element `i`, `j`, by rising k.
    fn factors(self, with: Modifiers, file: &[Lanes], i: usize, j: usize) -> Vec<[f64; 2]> {
        let value = |input: usize, item: usize, lane: usize| {
            let (ty, is_set) = (self.types[input], |bits: usize| bits >> input & 1 == 1);
            let (bits, range) = (
                read(&file[AT[1 + input]..], ty, item, lane),
                1 << bits_of(ty),
            );
            match ty {
                "iu8" | "iu4" if is_set(with.neg) && 2 * bits >= range => {
                    bits as f64 - range as f64
                }
                "iu8" | "iu4" => bits as f64,
                _ if is_set([with.neg, with.neg_hi][item % 2]) => {
                    -value_of(self.target.arch, ty, false, bits)
                }
                _ => value_of(self.target.arch, ty, false, bits),
            }
        };
        let pair = |k: usize| {
            let ((in_a, mut item), (in_b, of_b)) = (self.input(0, k), self.input(1, k));
            if self.sparse {
                let indices = file[AT[3]].0[16 * in_a + i] as usize
                    >> (2 * self.items(0) * with.choice + item / 4 * 4);
                item = item / 4 * 2 + (0..2).find(|which| indices >> (2 * which) & 3 == k % 4)?;
            }
            Some([value(0, item, 16 * in_a + i), value(1, of_b, 16 * in_b + j)])
        };
        (0..self.depth).filter_map(pair).collect()
    }

    fn expected(self, with: Modifiers, file: &[Lanes], i: usize, j: usize) -> u64 {
        let (ty, (group, item)) = (self.types[2], self.output(i, with.choice));
        let c = read(
            &file[AT[if self.sparse { 0 } else { 3 }]..],
            ty,
            item,
            16 * group + j,
        );
        let factors = self.factors(with, file, i, j).into_iter();
        if ty == "i32" {
            let exact = factors.map(|[a, b]| (a * b) as i64).sum::<i64>()
                + if with.constant {
                    3
                } else {
                    i64::from(c as i32)
                };
            let fitted = if with.clamp {
                exact.clamp(i32::MIN.into(), i32::MAX.into())
            } else {
                exact
            };
            return (fitted as u32).into();
        }
        let c = if with.constant {
            2.0
        } else {
            format_of(ty).value(c) as f32
        };
        let c = if with.neg_hi >> 2 == 1 { c.abs() } else { c };
        let c = if with.neg >> 2 == 1 { -c } else { c };
        format_of(ty).nearest(
            factors
                .fold(c, |sum, [a, b]| (a as f32).mul_add(b as f32, sum))
                .into(),
        )
    }

    fn case(self, with: Modifiers) -> Case {
        let check = move |machine: &mut Machine| {
            self.fill(machine);
            let (before, ty) = (machine.wave.vgprs().to_vec(), self.types[2]);
            machine.finish();
            let mut untouched = machine.wave.vgprs().to_vec();
            for (i, j) in (0..256).map(|at| (at / 16, at % 16)) {
                let (group, item) = self.output(i, with.choice);
                let (actual, expected) = (
                    read(&untouched, ty, item, 16 * group + j),
                    self.expected(with, &before, i, j),
                );
                assert!(
                    format_of(ty).agree(actual, expected, 0),
                    "D[{i}][{j}] is {actual:#x}, not {expected:#x}"
                );
                write(
                    &mut untouched,
                    ty,
                    item,
                    16 * group + j,
                    read(&before, ty, item, 16 * group + j),
                );
            }
            assert!(untouched == before, "more than D was written");
        };
        Case::random(self.text(with), 1, check).only(move |target| target == self.target)
    }

    fn variants(self, number: usize) -> [Modifiers; 3] {
        let plain = Modifiers::default();
        let (is_whole, has_c) = (self.types[2] == "i32", usize::from(!self.sparse));
        let signs = match bits_of(self.types[0]) {
            _ if is_whole => 3,
            16 => 3 | has_c << 2,
            _ => has_c << 2,
        };
        let choice = match self.sparse {
            true => 16 / self.items(0) - 1,
            false => usize::from(self.is_rdna3() && bits_of(self.types[2]) == 16),
        };
        [
            plain,
            Modifiers {
                neg: (5 + number % 3) & signs,
                neg_hi: if is_whole { 0 } else { 6 & signs },
                choice,
                ..plain
            },
            Modifiers {
                neg: if is_whole { 3 } else { 0 },
                clamp: is_whole,
                constant: !self.sparse && (!is_whole || number.is_multiple_of(2)),
                ..plain
            },
        ]
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for target in Target::all() {
        let names = target
            .arch
            .opcodes()
            .filter(|(name, _)| name.contains("wmma"));
        for (number, (name, _)) in names.enumerate() {
            let opcode = Opcode::new(target, name);
            cases.extend(opcode.variants(number).map(|with| opcode.case(with)));
        }
    }
    cases
}
