//! Whether waves make progress.
//!
//! A wave that waits goes round a fixed set of states, so whenever it is at one pc it has the same
//! registers and stack. One that works differs at the same pc. Two different pcs prove neither, so
//! a stall counts only once every wave has been seen to come back to a state.

use std::collections::HashMap;
use std::time::Duration;

use crate::model::survey::{Position, Pulse};

/// How many waves are read while all is well.
const SCOUTS: usize = 32;

#[derive(Debug, Default)]
struct Track {
    /// Each with when it was first seen.
    states: HashMap<Position, (u32, Duration)>,
    last: Option<Position>,
    has_recurred: bool,
}

/// What has been seen of the waves since the last sign of progress.
#[derive(Debug, Default)]
pub struct History {
    /// How long a wave must stay in one state for that to count. It may just not have had its turn.
    long: Duration,
    /// Sorted.
    waves: Vec<u64>,
    tracks: HashMap<u64, Track>,
    /// The wave that showed progress last.
    witness: Option<u64>,
}

impl History {
    pub fn new(long: Duration) -> Self {
        Self {
            long,
            ..Self::default()
        }
    }

    /// Takes the waves that exist now, and returns whether any has started or ended.
    pub fn note_waves(&mut self, mut waves: Vec<u64>) -> bool {
        waves.sort_unstable();
        let changed = waves != self.waves;
        if changed {
            self.tracks.clear();
            self.waves = waves;
        }
        changed
    }

    pub fn is_empty(&self) -> bool {
        self.waves.is_empty()
    }

    /// The waves in the order to read them: a few that are spread out, and the rest.
    pub fn scouts_and_rest(&self) -> (Vec<u64>, Vec<u64>) {
        let stride = self.waves.len().div_ceil(SCOUTS) | 1;
        let (mut scouts, mut rest) = (Vec::new(), Vec::new());
        for (index, &wave) in self.waves.iter().enumerate() {
            if index % stride == 0 || Some(wave) == self.witness {
                scouts.push(wave);
            } else {
                rest.push(wave);
            }
        }
        (scouts, rest)
    }

    /// Takes pulses, and returns one that shows progress. The history then starts again from these.
    pub fn note<'a>(&mut self, pulses: &'a [Pulse], now: Duration) -> Option<&'a Pulse> {
        let differs = |pulse: &&Pulse| {
            let track = self.tracks.get(&pulse.wave);
            let earlier = track.and_then(|track| track.states.get(&pulse.position));
            earlier.is_some_and(|earlier| earlier.0 != pulse.state)
        };
        let moved = pulses.iter().find(differs);
        if let Some(pulse) = moved {
            self.witness = Some(pulse.wave);
            self.tracks.clear();
        }
        for pulse in pulses {
            let track = self.tracks.entry(pulse.wave).or_default();
            let left = track.last.replace(pulse.position.clone()).as_ref() != Some(&pulse.position);
            match track.states.get(&pulse.position) {
                Some(&(_, since)) => track.has_recurred |= left || now - since >= self.long,
                None => drop(
                    track
                        .states
                        .insert(pulse.position.clone(), (pulse.state, now)),
                ),
            }
        }
        moved
    }

    /// Asks every wave to come back to a state once more.
    pub fn doubt(&mut self) {
        (self.tracks.values_mut()).for_each(|track| track.has_recurred = false);
    }

    /// The waves that have not come back to a state.
    pub fn undecided(&self) -> Vec<u64> {
        let recurred = |wave| {
            self.tracks
                .get(wave)
                .is_some_and(|track| track.has_recurred)
        };
        let waves = self.waves.iter().filter(|wave| !recurred(*wave));
        waves.copied().collect()
    }
}

/// What one sample says of the waves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    Progress,
    Undecided,
    Stalled,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(history: &mut History, pc: u64, state: u32) -> bool {
        moved_at(history, pc, state, 0)
    }

    fn moved_at(history: &mut History, pc: u64, state: u32, seconds: u64) -> bool {
        let pulse = Pulse {
            wave: 7,
            position: (pc, [pc].into()),
            state,
        };
        history
            .note(&[pulse], Duration::from_secs(seconds))
            .is_some()
    }

    #[test]
    fn only_the_same_pc_decides() {
        let mut history = History::new(Duration::from_secs(5));
        assert!(history.note_waves(vec![7]));
        assert!(!moved(&mut history, 0x10, 1) && !moved(&mut history, 0x14, 2));
        assert_eq!(history.undecided(), [7]);
        assert!(!moved(&mut history, 0x10, 1));
        assert!(history.undecided().is_empty());
        assert!(moved(&mut history, 0x14, 3));
        // What it was before that progress says nothing about a stall after it.
        assert!(!moved(&mut history, 0x10, 4));
        assert_eq!(history.undecided(), [7]);
    }

    #[test]
    fn a_wave_that_has_not_run_is_undecided_for_a_while() {
        let mut history = History::new(Duration::from_secs(5));
        history.note_waves(vec![7]);
        for (seconds, undecided) in [(1, 1), (2, 1), (5, 1), (6, 0)] {
            assert!(!moved_at(&mut history, 0x10, 1, seconds));
            assert_eq!(history.undecided().len(), undecided);
        }
    }

    #[test]
    fn a_wave_that_is_replaced_is_progress() {
        let mut history = History::default();
        history.note_waves(vec![2, 1]);
        assert!(!history.note_waves(vec![1, 2]));
        assert!(history.note_waves(vec![1, 3]));
    }
}
