//! The library that waveprobe preloads. This crate is internal to waveprobe.
//!
//! It always runs the driver tap, which counts and times KFD ioctls. If `WAVEPROBE_SOFT_GPU` is
//! set, to `ARCH[+ARCH]...[,KEY=VALUE]...`, it also puts the software GPU in the place of `/dev/kfd`.

mod interpose;
mod per_process;
mod soft;
mod tap;
