//! Registers by name. Which exist, and how wide they are, is always dbgapi's answer.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Engine;
use crate::dbgapi::{Process, RegisterId, WaveId};
use crate::model::stop::Register;
use crate::model::value::Value;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub(super) struct Slot {
    id: RegisterId,
    bytes: usize,
}

impl Slot {
    pub(super) fn size(self) -> usize {
        self.bytes
    }

    /// Adds the register's bytes to `bytes`.
    pub(super) fn append(self, process: &Process, wave: WaveId, bytes: &mut Vec<u8>) -> Result<()> {
        let start = bytes.len();
        bytes.resize(start + self.bytes, 0);
        Ok(process.read_register(wave, self.id, 0, &mut bytes[start..])?)
    }

    /// The register's words: one for each lane of a vector.
    pub(super) fn words(self, process: &Process, wave: WaveId) -> Result<Vec<u32>> {
        let mut words = vec![0_u32; self.bytes.div_ceil(4)];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        process.read_register(wave, self.id, 0, &mut bytes[..self.bytes])?;
        Ok(words)
    }

    pub(super) fn write(
        self,
        process: &Process,
        wave: WaveId,
        offset: u64,
        bytes: &[u8],
    ) -> Result<()> {
        Ok(process.write_register(wave, self.id, offset, bytes)?)
    }

    pub(super) fn read(self, process: &Process, wave: WaveId) -> Result<Register> {
        if self.bytes > 8 {
            return self.words(process, wave).map(Register::Vector);
        }
        let mut bytes = [0; 8];
        process.read_register(wave, self.id, 0, &mut bytes[..self.bytes])?;
        let bits = u64::from_le_bytes(bytes);
        let narrow = u32::try_from(bits).ok().filter(|_| self.bytes <= 4);
        Ok(Register::Scalar(
            narrow.map_or(Value::Address(bits), Value::U32),
        ))
    }
}

/// The registers that a wave was given, in dbgapi's order.
pub(super) type Layout = IndexMap<Arc<str>, Slot, FxBuildHasher>;

/// The name and size of every register that has been asked about.
#[derive(Default)]
pub(super) struct Catalogue(HashMap<RegisterId, (Arc<str>, Slot)>);

impl Catalogue {
    fn describe(&mut self, process: &Process, id: RegisterId) -> Result<(Arc<str>, Slot)> {
        if let Some(known) = self.0.get(&id) {
            return Ok(known.clone());
        }
        let described = (
            process.register_name(id)?.into(),
            Slot {
                id,
                bytes: process.register_size(id)?,
            },
        );
        Ok(self.0.entry(id).or_insert(described).clone())
    }

    /// Asks for the wave's own list, because reading a register that it lacks gives `s0` or `v0`.
    pub(super) fn layout(&mut self, process: &Process, wave: WaveId) -> Result<Rc<Layout>> {
        let ids = process.wave_registers(wave)?;
        ids.into_iter()
            .map(|id| self.describe(process, id))
            .collect::<Result<_>>()
            .map(Rc::new)
    }
}

impl Engine {
    pub(super) fn learn_registers(&mut self) -> Result<()> {
        if self.caches.register_names.is_empty() {
            for &architecture in self.topology.architectures() {
                for id in self.process.registers(architecture)? {
                    let (name, _) = self.caches.registers.describe(&self.process, id)?;
                    self.caches.register_names.insert(name);
                }
            }
        }
        Ok(())
    }

    /// [`is_register`](Self::is_register), once they have been [learnt](Self::learn_registers). A `$` may come first.
    pub(super) fn knows_register(&self, name: &str) -> bool {
        self.caches
            .register_names
            .contains(name.strip_prefix('$').unwrap_or(name))
    }

    /// Whether some GPU here has a register of this name.
    pub(super) fn is_register(&mut self, name: &str) -> Result<bool> {
        self.learn_registers()?;
        Ok(self.caches.register_names.contains(name))
    }

    pub(super) fn check_register(&mut self, name: &str) -> Result<()> {
        if !self.is_register(name)? {
            return Err(Error::input(format!(
                "this GPU has no register `{name}`; names are like s4, v0, a0, exec, vcc, m0, pc and status"
            )));
        }
        Ok(())
    }

    fn slot(&mut self, wave: WaveId, name: &str) -> Result<Slot> {
        match self.layout_of(wave)?.get(name) {
            Some(slot) => Ok(*slot),
            None => {
                self.check_register(name)?;
                Err(Error::input(format!("the wave was not given `{name}`")))
            }
        }
    }

    pub(crate) fn read_register(&mut self, wave: WaveId, name: &str) -> Result<Vec<u32>> {
        self.slot(wave, name)?.words(&self.process, wave)
    }

    pub(crate) fn write_register(&mut self, wave: WaveId, name: &str, words: &[u32]) -> Result<()> {
        let (slot, bytes) = (self.slot(wave, name)?, bytemuck::cast_slice::<_, u8>(words));
        if bytes.len() != slot.bytes {
            let (has, given) = (slot.bytes / 4, words.len());
            return Err(Error::input(format!(
                "`{name}` has {has} words, but {given} were given"
            )));
        }
        Ok(self.process.write_register(wave, slot.id, 0, bytes)?)
    }
}
