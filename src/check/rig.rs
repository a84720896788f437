//! A plain debugger on the case's own thread.
//!
//! Unlike the agent it forgives nothing, and every event is the case's. Its only calls of its own
//! ask where a wave is, for the report of a failure.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::context::Context;
use super::judge::{Outcome, expect_eq, fail, require};
use crate::dbgapi::record::Value;
use crate::dbgapi::{
    Accessor, AddressSpaceId, CallResult, CodeObjectId, Event, EventKind, Exceptions, Process,
    RegisterId, ResumeMode, RuntimeState, StopReasons, WaveId, journal, transcript,
};
use crate::launch::Module;

/// dbgapi, attached. Only [`detach`](Self::detach) detaches: after a failure, that might hang.
pub(super) struct Rig {
    process: ManuallyDrop<Rc<Process>>,
    patience: Duration,
    names: RefCell<HashMap<WaveId, HashMap<String, RegisterId>>>,
}

thread_local! {
    /// The process of the newest rig.
    static NEWEST: RefCell<Weak<Process>> = const { RefCell::new(Weak::new()) };
    /// The wave that was last told to step, and its pc before that.
    static STEPPED: Cell<Option<(WaveId, u64)>> = const { Cell::new(None) };
}

/// How many calls back a wave still counts as the one in question.
const LATELY: usize = 6;

/// The wave that the last calls were about, where it is, and what it last stepped over.
pub(super) fn wave_in_question() -> Option<String> {
    let process = NEWEST.with_borrow(Weak::upgrade)?;
    let wave = transcript::read(|calls, _| {
        let mut values =
            (calls.iter().rev().take(LATELY)).flat_map(|it| it.arguments().chain(it.results()));
        values.find_map(|value| match value {
            Value::Handle("wave", number @ 1..) => Some(WaveId::from_number(*number)),
            _ => None,
        })
    })?;
    journal::muted(|| {
        let architecture = process.wave_architecture(wave).ok()?;
        let at = |pc: u64| {
            let mut code = [0; 16];
            let count = crate::rocm::own_memory::read_some(pc, &mut code).unwrap_or(0);
            match process.disassemble(architecture, pc, &code[..count]) {
                Ok(it) => format!(
                    "`{}` at {pc:#x}",
                    it.text.split(" #").next().unwrap_or_default().trim()
                ),
                Err(_) => format!("{pc:#x}"),
            }
        };
        let mut parts = vec![format!("{wave:?}")];
        let group = process.wave_workgroup_coord(wave).ok();
        let place = group.zip(process.wave_wave_number_in_workgroup(wave).ok());
        parts.extend(
            place.map(|([x, y, z], number)| format!("workgroup {x},{y},{z} wave {number}")),
        );
        parts.extend(
            process
                .wave_pc(wave)
                .ok()
                .map(|pc| format!("now before {}", at(pc))),
        );
        let stepped = STEPPED.get().filter(|it| it.0 == wave);
        parts.extend(stepped.map(|(_, pc)| format!("after stepping {}", at(pc))));
        Some(parts.join(", "))
    })
}

impl Deref for Rig {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Rig {
    /// Attaches to a runtime that has started, and takes its event.
    #[track_caller]
    pub(super) fn attach(context: &Context) -> Outcome<Self> {
        let rig = Self::attach_only(context)?;
        let loaded = EventKind::Runtime(RuntimeState::LOADED_SUCCESS);
        require("the event after attaching", rig.next()?, loaded)?;
        Ok(rig)
    }

    #[track_caller]
    pub(super) fn attach_only(context: &Context) -> Outcome<Self> {
        Ok(Self::around(
            context,
            Process::attach_with(context.library()?)?,
        ))
    }

    pub(super) fn around(context: &Context, process: Process) -> Self {
        let process = Rc::new(process);
        NEWEST.set(Rc::downgrade(&process));
        STEPPED.take();
        Self {
            process: ManuallyDrop::new(process),
            patience: context.patience,
            names: RefCell::default(),
        }
    }

    #[track_caller]
    pub(super) fn detach(self) -> Outcome {
        Ok(self.abandon()?)
    }

    /// Detaches and finalises, and makes no finding if that fails.
    pub(super) fn abandon(self) -> CallResult {
        let process = Rc::into_inner(ManuallyDrop::into_inner(self.process));
        process.map_or(Ok(()), Process::detach)
    }

    /// Waits for an event, and leaves it unprocessed. It must be announced by the notifier.
    #[track_caller]
    pub(super) fn fetch(&self) -> Outcome<Event> {
        let (notifier, start) = (self.notifier()?, Instant::now());
        loop {
            while rustix::io::read(notifier, &mut [0; 512]).is_ok_and(|count| count > 0) {}
            if let Some(event) = self.next_event()? {
                return Ok(event);
            }
            let left = self.patience.saturating_sub(start.elapsed());
            let mut fds = [PollFd::new(&notifier, PollFlags::IN)];
            if left.is_zero() || poll(&mut fds, Timespec::try_from(left).ok().as_ref()) == Ok(0) {
                let observed = format_args!("none in {:?}", self.patience);
                return Err(fail("the next event", "an event", observed));
            }
        }
    }

