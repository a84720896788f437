//! A wave that walks through `llvm-objdump`'s text, and shares no code with the decoder.
//!
//! It carries out calls, moves, spills and lane masks. Every other instruction writes noise to its
//! destination, and conditions are noise too, so each seed takes another path.

use std::collections::HashMap;

use super::{Fixture, Line, Noise};
use crate::code::WaveState;
use crate::{Error, Result};

const VCC: usize = 106;
const EXEC: usize = 126;
const LOAD_BIAS: u64 = 0x7f12_3456_0000;

pub(super) struct Wave<'a> {
    fixture: &'a Fixture,
    lanes: usize,
    pub pc: u64,
    /// The calls under way, outermost first.
    pub calls: Vec<u64>,
    pub scalars: [u32; 128],
    /// By file (`v`, `a`, or `p` for private memory) and number.
    vectors: HashMap<(char, u32), [u32; 64]>,
    carry: bool,
    noise: Noise,
    ended: bool,
    pub private_readable: bool,
}

/// The file, first number and count of a register operand.
fn register(word: &str) -> Option<(char, usize, usize)> {
    let (first, last) = match word {
        "vcc" => return Some(('s', VCC, 2)),
        "vcc_lo" | "vcc_hi" => return Some(('s', VCC + usize::from(word == "vcc_hi"), 1)),
        "exec" => return Some(('s', EXEC, 2)),
        "exec_lo" | "exec_hi" => return Some(('s', EXEC + usize::from(word == "exec_hi"), 1)),
        _ => word[1..]
            .trim_matches(['[', ']'])
            .split_once(':')
            .unwrap_or((&word[1..], &word[1..])),
    };
    let (file, first): (char, usize) = (
        word.chars().next().filter(|file| "sva".contains(*file))?,
        first.parse().ok()?,
    );
    Some((file, first, last.parse::<usize>().ok()? + 1 - first))
}

fn vector(word: &str) -> Option<(char, u32)> {
    register(word)
        .filter(|found| found.0 != 's')
        .map(|(file, first, _)| (file, first.try_into().unwrap()))
}

#[allow(clippy::cast_possible_truncation)]
impl<'a> Wave<'a> {
    pub(super) fn start(fixture: &'a Fixture, kernel: &str, seed: u64) -> Self {
        let kernel = fixture.object.find_kernel(kernel).unwrap();
        let mut noise = Noise(seed);
        let mut scalars = [0; 128].map(|_: u32| noise.next());
        // Some lanes are off, since what a callee saves depends on that.
        scalars[EXEC] |= 0x100;
        let lanes = kernel.wavefront_size as usize;
        Self {
            fixture,
            lanes,
            pc: kernel.entry,
            calls: Vec::new(),
            scalars,
            vectors: HashMap::new(),
            carry: false,
            noise,
            ended: false,
            private_readable: true,
        }
    }

    fn mask(&self, first: usize) -> u64 {
        (u64::from(self.scalars[first]) | u64::from(self.scalars[first + 1]) << 32)
            & (u64::MAX >> (64 - self.lanes))
    }

    fn random(&mut self) -> u64 {
        u64::from(self.noise.next()) << 32 | u64::from(self.noise.next())
    }

    fn get(&mut self, word: &str) -> u64 {
        match (register(word), word.strip_prefix("0x")) {
            (Some(('s', first, count)), _) => self.scalars[first..first + count.min(2)]
                .iter()
                .rev()
                .fold(0, |all, &half| all << 32 | u64::from(half)),
            (_, Some(hex)) => u64::from_str_radix(hex, 16).unwrap(),
            _ => word
                .parse::<i64>()
                .map_or_else(|_| self.random(), i64::cast_unsigned),
        }
    }

    /// Into a vector register, writes noise.
    fn set(&mut self, word: &str, value: u64) {
        let Some((file, first, count)) = register(word) else {
            return;
        };
        for index in 0..count {
            if file == 's' {
                self.scalars[first + index] = value.rotate_right(32 * index as u32) as u32;
            } else {
                let noise = [self.noise.next(); 64];
                self.write((file, (first + index) as u32), noise);
            }
        }
    }

    fn read(&self, place: (char, u32)) -> [u32; 64] {
        self.vectors
            .get(&place)
            .copied()
            .unwrap_or([0xdead_beef; 64])
    }

