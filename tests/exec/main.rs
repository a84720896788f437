//! `waveprobe exec` on whole HIP programs: verdicts, dumps, captures, and doing no harm.

#[path = "../common/mod.rs"]
mod common;

mod blame;
mod captures;
mod causes;
mod cores;
mod disturbing;
mod dumps;
mod ending;
mod handover;
mod loading;
mod passing_through;
mod prompt;
mod scripts;
mod support;
mod verdicts;
mod waits;
