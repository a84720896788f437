//! The library that waveprobe preloads. This crate is internal to waveprobe.
//!
//! It always runs the driver tap, which counts and times KFD ioctls. If `WAVEPROBE_SOFT_GPU` is
//! set, to `ARCH[+ARCH]...[,KEY=VALUE]...`, it also puts the software GPU in the place of `/dev/kfd`.
//! Named in `HSA_TOOLS_LIB`, it is the probe inside a program. It is also the compiler process.

mod compiler;
// A test program would interpose on itself, so tests/softgpu loads the real library.
#[cfg(not(test))]
mod interpose;
mod per_process;
#[cfg(not(test))]
mod soft;
mod tap;
#[cfg(not(test))]
mod tool;
