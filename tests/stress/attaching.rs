//! Attaching and detaching, over and over, to one running kernel.

use std::fs;
use std::time::{Duration, Instant};

use waveprobe::{Breakpoint, Probe, Result};

use crate::common::{DEADLINE, options, wait_until};
use crate::rounds::{Rounds, compile};
use crate::scale;

/// Cycles in which caches and the allocator's arenas may still grow.
const WARM_UP: u32 = 20;
/// What a cycle may leave behind on average. One parsed code object is ten times that.
const SLACK_BYTES: usize = 1024;

/// The heap's bytes in use, the threads and the descriptors.
#[allow(unsafe_code)]
fn usage() -> (usize, usize, usize) {
    // SAFETY: it takes nothing, and only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    let count = |folder| fs::read_dir(folder).unwrap().count();
    (
        heap.uordblks + heap.hblkhd,
        count("/proc/self/task"),
        count("/proc/self/fd"),
    )
}

fn resident_kib() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    line.unwrap().trim().to_owned()
}

#[test]
fn memory_threads_and_descriptors_stay_flat() -> Result<()> {
    let options = options().env("HSA_ENABLE_DEBUG", "1");
    options.deadline(Duration::from_secs(3600)).isolated(|| {
        let kernel = Rounds::start(&compile()?)?;
        let cycle = |_| {
            let mut probe = Probe::attach()?;
            probe.set(Breakpoint::at("now-and-then")?)?;
            let _held = probe.wait_for(1, DEADLINE)?;
            probe.detach()
        };
        (0..WARM_UP).try_for_each(cycle)?;
        let (start, cycles) = (Instant::now(), scale(40, 1000));
        let ((heap, threads, descriptors), resident) = (usage(), resident_kib());
        (0..cycles).try_for_each(cycle)?;

        // The agent's thread is on its way out when `detach` returns.
        wait_until("the threads have ended", || usage().1 <= threads);
        let now = usage();
        println!(
            "{cycles} attaches in {:.1?}: heap {heap} to {} bytes; resident {resident} to {}; threads {threads} to {}; descriptors {descriptors} to {}",
            start.elapsed(), now.0, resident_kib(), now.1, now.2,
        );
        assert!(now.2 <= descriptors, "descriptors leak");
        assert!(now.0 <= heap + SLACK_BYTES * cycles as usize, "memory leaks");
        kernel.finish().map(drop)
    })
}
