//! What the code says about an address: its name, line, frames and place in a barrier.

use std::rc::Rc;
use std::sync::Arc;

use super::Engine;
use super::registers::Layout;
use crate::Space;
use crate::code::{self, At, CodeObject, Role, WaveState};
use crate::dbgapi::WaveId;
use crate::model::stop::{Frame, Place};
use crate::{Error, Result};

/// More bytes than any instruction has.
const LONGEST_INSTRUCTION: u64 = 32;

/// Everything about a stop that depends only on its pc.
pub(super) struct Spot {
    pub(super) location: Arc<str>,
    pub(super) instruction: Option<Arc<str>>,
    pub(super) place: Place,
    /// The inlined frames here.
    pub(super) trace: Trace,
    /// Whether this is a kernel's own code, which has no caller.
    pub(super) outermost: bool,
    /// The code object, and the ELF address in it.
    pub(super) code: Option<(Arc<CodeObject>, u64)>,
}

#[derive(Clone)]
pub(super) struct Trace {
    pub(super) frames: Arc<[Frame]>,
    pub(super) source: Option<Arc<str>>,
    pub(super) incomplete: Option<String>,
    pub(super) calls: Arc<[u64]>,
}

impl Trace {
    /// The frames of a chain of calls, given by ELF address, innermost first.
    fn of(code: &CodeObject, addresses: &[u64], incomplete: Option<String>) -> Self {
        let inlined: Vec<_> = addresses
            .iter()
            .flat_map(|&address| code.frames_at(address))
            .collect();
        let mut lines = inlined.iter().filter_map(|frame| frame.source.as_ref());
        let source = lines
            .find(|line| !line.is_library())
            .map(|line| line.to_string().into());
        let frame = |frame: code::InlineFrame| {
            Frame::new(frame.function, frame.source.map(|line| line.to_string()))
        };
        Self {
            frames: inlined.into_iter().map(frame).collect(),
            source,
            incomplete,
            calls: addresses.into(),
        }
    }
}

fn place(place: code::Place) -> Place {
    match place {
        code::Place::Outside => Place::Outside,
        code::Place::Gws(At::Instruction) => Place::Gws,
        code::Place::Gws(At::WaitAfter) => Place::GwsWait,
        code::Place::AtomicPoll | code::Place::MultiGridPoll => Place::GridPoll,
        code::Place::WorkgroupBarrier(Role::Plain, _) => Place::WorkgroupBarrier,
        code::Place::WorkgroupBarrier(Role::GridEntry | Role::GridExit, _) => {
            Place::GridWorkgroupBarrier
        }
        code::Place::Gws(At::WaitBefore) | code::Place::InGridSync => Place::InGridSync,
        code::Place::Unknown => Place::Unknown,
    }
}

impl Engine {
    pub(super) fn spot(&mut self, pc: u64) -> Rc<Spot> {
        if let Some(spot) = self.caches.spots.get(&pc) {
            return Rc::clone(spot);
        }
        let spot = match self.objects.locate(pc) {
            Some((code, at)) => Spot {
                location: match (code.site_at(at), code.function_at(at)) {
                    (Some(site), _) => site.name.as_str().into(),
                    (_, Some(function)) => {
                        format!("{}+{:#x}", function.name(), at - function.address).into()
                    }
                    (None, None) => format!("{pc:#x}").into(),
                },
                instruction: self.disassemble(code, at, pc),
                place: place(code.place_of(at)),
                trace: Trace::of(code, &[at], None),
                outermost: code.kernel_at(at).is_some(),
                code: Some((Arc::clone(code), at)),
            },
            None => Spot {
                location: format!("{pc:#x}").into(),
                instruction: None,
                place: Place::Unknown,
                trace: Trace {
                    frames: Arc::new([]),
                    source: None,
                    incomplete: Some("the pc is in no code object that can be read".into()),
                    calls: Arc::new([]),
                },
                outermost: true,
                code: None,
            },
        };
        Rc::clone(self.caches.spots.entry(pc).or_insert(Rc::new(spot)))
    }