    /// Waits for an event, and processes it.
    #[track_caller]
    pub(super) fn next(&self) -> Outcome<EventKind> {
        let event = self.fetch()?;
        let kind = event.kind();
        self.event_processed(event)?;
        Ok(kind)
    }

    /// Expects no event to be pending.
    #[track_caller]
    pub(super) fn expect_quiet(&self) -> Outcome {
        let pending = self.next_event()?.map(|event| event.kind());
        expect_eq("a further event", pending, None);
        Ok(())
    }

    /// Waits for any wave's stop.
    #[track_caller]
    pub(super) fn next_stop(&self) -> Outcome<WaveId> {
        match self.next()? {
            EventKind::WaveStop(wave) => Ok(wave),
            other => Err(fail(
                "the next event",
                "WaveStop",
                format_args!("{other:?}"),
            )),
        }
    }

    /// Waits for `wave` to stop for exactly `reasons`.
    #[track_caller]
    pub(super) fn await_stop(&self, wave: WaveId, reasons: StopReasons) -> Outcome {
        require("the wave that stops", self.next_stop()?, wave)?;
        require("the stop's reason", self.wave_stop_reason(wave)?, reasons)
    }

    /// Waits for `count` waves to reach a breakpoint, and returns them in the order of their
    /// work-items.
    #[track_caller]
    pub(super) fn trapped(&self, count: u32) -> Outcome<Vec<WaveId>> {
        let mut waves = Vec::new();
        for _ in 0..count {
            let wave = self.next_stop()?;
            require(
                "the stop's reason",
                self.wave_stop_reason(wave)?,
                StopReasons::BREAKPOINT,
            )?;
            let [x, y, z] = self.wave_workgroup_coord(wave)?;
            waves.push(([z, y, x, self.wave_wave_number_in_workgroup(wave)?], wave));
        }
        waves.sort_unstable();
        Ok(waves.into_iter().map(|(_, wave)| wave).collect())
    }

    /// Stops a running wave.
    #[track_caller]
    pub(super) fn halt(&self, wave: WaveId) -> Outcome {
        self.stop(wave)?;
        self.await_stop(wave, StopReasons::NONE)
    }

    #[track_caller]
    pub(super) fn run(&self, waves: &[WaveId]) -> Outcome {
        STEPPED.take();
        for &wave in waves {
            self.resume(wave, ResumeMode::NORMAL, Exceptions::NONE)?;
        }
        Ok(())
    }

    #[track_caller]
    pub(super) fn start_step(&self, wave: WaveId) -> Outcome {
        STEPPED.set(
            journal::muted(|| self.wave_pc(wave))
                .ok()
                .map(|pc| (wave, pc)),
        );
        Ok(self.resume(wave, ResumeMode::SINGLE_STEP, Exceptions::NONE)?)
    }

    #[track_caller]
    pub(super) fn step(&self, wave: WaveId) -> Outcome {
        self.start_step(wave)?;
        self.await_stop(wave, StopReasons::SINGLE_STEP)
    }

    /// Steps a wave whose pc is on a breakpoint that hides `saved`.
    #[track_caller]
    pub(super) fn step_displaced(&self, wave: WaveId, saved: &[u8]) -> Outcome {
        let step = self.start_displaced_step(wave, saved)?;
        self.step(wave)?;
        Ok(self.complete_displaced_step(wave, step)?)
    }

    #[track_caller]
    pub(super) fn register(&self, wave: WaveId, name: &str) -> Outcome<RegisterId> {
        let mut names = self.names.borrow_mut();
        let names = names.entry(wave).or_default();
        if names.is_empty() {
            for register in self.wave_registers(wave)? {
                names.insert(self.register_name(register)?, register);
            }
        }
        match names.get(name) {
            Some(register) => Ok(*register),
            None => Err(fail("the wave's registers", name, "no such register")),
        }
    }

    /// A whole register: a word for each lane of a vector.
    #[track_caller]
    pub(super) fn read(&self, wave: WaveId, name: &str) -> Outcome<Vec<u32>> {
        let register = self.register(wave, name)?;
        let mut words = vec![0_u32; self.register_size(register)? / 4];
        self.read_register(wave, register, 0, bytemuck::cast_slice_mut(&mut words))?;
        Ok(words)
    }

    #[track_caller]
    pub(super) fn scalar(&self, wave: WaveId, name: &str) -> Outcome<u64> {
        let words = self.read(wave, name)?.into_iter().take(2).rev();
        Ok(words.fold(0, |high, word| high << 32 | u64::from(word)))
    }

    #[track_caller]
    pub(super) fn write(&self, wave: WaveId, name: &str, words: &[u32]) -> Outcome {
        let register = self.register(wave, name)?;
        Ok(self.write_register(wave, register, 0, bytemuck::cast_slice(words))?)
    }

