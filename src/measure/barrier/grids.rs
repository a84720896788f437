//! Launches of the barrier kernel, and what its waves recorded.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::launch::{Arg, Buffer, Launch, Memory, Module, Running, start_together};
use crate::measure::rig::{Mailbox, PATIENCE, Shape};
use crate::{Error, Result};

pub(in crate::measure) const KERNEL: &str = "barrier";

/// The words of the kernel's `Record`.
const RECORD: usize = 6;

/// Which waves wait for the host.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::measure) enum Gate {
    #[default]
    Nobody,
    /// This many, before the barrier, with all others in it.
    Before(usize),
    /// Each grid's last, with all others in the barrier.
    Last,
    /// This many, after the barrier.
    After(usize),
}

/// What a launch does. Counts are of waves, from the first grid's first.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::measure) struct Script {
    /// The passes after the first.
    pub(in crate::measure) repeats: u32,
    pub(in crate::measure) at_before: usize,
    pub(in crate::measure) at_pass: usize,
    pub(in crate::measure) at_after: usize,
    pub(in crate::measure) gate: Gate,
}

/// One wave's stamps: ticks, or the host's nanoseconds once they are aligned.
#[derive(Debug, Clone, Copy)]
pub(in crate::measure) struct Record {
    pub(super) entry: u64,
    pub(super) first_release: u64,
    pub(super) arrival: u64,
    pub(super) release: u64,
    pub(super) exit: u64,
}

impl Record {
    pub(super) fn map(self, convert: impl Fn(u64) -> u64) -> Self {
        Self {
            entry: convert(self.entry),
            first_release: convert(self.first_release),
            arrival: convert(self.arrival),
            release: convert(self.release),
            exit: convert(self.exit),
        }
    }
}

struct Grid {
    launch: Launch,
    mailbox: Mailbox,
    records: Buffer,
}

/// A grid on each GPU, ready to start. Several sync with each other.
pub(in crate::measure) struct Grids {
    pub(super) shape: Shape,
    grids: Vec<Grid>,
    grids_arrived: Buffer,
    started: AtomicU32,
}

impl Grids {
    pub(in crate::measure) fn new(modules: &[Module], shape: Shape) -> Result<Arc<Self>> {
        let grid = |module: &Module| {
            let (gpu, launch) = (module.gpu(), module.launch(KERNEL).cooperative(true));
            Ok(Grid {
                launch: launch
                    .grid(shape.workgroups())
                    .block(shape.workgroup_waves * gpu.wave_size()),
                mailbox: Mailbox::new(gpu)?,
                records: gpu.buffer::<u64>(shape.waves as usize * RECORD, Memory::Host)?,
            })
        };
        Ok(Arc::new(Self {
            shape,
            grids: modules[..shape.gpus]
                .iter()
                .map(grid)
                .collect::<Result<_>>()?,
            grids_arrived: modules[0].gpu().buffer::<u64>(1, Memory::Host)?,
            started: AtomicU32::new(0),
        }))
    }

    /// Those of the first `count` waves that belong to grid `rank`.
    fn share(&self, count: usize, rank: usize) -> u32 {
        let rest = count.saturating_sub(rank * self.shape.waves as usize);
        u32::try_from(rest)
            .unwrap_or(u32::MAX)
            .min(self.shape.waves)
    }

    fn gated(&self, gate: Gate, rank: usize) -> Range<u32> {
        match gate {
            Gate::Nobody => 0..0,
            Gate::Before(count) | Gate::After(count) => 0..self.share(count, rank),
            Gate::Last => self.shape.waves - 1..self.shape.waves,
        }
    }

