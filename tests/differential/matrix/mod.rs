//! Matrix instructions, element by element. Their shapes come from LLVM's names and operands.

mod reference;
mod wmma;

use softgpu_isa::{Arch, Exit, Lanes, Target};

use crate::case::{Case, check_all};
use crate::format::Format;
use crate::llvm;
use crate::machine::{DEFAULT_MODE, Machine};
use crate::random::Random;

/// The registers in each of the two files. Operands count the AGPRs from here.
const FILE: usize = 96;

/// MODE with single-precision denormals flushed, and rounding toward zero.
const FLUSHING_MODE: u32 = 0x3cf;

#[derive(Clone, Copy)]
struct Opcode {
    name: &'static str,
    /// LLVM's words for the types of A, B and D.
    types: [&'static str; 3],
    size: usize,
    depth: usize,
    blocks: usize,
    sparse: bool,
    /// The bytes of [`SCALES`] that scale A and B, if it has scales.
    scales: Option<[usize; 2]>,
}

const SCALES: usize = 90;
/// The types that `cbsz` and `blgp` choose in an `f8f6f4` instruction.
const CHOSEN: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

#[derive(Clone, Copy)]
struct Operands {
    /// The first registers of A, B, C or the indices, and D.
    at: [usize; 4],
    /// C is the integer 3, or the float 2.
    constant: bool,
    cbsz: usize,
    abid: usize,
    blgp: usize,
}

const PLAIN: Operands = Operands {
    at: [0, 8, 64, 32],
    constant: false,
    cbsz: 0,
    abid: 0,
    blgp: 0,
};

pub fn bits_of(ty: &str) -> usize {
    let digits = ty.trim_start_matches(char::is_alphabetic);
    digits.parse().unwrap()
}

pub fn format_of(ty: &str) -> Format {
    match ty {
        "f16" => Format::F16,
        "bf16" => Format::Bf16,
        "f32" | "xf32" => Format::F32,
        "f64" => Format::F64,
        _ => Format::Integer,
    }
}

impl Opcode {
    /// Every reading of a name, which need not say how many blocks there are.
    fn readings(name: &'static str) -> impl Iterator<Item = Self> {
        let words: Vec<_> = name.trim_end_matches("_1k").split('_').collect();
        let dimensions: Vec<_> = words[3].splitn(3, 'x').collect();
        let joined = dimensions[2].trim_start_matches(char::is_numeric);
        let inputs = words[4..].iter().filter(|word| !word.ends_with('b'));
        let inputs: Vec<_> = inputs
            .copied()
            .chain(Some(joined).filter(|it| !it.is_empty()))
            .collect();
        [1, 2, 4, 16]
            .map(|blocks| Self {
                name,
                types: [inputs[0], inputs[inputs.len() - 1], words[2]],
                size: dimensions[0].parse().unwrap(),
                depth: dimensions[2].trim_end_matches(joined).parse().unwrap(),
                blocks,
                sparse: words[1] == "smfmac",
                scales: None,
            })
            .into_iter()
            .filter(|opcode| opcode.size * opcode.blocks <= 64)
    }

    /// The values of k that a lane of B has.
    fn per_lane(self) -> usize {
        self.depth * self.size * self.blocks / 64
    }

    /// The registers of A, B and D.
    fn registers(self) -> [usize; 3] {
        let [a, b] = [0, 1].map(|input| self.per_lane() * bits_of(self.types[input]) / 32);
        let result = self.size * self.size * self.blocks / 64 * bits_of(self.types[2]) / 32;
        [a / (1 + usize::from(self.sparse)), b, result]
    }

    fn text(self, operands: Operands) -> String {
        let [a, b, d] = self.registers();
        let counts = [a, b, if self.sparse { 1 } else { d }, d];
        let [a, b, mut c, d] = [0, 1, 2, 3].map(|index| {
            let (file, first) = (
                ["v", "a"][operands.at[index] / FILE],
                operands.at[index] % FILE,
            );
            format!(
                "{file}[{first}:{}]",
                (first + counts[index]).saturating_sub(1)
            )
        });
        if operands.constant {
            c = if self.types[2] == "i32" { "3" } else { "2.0" }.into();
        }
        if self.name.ends_with("f8f6f4") {
            let [cbsz, blgp] = [0, 1].map(|input| {
                CHOSEN
                    .iter()
                    .position(|it| *it == self.types[input])
                    .unwrap()
            });
            let scales = self.scales.map(|[a, b]| {
                let (low, high) = ([a % 2, b % 2, 0], [a / 2, b / 2, 0]);
                format!(
                    ", v{SCALES}, v{} op_sel:{low:?} op_sel_hi:{high:?}",
                    SCALES + 1
                )
            });
            let scales = scales.unwrap_or_default();
            return format!(
                "{} {d}, {a}, {b}, {c}{scales} cbsz:{cbsz} blgp:{blgp}",
                self.name
            );
        }
        let Operands {
            cbsz, abid, blgp, ..
        } = operands;
        let last = match (blgp, self.types[2]) {
            (0, _) => String::new(),
            (_, "f64") => format!("neg:{:?}", [0, 1, 2].map(|bit| blgp >> bit & 1)),
            _ => format!("blgp:{blgp}"),
        };
        format!(
            "{} {d}, {a}, {b}, {c} cbsz:{cbsz} abid:{abid} {last}",
            self.name
        )
    }