    fn write(&mut self, place: (char, u32), values: [u32; 64]) {
        let (mut all, exec) = (self.read(place), self.mask(EXEC));
        (0..64)
            .filter(|lane| exec >> lane & 1 == 1)
            .for_each(|lane| all[lane] = values[lane]);
        self.vectors.insert(place, all);
    }

    /// The address of a stack access that has no vector part.
    fn stack_slot(&mut self, line: &Line) -> Option<u32> {
        let operands: Vec<&String> = line
            .words
            .iter()
            .filter(|word| !word.contains(':') || word.contains('['))
            .collect();
        let offset = line
            .words
            .iter()
            .find_map(|word| word.strip_prefix("offset:"))
            .map_or(0, |offset| offset.parse().unwrap());
        let base = match operands[..] {
            [_, off, _, base, ..] if line.mnemonic.starts_with("buffer_") && off == "off" => {
                self.get(base) as u32 / self.lanes as u32
            }
            [a, b, base, ..]
                if line.mnemonic.starts_with("scratch_") && (a == "off" || b == "off") =>
            {
                if base == "off" {
                    0
                } else {
                    self.get(base) as u32
                }
            }
            _ => return None,
        };
        Some(base.wrapping_add_signed(offset))
    }

    fn logic(name: &str, a: u64, b: u64) -> Option<u64> {
        Some(match name {
            "and" => a & b,
            "or" => a | b,
            "xor" => a ^ b,
            "andn2" | "and_not1" => a & !b,
            "orn2" | "or_not1" => a | !b,
            _ => return None,
        })
    }

