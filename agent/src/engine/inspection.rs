//! A stopped wave, as its variables are read from it.
//!
//! Every lane asks for much the same registers and memory, so each is fetched once for all.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Engine;
use super::registers::{Layout, Slot};
use crate::code::WaveState;
use crate::code::variables::{Inspected, Intrinsic, Memory, Register};
use crate::dbgapi::{Accessor, AddressSpaceId, DispatchId, WaveId};
use crate::model::dispatch::{Dispatch, work_items};
use crate::model::stop::{self, Stop};
use crate::model::value::Value;
use crate::{Error, Result, Space};

/// How much global memory or LDS is fetched at once.
const LINE: u64 = 256;

pub(super) struct Inspection<'a> {
    engine: &'a Engine,
    wave: WaveId,
    stop: &'a Stop,
    layout: Rc<Layout>,
    dispatch: Option<Arc<Dispatch>>,
    bias: u64,
    registers: FxHashMap<Register, Vec<u32>>,
    named: FxHashMap<String, stop::Register>,
    /// By address. They are short where the memory ends.
    lines: FxHashMap<(Memory, u64), Vec<u8>>,
    /// What the high half of a generic address selects.
    apertures: FxHashMap<u64, Memory>,
    /// Of the inactive lanes too.
    items: Option<Arc<[Option<[u16; 3]>]>>,
    arguments: Option<u64>,
}

impl Engine {
    /// By DWARF's numbers, from LLVM's AMDGPU guide.
    fn space_of(&self, wave: WaveId, memory: Memory) -> Result<AddressSpaceId> {
        let number = match memory {
            Memory::Global => 0,
            Memory::Generic => 1,
            Memory::Local => 3,
            Memory::Private => 5,
            Memory::PrivateWave => 6,
        };
        let architecture = self.process.wave_architecture(wave)?;
        Ok(self.process.dwarf_address_space(architecture, number)?)
    }

    /// The same byte's address in other memory.
    pub(super) fn convert(
        &self,
        wave: WaveId,
        lane: u32,
        from: (Memory, u64),
        to: Memory,
    ) -> Result<u64> {
        let (space, to) = (self.space_of(wave, from.0)?, self.space_of(wave, to)?);
        Ok(self
            .process
            .convert_address(Accessor::lane(wave, lane), space, from.1, to)?
            .0)
    }

    /// The memory that a generic address is in.
    pub(super) fn aperture(&self, wave: WaveId, address: u64) -> Memory {
        // The null pointer converts to anything.
        let is_in = |memory: &Memory| {
            address >> 32 != 0
                && self
                    .convert(wave, 0, (Memory::Generic, address), *memory)
                    .is_ok()
        };
        [Memory::Local, Memory::Private]
            .into_iter()
            .find(is_in)
            .unwrap_or(Memory::Global)
    }
}

fn unknown(what: &str) -> Error {
    Error::input(format!(
        "{what} is not known of a wave that started before the probe attached"
    ))
}

