//! A wave that the probe holds.

use std::fmt;
use std::ops::Deref;

use crate::Result;
use crate::code::variables::{Returns, View};
use crate::dbgapi::{WatchKind, WatchpointId, WaveId};
use crate::engine::Standpoint;
use crate::link::Link;
use crate::model::stop::Stop;
use crate::model::variable::Variable;

/// An address space, as a wave sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Space {
    /// The process's memory.
    Global,
    /// The workgroup's LDS.
    Local,
    /// One lane's stack.
    Private {
        /// Whose stack.
        lane: u32,
    },
    /// Any of the other three, as a flat pointer selects it.
    Generic {
        /// Whose stack, should the pointer select one.
        lane: u32,
    },
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global => f.write_str("global memory"),
            Self::Local => f.write_str("LDS"),
            Self::Private { lane } => write!(f, "the private memory of lane {lane}"),
            Self::Generic { lane } => write!(f, "generic memory for lane {lane}"),
        }
    }
}

/// How far a step goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StepSize {
    /// One instruction.
    Instruction,
    /// To the next line of the user's own code, through library calls such as `grid.sync()`. It
    /// ends early at a breakpoint.
    Line,
}

/// A wave that stays stopped, with its queue running, for as long as this exists.
///
/// It dereferences to the [`Stop`] that was read when it stopped. Resuming consumes it, so a
/// running wave cannot be read. Dropping it resumes the wave too, but without waiting for that.
pub struct StoppedWave {
    stop: Stop,
    hold: Hold,
}

/// Resumes the wave when dropped, unless it has been given up.
struct Hold {
    id: WaveId,
    link: Link,
    armed: bool,
}

impl Drop for Hold {
    fn drop(&mut self) {
        if self.armed {
            self.link.release_soon(self.id);
        }
    }
}

impl StoppedWave {
    #[doc(hidden)]
    pub fn new(link: &Link, id: WaveId, stop: Stop) -> Self {
        Self {
            stop,
            hold: Hold {
                id,
                link: link.clone(),
                armed: true,
            },
        }
    }

    /// dbgapi's handle, which stays the same from one stop to the next.
    pub fn id(&self) -> WaveId {
        self.hold.id
    }

    /// A register as it is now, in 32-bit words: one for each lane of a vector, whatever `exec`
    /// says, and low word first for a 64-bit scalar.
    pub fn read_register(&self, name: &str) -> Result<Vec<u32>> {
        self.hold.link.read_register(self.id(), name.into())
    }

    /// Overwrites a whole register, laid out as [`read_register`](Self::read_register) gives it.
    pub fn write_register(&self, name: &str, words: &[u32]) -> Result<()> {
        (self.hold.link).write_register(self.id(), name.into(), words.into())
    }

    /// Fills `bytes` from memory.
    pub fn read_memory(&self, space: Space, address: u64, bytes: &mut [u8]) -> Result<()> {
        let read = (self.hold.link).read_memory(self.id(), (space, address), bytes.len())?;
        bytes.copy_from_slice(&read);
        Ok(())
    }

    /// Writes memory.
    ///
    /// # Damage
    ///
    /// Global memory is the whole of this process's, as `/proc/self/mem` gives it: Rust's own heap,
    /// stacks and code too, whatever their protection. Like a write to that file, this is outside
    /// what the compiler can check. Write only where a kernel could, such as inside a buffer; an
    /// address anywhere else can corrupt the process. LDS and private memory are bounded.
    pub fn write_memory(&self, space: Space, address: u64, bytes: &[u8]) -> Result<()> {
        (self.hold.link).write_memory(self.id(), (space, address), bytes.into())
    }

    /// Runs `job` on the variables of a frame, in one batch.
    fn view<T: Send + 'static>(
        &self,
        frame: usize,
        job: impl FnOnce(View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        (self.hold.link).view(Standpoint::of(self.id(), &self.stop), frame, job)
    }

    /// A C expression in every active lane, such as `tid`, `p->next[i]` or `blockIdx.x * 2`.
    ///
    /// `frame` is an index into [`frames`](Stop::frames). A name is looked for there, then among the
    /// device variables, built-ins and registers, and then in the callers.
    pub fn evaluate(&self, expression: &str, frame: usize) -> Result<Variable> {
        let expression = expression.parse()?;
        self.view(frame, move |mut view| view.evaluate(&expression))
    }

