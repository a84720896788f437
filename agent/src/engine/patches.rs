//! Breakpoints, and the instructions that they replace.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use waveprobe_core::arch::Architecture;

use super::Engine;
use super::objects::Object;
use crate::code::CodeObject;
use crate::dbgapi::{Accessor, AddressSpaceId, ArchitectureId, CodeObjectId, WaveId};
use crate::own_memory;
use crate::{Breakpoint, BreakpointId};
use crate::{Error, Result};

/// The upper half of `s_nop N`, on every architecture.
const NOP: [u8; 2] = 0xbf80_u16.to_le_bytes();

/// One patched address.
///
/// It is remembered after its last breakpoint is cleared, because a wave may have trapped there
/// and not have been reported yet.
pub(super) struct Patch {
    object: CodeObjectId,
    pub(super) original: Vec<u8>,
    trap: Vec<u8>,
    /// Empty when the original instruction is back.
    users: Vec<BreakpointId>,
}

impl Patch {
    /// Whether going on after the trap is the same as running the original instruction.
    pub(super) fn replaces_nop(&self) -> bool {
        // Taking the trap outlasts any count of wait states.
        self.original.get(2..) == Some(&NOP)
    }
}

#[derive(Default)]
pub(super) struct Patches {
    breakpoints: BTreeMap<BreakpointId, (Arc<Breakpoint>, Option<Arc<str>>)>,
    by_address: HashMap<u64, Patch>,
    last_id: u64,
    /// What a breakpoint that was set may have missed.
    pub(super) doubts: BTreeSet<String>,
}

impl Patches {
    /// Whether there is no breakpoint, and no trace of one in the code that is loaded.
    pub(super) fn is_empty(&self) -> bool {
        self.breakpoints.is_empty() && self.by_address.is_empty()
    }

    /// The patch at `address`, whether or not it is still in the code.
    pub(super) fn known(&self, address: u64) -> Option<&Patch> {
        self.by_address.get(&address)
    }

    /// The patch at `address`, if it is in the code now.
    pub(super) fn inserted(&self, address: u64) -> Option<&Patch> {
        self.known(address).filter(|patch| !patch.users.is_empty())
    }

    /// The breakpoints for `wave` at `address`, oldest first, each with the location as the user
    /// gave it.
    pub(super) fn breakpoints_at(
        &self,
        address: u64,
        wave: WaveId,
    ) -> Vec<(BreakpointId, Arc<Breakpoint>, Option<Arc<str>>)> {
        let users = self
            .known(address)
            .into_iter()
            .flat_map(|patch| &patch.users);
        users
            .filter_map(|id| {
                self.breakpoints
                    .get(id)
                    .map(|it| (*id, it.0.clone(), it.1.clone()))
            })
            .filter(|it| it.1.only.is_none_or(|only| only.0 == wave))
            .collect()
    }

    pub(super) fn is_set(&self, id: BreakpointId) -> bool {
        self.breakpoints.contains_key(&id)
    }

    /// Makes every breakpoint that has been set hold its waves.
    pub(super) fn hold_all(&mut self) {
        for (breakpoint, _) in self.breakpoints.values_mut() {
            Arc::make_mut(breakpoint).holds = true;
        }
    }

    pub(super) fn forget_object(&mut self, object: CodeObjectId) {
        self.by_address.retain(|_, patch| patch.object != object);
    }
}

/// The ELF addresses of a breakpoint in one code object.
fn addresses(breakpoint: &Breakpoint, code: &CodeObject) -> Result<Vec<u64>> {
    match &breakpoint.location {
        Some(location) if breakpoint.skips_prologue => {
            let is_entry = |&at: &u64| {
                code.function_at(at).is_some_and(|it| it.address == at)
                    && code.site_at(at).is_none()
            };
            let moved = |at| code.body_after(at).filter(|_| is_entry(&at)).unwrap_or(at);
            Ok(code.resolve(location)?.into_iter().map(moved).collect())
        }
        Some(location) => code.resolve(location),
        None => Ok(code.sites().iter().map(|site| site.address).collect()),
    }
}