    pub(in crate::measure) fn start(self: &Arc<Self>, script: Script) -> Result<Flight> {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        self.grids_arrived.write(0, &[0_u64])?;
        let mut launches = Vec::new();
        for (rank, grid) in self.grids.iter().enumerate() {
            grid.mailbox.clear()?;
            grid.records.write(0, &vec![0_u64; grid.records.len()])?;
            let gated = self.gated(script.gate, rank);
            // The kernel's `Script`.
            let words = [
                number,
                self.shape.waves,
                self.shape.gpus.try_into().unwrap_or(u32::MAX),
                script.repeats + 1,
                self.share(script.at_before, rank),
                self.share(script.at_pass, rank),
                self.share(script.at_after, rank),
                gated.start,
                gated.end - gated.start,
                matches!(script.gate, Gate::After(_)).into(),
            ];
            let Mailbox {
                words: mailbox,
                counters,
            } = &grid.mailbox;
            let launch = grid
                .launch
                .clone()
                .arg(Arg::bytes(bytemuck::cast_slice(&words)));
            launches.push(launch.args([mailbox, counters, &grid.records, &self.grids_arrived]));
        }
        let running = match &launches[..] {
            [only] => only.start()?,
            _ => start_together(launches)?,
        };
        Ok(Flight {
            grids: Arc::clone(self),
            gate: script.gate,
            running,
        })
    }

    pub(super) fn open_gates(&self) -> Result<()> {
        let open = |grid: &Grid| grid.mailbox.request(Mailbox::QUIT);
        self.grids.iter().try_for_each(open)
    }

    /// How many waves have left the last barrier so far.
    pub(super) fn released(&self) -> Result<usize> {
        self.grids.iter().try_fold(0, |sum, grid| {
            let words = grid.records.read::<u64>()?;
            let records = words.as_chunks::<RECORD>().0.iter();
            Ok(sum
                + records
                    .filter(|[_, _, _, release, ..]| *release != 0)
                    .count())
        })
    }

    /// Picks the waves whose numbers, counted through all grids, are `wanted`.
    pub(super) fn choosing<F: Fn(usize) -> bool>(
        self: &Arc<Self>,
        wanted: F,
    ) -> impl Fn((usize, [u32; 3], u32)) -> bool + use<F> {
        let all = Arc::clone(self);
        move |(gpu, workgroup, wave)| {
            let on_gpu = |grid: &Grid| grid.launch.module().gpu().index() == gpu;
            let number = (workgroup[0] * all.shape.workgroup_waves + wave) as usize;
            let rank = all.grids.iter().position(on_gpu);
            rank.is_some_and(|rank| wanted(rank * all.shape.waves as usize + number))
        }
    }
}

/// The grids while they run. Dropping it opens their gates.
pub(in crate::measure) struct Flight {
    pub(super) grids: Arc<Grids>,
    gate: Gate,
    pub(super) running: Running,
}

impl Flight {
    pub(super) fn await_gates(&self) -> Result<()> {
        let gated = |(rank, _): &(usize, &Grid)| !self.grids.gated(self.gate, *rank).is_empty();
        let mut grids = self.grids.grids.iter().enumerate().filter(gated);
        grids.try_for_each(|(_, grid)| grid.mailbox.await_ready("the waves to reach the barrier"))
    }

    /// Waits for the end, checks that nobody left a barrier early, and gives each GPU's records.
    pub(in crate::measure) fn land(self) -> Result<Vec<Vec<Record>>> {
        self.running.wait(PATIENCE)?;
        let records_of = |grid: &Grid| {
            let gpu = grid.launch.module().gpu().index();
            let words = grid.records.read::<u64>()?;
            let record = |(wave, words): (usize, &[u64; RECORD])| match *words {
                [.., 0, _] => Err(Error::failed(format!(
                    "wave {wave} on GPU {gpu} never reached the kernel's end"
                ))),
                [entry, first_release, arrival, release, exit, 0] => Ok(Record {
                    entry,
                    first_release,
                    arrival,
                    release,
                    exit,
                }),
                _ => Err(Error::failed(format!(
                    "wave {wave} on GPU {gpu} left the barrier before every wave had arrived"
                ))),
            };
            words.as_chunks().0.iter().enumerate().map(record).collect()
        };
        self.grids.grids.iter().map(records_of).collect()
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        // Writing host memory fails only for a wrong type or index.
        let _ = self.grids.open_gates();
    }
}
