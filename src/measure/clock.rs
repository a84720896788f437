//! Aligns each GPU's `wall_clock64` with the host's clock.
//!
//! A kernel answers a request with the time at which it saw it, which lies between the host's
//! asking and hearing. So the error is a bound and not an estimate, and nothing is assumed of the
//! driver's counters. Every trial has such an anchor on each side, which cancels drift.

use std::time::Duration;

use super::rig::{self, Mailbox, PATIENCE};
use super::stats::{percentile, sorted};
use crate::Result;
use crate::dbgapi::journal::now_ns;
use crate::launch::{Gpu, Launch, Module};
use crate::model::measure;

/// The least time over which the rate is measured.
const BASELINE: Duration = Duration::from_millis(50);
/// The rate is measured until it is known this well, or for this many baselines.
const RATE_PRECISION: (f64, u32) = (1e-3, 40);
const PINGS: u64 = 16;
/// A busy host gets fewer pings, and so a wider bound.
const PING_BUDGET_NS: u64 = 2_000_000;

/// The GPU read `ticks` within `error_ns` of `host_ns`.
#[derive(Debug, Clone, Copy)]
struct Anchor {
    ticks: u64,
    host_ns: u64,
    error_ns: u64,
}

impl Anchor {
    /// The rate since `earlier` in ticks a millisecond, and its relative error.
    fn khz_since(self, earlier: Self) -> (f64, f64) {
        let elapsed = (self.host_ns - earlier.host_ns) as f64;
        let khz = self.ticks.wrapping_sub(earlier.ticks) as f64 * 1e6 / elapsed;
        (khz, (self.error_ns + earlier.error_ns) as f64 / elapsed)
    }
}

/// Turns the ticks of one trial into the host's nanoseconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Alignment {
    ticks: u64,
    host_ns: f64,
    tick_ns: f64,
    pub(super) error_ns: u64,
}

impl Alignment {
    /// Most exact at the host's time `at_ns`. Differences keep the rate `khz`, so they do not
    /// suffer from the anchors' errors.
    fn between(before: Anchor, after: Anchor, khz: f64, at_ns: u64) -> Self {
        let tick_ns = 1e6 / khz;
        let elapsed = (after.host_ns - before.host_ns) as f64;
        let drift = elapsed - after.ticks.wrapping_sub(before.ticks) as f64 * tick_ns;
        let share = at_ns.saturating_sub(before.host_ns) as f64 / elapsed;
        Self {
            ticks: before.ticks,
            host_ns: before.host_ns as f64 + drift * share.min(1.0),
            tick_ns,
            error_ns: before.error_ns.max(after.error_ns) + whole(tick_ns.ceil()),
        }
    }

    pub(super) fn host_ns(&self, ticks: u64) -> u64 {
        let since = ticks.wrapping_sub(self.ticks).cast_signed();
        whole(self.host_ns + since as f64 * self.tick_ns)
    }
}

#[allow(
    clippy::cast_possible_truncation,
    reason = "rounded, and the cast saturates"
)]
fn whole(ns: f64) -> u64 {
    ns.round() as u64
}

struct Clock {
    launch: Launch,
    mailbox: Mailbox,
    first: Anchor,
    latest: Anchor,
    errors: Vec<f64>,
}

impl Clock {
    fn new(module: &Module) -> Result<Self> {
        let mailbox = Mailbox::new(module.gpu())?;
        let launch = module.launch("tell_time").arg(&mailbox.words);
        let first = anchor(&launch, &mailbox)?;
        let mut clock = Self {
            launch,
            mailbox,
            first,
            latest: first,
            errors: Vec::new(),
        };
        for _ in 0..RATE_PRECISION.1 {
            std::thread::sleep(BASELINE);
            clock.latest = anchor(&clock.launch, &clock.mailbox)?;
            if clock.latest.khz_since(first).1 <= RATE_PRECISION.0 {
                break;
            }
        }
        if clock.latest.ticks <= first.ticks {
            let gpu = module.gpu().index();
            return Err(crate::Error::unsupported(format!(
                "wall_clock64() does not advance on GPU {gpu}"
            )));
        }
        Ok(clock)
    }

    fn reported_khz(&self) -> Option<u32> {
        self.launch.module().gpu().wall_clock_khz()
    }

    /// The reported rate, unless there is none or the measured one rules it out.
    fn khz(&self) -> f64 {
        let (measured, error) = self.latest.khz_since(self.first);
        let plausible = |khz: &f64| (khz / measured - 1.0).abs() <= error + RATE_PRECISION.0;
        let reported = self.reported_khz().map(f64::from);
        reported.filter(plausible).unwrap_or(measured)
    }
}