    /// The arguments of a frame, and then its locals that are in scope.
    pub fn locals(&self, frame: usize) -> Result<Vec<Variable>> {
        self.view(frame, |mut view| view.locals())
    }

    /// Sets a variable, a member, an element or a register to the value of an expression, in one lane.
    ///
    /// Optimised code may hold other copies of a variable, which stay as they are. Through a wrong
    /// pointer this does the same damage as [`write_memory`](Self::write_memory).
    pub fn assign(&self, target: &str, value: &str, frame: usize, lane: usize) -> Result<()> {
        let (target, value) = (target.parse()?, value.parse()?);
        self.view(frame, move |mut view| view.assign(&target, &value, lane))
    }

    /// What the frame's function returns; `None` for nothing, and for an inlined function.
    #[doc(hidden)]
    pub fn returns(&self, frame: usize) -> Result<Option<Returns>> {
        self.view(frame, |view| Ok(view.returns()))
    }

    /// The result of the function that the wave has just returned from.
    #[doc(hidden)]
    pub fn returned(&self, returns: &Returns) -> Result<Variable> {
        let returns = returns.clone();
        self.view(0, move |mut view| view.returned(&returns))
    }

    /// Watches what an expression names in `lane`. Private memory is watched in all lanes of this
    /// wave, for as long as its frame lasts.
    #[doc(hidden)]
    pub fn watch_expression(
        &self,
        expression: &str,
        frame: usize,
        lane: usize,
        kind: WatchKind,
    ) -> Result<WatchpointId> {
        let at = Standpoint::of(self.id(), &self.stop);
        (self.hold.link).watch_in_frame(at, expression.parse()?, (frame, lane), kind)
    }

    /// Resumes this wave alone. [`Probe::resume`](crate::Probe::resume) does many at the same cost.
    ///
    /// A wave that has faulted passes its exception to the runtime, which ends the process.
    pub fn resume(self) -> Result<()> {
        let (id, link) = self.give_up();
        link.release(vec![id])
    }

    /// Starts a step, and returns at once. The wave is held again when it ends, which inside a
    /// barrier is not before the other waves arrive.
    pub fn start_step(self, size: StepSize) -> Result<()> {
        self.hold.link.step(self.id(), size)?;
        self.give_up();
        Ok(())
    }

    /// Leaves a faulted wave halted for good, so that the runtime does not end the process. Its
    /// kernel never finishes. Any other wave is resumed when the probe detaches.
    pub fn abandon(self) {
        if self.stop.reason.is_fault() {
            // If the thread has gone, so has the choice.
            let _ = self.hold.link.abandon(self.id());
        }
        self.give_up();
    }

    /// For a step that ends at a breakpoint, and a breakpoint that only serves to end a step.
    pub(crate) fn because(mut self, reason: crate::Reason) -> Self {
        self.stop.reason = reason;
        self
    }

    /// Takes what has been read of the wave since, but keeps why it stopped.
    pub(crate) fn update(&mut self, now: Stop) {
        let stop = &mut self.stop;
        if now.pc != stop.pc {
            (stop.pc, stop.location, stop.instruction) = (now.pc, now.location, now.instruction);
            (stop.source, stop.frames, stop.calls) = (now.source, now.frames, now.calls);
        }
        (stop.exec, stop.work_items) = (now.exec, now.work_items);
        (stop.values, stop.registers, stop.lds) = (now.values, now.registers, now.lds);
    }

    /// Takes over the duty to resume the wave.
    #[doc(hidden)]
    pub fn give_up(mut self) -> (WaveId, Link) {
        self.hold.armed = false;
        (self.hold.id, self.hold.link.clone())
    }
}

impl Deref for StoppedWave {
    type Target = Stop;

    fn deref(&self) -> &Stop {
        &self.stop
    }
}

impl fmt::Debug for StoppedWave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stop {
            workgroup,
            wave,
            location,
            reason,
            ..
        } = &self.stop;
        write!(
            f,
            "{:?} (workgroup {workgroup:?}, wave {wave:?}) at {location}: {reason}",
            self.id()
        )
    }
}
