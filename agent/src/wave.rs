//! A wave that the probe holds.

use std::fmt;
use std::ops::Deref;

use super::engine::{Engine, Goal};
use super::thread::Link;
use crate::Result;
use crate::dbgapi::WaveId;
use crate::model::stop::Stop;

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
            self.link.release(self.id);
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
        let name = name.to_owned();
        self.with(move |engine, wave| engine.read_register(wave, &name))
    }

    /// Overwrites a whole register, laid out as [`read_register`](Self::read_register) gives it.
    pub fn write_register(&self, name: &str, words: &[u32]) -> Result<()> {
        let (name, words) = (name.to_owned(), words.to_vec());
        self.with(move |engine, wave| engine.write_register(wave, &name, &words))
    }

    /// Fills `bytes` from memory.
    pub fn read_memory(&self, space: Space, address: u64, bytes: &mut [u8]) -> Result<()> {
        let mut read = vec![0; bytes.len()];
        let read = self.with(move |engine, wave| {
            engine
                .read_memory(wave, space, address, &mut read)
                .map(|()| read)
        })?;
        bytes.copy_from_slice(&read);
        Ok(())
    }

    /// Writes memory. Global memory is this process's own, so a wrong address can damage it.
    pub fn write_memory(&self, space: Space, address: u64, bytes: &[u8]) -> Result<()> {
        let bytes = bytes.to_vec();
        self.with(move |engine, wave| engine.write_memory(wave, space, address, &bytes))
    }

    /// Resumes this wave alone. [`Probe::resume`](crate::Probe::resume) does many at the same cost.
    ///
    /// A wave that has faulted passes its exception to the runtime, which ends the process.
    pub fn resume(self) -> Result<()> {
        let (id, link) = self.give_up();
        link.call(move |engine| engine.release(vec![id]))
    }

    /// Starts a step, and returns at once. The wave is held again when it ends, which inside a
    /// barrier is not before the other waves arrive.
    pub fn start_step(self, size: StepSize) -> Result<()> {
        self.with(move |engine, wave| {
            let goal = match size {
                StepSize::Instruction => Goal::Instruction,
                StepSize::Line => engine.next_line(wave)?,
            };
            engine.resume(wave, goal)
        })?;
        self.give_up();
        Ok(())
    }

    /// Leaves a faulted wave halted for good, so that the runtime does not end the process. Its
    /// kernel never finishes. Any other wave is resumed when the probe detaches.
    pub fn abandon(self) {
        if self.stop.reason.is_fault() {
            // If the thread has gone, so has the choice.
            let _ = self.with(|engine, wave| {
                engine.abandon(wave);
                Ok(())
            });
        }
        self.give_up();
    }

    /// Takes over the duty to resume the wave.
    #[doc(hidden)]
    pub fn give_up(mut self) -> (WaveId, Link) {
        self.hold.armed = false;
        (self.hold.id, self.hold.link.clone())
    }

    fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine, WaveId) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let id = self.hold.id;
        self.hold.link.batch(move |engine| job(engine, id))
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