/// The machine number of a chip, among `supported`, that runs `generic` code. An older dbgapi
/// knows no generic target, but the trap is the same on all its chips.
fn chip_of(generic: &Architecture, supported: &[u32]) -> Option<u32> {
    let mut machines = supported.iter().copied();
    machines.find(|&machine| Architecture::of_machine(machine).is_some_and(|it| generic.covers(it)))
}

impl Engine {
    /// Sets a breakpoint in all code that matches, now and when more is loaded.
    pub(crate) fn set_breakpoint(&mut self, breakpoint: Breakpoint) -> Result<BreakpointId> {
        if !breakpoint.pending {
            self.check_breakpoint(&breakpoint)?;
        }
        self.patches.last_id += 1;
        let id = BreakpointId(self.patches.last_id);
        let label = breakpoint
            .location
            .as_ref()
            .map(|location| location.to_string().into());
        self.patches
            .breakpoints
            .insert(id, (Arc::new(breakpoint), label));
        let objects: Vec<_> = self
            .objects
            .iter()
            .map(|(id, object)| (id, object.clone()))
            .collect();
        let planted = objects
            .iter()
            .try_for_each(|(object_id, object)| self.plant(id, *object_id, object));
        if planted.is_err() {
            self.clear_breakpoint(id)?;
        }
        planted.map(|()| id)
    }

    /// Refuses a location that no loaded code has, and a condition that could never be evaluated.
    pub(crate) fn check_breakpoint(&mut self, breakpoint: &Breakpoint) -> Result<()> {
        let mut best = (false, false);
        let (mut places, mut refusal, mut found) = (Vec::new(), None, false);
        for code in self.objects.iter().filter_map(|(_, object)| object.code()) {
            match addresses(breakpoint, code) {
                Ok(addresses) => {
                    found = true;
                    places.push((Arc::clone(code), addresses));
                }
                // The refusal lists what the code has, so prefer the user's code to the runtime's,
                // and code with lines to a library without.
                Err(error) => {
                    let rank = (!code.is_the_runtimes(), code.has_lines());
                    if rank >= best {
                        (refusal, best) = (Some(error), rank);
                    }
                }
            }
        }
        if let (false, Some(location)) = (found, &breakpoint.location) {
            return Err(refusal.unwrap_or_else(|| {
                Error::input(format!("no code is loaded to find `{location}` in"))
            }));
        }
        breakpoint
            .condition
            .iter()
            .try_for_each(|condition| self.check_condition(condition, &places))
    }

    pub(super) fn plant_all_in(&mut self, object_id: CodeObjectId, object: &Object) -> Result<()> {
        let ids: Vec<_> = self.patches.breakpoints.keys().copied().collect();
        ids.into_iter()
            .try_for_each(|id| self.plant(id, object_id, object))
    }

    /// Whose trap goes into `code`. `None` if it is for a GPU that dbgapi cannot debug, where a
    /// trap would end the program.
    fn trap_architecture(&self, code: &CodeObject) -> Result<Option<ArchitectureId>> {
        let process = &self.process;
        if let Ok(own) = process.architecture(code.elf_machine()) {
            return Ok(Some(own));
        }
        let supported = self.topology.architectures().iter();
        let supported = supported.map(|&id| process.architecture_elf_amdgpu_machine(id));
        let supported = supported.collect::<Result<Vec<_>, _>>()?;
        let chip = code.architecture().and_then(|row| chip_of(row, &supported));
        Ok(chip.map(|chip| process.architecture(chip)).transpose()?)
    }

