//! One running dispatch: its resident workgroups, and the order in which their waves run.
//!
//! Time passes in rounds. A round first starts every workgroup that fits, in order, and then gives
//! each ready wave one time slice, so no wave starves. A seed shuffles each round and varies the
//! slices. Every dispatch starts from the same seed, so its schedule does not depend on what the
//! process ran before.
//!
//! A wave that only polls sits rounds out while others work, for a bounded number of their slices.

use softgpu_isa::Wave;

use super::Gpu;
use super::barrier::Signal;
use super::execute::{Context, Slice};
use super::gws::Ticket;
use super::kernel::{Kernel, Position};
use super::placement::Change;

/// The instructions in a time slice, and in the longest seeded one.
const SLICE: u32 = 1024;

/// A wave's first slice, without a seed. Most waves end in it, and so never leave the host's cache.
const FIRST_SLICE: u32 = 8 * SLICE;

/// The slices that a dispatch gets before the next queue's turn, polling not counted.
const SLICES_PER_TURN: usize = 4;

/// A polling wave gets at least this many instructions, so that it comes round to its `s_sleep`.
const POLLING_SLICE: u32 = 128;

/// Pollers wait until the other waves have run one slice for this many of them.
const POLLS_PER_SLICE: usize = 8;

/// The instructions that each wave is owed between a resume and the next suspend.
const OWED_SLICE: u32 = 128;

/// The ended workgroups whose memory is kept for the next dispatch.
const SPARE_GROUPS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    Halted,
    /// At `s_barrier` or `s_barrier_wait`.
    AtBarrier,
    /// At a GWS instruction of this length.
    AtGws(Ticket, u8),
    Ended,
}

/// A resident wave, and what the hardware knows of it beyond its registers.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) state: State,
    /// Holds nothing while the wave is `unborn`, or once it has ended.
    pub(super) wave: Box<Wave>,
    /// The position and HW_ID of a wave whose registers nothing has needed yet.
    unborn: Option<(Position, u32)>,
    pub(super) simd: u32,
    pub(super) scratch_slot: u32,
    /// A GWS arrival that has survived a context save.
    pub(super) kept: Option<Ticket>,
    /// A digest of the registers at the last `s_sleep`.
    pub(super) last_sleep: u64,
    /// Whether its last slice only polled.
    pub(super) polling: bool,
    pub(super) signal: Signal,
    /// See [`Saved::kept`](super::generation::Saved::kept).
    pub(super) kept_words: [u32; 4],
}

impl Slot {
    pub(super) fn is_born(&self) -> bool {
        self.unborn.is_none()
    }