/// The rate of a GPU's `wall_clock64`: as reported, or else as measured now.
pub(crate) fn rate_khz(gpu: &Gpu) -> Result<u32> {
    if let Some(khz) = gpu.wall_clock_khz() {
        return Ok(khz);
    }
    let khz = Clock::new(&gpu.compile(&rig::source(gpu.wave_size()))?)?.khz();
    Ok(whole(khz).try_into().unwrap_or(u32::MAX).max(1))
}

/// The closest of several pings. The GPU must have room for one more wave.
fn anchor(launch: &Launch, mailbox: &Mailbox) -> Result<Anchor> {
    mailbox.clear()?;
    let running = launch.start()?;
    let ping = |number| {
        mailbox.clear_answers()?;
        let asked = now_ns();
        mailbox.request(number)?;
        let ticks = mailbox.await_answers(1)?[0];
        let error_ns = (now_ns() - asked).div_ceil(2);
        Result::<_>::Ok(Anchor {
            ticks,
            host_ns: asked + error_ns,
            error_ns,
        })
    };
    // The first also waits for the launch.
    let best = ping(1).and_then(|first| {
        let deadline = now_ns() + PING_BUDGET_NS;
        let mut numbers = (2..=PINGS).take_while(|_| now_ns() < deadline);
        numbers.try_fold(first, |best, number| {
            Ok(std::cmp::min_by_key(best, ping(number)?, |it| it.error_ns))
        })
    });
    mailbox.request(Mailbox::QUIT)?;
    let best = best?;
    running.wait(PATIENCE).map(|()| best)
}

/// The clocks of a rig's GPUs, in its order.
pub(super) struct Clocks(Vec<Clock>);

impl Clocks {
    pub(super) fn new(modules: &[Module]) -> Result<Self> {
        modules
            .iter()
            .map(Clock::new)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Ends a trial, which began after the last call, with an anchor on each GPU.
    pub(super) fn end_trial(&mut self) -> Result<Bracket> {
        let close = |clock: &mut Clock| {
            let after = anchor(&clock.launch, &clock.mailbox)?;
            let before = std::mem::replace(&mut clock.latest, after);
            let khz = clock.khz();
            let error_ns = Alignment::between(before, after, khz, 0).error_ns;
            clock.errors.push(error_ns as f64);
            Ok((before, after, khz))
        };
        self.0
            .iter_mut()
            .map(close)
            .collect::<Result<_>>()
            .map(Bracket)
    }

    pub(super) fn describe(&self) -> Vec<measure::Clock> {
        let describe = |clock: &Clock| {
            let errors = match &clock.errors[..] {
                [] => vec![clock.latest.error_ns as f64],
                errors => sorted(errors),
            };
            measure::Clock {
                gpu: clock.launch.module().gpu().index(),
                reported_khz: clock.reported_khz(),
                measured_khz: clock.latest.khz_since(clock.first).0,
                khz: clock.khz(),
                median_error_ns: percentile(&errors, 50),
                worst_error_ns: percentile(&errors, 100),
            }
        };
        self.0.iter().map(describe).collect()
    }
}

/// The anchors on both sides of a trial, and the rate, for each GPU.
pub(super) struct Bracket(Vec<(Anchor, Anchor, f64)>);

impl Bracket {
    /// For the rig's GPU `rank`, and most exact at the host's time `at_ns`.
    pub(super) fn alignment(&self, rank: usize, at_ns: u64) -> Alignment {
        let (before, after, khz) = self.0[rank];
        Alignment::between(before, after, khz, at_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_is_shared_out_and_differences_keep_the_rate() {
        // In one second of the host's, a 25 MHz clock falls 100 µs behind.
        let anchor = |ticks, host_ns, error_ns| Anchor {
            ticks,
            host_ns,
            error_ns,
        };
        let before = anchor(1000, 5_000_000_000, 700);
        let after = anchor(1000 + 24_997_500, 6_000_000_000, 900);
        let middle = Alignment::between(before, after, 25_000.0, 5_500_000_000);
        assert_eq!(middle.host_ns(1000 + 12_498_750), 5_500_000_000);
        assert_eq!(middle.host_ns(1010) - middle.host_ns(990), 20 * 40);
        assert_eq!(middle.error_ns, 900 + 40);
        assert_eq!(after.khz_since(before), (24_997.5, 1.6e-6));
    }
}
