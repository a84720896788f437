//! When each workgroup entered the kernel, arrived at the barrier and was released from it.

use super::Workgroup;

/// One workgroup's times: nanoseconds of `wall_clock64` since the first entry on its own GPU.
/// Work-item 0 takes them, so they are those of the wave that does the barrier's grid step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) workgroup: Workgroup,
    pub(crate) entry_ns: u64,
    /// After the site before the barrier.
    pub(crate) arrival_ns: u64,
    /// Before the site after the barrier.
    pub(crate) release_ns: u64,
}

/// The times of one whole run. GPUs have separate clocks, so each span is measured on one GPU,
/// and is the longest of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Stamps {
    pub(crate) workgroups: Vec<Stamp>,
    /// First arrival to last release.
    pub(crate) completion_ns: u64,
    /// First entry to last release.
    pub(crate) total_ns: u64,
}

impl Stamps {
    /// Adds one GPU's entry, arrival and release readings, from a clock of `khz`.
    pub(super) fn add_gpu(&mut self, readings: &[(Workgroup, [u64; 3])], khz: u32) {
        let column = |which: usize| readings.iter().map(move |(_, ticks)| ticks[which]);
        let origin = column(0).min().unwrap_or(0);
        let ns = |ticks: u64| {
            let scaled = u128::from(ticks.saturating_sub(origin)) * 1_000_000 / u128::from(khz);
            u64::try_from(scaled).unwrap_or(u64::MAX)
        };
        self.workgroups
            .extend(readings.iter().map(|&(workgroup, ticks)| {
                let [entry_ns, arrival_ns, release_ns] = ticks.map(ns);
                Stamp {
                    workgroup,
                    entry_ns,
                    arrival_ns,
                    release_ns,
                }
            }));
        let first_arrival = column(1).min().map_or(0, ns);
        let last_release = column(2).max().map_or(0, ns);
        self.completion_ns = self
            .completion_ns
            .max(last_release.saturating_sub(first_arrival));
        self.total_ns = self.total_ns.max(last_release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_never_mix_two_clocks() {
        let group = |gpu, x| Workgroup { gpu, id: [x, 0, 0] };
        let mut stamps = Stamps::default();
        // A tick is 40 ns on the first GPU, and 10 ns on the second.
        stamps.add_gpu(
            &[
                (group(0, 0), [102, 103, 120]),
                (group(0, 1), [100, 110, 121]),
            ],
            25_000,
        );
        assert_eq!((stamps.completion_ns, stamps.total_ns), (18 * 40, 21 * 40));
        stamps.add_gpu(&[(group(1, 0), [9000, 9090, 9100])], 100_000);
        assert_eq!((stamps.completion_ns, stamps.total_ns), (18 * 40, 100 * 10));
        let first = stamps.workgroups[0];
        assert_eq!(
            [first.entry_ns, first.arrival_ns, first.release_ns],
            [80, 120, 800]
        );
    }
}
