//! Looking for the cause of a fault in the waves that are stopped.
//!
//! What cannot be read gives no clue, and the verdict then claims less.

use std::sync::Arc;

use super::Engine;
use super::events::fault;
use crate::code::faults::{Addressing, RETURN_ADDRESS, Registers, STACK_POINTER};
use crate::code::{ArgKind, CodeObject, Kernel};
use crate::dbgapi::{DispatchId, WaveId};
use crate::model::dispatch::Mechanism;
use crate::model::fault::{Access, Clue, LaneAddress};
use crate::model::stop::{Place, Reason, Stop};
use crate::{Result, Space};

/// The device library's functions that a grid sync runs in, and HIP's that they are inlined into.
const SYNC_FUNCTIONS: [&str; 5] = [
    "__ockl_grid_",
    "__ockl_multi_grid_",
    "internal::grid::",
    "internal::multi_grid::",
    "grid_group::sync",
];

impl Engine {
    /// The cause of the first wave's fault.
    pub(crate) fn examine_fault(&mut self) -> Result<Option<Clue>> {
        // A wave that overflows its stack writes over that of another, which may fault first.
        let running = self.halt_all()?;
        let clue = self.first_clue();
        self.carry_all_on(&running)?;
        Ok(clue)
    }

    fn first_clue(&mut self) -> Option<Clue> {
        let (waves, mut faulted) = (Vec::from_iter(self.waves.keys().copied()), Vec::new());
        for &wave in &waves {
            if let Some((reason, _)) = self.process.wave_stop_reason(wave).ok().and_then(fault) {
                let pc = self.process.wave_pc(wave).ok()?;
                faulted.push((wave, self.capture(wave, pc, reason).ok()?));
            }
        }
        let (wave, stop) = faulted.into_iter().min_by_key(|it| (it.1.order(), it.0))?;
        let is_memory = matches!(stop.reason, Reason::MemoryViolation | Reason::AddressError);
        if !is_memory && stop.reason != Reason::IllegalInstruction {
            return None;
        }
        (self.overflow(&stop, &waves))
            .or_else(|| self.bad_call(wave, stop.pc.0))
            .or_else(|| self.plain_launch(wave, &stop).filter(|_| is_memory))
            .or_else(|| self.access(wave, &stop).filter(|_| is_memory))
    }

    /// The kernel of a dispatch, and its code.
    pub(super) fn kernel_of(&self, dispatch: DispatchId) -> Option<(&Arc<CodeObject>, &Kernel)> {
        let entry = self.process.dispatch_entry_address(dispatch).ok()?;
        let (code, at) = self.objects.locate(entry)?;
        Some((code, code.kernel_at(at)?))
    }

    fn scalar_pair(&mut self, wave: WaveId, first: u32) -> Option<u64> {
        let mut half = |number| self.read_register(wave, &format!("s{number}")).ok()?.pop();
        Some(u64::from(half(first)?) | u64::from(half(first + 1)?) << 32)
    }

    /// The 8 bytes at `offset` in the arguments of a wave's dispatch.
    fn argument(&self, wave: WaveId, offset: u32) -> Option<u64> {
        let dispatch = self.process.wave_dispatch(wave).ok()?;
        let start = self.process.dispatch_argument_address(dispatch).ok()?;
        let (address, mut bytes) = (start.wrapping_add(offset.into()), [0; 8]);
        let read = self.read_memory(wave, Space::Global, address, &mut bytes);
        read.ok().map(|()| u64::from_le_bytes(bytes))
    }

    fn overflow(&mut self, stop: &Stop, waves: &[WaveId]) -> Option<Clue> {
        let dispatch = DispatchId::from_number(stop.dispatch?);
        let (code, kernel) = self.kernel_of(dispatch)?;
        kernel.dynamic_stack.then_some(())?;
        let scale = code.stack_scale(stop.lanes as u64)?;
        let limit = self.process.dispatch_private_segment_size(dispatch).ok()?;
        let mut deep = Vec::new();
        for &wave in waves {
            let mut look = || {
                (self.process.wave_dispatch(wave).ok()? == dispatch).then_some(())?;
                let (code, at) = self.objects.locate(self.process.wave_pc(wave).ok()?)?;
                // A kernel's own code may use the register for anything.
                code.function_at(at)
                    .filter(|_| code.kernel_at(at).is_none())?;
                let (code, name) = (Arc::clone(code), format!("s{STACK_POINTER}"));
                let used = u64::from(self.read_register(wave, &name).ok()?.pop()?) / scale;
                let workgroup = self.process.wave_workgroup_coord(wave).ok()?;
                (used > limit).then_some((used, workgroup, code, at))
            };
            deep.extend(look());
        }
        let (used, _, code, at) = deep.iter().max_by_key(|it| it.0)?;
        let mut workgroups = Vec::from_iter(deep.iter().map(|it| it.1));
        workgroups.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
        workgroups.dedup();
        let recursion = code.recursion_at(*at);
        Some(Clue::Overflow {
            function: code.function_at(*at)?.name(),
            recursion: recursion.as_ref().map(|it| place(code, it.call).into()),
            frame: recursion.and_then(|it| Some(it.frame? / scale)),
            used: *used,
            limit,
            workgroups,
        })
    }

