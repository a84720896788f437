//! A made-up wave, on which the fuzzer and the tests run locations.

use super::location::{Lane, Location, Memory, Register, Storage};
use super::program::{Program, Tables, Width};
use super::{Inspected, Intrinsic, View};
use crate::Result;
use crate::code::{CodeObject, WaveState};
use crate::expr::Trouble;
use crate::model::value::Value;

/// Where the made-up frame starts, and how far the made-up code has been moved.
pub(super) const FRAME: u64 = 0x100;
pub(super) const BIAS: u64 = 0x7000_0000_0000;

/// One lane of a wave in which every dword and byte differs, unless `v0` is given.
pub(super) struct Made {
    pub lane: u32,
    pub v0: Option<u32>,
    pub pc: u64,
}

pub(super) fn word(register: Register, index: u32) -> u32 {
    let number = match register {
        Register::Scalar(number) => u32::from(number),
        Register::Vector(number) => 256 + u32::from(number),
        Register::Accumulator(number) => 512 + u32::from(number),
        Register::Exec => 768,
        Register::Vcc => 769,
    };
    (number << 8 | index & 255)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9)
}

pub(super) fn byte(memory: Memory, address: u64) -> u8 {
    (address ^ (memory as u64) << 40)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .to_le_bytes()[7]
}

/// The type at an offset has that many bits, and from 65 on it has a sign.
pub(super) struct Widths;

impl Tables for Widths {
    fn address(&self, index: usize) -> Option<u64> {
        Some(index as u64)
    }

    fn width(&self, offset: usize) -> Option<Width> {
        let offset = u32::try_from(offset)
            .ok()?
            .checked_sub(1)
            .filter(|&it| it < 128)?;
        Some(Width {
            bits: offset % 64 + 1,
            signed: offset >= 64,
        })
    }
}

impl Lane for Made {
    fn lane(&self) -> u32 {
        self.lane
    }

    fn lanes(&self) -> u32 {
        64
    }

    fn load_bias(&self) -> u64 {
        BIAS
    }

    fn word(&mut self, register: Register, index: u32) -> Result<u32, Trouble> {
        Ok(self
            .v0
            .filter(|_| register == Register::Vector(0))
            .unwrap_or(word(register, index)))
    }

    fn read(&mut self, memory: Memory, address: u64, bytes: &mut [u8]) -> Result<(), Trouble> {
        for (offset, to) in (0..).zip(bytes) {
            *to = byte(memory, address.wrapping_add(offset));
        }
        Ok(())
    }

    fn generic(&mut self, memory: Memory, address: u64) -> Result<u64, Trouble> {
        Ok(address | (memory as u64) << 48)
    }

    fn frame_base(&mut self) -> Result<Location, Trouble> {
        Ok(Storage::Memory(Memory::Private, FRAME).into())
    }
}

impl WaveState for Made {
    fn lanes(&self) -> u32 {
        64
    }

    fn pc(&self) -> u64 {
        self.pc
    }

    fn load_bias(&self) -> u64 {
        0
    }

    fn exec(&mut self) -> Result<u64> {
        Ok(1 << self.lane)
    }

    fn sgpr(&mut self, number: u32) -> Result<u32> {
        Ok(number)
    }

    fn vgpr(&mut self, number: u32, _: u32) -> Result<u32> {
        Ok(number)
    }

    fn agpr(&mut self, number: u32, _: u32) -> Result<u32> {
        Ok(number)
    }

    fn private(&mut self, _: u32, address: u32) -> Result<u32> {
        Ok(address)
    }
}

impl Inspected for Made {
    fn word(&mut self, register: Register, index: u32) -> Result<u32> {
        Ok(word(register, index))
    }

    fn set_register(&mut self, _: &str, _: u32, _: u64) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, memory: Memory, _: u32, address: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.fill(byte(memory, address));
        Ok(())
    }

    fn write(&mut self, _: Memory, _: u32, _: u64, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn generic(&mut self, _: Memory, _: u32, address: u64) -> Result<u64> {
        Ok(address)
    }

    fn kernel(&mut self) -> Option<u64> {
        Some(self.pc)
    }

    fn arguments(&mut self) -> Option<u64> {
        Some(BIAS)
    }

    fn recorded(&mut self, _: &str, _: u32) -> Option<Value> {
        None
    }

    fn intrinsic(&mut self, _: &str, _: u32) -> Option<Result<Intrinsic>> {
        None
    }
}

/// Runs `bytes` as a location, and reads from it. Returns whether they could be decoded.
pub fn location(bytes: &[u8]) -> bool {
    let Ok(program) = Program::decode(bytes, &Widths) else {
        return false;
    };
    for (lane, is_large) in [(0, false), (63, true)] {
        let mut lane = Made {
            lane,
            v0: None,
            pc: 0,
        };
        if let Ok(location) = program.locate(&mut lane, is_large) {
            for (bit, count) in [(0, 1), (0, 32), (29, 64), (2040, 64), (-8, 8)] {
                let _ = location.plus(bit).read(count, &mut lane);
            }
        }
    }
    true
}

/// Reads, follows and sets every variable at `pc`.
pub fn read_all(code: &CodeObject, pc: u64) {
    let mut wave = Made {
        lane: 5,
        v0: None,
        pc,
    };
    let Ok(mut view) = View::new(Some(code), &mut wave, &[pc, pc]) else {
        return;
    };
    if let Some(returns) = view.returns() {
        let _ = view.returned(&returns);
    }
    for variable in view.locals().unwrap_or_default().iter().take(32) {
        variable.to_string();
        let texts = ["", "*", "&"].map(|before| format!("{before}`{}`", variable.name));
        for expression in texts.iter().flat_map(|text| text.parse()) {
            let _ = view.evaluate(&expression);
            let _ = view.extent(&expression, 5);
            let _ = view.assign(&expression, &expression, 5);
        }
    }
}