    fn case(self, operands: Operands, arch: Arch, mode: u32) -> Case {
        let check = move |machine: &mut Machine| {
            let before = self.fill(machine, operands, mode);
            machine.finish();
            let after = [machine.wave.vgprs(), machine.wave.agprs()].concat();
            let (ty, first) = (self.types[2], operands.at[3]);
            for (item, lane, expected) in self.expected(arch, mode, operands, &before) {
                let actual = read(&after[first..], ty, item, lane);
                assert!(
                    format_of(ty).agree(actual, expected, 0),
                    "item {item} of lane {lane} is {actual:#x}, not {expected:#x}"
                );
            }
            let end = first + self.registers()[2];
            assert!(before[..first] == after[..first] && before[end..] == after[end..]);
        };
        Case::random(self.text(operands), 1, check).only_on(arch)
    }

    /// Gives the wave random operands and a random EXEC, which must not matter.
    fn fill(self, machine: &mut Machine, operands: Operands, mode: u32) -> Vec<Lanes> {
        let mut file = vec![Lanes::ZERO; 2 * FILE];
        let (random, [a, b, d]) = (&mut machine.random, self.registers());
        let are_tiny = mode == FLUSHING_MODE;
        let [at_a, at_b, at_c, at_d] = operands.at;
        for (first, count, operand) in [(at_d, d, 2), (at_c, d, 2), (at_a, a, 0), (at_b, b, 1)] {
            let (ty, registers) = (self.types[operand], &mut file[first..first + count]);
            for (item, lane) in (0..count * 64 * 32 / bits_of(ty)).map(|at| (at / 64, at % 64)) {
                // A tiny product needs an ordinary B.
                let value = random_element(random, ty, are_tiny && operand != 1);
                write(registers, ty, item, lane, value);
            }
        }
        if self.sparse {
            // In each group of four, the first index is below the second.
            let pairs = [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110];
            file[at_c]
                .0
                .fill_with(|| (0..8).fold(0, |word, _| word << 4 | random.pick(&pairs)));
        }
        for register in &mut file[SCALES..][..2 * usize::from(self.scales.is_some())] {
            register
                .0
                .fill_with(|| u32::from_le_bytes([(); 4].map(|()| 120 + random.below(15) as u8)));
        }
        machine.restart(FILE, FILE);
        machine.wave.mode = mode;
        let words: Vec<_> = file.iter().map(|register| register.0).collect();
        machine
            .wave
            .vector_bytes_mut()
            .copy_from_slice(bytemuck::cast_slice(words.as_flattened()));
        machine.choose_exec();
        file
    }
}

pub fn read(registers: &[Lanes], ty: &str, item: usize, lane: usize) -> u64 {
    let (bits, word) = (bits_of(ty), |register: usize| {
        u64::from(registers[register].0[lane])
    });
    match bits {
        64 => word(2 * item) | word(2 * item + 1) << 32,
        _ => {
            let (first, last) = (item * bits / 32, (item * bits + bits - 1) / 32);
            (word(first) | word(last) << 32) >> (item * bits % 32) & ((1 << bits) - 1)
        }
    }
}

pub fn write(registers: &mut [Lanes], ty: &str, item: usize, lane: usize, value: u64) {
    let change = read(registers, ty, item, lane) ^ value;
    let low = item * bits_of(ty);
    registers[low / 32].0[lane] ^= (change << (low % 32)) as u32;
    if change >> (32 - low % 32) != 0 {
        registers[low / 32 + 1].0[lane] ^= (change >> (32 - low % 32)) as u32;
    }
}

/// Mostly near 1, or denormal if `tiny`, since one NaN hides a whole row of sums.
fn random_element(random: &mut Random, ty: &str, tiny: bool) -> u64 {
    let (format, any) = (format_of(ty), random.next() >> (64 - bits_of(ty)));
    if format == Format::Integer {
        // No 8-bit float with bit 0 set and bit 3 clear is infinite or a NaN.
        let is_free = ty.starts_with('i') || bits_of(ty) < 8 || random.one_in(16);
        return if is_free { any } else { any & !8 | 1 };
    }
    if random.one_in(300) {
        return format.awkward(random) & format.mask();
    }
    let places = format.mantissa_bits();
    let one = (format.sign() >> places) / 2 - 1;
    let exponent = if tiny { 0 } else { one - 1 } + u64::from(random.below(3));
    any & (format.sign() | ((1 << places) - 1)) | exponent << places
}

fn opcodes(arch: Arch) -> Vec<Opcode> {
    let names = arch
        .opcodes()
        .filter_map(|(name, runs)| runs.then_some(name));
    let readings: Vec<_> = names
        .filter(|name| name.contains("mfma") && !name.ends_with("f8f6f4"))
        .flat_map(Opcode::readings)
        .collect();
    let lines: Vec<_> = readings.iter().map(|opcode| opcode.text(PLAIN)).collect();
    let words = llvm::assemble_each(Target { arch, lanes: 64 }, &lines);
    let accepted = readings.into_iter().zip(words);
    accepted
        .filter_map(|(opcode, words)| words.map(|_| opcode))
        .collect()
}

/// Each kind of operand, with modifiers that change from one opcode to the next.
fn variants(arch: Arch, opcode: Opcode, number: usize) -> Vec<(Operands, u32)> {
    let is_double = opcode.types[2] == "f64";
    let takes_blgp = match arch {
        Arch::Gfx90a => !is_double,
        _ => opcode.blocks > 1 || is_double || opcode.types[0] == "f32",
    };
    let third = |at| if opcode.sparse { 16 } else { at };
    let mut accumulating = Operands {
        at: [FILE + 2, FILE + 16, third(FILE + 32), FILE + 32],
        blgp: if takes_blgp { 1 + number % 7 } else { 0 },
        ..PLAIN
    };
    if opcode.sparse {
        (accumulating.cbsz, accumulating.abid) = (number / 2 % 2, 32 / opcode.per_lane() - 1);
    } else if opcode.blocks > 1 {
        accumulating.cbsz = 1 + number % opcode.blocks.ilog2() as usize;
        accumulating.abid = (number | 1) % (1 << accumulating.cbsz);
    }
    let mut variants = vec![(PLAIN, FLUSHING_MODE), (accumulating, DEFAULT_MODE)];
    if !opcode.sparse {
        // Only a short result may overlap its sources.
        let is_short = opcode.registers()[2] <= 4;
        let at = if is_short { [32, 34, 30, 32] } else { PLAIN.at };
        variants.push((
            Operands {
                at,
                constant: !number.is_multiple_of(3) || !is_short,
                ..PLAIN
            },
            DEFAULT_MODE,
        ));
    }
    variants
}

pub fn cases() -> Vec<Case> {
    let mut cases = wmma::cases();
    for arch in [Arch::Gfx90a, Arch::Gfx942, Arch::Gfx950] {
        for (number, opcode) in opcodes(arch).into_iter().enumerate() {
            let variants = variants(arch, opcode, number).into_iter();
            cases.extend(variants.map(|(operands, mode)| opcode.case(operands, arch, mode)));
        }
    }
    cases.extend(with_chosen_types().map(|opcode| opcode.case(PLAIN, Arch::Gfx950, DEFAULT_MODE)));
    cases
}

/// gfx950's four `f8f6f4` instructions, which take the pairs of types in turn.
fn with_chosen_types() -> impl Iterator<Item = Opcode> {
    let names = Arch::Gfx950.opcodes().map(|(name, _)| name);
    let names: Vec<_> = names.filter(|name| name.ends_with("f8f6f4")).collect();
    (0..25).map(move |pair| {
        let name = names[pair % 4];
        let size = if name.contains("16x16") { 16 } else { 32 };
        Opcode {
            name,
            types: [CHOSEN[pair / 5], CHOSEN[pair % 5], "f32"],
            size,
            depth: 2048 / size,
            blocks: 1,
            sparse: false,
            scales: name
                .contains("scale")
                .then_some([pair / 4 % 4, pair / 3 % 4]),
        }
    })
}

#[test]
fn every_element_is_its_sum_of_products() {
    check_all(&cases());
}

#[test]
fn what_amd_leaves_undefined_fails_by_name() {
    let refused = |source: &'static str| {
        Case::once(source, move |machine| {
            let Exit::Unimplemented { mnemonic, .. } = machine.run() else {
                panic!("it ran");
            };
            assert_eq!(mnemonic, llvm::mnemonic(source));
        })
    };
    check_all(&[
        refused("v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, 0 cbsz:1"),
        refused("v_mfma_f32_4x4x1_16b_f32 v[0:3], v4, v5, 0 cbsz:1 abid:2"),
        refused("v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0 blgp:1"),
        refused("v_mfma_f64_4x4x4f64 v[0:1], v[4:5], v[6:7], 0 blgp:1").only_on(Arch::Gfx90a),
    ]);
}
