//! Conclusions from what was read of the waves. Nothing here calls ROCm.

mod absent;
pub mod barrier;
pub mod cause;
mod census;
pub mod defects;
mod hang;
mod meeting;
mod occupancy;
pub mod progress;
pub mod stillness;
mod waits;

pub use absent::Masks;
pub use hang::{Diagnosis, Proof, Watch};

use crate::model::dispatch::Coordinates;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::model::stop::Stop;

/// The verdict on waves that have faulted, which describes the first of them.
pub fn fault<'a>(waves: impl Iterator<Item = &'a Stop>) -> Verdict {
    let waves: Vec<_> = waves.collect();
    let mut workgroups: Vec<_> = waves.iter().filter_map(|stop| stop.workgroup).collect();
    workgroups.dedup();
    let describe = |stop: &&Stop| {
        let mut text = format!(
            "{} at {} (pc {})",
            stop.reason,
            stop.source().unwrap_or(&stop.location),
            stop.pc
        );
        text.extend(
            (!stop.exceptions.is_empty()).then(|| format!(", {},", stop.exceptions.join(" and "))),
        );
        text.extend(
            stop.workgroup
                .map(|id| format!(" in workgroup {}", Coordinates(id))),
        );
        text.extend((waves.len() > 1).then(|| format!("; {} waves have faulted", waves.len())));
        text
    };
    let summary = waves.first().map(describe).unwrap_or_default();
    Verdict::new(VerdictKind::Fault, summary, workgroups)
}
