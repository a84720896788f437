//! Which dispatches look stuck, each on its own.
//!
//! This is weaker than the proof in [`progress`](super::progress). Registers may change, as long as
//! no wave starts or ends, and a few waves stay in the same loops and find the same values.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::model::survey::Position;

/// How many waves of a dispatch are read.
const SCOUTS: usize = 8;

/// What one wave says of its dispatch.
pub enum Sign {
    AtWork,
    /// A checksum of its loop and of what that polls.
    InLoop(u64),
    /// A checksum of a wave in a barrier, or in code that cannot be followed.
    At(Position, u32),
}

#[derive(Debug, Default)]
struct Track {
    /// Sorted.
    waves: Vec<u64>,
    since: Duration,
    loops: HashMap<u64, u64>,
    states: HashMap<(u64, Position), u32>,
}

#[derive(Debug, Default)]
pub struct Stillness {
    tracks: BTreeMap<u64, Track>,
}

impl Stillness {
    /// Takes the waves of each dispatch, and returns those to read, by dispatch.
    pub fn note_waves(
        &mut self,
        all: BTreeMap<u64, Vec<u64>>,
        now: Duration,
    ) -> Vec<(u64, Vec<u64>)> {
        self.tracks.retain(|dispatch, _| all.contains_key(dispatch));
        let mut scouts = Vec::new();
        for (dispatch, mut waves) in all {
            waves.sort_unstable();
            let track = self.tracks.entry(dispatch).or_default();
            if track.waves == waves {
                let stride = waves.len().div_ceil(SCOUTS) | 1;
                scouts.push((dispatch, waves.into_iter().step_by(stride).collect()));
            } else {
                *track = Track {
                    waves,
                    since: now,
                    ..Track::default()
                };
            }
        }
        scouts
    }

    /// Returns whether the dispatch has moved.
    pub fn note(&mut self, dispatch: u64, wave: u64, sign: Sign, now: Duration) -> bool {
        let track = self.tracks.entry(dispatch).or_default();
        let moved = match sign {
            Sign::AtWork => true,
            Sign::InLoop(sum) => track.loops.insert(wave, sum).is_some_and(|old| old != sum),
            Sign::At(position, state) => {
                (track.states.insert((wave, position), state)).is_some_and(|old| old != state)
            }
        };
        if moved {
            track.since = now;
            track.states.clear();
        }
        moved
    }

    /// Each dispatch, with the time of its last sign of progress, or of the first look at it.
    pub fn all(&self) -> impl Iterator<Item = (u64, Duration)> {
        self.tracks
            .iter()
            .map(|(&dispatch, track)| (dispatch, track.since))
    }
}
