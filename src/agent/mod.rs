//! The debug agent: one thread that owns dbgapi, and the handles that talk to it.
//!
//! [`Probe`] and [`StoppedWave`] send closures to the thread, which runs them on the
//! [`engine`] between dbgapi's events.

mod breakpoint;
pub(crate) mod engine;
mod probe;
mod show;
mod support;
pub(crate) mod thread;
mod wave;

pub use breakpoint::{Breakpoint, BreakpointId};
pub use probe::Probe;
pub use show::Show;
pub use wave::{Space, StepSize, StoppedWave};

pub(crate) use probe::Event;
pub(crate) use support::{check_cooperative, debugs_cooperative};