impl<'a> Inspection<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        (wave, stop): (WaveId, &'a Stop),
        layout: Rc<Layout>,
        bias: u64,
    ) -> Self {
        Self {
            dispatch: engine.caches.dispatches_of([stop].into_iter()).pop(),
            engine,
            wave,
            stop,
            layout,
            bias,
            registers: FxHashMap::default(),
            named: FxHashMap::default(),
            lines: FxHashMap::default(),
            apertures: FxHashMap::default(),
            items: None,
            arguments: None,
        }
    }

    fn slot(&self, name: &str) -> Result<Slot> {
        let slot = self.layout.get(name).copied();
        slot.ok_or_else(|| Error::input(format!("the wave was not given `{name}`")))
    }

    /// The space and address that one of global, local and private memory has the byte at.
    fn resolve(&mut self, memory: Memory, lane: u32, address: u64) -> (Space, u64) {
        let low = address & u64::from(u32::MAX);
        match memory {
            Memory::Global => (Space::Global, address),
            Memory::Local => (Space::Local, low),
            Memory::Private => (Space::Private { lane }, low),
            Memory::PrivateWave => {
                let (dword, lanes) = (low / 4, u64::from(self.lanes()));
                let lane = u32::try_from(dword % lanes).unwrap_or_default();
                (Space::Private { lane }, dword / lanes * 4 + low % 4)
            }
            Memory::Generic => {
                let (engine, wave) = (self.engine, self.wave);
                let memory = *self
                    .apertures
                    .entry(address >> 32)
                    .or_insert_with(|| engine.aperture(wave, address));
                self.resolve(memory, lane, address)
            }
        }
    }

    /// What the line with that byte has from there on: at least one byte, unless there is none to read.
    fn cached(&mut self, space: Space, address: u64) -> &[u8] {
        let row = u64::from(self.lanes()) * 4;
        let (memory, start, size, skip, most) = match space {
            Space::Private { lane } => {
                let within = address % 4;
                (
                    Memory::PrivateWave,
                    address / 4 * row,
                    row,
                    u64::from(lane) * 4 + within,
                    4 - within,
                )
            }
            Space::Local => (
                Memory::Local,
                address / LINE * LINE,
                LINE,
                address % LINE,
                LINE,
            ),
            _ => (
                Memory::Global,
                address / LINE * LINE,
                LINE,
                address % LINE,
                LINE,
            ),
        };
        let (engine, wave) = (self.engine, self.wave);
        let narrow = |number: u64| usize::try_from(number).unwrap_or_default();
        let line = self.lines.entry((memory, start)).or_insert_with(|| {
            let mut line = vec![0; narrow(size)];
            let read = engine.space_of(wave, memory).ok().and_then(|space| {
                engine
                    .process
                    .read_memory(Accessor::wave(wave), space, start, &mut line)
                    .ok()
            });
            line.truncate(narrow(read.unwrap_or(0)));
            line
        });
        let rest = line.get(narrow(skip)..).unwrap_or_default();
        &rest[..rest.len().min(narrow(most))]
    }

    fn block(&self) -> Option<[u32; 3]> {
        Some(self.dispatch.as_ref()?.block_of(self.stop.workgroup?))
    }

    fn item(&mut self, lane: u32) -> Option<[u32; 3]> {
        if self.items.is_none() {
            self.items = Some(work_items(
                self.block()?,
                self.stop.wave?,
                self.stop.lanes,
                u64::MAX,
            ));
        }
        Some((*self.items.as_ref()?.get(lane as usize)?)?.map(u32::from))
    }

    fn register(&mut self, name: &str, lane: u32) -> Option<Result<Value>> {
        if !self.named.contains_key(name) {
            match self
                .engine
                .register_at(self.wave, &self.layout, self.stop, name)
                .transpose()?
            {
                Ok(register) => self.named.insert(name.to_owned(), register),
                Err(error) => return Some(Err(error)),
            };
        }
        Some(Ok(match self.named.get(name)? {
            stop::Register::Vector(lanes) => Value::U32(*lanes.get(lane as usize)?),
            stop::Register::Scalar(value) => *value,
        }))
    }

    fn dispatch_id(&self) -> Option<DispatchId> {
        self.stop.dispatch.map(DispatchId::from_number)
    }
}

impl WaveState for Inspection<'_> {
    fn lanes(&self) -> u32 {
        self.stop.lanes.try_into().unwrap_or(u32::MAX)
    }

    fn pc(&self) -> u64 {
        self.stop.pc.0
    }

    fn load_bias(&self) -> u64 {
        self.bias
    }

    fn exec(&mut self) -> Result<u64> {
        Ok(self.stop.exec.0)
    }

    fn sgpr(&mut self, number: u32) -> Result<u32> {
        self.word(Register::Scalar(number.to_le_bytes()[0]), 0)
    }

    fn vgpr(&mut self, number: u32, lane: u32) -> Result<u32> {
        self.word(Register::Vector(number.to_le_bytes()[0]), lane)
    }

    fn agpr(&mut self, number: u32, lane: u32) -> Result<u32> {
        self.word(Register::Accumulator(number.to_le_bytes()[0]), lane)
    }

    fn private(&mut self, lane: u32, address: u32) -> Result<u32> {
        let mut bytes = [0; 4];
        self.read(Memory::Private, lane, address.into(), &mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }
}

