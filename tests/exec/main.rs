//! `waveprobe exec` on whole HIP programs: verdicts, dumps, captures, and doing no harm.

#[path = "../common/mod.rs"]
mod common;

// The preloaded library cannot be a test program, so the tap's own tests are built here.
#[path = "../../preload/src/per_process.rs"]
mod per_process;
#[path = "../../preload/src/tap/mod.rs"]
mod tap;

mod captures;
mod disturbing;
mod dumps;
mod loading;
mod passing_through;
mod support;
mod verdicts;
