//! A software AMD GPU below `/dev/kfd`. This crate is internal to waveprobe, and its interface may
//! change in any release.
//!
//! [`Driver`] answers the ioctls of Linux's KFD driver for one process, and [`Topology`] supplies
//! the sysfs files that describe its GPUs. Behind them, one thread reads AQL queues, places
//! workgroups and runs their waves on the `softgpu-isa` interpreter.
//!
//! Imports point one way: `driver`, then `device`, then `memory`, then `config` and `chip`.
//!
//! The model knows no kernel and no client by name. What it lacks ends the process with a message,
//! and a deadlock stays a deadlock.

mod chip;
mod clock;
mod config;
mod device;
mod driver;
mod errno;
mod events;
mod host_fault;
mod memory;
mod report;
mod topology;

pub use chip::Chip;
pub use config::Config;
pub use driver::Driver;
pub use errno::Errno;
pub use host_fault::abandon_access;
pub use memory::GemHandle;
pub use topology::Topology;