impl Inspected for Inspection<'_> {
    fn word(&mut self, register: Register, index: u32) -> Result<u32> {
        if !self.registers.contains_key(&register) {
            let words = self
                .slot(&register.name())?
                .words(&self.engine.process, self.wave)?;
            self.registers.insert(register, words);
        }
        let word = self.registers[&register].get(index as usize).copied();
        word.ok_or_else(|| Error::input(format!("`{}` has no word {index}", register.name())))
    }

    fn set_register(&mut self, name: &str, lane: u32, bits: u64) -> Result<()> {
        let slot = self.slot(name)?;
        self.registers.clear();
        self.named.clear();
        let (offset, size) = match slot.size() {
            size @ ..=8 => (0, size),
            _ => (u64::from(lane) * 4, 4),
        };
        slot.write(
            &self.engine.process,
            self.wave,
            offset,
            &bits.to_le_bytes()[..size],
        )
    }

    fn read(&mut self, memory: Memory, lane: u32, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (space, address) = self.resolve(memory, lane, address);
        let mut done = 0;
        while done < bytes.len() {
            let cached = self.cached(space, address.wrapping_add(done as u64));
            let count = cached.len().min(bytes.len() - done);
            if count == 0 {
                // This says exactly what is wrong.
                return self.engine.read_memory(self.wave, space, address, bytes);
            }
            bytes[done..done + count].copy_from_slice(&cached[..count]);
            done += count;
        }
        Ok(())
    }

    fn write(&mut self, memory: Memory, lane: u32, address: u64, bytes: &[u8]) -> Result<()> {
        let (space, address) = self.resolve(memory, lane, address);
        self.lines.clear();
        self.engine.write_memory(self.wave, space, address, bytes)
    }

    fn generic(&mut self, memory: Memory, lane: u32, address: u64) -> Result<u64> {
        let from = match self.resolve(memory, lane, address) {
            (Space::Local, address) => (Memory::Local, address),
            (Space::Private { .. }, address) => (Memory::Private, address),
            _ => return Ok(address),
        };
        self.engine.convert(self.wave, lane, from, Memory::Generic)
    }

    fn kernel(&mut self) -> Option<u64> {
        let entry = self
            .engine
            .process
            .dispatch_entry_address(self.dispatch_id()?);
        Some(entry.ok()?.wrapping_sub(self.bias))
    }

    fn arguments(&mut self) -> Option<u64> {
        let ask = || {
            self.engine
                .process
                .dispatch_argument_address(self.dispatch_id()?)
                .ok()
        };
        self.arguments = self.arguments.or_else(ask);
        self.arguments
    }

    fn recorded(&mut self, name: &str, lane: u32) -> Option<Value> {
        *self.stop.values.get(name)?.get(lane as usize)?
    }

    fn intrinsic(&mut self, name: &str, lane: u32) -> Option<Result<Intrinsic>> {
        let number = |number: Option<u32>| number.map(|it| Intrinsic::Value(Value::U32(it)));
        let known = match name {
            "threadIdx" | "item" => self.item(lane).map(Intrinsic::Triple),
            "blockIdx" | "wg" => self.stop.workgroup.map(Intrinsic::Triple),
            "blockDim" => self.block().map(Intrinsic::Triple),
            "gridDim" => self.dispatch.as_ref().map(|it| Intrinsic::Triple(it.grid)),
            "warpSize" => number(Some(self.lanes())),
            "gpu" => number(self.stop.gpu.try_into().ok()),
            "wave" => number(self.stop.wave),
            "lane" => number(Some(lane)),
            _ => return Some(self.register(name, lane)?.map(Intrinsic::Value)),
        };
        Some(known.ok_or_else(|| unknown(name)))
    }
}
