//! Bindings for amd-dbgapi 0.77, loaded at run time through [`Dbgapi`].
//!
//! Internal to waveprobe, with no promise of stability. `cargo xtask bindings` writes the other
//! files of this crate; never edit them.

#![allow(missing_docs, unsafe_code, nonstandard_style, unnecessary_transmutes)]
#![allow(clippy::all, clippy::cast_possible_truncation)]
#![allow(clippy::undocumented_unsafe_blocks)]

mod generated;
/// The types that version 0.70 lays out or numbers differently.
pub mod v70;

pub use generated::*;