    fn plant(&mut self, id: BreakpointId, object_id: CodeObjectId, object: &Object) -> Result<()> {
        let Some(code) = object.code() else {
            return Ok(());
        };
        let breakpoint = &self.patches.breakpoints[&id].0;
        let addresses = match breakpoint.only {
            Some((_, address)) => {
                let at = self.objects.locate(address).map(|found| found.1);
                Vec::from_iter(at.filter(|at| object.bias.wrapping_add(*at) == address))
            }
            None => addresses(breakpoint, code).unwrap_or_default(),
        };
        let location = self.patches.breakpoints[&id].0.location.as_ref();
        if location.is_some_and(|it| it.is_nops()) {
            self.patches.doubts.extend(code.doubt_about_nops());
        }
        if addresses.is_empty() {
            return Ok(());
        }
        let Some(architecture) = self.trap_architecture(code)? else {
            return Ok(());
        };
        let trap = self.process.breakpoint_instruction(architecture)?;
        self.suspend_all()?;
        for at in addresses {
            let address = object.bias.wrapping_add(at);
            let original = code.read(at, trap.len() as u64).ok_or_else(|| {
                Error::input(format!("{at:#x} is outside the code of {}", object.uri))
            })?;
            // Recorded before it is written, so that it is restored whatever happens next.
            let fresh = || Patch {
                object: object_id,
                original: original.to_vec(),
                trap: trap.clone(),
                users: Vec::new(),
            };
            let patch = self.patches.by_address.entry(address).or_insert_with(fresh);
            patch.users.push(id);
            if patch.users.len() == 1 {
                self.write_code(address, &trap)?;
            }
        }
        Ok(())
    }

    pub(crate) fn clear_breakpoint(&mut self, id: BreakpointId) -> Result<()> {
        if self.patches.breakpoints.remove(&id).is_none() {
            return Err(Error::input("that breakpoint has been cleared already"));
        }
        self.restore(|patch| patch.users.retain(|user| *user != id))
    }

    pub(super) fn unpatch_all(&mut self) -> Result<()> {
        self.patches.breakpoints.clear();
        self.restore(|patch| patch.users.clear())
    }

    /// Lets `drop_users` edit each patch, and restores those left with no user. It goes on after
    /// a failure, and falls back on writing without dbgapi.
    fn restore(&mut self, drop_users: impl Fn(&mut Patch)) -> Result<()> {
        let mut freed = Vec::new();
        for (&address, patch) in self
            .patches
            .by_address
            .iter_mut()
            .filter(|(_, patch)| !patch.users.is_empty())
        {
            drop_users(patch);
            if patch.users.is_empty() {
                freed.push((address, patch.original.clone(), patch.trap.clone()));
            }
        }
        if freed.is_empty() {
            return Ok(());
        }
        let mut result = self.suspend_all().map(drop);
        for (address, original, trap) in freed {
            if self.broken.is_none() && self.write_code(address, &original).is_ok() {
                continue;
            }
            // After a failure we may have missed an unload, and the memory may be another's now.
            let mut found = vec![0; trap.len()];
            if own_memory::read(address, &mut found).is_ok() && found == trap {
                let written = own_memory::write(address, &original);
                result = result.and(written.map_err(|error| {
                    Error::failed(format!(
                        "cannot restore the instruction at {address:#x}: {error}"
                    ))
                }));
            }
        }
        result
    }

    /// The queues must be suspended: KFD flushes the instruction cache only around a context save.
    fn write_code(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let written =
            self.process
                .write_memory(Accessor::HOST, AddressSpaceId::GLOBAL, address, bytes)?;
        if written != bytes.len() as u64 {
            return Err(Error::failed(format!(
                "dbgapi wrote only {written} bytes of code at {address:#x}"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_code_that_dbgapi_does_not_know_only_the_generic_gets_a_trap() {
        let (gfx90a, gfx1100) = (0x3f, 0x41);
        let chip = |name, supported| chip_of(Architecture::named(name).unwrap(), supported);
        let both = [gfx90a, gfx1100];
        assert_eq!(chip("gfx11-generic", &both), Some(gfx1100));
        assert_eq!(chip("gfx11-generic", &both[..1]), None);
        assert_eq!(chip("gfx1201", &both), None);
    }
}