    /// Disassembles from the file's bytes, which have no breakpoints in them.
    pub(crate) fn disassemble(&self, code: &CodeObject, at: u64, pc: u64) -> Option<Arc<str>> {
        let bytes = (1..=LONGEST_INSTRUCTION / 4)
            .rev()
            .find_map(|words| code.read(at, words * 4))?;
        let architecture = self.process.architecture(code.elf_machine()).ok()?;
        Some(
            self.process
                .disassemble(architecture, pc, bytes)
                .ok()?
                .text
                .trim()
                .into(),
        )
    }

    /// The whole backtrace of a stopped wave. If it is `past` the access or trap that stopped it, the
    /// innermost frame is that of the instruction before, as a caller's is.
    pub(super) fn trace(
        &mut self,
        wave: WaveId,
        spot: &Spot,
        layout: &Layout,
        state: (u64, usize, u64),
        past: bool,
    ) -> Trace {
        if let Some((code, call, _)) = past.then(|| self.stray_call(wave, state.0)).flatten() {
            return Trace {
                calls: Arc::new([]),
                ..Trace::of(
                    &code,
                    &[call],
                    Some("this is the call that led nowhere".into()),
                )
            };
        }
        let (Some((code, at)), false) = (&spot.code, spot.outermost && !past) else {
            return spot.trace.clone();
        };
        let (pc, lanes, exec) = state;
        let mut backtrace = code.unwind(&mut Unwinding {
            engine: self,
            wave,
            layout,
            pc,
            bias: pc - at,
            lanes,
            exec,
        });
        if past
            && code
                .function_at(*at)
                .is_some_and(|function| function.address < *at)
        {
            backtrace.frames[0] -= 1;
        }
        let key = (pc, backtrace.frames, backtrace.incomplete);
        let trace = self.caches.traces.entry(key);
        trace
            .or_insert_with_key(|(_, calls, incomplete)| Trace::of(code, calls, incomplete.clone()))
            .clone()
    }
}

/// A stopped wave, as the unwinder reads it.
struct Unwinding<'a> {
    engine: &'a Engine,
    wave: WaveId,
    layout: &'a Layout,
    pc: u64,
    bias: u64,
    lanes: usize,
    exec: u64,
}

impl Unwinding<'_> {
    fn word(&self, kind: char, number: u32, index: u32) -> Result<u32> {
        let name = format!("{kind}{number}");
        let words = self
            .layout
            .get(name.as_str())
            .map(|slot| slot.words(&self.engine.process, self.wave));
        let word = words
            .transpose()?
            .and_then(|words| words.get(index as usize).copied());
        word.ok_or_else(|| Error::failed(format!("the wave lacks {name}")))
    }
}

impl WaveState for Unwinding<'_> {
    fn lanes(&self) -> u32 {
        self.lanes.try_into().unwrap_or(u32::MAX)
    }

    fn pc(&self) -> u64 {
        self.pc
    }

    fn load_bias(&self) -> u64 {
        self.bias
    }

    fn exec(&mut self) -> Result<u64> {
        Ok(self.exec)
    }

    fn sgpr(&mut self, number: u32) -> Result<u32> {
        self.word('s', number, 0)
    }

    fn vgpr(&mut self, number: u32, lane: u32) -> Result<u32> {
        self.word('v', number, lane)
    }

    fn agpr(&mut self, number: u32, lane: u32) -> Result<u32> {
        self.word('a', number, lane)
    }

    fn private(&mut self, lane: u32, address: u32) -> Result<u32> {
        let mut bytes = [0; 4];
        self.engine.read_memory(
            self.wave,
            Space::Private { lane },
            address.into(),
            &mut bytes,
        )?;
        Ok(u32::from_le_bytes(bytes))
    }
}
