//! The barrier view: each workgroup's state, inferred from where its waves stand.
//!
//! dbgapi has no query for barriers. A pc cannot tell one round of a loop from another, so the
//! view never claims that a running workgroup is before a barrier or past it.

use std::collections::{BTreeMap, HashSet};

use crate::model::barrier::{WaveView, WorkgroupState, WorkgroupView};
use crate::model::dispatch::Dispatch;
use crate::model::sample::Sample;
use crate::model::stop::{Place, Stop};

/// Workgroups with no waves are listed one by one only in a grid up to this size.
const MOST_LISTED: u64 = 1 << 16;

/// How many dispatches [`Started`] remembers. A program may launch kernels for ever.
const MOST_REMEMBERED: usize = 1 << 12;

/// The last workgroup of each dispatch that has been seen to have a wave, as z, y and x.
/// Workgroups start in order, so all before it have started too.
#[derive(Debug, Default)]
pub struct Started(BTreeMap<u64, [u32; 3]>);

impl Started {
    pub fn note(&mut self, stop: &Stop) {
        if let Some((dispatch, [x, y, z])) = stop.dispatch.zip(stop.workgroup) {
            let last = self.0.entry(dispatch).or_default();
            *last = [z, y, x].max(*last);
            if self.0.len() > MOST_REMEMBERED {
                self.0.pop_first();
            }
        }
    }

    pub(super) fn last_of(&self, dispatch: u64) -> Option<[u32; 3]> {
        self.0.get(&dispatch).map(|&[z, y, x]| [x, y, z])
    }
}

/// The workgroups of a sample's dispatches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    pub workgroups: Vec<WorkgroupView>,
    /// Workgroups with no waves that are not listed.
    pub omitted: u64,
}

/// What is known of a dispatch's workgroups beyond their waves' pcs.
pub(super) struct Inferred {
    /// The state of those with no waves before the last that was seen, and after it.
    pub(super) gaps: WorkgroupState,
    pub(super) rest: WorkgroupState,
    /// Those that are in a grid barrier.
    pub(super) waiting: HashSet<[u32; 3]>,
}

impl View {
    /// A workgroup after the last that was seen has not started, or has run to its end unseen.
    pub fn of(sample: &Sample, started: &Started) -> Self {
        Self::inferring(sample, started, |_| Inferred {
            gaps: WorkgroupState::Exited,
            rest: WorkgroupState::Unknown,
            waiting: HashSet::new(),
        })
    }

    pub(super) fn inferring(
        sample: &Sample,
        started: &Started,
        infer: impl Fn(&Dispatch) -> Inferred,
    ) -> Self {
        let mut view = Self::default();
        let mut dispatches: Vec<_> = sample.dispatches.iter().collect();
        dispatches.sort_by_key(|dispatch| dispatch.gpu);
        for dispatch in dispatches {
            view.add(dispatch, sample, started, infer(dispatch));
        }
        view
    }

    fn add(
        &mut self,
        dispatch: &Dispatch,
        sample: &Sample,
        started: &Started,
        Inferred {
            gaps,
            rest,
            waiting,
        }: Inferred,
    ) {
        // Keyed by z, y, x, which is the order of dispatch.
        let mut resident: BTreeMap<[u32; 3], Vec<WaveView>> = BTreeMap::new();
        for (stop, held) in sample
            .waves()
            .filter(|(stop, _)| stop.dispatch == Some(dispatch.id))
        {
            if let (Some([x, y, z]), Some(wave)) = (stop.workgroup, stop.wave) {
                let view = WaveView {
                    wave,
                    held,
                    place: stop.place,
                    pc: stop.pc,
                    source: stop.source.clone(),
                };
                resident.entry([z, y, x]).or_default().push(view);
            }
        }
        let last = resident
            .keys()
            .next_back()
            .max(started.0.get(&dispatch.id))
            .copied();
        let ids: Vec<[u32; 3]> = if dispatch.workgroup_count() <= MOST_LISTED {
            dispatch.workgroups().collect()
        } else {
            self.omitted += dispatch.workgroup_count() - resident.len() as u64;
            resident.keys().map(|&[z, y, x]| [x, y, z]).collect()
        };
        for id @ [x, y, z] in ids {
            let mut waves = resident.remove(&[z, y, x]).unwrap_or_default();
            waves.sort_by_key(|wave| wave.wave);
            let state = if waiting.contains(&id) {
                WorkgroupState::GridBarrier
            } else if !waves.is_empty() {
                state(&waves)
            } else if Some([z, y, x]) <= last {
                gaps
            } else {
                rest
            };
            self.workgroups.push(WorkgroupView {
                gpu: dispatch.gpu,
                id,
                state,
                waves,
            });
        }
    }

    pub fn states(&self) -> impl Iterator<Item = WorkgroupState> {
        self.workgroups.iter().map(|workgroup| workgroup.state)
    }

    /// Whether no wave that is there can move while the held ones stay held.
    pub fn is_blocked(&self) -> bool {
        self.workgroups.iter().all(|workgroup| {
            let waits = |wave: &WaveView| {
                wave.held || wave.place.is_grid_step() || wave.place.is_workgroup_barrier()
            };
            // Waves that all stand at an `s_barrier` are about to leave it.
            workgroup.state != WorkgroupState::WorkgroupBarrier && workgroup.waves.iter().all(waits)
        })
    }

    /// Whether every workgroup is known to have started.
    pub fn is_complete(&self) -> bool {
        let unseen = |workgroup: &WorkgroupView| {
            workgroup.waves.is_empty() && workgroup.state != WorkgroupState::Exited
        };
        self.omitted == 0 && !self.workgroups.iter().any(unseen)
    }
}

fn state(waves: &[WaveView]) -> WorkgroupState {
    if waves.iter().any(|wave| wave.held) {
        WorkgroupState::Held
    } else if waves.iter().any(|wave| wave.place.is_grid_step()) {
        WorkgroupState::GridBarrier
    } else if waves.iter().all(|wave| wave.place.is_workgroup_barrier()) {
        WorkgroupState::WorkgroupBarrier
    } else if waves.iter().any(|wave| wave.place == Place::Unknown) {
        WorkgroupState::Unknown
    } else {
        WorkgroupState::Running
    }
}