    /// Writes as much of `value` as the register has room for.
    #[track_caller]
    pub(super) fn set(&self, wave: WaveId, name: &str, value: u64) -> Outcome {
        let register = self.register(wave, name)?;
        let size = self.register_size(register)?.min(8);
        Ok(self.write_register(wave, register, 0, &value.to_le_bytes()[..size])?)
    }

    /// Writes one byte of a register.
    #[track_caller]
    pub(super) fn set_byte(&self, wave: WaveId, name: &str, index: u64, byte: u8) -> Outcome {
        Ok(self.write_register(wave, self.register(wave, name)?, index, &[byte])?)
    }

    /// The SGPR with this number and the next one.
    #[track_caller]
    pub(super) fn pair(&self, wave: WaveId, low: u32) -> Outcome<u64> {
        let [low, high] = [low, low + 1].map(|n| self.scalar(wave, &format!("s{n}")));
        Ok(high? << 32 | low?)
    }

    #[track_caller]
    pub(super) fn set_pair(&self, wave: WaveId, low: u32, value: u64) -> Outcome {
        self.set(wave, &format!("s{low}"), value)?;
        self.set(wave, &format!("s{}", low + 1), value >> 32)
    }

    /// Steps in place, or as if the instruction were under a breakpoint.
    #[track_caller]
    pub(super) fn step_either(&self, wave: WaveId, displaced: bool) -> Outcome {
        if !displaced {
            return self.step(wave);
        }
        let saved = self.load(
            Accessor::HOST,
            AddressSpaceId::GLOBAL,
            self.wave_pc(wave)?,
            1,
        )?;
        self.step_displaced(wave, &saved[0].to_le_bytes())
    }

    #[track_caller]
    pub(super) fn set_pc(&self, wave: WaveId, pc: u64) -> Outcome {
        let register = self.architecture_pc_register(self.wave_architecture(wave)?)?;
        Ok(self.write_register(wave, register, 0, &pc.to_le_bytes())?)
    }

    /// Moves a wave that has hit a breakpoint back onto it, and returns its address.
    #[track_caller]
    pub(super) fn rewind(&self, wave: WaveId) -> Outcome<u64> {
        let adjust = self.breakpoint_pc_adjust(self.wave_architecture(wave)?)?;
        let address = self.wave_pc(wave)?.wrapping_sub(adjust);
        self.set_pc(wave, address)?;
        Ok(address)
    }

    /// The address space that `wave`'s architecture calls `name`.
    pub(super) fn space(&self, wave: WaveId, name: &str) -> Outcome<AddressSpaceId> {
        for space in self.address_spaces(self.wave_architecture(wave)?)? {
            if self.address_space_name(space)? == name {
                return Ok(space);
            }
        }
        Err(fail("the address spaces", name, "no such space"))
    }

    #[track_caller]
    pub(super) fn load(
        &self,
        by: Accessor,
        space: AddressSpaceId,
        address: u64,
        count: u32,
    ) -> Outcome<Vec<u32>> {
        let mut words = vec![0_u32; count as usize];
        let read = self.read_memory(by, space, address, bytemuck::cast_slice_mut(&mut words))?;
        require("the bytes read", read, 4 * u64::from(count))?;
        Ok(words)
    }

    #[track_caller]
    pub(super) fn store(
        &self,
        by: Accessor,
        space: AddressSpaceId,
        address: u64,
        bytes: &[u8],
    ) -> Outcome {
        let written = self.write_memory(by, space, address, bytes)?;
        require("the bytes written", written, bytes.len() as u64)
    }

    /// Writes a breakpoint into `module`'s code, and returns the bytes that it hides.
    #[track_caller]
    pub(super) fn plant(&self, module: &Module, address: u64) -> Outcome<Vec<u8>> {
        let trap = self.breakpoint_instruction(self.architecture(module.code().elf_machine())?)?;
        let mut saved = vec![0; trap.len()];
        self.read_memory(Accessor::HOST, AddressSpaceId::GLOBAL, address, &mut saved)?;
        self.patch(address, &trap)?;
        Ok(saved)
    }

    #[track_caller]
    pub(super) fn patch(&self, address: u64, code: &[u8]) -> Outcome {
        self.store(Accessor::HOST, AddressSpaceId::GLOBAL, address, code)
    }

    /// dbgapi's entry for `module`, found by the URI that LLVM's AMDGPU guide prescribes.
    #[track_caller]
    pub(super) fn code_object(&self, module: &Module) -> Outcome<CodeObjectId> {
        let image = module.image();
        let (pid, size) = (std::process::id(), image.end - image.start);
        let uri = format!("memory://{pid}#offset={:#x}&size={size}", image.start);
        let mut listed = Vec::new();
        for object in self.code_objects()? {
            listed.push(self.code_object_uri(object)?);
            if listed.last() == Some(&uri) {
                return Ok(object);
            }
        }
        Err(fail("the code objects", uri, listed.join(", ")))
    }

    /// The loaded address of a site.
    pub(super) fn site(&self, module: &Module, name: &str) -> Outcome<u64> {
        let address = module.code().resolve(&name.parse()?)?[0];
        Ok(self.code_object_load_address(self.code_object(module)?)? + address)
    }
}