    /// Gives the wave its first registers, if it has none. It gets the memory of the wave that ended
    /// last, so that a grid of short waves stays in the host's cache.
    pub(super) fn bring_to_life(&mut self, kernel: &Kernel, gpu: &mut Gpu) {
        if let Some((position, hw_id)) = self.unborn.take() {
            std::mem::swap(&mut self.wave, &mut gpu.last_ended);
            kernel.start(&mut self.wave, gpu, position);
            self.wave.hw_id = hw_id;
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Workgroup {
    pub(super) cu: u32,
    pub(super) xcc: u32,
    pub(super) lds: Vec<u8>,
    /// Every wave that it started with, ended or not.
    pub(super) slots: Vec<Slot>,
}

impl Workgroup {
    pub(super) fn live(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.state != State::Ended)
    }
}

#[derive(Debug)]
pub(super) struct Dispatch {
    pub(super) kernel: Kernel,
    pub(super) groups: Vec<Workgroup>,
    /// The free scratch slots of each XCC.
    pub(super) free_scratch: Vec<Vec<u32>>,
    /// The id of the next workgroup to start.
    next_group: Option<[u32; 3]>,
    /// The compute units that it may use, by XCC, and the one to try next.
    cus: Vec<(Vec<u32>, usize)>,
    next_xcc: usize,
    /// The count of releases when a workgroup last failed to fit.
    full_at: Option<u64>,
    /// The workgroups and waves yet to run in this round, last first.
    round: Vec<(usize, usize)>,
    /// Whether this round has a wave that does more than poll.
    worked: bool,
    /// The slices of work since the pollers last had their turn.
    since_polling: usize,
    /// Whether every wave is known to be blocked.
    blocked: bool,
    /// Whether the current round is the first since a resume.
    owed: bool,
    pub(super) random: Option<fastrand::Rng>,
}

impl Dispatch {
    /// `cu_mask` has a bit for each compute unit that the dispatch may use.
    pub(super) fn new(kernel: Kernel, gpu: &Gpu, cu_mask: &[u32]) -> Self {
        let shape = gpu.shape;
        let is_set = |cu: u32| {
            cu_mask
                .get(cu as usize / 32)
                .is_some_and(|word| word >> (cu % 32) & 1 != 0)
        };
        // The driver enables both halves of a workgroup processor if either is asked for.
        let partner = u32::from(gpu.chip.pairs_cus);
        let allowed =
            |&cu: &u32| cu % kernel.needs.cus == 0 && (is_set(cu) || is_set(cu ^ partner));
        let of_xcc = |xcc| {
            (xcc..shape.cus)
                .step_by(shape.xccs as usize)
                .filter(allowed)
        };
        let cus = (0..shape.xccs).map(|xcc| (of_xcc(xcc).collect::<Vec<_>>(), 0));
        let slots = kernel.scratch.map_or(0, |scratch| scratch.slots_per_xcc);
        // Waves go to the shader engines in turn, and each engine has its own run of slots.
        let per_engine = (slots / shape.engines_per_xcc).max(1);
        let mut free_scratch = Vec::from_iter(0..slots);
        free_scratch.sort_by_key(|slot| std::cmp::Reverse((slot % per_engine, slot / per_engine)));
        Self {
            groups: Vec::new(),
            free_scratch: vec![free_scratch; shape.xccs as usize],
            next_group: (!kernel.launch.grid_size.contains(&0)).then_some([0; 3]),
            cus: cus.filter(|(cus, _)| !cus.is_empty()).collect(),
            next_xcc: 0,
            full_at: None,
            round: Vec::new(),
            worked: false,
            since_polling: 0,
            blocked: false,
            owed: false,
            random: gpu.config.asked.seed.map(fastrand::Rng::with_seed),
            kernel,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.next_group.is_none() && self.groups.is_empty()
    }

    /// Runs a few slices, and at most `polls` that only poll. Returns false if no wave of this round
    /// does more than that.
    pub(super) fn take_turn(&mut self, context: &mut Context<'_>, mut polls: usize) -> bool {
        if self.round.is_empty() {
            self.owed = false;
            self.begin_round(context.gpu);
        }
        let mut slices = 0;
        while slices < SLICES_PER_TURN
            && polls > 0
            && let Some((group, wave)) = self.round.pop()
        {
            let slot = &self.groups[group].slots[wave];
            let plain = slot.unborn.map_or(SLICE, |_| FIRST_SLICE);
            // Short slices find races and long ones find waves that run ahead, so every order of
            // magnitude is equally likely.
            let mut budget = self.random.as_mut().map_or(plain, |random| {
                let limit = SLICE >> random.u32(0..=SLICE.ilog2());
                random.u32(1..=limit)
            });
            if slot.polling {
                budget = budget.max(POLLING_SLICE);
            }
            let polled = self.run(context, group, wave, budget) == Slice::Polled;
            self.groups[group].slots[wave].polling = polled;
            slices += usize::from(!polled);
            polls -= usize::from(polled);
        }
        self.since_polling += slices;
        self.worked |= slices > 0;
        self.worked
    }

    /// Makes the waves ready to run from their restored registers.
    pub(super) fn resume(&mut self, gpu: &mut Gpu) {
        self.begin_round(gpu);
        self.owed = true;
    }

    /// On hardware every wave runs between a resume and the next suspend, however soon that comes.
    /// Keeping that promise stops an eager debugger from starving the waves.
    pub(super) fn finish_owed_round(&mut self, context: &mut Context<'_>) {
        while self.owed
            && let Some((group, wave)) = self.round.pop()
        {
            self.run(context, group, wave, OWED_SLICE);
        }
    }

    /// Ends the round, for a context save. The waves keep their places on the compute units: if
    /// another queue could take them, looking at a deadlock would cure it, or cause one.
    pub(super) fn pause(&mut self, gpu: &mut Gpu) {
        self.round.clear();
        self.blocked = false;
        self.retire_groups(gpu);
    }

    /// Gives up the compute units.
    pub(super) fn vacate(&mut self, gpu: &mut Gpu) {
        self.pause(gpu);
        let (needs, change) = (self.kernel.needs, Change::Release);
        for group in &self.groups {
            gpu.units
                .change_group(change, group.cu, needs, group.slots.len());
            for slot in group.live() {
                gpu.units.change_wave(change, slot.simd, needs);
            }
        }
    }

    fn retire_groups(&mut self, gpu: &mut Gpu) {
        let ended = self
            .groups
            .extract_if(.., |group| group.live().next().is_none());
        gpu.spare.extend(ended);
        if self.next_group.is_none() {
            gpu.spare.truncate(SPARE_GROUPS);
        }
    }

    fn begin_round(&mut self, gpu: &mut Gpu) {
        if !self.blocked {
            self.retire_groups(gpu);
        }
        while self.full_at != Some(gpu.units.releases())
            && let Some(id) = self.next_group
        {
            if self.start_group(gpu, id) {
                self.next_group = successor(id, self.kernel.launch.groups());
                self.blocked = false;
            } else {
                self.full_at = Some(gpu.units.releases());
            }
        }
        if self.blocked {
            return;
        }
        let mut pollers = 0;
        for (index, group) in self.groups.iter().enumerate().rev() {
            for (wave, slot) in group.slots.iter().enumerate().rev() {
                if slot.state == State::Ready {
                    self.round.push((index, wave));
                    pollers += usize::from(slot.polling);
                }
            }
        }
        self.worked = pollers < self.round.len();
        if self.worked && self.since_polling < pollers / POLLS_PER_SLICE {
            let groups = &self.groups;
            self.round
                .retain(|&(group, wave)| !groups[group].slots[wave].polling);
        } else {
            self.since_polling = 0;
        }
        self.blocked = self.round.is_empty();
        if let Some(random) = &mut self.random {
            random.shuffle(&mut self.round);
        }
    }

    /// Starts workgroup `id` if it fits. Workgroups go to the XCCs in turn, and within an XCC to
    /// the next compute unit that has room.
    fn start_group(&mut self, gpu: &mut Gpu, id: [u32; 3]) -> bool {
        let needs = self.kernel.needs;
        let waves = self
            .kernel
            .registers
            .waves_in(self.kernel.launch.size_of(id));
        let Some((cus, next)) = self.cus.get_mut(self.next_xcc) else {
            return false;
        };
        let xcc = cus[0] % gpu.shape.xccs;
        let free_scratch = &mut self.free_scratch[xcc as usize];
        if self.kernel.scratch.is_some() && free_scratch.len() < waves as usize {
            return false;
        }
        let mut candidates = (*next..cus.len()).chain(0..*next);
        let Some(index) = candidates.find(|&index| gpu.units.fits(cus[index], needs, waves)) else {
            return false;
        };
        let cu = cus[index];
        *next = (index + 1) % cus.len();

        gpu.units
            .change_group(Change::Take, cu, needs, waves as usize);
        let simds = gpu.units.simds_for(cu, needs);
        let mut group = gpu.spare.pop().unwrap_or_default();
        (group.cu, group.xcc) = (cu, xcc);
        group.lds.clear();
        group.lds.resize(needs.lds_bytes as usize, 0);
        let mut old = std::mem::take(&mut group.slots).into_iter();
        let start = |(number, simd)| {
            let scratch_slot = free_scratch.pop().unwrap_or(0);
            let position = Position {
                group: id,
                wave: number,
                xcc,
                scratch_slot,
            };
            let wave = old
                .next()
                .map_or_else(|| Box::new(Wave::new(0, 0)), |slot| slot.wave);
            let hw_id = gpu
                .generation()
                .hardware_id(gpu, simd, gpu.units.next_slot(simd));
            let unborn = Some((position, hw_id));
            gpu.units.change_wave(Change::Take, simd, needs);
            Slot {
                state: State::Ready,
                wave,
                unborn,
                simd,
                scratch_slot,
                kept: None,
                last_sleep: 0,
                polling: false,
                signal: Signal::None,
                kept_words: [0; 4],
            }
        };
        group.slots = (0..waves).zip(simds).map(start).collect();
        self.groups.push(group);
        self.next_xcc = (self.next_xcc + 1) % self.cus.len();
        true
    }
}

/// The workgroup after `id` in a grid of `count`, with x varying fastest.
fn successor(mut id: [u32; 3], count: [u32; 3]) -> Option<[u32; 3]> {
    for axis in 0..3 {
        id[axis] += 1;
        if id[axis] < count[axis] {
            return Some(id);
        }
        id[axis] = 0;
    }
    None
}
