//! The readings of the GPU's clock that `WAVEPROBE_BARRIER` leaves in a device variable.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, own_memory};

/// `waveprobe_detail::stamps<0>`.
pub const SYMBOL: &str = "_ZN16waveprobe_detail6stampsILi0EEE";

/// One wave's first pass, in ticks.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    /// Its number along the grid.
    pub wave: usize,
    /// The line of the macro that it passed.
    pub line: u64,
    /// Before the site that precedes the barrier.
    pub reached: u64,
    pub arrival: u64,
    pub release: u64,
    /// After the site that follows the barrier.
    pub left: u64,
}

/// The stamps in the variable at `addresses`, once its kernel has ended.
pub fn read(addresses: Range<u64>) -> Result<Vec<Stamp>> {
    let mut slots = vec![[0_u64; 5]; addresses.clone().count() / size_of::<[u64; 5]>()];
    own_memory::read(addresses.start, bytemuck::cast_slice_mut(&mut slots))
        .map_err(|error| Error::failed(format!("cannot read the barrier's stamps: {error}")))?;
    let stamp = |(wave, [line, reached, arrival, release, left]): (usize, [u64; 5])| {
        (line != 0).then_some(Stamp {
            wave,
            line,
            reached,
            arrival,
            release,
            left,
        })
    };
    Ok(slots.into_iter().enumerate().filter_map(stamp).collect())
}
