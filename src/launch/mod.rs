//! Compiling and launching kernels, through hiprtc and HIP, or on request through HSA.
//!
//! All that is known here of the agent is [`changing_code`](crate::agent::changing_code). Nothing
//! but [`Running::wait`] and a copy waits for a kernel, so that a stopped wave hangs nobody.

mod arg;
mod buffer;
mod compile;
mod dim;
mod direct;
mod gpu;
mod heap;
mod limits;
mod module;
mod release;
mod replay;
mod running;
mod source;
mod spec;
mod start;
mod support;
mod timing;

pub use self::arg::Arg;
pub use self::buffer::{Buffer, Memory, Scalar};
pub use self::compile::compile;
pub(crate) use self::compile::{assembly, compile_with};
pub use self::dim::Dim;
pub(crate) use self::direct::{Mistakes, gws_init_source};
pub use self::gpu::Gpu;
pub use self::module::Module;
pub(crate) use self::replay::Replay;
pub use self::running::Running;
pub(crate) use self::source::Feature;
pub use self::source::Source;
pub(crate) use self::spec::ArgSpec;
pub use self::start::{Launch, start_together};
pub(crate) use self::support::check_cooperative;
pub(crate) use self::timing::Stopwatch;