    /// The code and ELF address of the call that has taken a wave to `pc`, where no function is.
    pub(super) fn stray_call(
        &mut self,
        wave: WaveId,
        pc: u64,
    ) -> Option<(Arc<CodeObject>, u64, u64)> {
        /// Data may run for a few instructions before one is illegal.
        const RUN_ON: u64 = 4096;
        let here = self.objects.locate(pc);
        if here.is_some_and(|(code, at)| code.function_at(at).is_some())
            || self.objects().any(|object| object.code().is_none())
        {
            return None;
        }
        let back = self.scalar_pair(wave, RETURN_ADDRESS)?;
        let (code, at) = self.objects.locate(back)?;
        let (code, (call, register)) = (Arc::clone(code), code.indirect_call_before(at)?);
        // The call may have put its return address where the pointer was.
        let target = match register {
            RETURN_ADDRESS => pc,
            _ => self.scalar_pair(wave, register)?,
        };
        // A pc has 48 bits, and no lowest two.
        let went = pc.wrapping_sub(target & !3) & ((1 << 48) - 1);
        (went < RUN_ON).then_some((code, call, target))
    }

    fn bad_call(&mut self, wave: WaveId, pc: u64) -> Option<Clue> {
        let (code, call, target) = self.stray_call(wave, pc)?;
        Some(Clue::Call {
            target,
            function: code.function_at(call)?.name(),
            at: place(&code, call),
        })
    }

    fn plain_launch(&self, wave: WaveId, stop: &Stop) -> Option<Clue> {
        let (code, kernel) = self.kernel_of(DispatchId::from_number(stop.dispatch?))?;
        let uses_gws = code.syncs_grid(kernel) == Some(Mechanism::Gws);
        // Only a cooperative launch has this record. A kernel that never reads it may not ask for it.
        let record = kernel.hidden_arg("multigrid_sync_arg");
        let record = record.and_then(|argument| self.argument(wave, argument.offset));
        let is_library = |name: &str| SYNC_FUNCTIONS.iter().any(|it| name.contains(it));
        let is_plain = match stop.place {
            Place::Gws | Place::GwsWait if stop.reason == Reason::AddressError => {
                record.is_none_or(|record| record == 0)
            }
            Place::Gws | Place::GwsWait | Place::GridPoll | Place::InGridSync => record == Some(0),
            _ => record == Some(0) && stop.frames.iter().any(|it| is_library(&it.function)),
        };
        is_plain.then(|| Clue::PlainLaunch {
            kernel: kernel.name.as_str().into(),
            uses_gws,
        })
    }

    fn access(&mut self, wave: WaveId, stop: &Stop) -> Option<Clue> {
        let (code, at) = self.objects.locate(stop.pc.0)?;
        let before = code.instruction_before(at)?;
        let text = self.disassemble(code, before, stop.pc.0 - (at - before))?;
        let operands = Addressing::parse(&text)?;
        let base = self.operand(wave, operands.base, operands.result)?;
        let index = self.operand(wave, operands.index, operands.result)?;
        let is_vector = operands.index.is_some_and(|it| it.kind == 'v');
        let mut lanes = Vec::new();
        for lane in 0..if is_vector { stop.lanes } else { 1 } {
            let is_active = !is_vector || stop.exec.0 >> lane & 1 == 1;
            let Some((base, index)) = base[0].zip(*index.get(lane)?).filter(|_| is_active) else {
                continue;
            };
            let address = base
                .wrapping_add(index)
                .wrapping_add_signed(operands.offset);
            let reads = |space| self.read_memory(wave, space, address, &mut [0]).is_ok();
            let (is_readable, number) = (reads(Space::Global), lane.try_into().ok()?);
            // A flat address may also be one of LDS or private memory.
            if is_readable || !text.starts_with("flat_") || !reads(Space::Generic { lane: number })
            {
                lanes.push(LaneAddress {
                    lane: is_vector.then_some(lane),
                    address,
                    is_readable,
                });
            }
        }
        Some(Clue::Access(Access {
            verb: operands.verb,
            base: operands.base.and(base[0]),
            lanes,
            arguments: self.pointers(wave, stop).unwrap_or_default(),
        }))
    }

    /// Each lane's value, or one for all. It is unknown where the access may have overwritten it
    /// with the zeros that a failed load gives.
    fn operand(
        &mut self,
        wave: WaveId,
        registers: Option<Registers>,
        result: Option<Registers>,
    ) -> Option<Vec<Option<u64>>> {
        let Some(Registers { kind, first, count }) = registers else {
            return Some(vec![Some(0)]);
        };
        let mut values = Vec::new();
        for half in 0..count.min(2) {
            let words = self
                .read_register(wave, &format!("{kind}{}", first + half))
                .ok()?;
            let is_result = result.is_some_and(|it| it.contains(kind, first + half));
            values.resize(words.len(), Some(0));
            for (value, word) in values.iter_mut().zip(words) {
                let known = value.filter(|_| word != 0 || !is_result);
                *value = known.map(|low| low | u64::from(word) << (32 * half));
            }
        }
        Some(values)
    }

    fn pointers(&self, wave: WaveId, stop: &Stop) -> Option<Vec<(String, u64)>> {
        let (_, kernel) = self.kernel_of(DispatchId::from_number(stop.dispatch?))?;
        let all = kernel.explicit_args().enumerate();
        let buffers = all.filter(|(_, argument)| argument.kind == ArgKind::GlobalBuffer);
        let named = buffers.filter_map(|(position, argument)| {
            let name = match &argument.name {
                Some(name) => format!("{name} (argument {position})"),
                None => format!("argument {position}"),
            };
            Some((name, self.argument(wave, argument.offset)?))
        });
        Some(named.collect())
    }
}

/// The user's line, or else the offset in the function.
fn place(code: &CodeObject, address: u64) -> String {
    match code.user_source_at(address) {
        Some(line) => line.to_string(),
        None => {
            let start = code.function_at(address).map_or(0, |it| it.address);
            format!("+{:#x}", address - start)
        }
    }
}