    /// Runs one instruction and returns it, until the wave ends or traps.
    pub(super) fn step(&mut self) -> Option<&'a Line> {
        if self.ended {
            return None;
        }
        let line = &self.fixture.lines[self.fixture.index_of(self.pc)];
        let name = line
            .mnemonic
            .trim_end_matches("_e32")
            .trim_end_matches("_e64");
        let word = |index: usize| line.words.get(index).map_or("?", String::as_str);
        self.pc += line.length;
        if let Some(condition) = name.strip_prefix("s_cbranch_") {
            let taken = match condition {
                "execz" | "execnz" => (self.mask(EXEC) == 0) == (condition == "execz"),
                "vccz" | "vccnz" => (self.mask(VCC) == 0) == (condition == "vccz"),
                _ => self.noise.next().is_multiple_of(2),
            };
            if taken {
                self.pc = line.branch_target();
            }
            return Some(line);
        }
        match name {
            "s_endpgm" | "s_trap" => (self.ended, self.pc) = (true, line.address),
            "s_branch" => self.pc = line.branch_target(),
            "s_getpc_b64" => self.set(word(0), self.pc + LOAD_BIAS),
            "s_swappc_b64" => {
                let target = self.get(word(1));
                self.set(word(0), self.pc + LOAD_BIAS);
                self.calls.push(line.address);
                self.pc = target - LOAD_BIAS;
            }
            "s_setpc_b64" => {
                self.pc = self.get(word(0)) - LOAD_BIAS;
                self.calls.pop_if(|call| *call + 4 == self.pc);
            }
            _ if name.starts_with("s_") => self.scalar(name, [0, 1, 2].map(word)),
            _ => self.vector(line, name, [0, 1, 2].map(word)),
        }
        Some(line)
    }

    fn scalar(&mut self, name: &str, [dst, a, b]: [&str; 3]) {
        let (x, y) = (self.get(a), self.get(b));
        let stem = name[2..].trim_end_matches("_b32").trim_end_matches("_b64");
        let result = match stem {
            _ if ["cmp", "bitcmp", "wait", "setreg"]
                .iter()
                .any(|start| stem.starts_with(start)) =>
            {
                return;
            }
            "mov" => x,
            "not" => !x,
            "cselect" => [x, y][self.noise.next() as usize % 2],
            "movk_i32" | "sext_i32_i16" => i64::from(x as i16).cast_unsigned(),
            "addk_i32" | "addk_co_i32" => self.get(dst).wrapping_add_signed((x as i16).into()),
            "sub_i32" | "sub_u32" | "sub_co_i32" => x.wrapping_sub(y),
            "add_i32" | "add_u32" | "add_co_i32" | "add_co_u32" | "addc_u32" | "add_co_ci_u32" => {
                let carried = self.carry && matches!(stem, "addc_u32" | "add_co_ci_u32");
                let sum = u64::from(x as u32) + u64::from(y as u32) + u64::from(carried);
                self.carry = sum >> 32 != 0;
                sum
            }
            _ => match stem.strip_suffix("_saveexec") {
                Some(logic) => {
                    let old = self.mask(EXEC);
                    self.set(
                        if self.lanes == 64 { "exec" } else { "exec_lo" },
                        Self::logic(logic, x, old).unwrap(),
                    );
                    old
                }
                None => Self::logic(stem, x, y).unwrap_or_else(|| self.random()),
            },
        };
        self.set(dst, result);
    }

    fn vector(&mut self, line: &Line, name: &str, [dst, a, b]: [&str; 3]) {
        let noise = self.random();
        if name.starts_with("v_cmp") {
            // Often the same in all lanes, as a loop's condition is.
            let result = [0, u64::MAX, noise][self.noise.next() as usize % 3] & self.mask(EXEC);
            return self.set(
                if name.starts_with("v_cmpx") {
                    "exec_lo"
                } else {
                    dst
                },
                result,
            );
        }
        match (name, self.stack_slot(line)) {
            ("v_readlane_b32", _) => {
                let value = self.read(vector(a).unwrap())[self.get(b) as usize % self.lanes];
                self.set(dst, value.into());
            }
            ("v_writelane_b32", _) => {
                let mut all = self.read(vector(dst).unwrap());
                all[self.get(b) as usize % self.lanes] = self.get(a) as u32;
                self.vectors.insert(vector(dst).unwrap(), all);
            }
            (
                "v_mov_b32" | "v_accvgpr_read_b32" | "v_accvgpr_write_b32" | "v_accvgpr_mov_b32",
                _,
            ) if vector(a).is_some() => {
                self.write(vector(dst).unwrap(), self.read(vector(a).unwrap()));
            }
            (_, Some(slot)) if name.contains("_store_") => {
                let (file, first, count) = register(if dst == "off" { a } else { dst }).unwrap();
                for index in 0..count as u32 {
                    self.write(
                        ('p', slot.wrapping_add(4 * index)),
                        self.read((file, first as u32 + index)),
                    );
                }
            }
            (_, Some(slot)) => {
                let (file, first, count) = register(dst).unwrap();
                for index in 0..count as u32 {
                    self.write(
                        (file, first as u32 + index),
                        self.read(('p', slot.wrapping_add(4 * index))),
                    );
                }
            }
            _ if name.contains("_store")
                || name.contains("_write") && name.starts_with("ds_")
                || name == "ds_gws_barrier" => {}
            // Only with a cache bit does an atomic return the old value.
            _ if name.contains("_atomic_")
                && !line
                    .words
                    .iter()
                    .any(|word| matches!(word.as_str(), "glc" | "sc0" | "th:TH_ATOMIC_RETURN")) => {
            }
            _ => {
                self.set(dst, noise);
                if name.contains("_co_") || name.starts_with("v_mad_u64") {
                    self.set(a, noise);
                }
                if let Some(index) = line.words.iter().position(|word| word == "::") {
                    self.set(&line.words[index + 2], noise);
                }
            }
        }
    }
}

impl WaveState for Wave<'_> {
    fn lanes(&self) -> u32 {
        self.lanes.try_into().unwrap()
    }

    fn pc(&self) -> u64 {
        self.pc.wrapping_add(LOAD_BIAS)
    }

    fn load_bias(&self) -> u64 {
        LOAD_BIAS
    }

    fn exec(&mut self) -> Result<u64> {
        Ok(self.mask(EXEC))
    }

    fn sgpr(&mut self, number: u32) -> Result<u32> {
        Ok(self.scalars[number as usize])
    }

    fn vgpr(&mut self, number: u32, lane: u32) -> Result<u32> {
        Ok(self.read(('v', number))[lane as usize])
    }

    fn agpr(&mut self, number: u32, lane: u32) -> Result<u32> {
        Ok(self.read(('a', number))[lane as usize])
    }

    fn private(&mut self, lane: u32, address: u32) -> Result<u32> {
        match self.private_readable {
            true => Ok(self.read(('p', address))[lane as usize]),
            false => Err(Error::failed("it is not mapped")),
        }
    }
}
