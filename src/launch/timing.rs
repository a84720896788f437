//! How long the kernels that this process launches take, by their dispatches' own timestamps.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Launch;
use crate::Result;
use crate::agent::experiment::stopwatch;
use crate::agent::platform::driver_index;

/// A kernel's symbol, a number that orders its GPU as the driver does, and its time.
type Entry = (String, usize, u64);

/// `None` while nobody asks.
static ENDED: Mutex<Option<Vec<Entry>>> = Mutex::new(None);
static NOTED: Condvar = Condvar::new();

/// HIP may report a dispatch a moment after its stream's callback, and never if a profiler has taken
/// our place.
const PATIENCE: Duration = Duration::from_secs(2);

fn ended() -> MutexGuard<'static, Option<Vec<Entry>>> {
    ENDED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn note(symbol: &str, place: usize, duration_ns: u64) {
    if let Some(ended) = &mut *ended() {
        ended.push((symbol.into(), place, duration_ns));
        NOTED.notify_all();
    }
}

/// Where the driver puts the GPU of `launch`.
pub(super) fn place(launch: &Launch) -> usize {
    let index = launch.module().gpu().index();
    driver_index(index).unwrap_or(index)
}

/// Times the launches from now until it is read. There is one in a process.
pub(crate) struct Stopwatch(());

impl Stopwatch {
    /// HIP must be loaded.
    pub(crate) fn start() -> Result<Self> {
        stopwatch::listen(|it| note(it.symbol, it.node.unsigned_abs() as usize, it.duration_ns))?;
        *ended() = Some(Vec::new());
        Ok(Self(()))
    }

    /// The time of each of `launches`, which have run once, on a GPU each. `None` unless all are known.
    pub(crate) fn read(self, launches: &[Launch]) -> Option<Vec<u64>> {
        let symbol = &launches.first()?.metadata().ok()?.symbol;
        let is_early = |ended: &mut Option<Vec<Entry>>| {
            ended.iter().flatten().filter(|it| it.0 == *symbol).count() < launches.len()
        };
        let waited = NOTED.wait_timeout_while(ended(), PATIENCE, is_early);
        let mut ended = waited.unwrap_or_else(PoisonError::into_inner).0.take()?;
        ended.retain(|entry| entry.0 == *symbol);
        ended.sort();
        let rank = |own| launches.iter().filter(|it| place(it) < place(own)).count();
        (ended.len() == launches.len())
            .then(|| launches.iter().map(|it| ended[rank(it)].2).collect())
    }
}
