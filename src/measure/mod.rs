//! The experiments: what suspension costs, and what it does to a grid barrier.
//!
//! Each is a set of trials that [`sweep`] runs in rounds. Nothing here asks whether the GPU is
//! hardware, except to label the result.

pub(crate) mod barrier;
pub mod bench;
mod calls;
mod clock;
mod compare;
pub(crate) mod own;
mod rig;
pub(crate) mod suspend;
mod sweep;

pub(crate) use clock::rate_khz;
pub(crate) use compare::compare;
pub(crate) use sweep::{Method, Status};

pub(crate) use crate::agent::experiment::Interrupt;
use crate::model::measure::stats;
use crate::{Error, Result};

/// Holds a point's waves to what is resident at once. Waves that the user asked for must fit.
fn fit(waves: u32, capacity: u32, given: bool, what: &str, notes: &mut Vec<String>) -> Result<u32> {
    if waves <= capacity {
        return Ok(waves);
    }
    let problem = format!("{waves} waves {what} do not fit");
    if given || capacity == 0 {
        return Err(Error::input(format!(
            "{problem}: at most {capacity} stay resident on this GPU when its queue is suspended"
        )));
    }
    notes.push(format!("{problem}, so {capacity} were measured instead"));
    Ok(capacity)
}

/// The values that were given, or else the default ones.
fn or<'a, T>(given: &'a [T], default: &'a [T]) -> &'a [T] {
    if given.is_empty() { default } else { given }
}
