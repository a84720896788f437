//! A safe, typed interface to amd-dbgapi 0.70 and later.
//!
//! [`Process`] is the library, initialised and attached to the calling process. Its methods are
//! the C functions, one for one, with the header's meaning and statuses. Most programs want
//! [`Probe`](crate::Probe), which runs a `Process` on a thread of its own.
//!
//! dbgapi admits one caller at a time, so `Process` is neither `Send` nor `Sync`, and only one
//! exists at once. Handles are plain numbers that the library checks on every call. Enumerations
//! are open: a newer library may return values that have no constant here.

mod architecture;
mod callbacks;
mod chips;
mod control;
#[doc(hidden)]
pub mod dumped;
mod error;
mod event;
pub(crate) mod forked;
mod handles;
mod import;
#[doc(hidden)]
pub mod journal;
#[doc(hidden)]
pub mod library;
mod memory;
mod owned;
pub(crate) mod pages;
#[doc(hidden)]
pub mod pci;
mod process;
mod queries;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod signature;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod transcript;
mod values;

pub use architecture::{Classified, Instruction};
pub use error::CallError;
pub use event::{Event, EventKind};
pub use handles::*;
pub use library::Version;
pub use memory::{Accessor, Packets};
pub use process::Process;
pub use values::*;

#[doc(hidden)]
pub use callbacks::{loader_address, without_breakpoints, without_memory};
#[doc(hidden)]
pub use library::Library;

/// The result of a call into dbgapi.
pub type CallResult<T = ()> = Result<T, CallError>;
