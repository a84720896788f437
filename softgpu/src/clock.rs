//! The GPUs' clocks, which follow the host's and run on through a suspend.
#![allow(unsafe_code)]

/// The rate of the shader clock.
pub(crate) const SHADER_MHZ: u32 = 1000;

/// Each GPU's counters start this far ahead of the one before, as real GPUs share no clock.
const SKEW_NS: u64 = 1000 * 1_000_000_000;

/// One GPU's counters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    tick_ns: u64,
    skew_ns: u64,
}

impl Clock {
    pub(crate) fn new(khz: u32, gpu: u32) -> Self {
        Self {
            tick_ns: 1_000_000 / u64::from(khz),
            skew_ns: u64::from(gpu) * SKEW_NS,
        }
    }

    /// The constant-rate counter of `s_memrealtime`, signal timestamps and GET_CLOCK_COUNTERS.
    pub(crate) fn realtime(self) -> u64 {
        self.shader() / self.tick_ns
    }

    /// The counter of `s_memtime`.
    pub(crate) fn shader(self) -> u64 {
        host_ns(libc::CLOCK_MONOTONIC_RAW) + self.skew_ns
    }
}

/// Reads one of the host's clocks.
pub(crate) fn host_ns(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &raw mut now) };
    now.tv_sec.cast_unsigned() * 1_000_000_000 + now.tv_nsec.cast_unsigned()
}
