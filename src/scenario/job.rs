//! One scenario at one geometry: its buffers, its launches and its expected results.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::item::{Item, Shape};
use super::{Array, LastArgument, Per, Scenario};
use crate::launch::{self, Buffer, Dim, Launch, Memory, Module, Running};
use crate::model::value::Value;
use crate::rocm::hip::Unmapped;
use crate::{Error, Result};

/// A stamp that the kernel has not written.
const UNSTAMPED: u64 = u64::MAX;
/// The most work-items of a job. Its arrays are pinned host memory, and its ids have 32 bits.
const MAX_WORK_ITEMS: u64 = 1 << 26;

/// A workgroup of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Workgroup {
    /// HIP's index of its GPU.
    pub(crate) gpu: usize,
    pub(crate) id: [u32; 3],
}

/// An element that differs from the host's arithmetic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mismatch {
    /// The array's name in the kernel.
    pub(crate) what: &'static str,
    pub(crate) index: usize,
    /// The workgroup that the element belongs to.
    pub(crate) workgroup: Workgroup,
    pub(crate) expected: u32,
    pub(crate) observed: u32,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            what,
            index,
            expected,
            observed,
            ..
        } = self;
        let Workgroup { gpu, id: [x, y, z] } = self.workgroup;
        write!(
            f,
            "{what}[{index}] is {observed} ({observed:#x}), not {expected}, "
        )?;
        write!(f, "in workgroup {x},{y},{z} on GPU {gpu}")
    }
}

/// A scenario that is ready to run, any number of times.
pub(crate) struct Job {
    scenario: &'static Scenario,
    grid: Dim,
    block: Dim,
    shape: Shape,
    /// One for each GPU, in the order of their ranks.
    launches: Vec<Launch>,
    parts: Vec<Part>,
    /// One for each GPU, or none.
    stamps: Vec<Buffer>,
    /// Keeps the stray store's target from being mapped.
    unmapped: Option<Unmapped>,
    latest: Mutex<Option<Running>>,
}

/// An array's buffer: one GPU's, or the one that they share.
struct Part {
    array: &'static Array,
    /// The first GPU that uses it.
    rank: u32,
    buffer: Buffer,
}

impl Part {
    fn serves(&self, rank: u32) -> bool {
        self.array.shared || self.rank == rank
    }

    /// The work-item that each element stands for.
    fn items(&self, shape: Shape) -> impl Iterator<Item = Item> {
        let first = self.rank * shape.groups * shape.size;
        let slots = (first..).step_by(stride(self.array, shape) as usize);
        slots
            .take(self.buffer.len())
            .map(move |slot| shape.item(slot))
    }
}

/// The work-items for each element.
fn stride(array: &Array, shape: Shape) -> u32 {
    match array.per {
        Per::WorkItem => 1,
        Per::Workgroup => shape.size,
        Per::Job => shape.items(),
    }
}

impl Job {
    pub(super) fn new(
        scenario: &'static Scenario,
        modules: &[Module],
        grid: Dim,
        block: Dim,
    ) -> Result<Self> {
        let Scenario { name, gpus, .. } = scenario;
        if modules.len() != *gpus {
            let given = modules.len();
            return Err(Error::unsupported(format!(
                "{name} runs on {gpus} GPUs, not {given}"
            )));
        }
        let launch = |module: &Module| {
            let launch = module.launch(scenario.kernel).grid(grid).block(block);
            let launch = launch.cooperative(scenario.cooperative);
            launch.check_geometry().map(|()| launch)
        };
        let launches = modules.iter().map(launch).collect::<Result<_>>()?;
        let mut job = Self {
            scenario,
            grid,
            block,
            shape: shape(scenario, modules, grid, block)?,
            launches,
            parts: Vec::new(),
            stamps: Vec::new(),
            unmapped: None,
            latest: Mutex::new(None),
        };
        job.launches = (0..)
            .zip(std::mem::take(&mut job.launches))
            .map(|(rank, launch)| job.supply_arguments(rank, launch))
            .collect::<Result<_>>()?;
        Ok(job)
    }

    fn supply_arguments(&mut self, rank: u32, mut launch: Launch) -> Result<Launch> {
        let (shape, gpu) = (self.shape, launch.module().gpu().clone());
        for array in self.scenario.arrays {
            if rank == 0 || !array.shared {
                let items = if array.shared {
                    shape.items()
                } else {
                    shape.groups * shape.size
                };
                let len = items.div_ceil(stride(array, shape)) as usize;
                let buffer = gpu.buffer::<u32>(len, Memory::Host)?;
                self.parts.push(Part {
                    array,
                    rank,
                    buffer,
                });
            }
            launch = launch.args(self.buffer_of(rank, array.name));
        }
        Ok(match self.scenario.last_argument {
            LastArgument::None => launch,
            LastArgument::Stamps => {
                let unstamped = vec![UNSTAMPED; 3 * shape.groups as usize];
                let stamps = gpu.buffer_from(&unstamped, Memory::Host)?;
                self.stamps.push(stamps.clone());
                launch.arg(stamps)
            }
            LastArgument::StrayIndex => {
                let start = self.parts[0].buffer.address();
                let unmapped = self
                    .unmapped
                    .insert(Unmapped::above(start).map_err(Error::environment)?);
                launch.arg(unmapped.address().wrapping_sub(start).cast_signed() / 4)
            }
        })
    }

    pub(crate) fn scenario(&self) -> &'static Scenario {
        self.scenario
    }

    pub(crate) fn grid(&self) -> Dim {
        self.grid
    }

    pub(crate) fn block(&self) -> Dim {
        self.block
    }

    /// Resets the buffers and starts the kernel. The run before must have ended.
    pub(crate) fn start(&self) -> Result<Running> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.as_ref().is_some_and(|running| !running.is_done()) {
            return Err(Error::failed(format!(
                "{} is still running",
                self.scenario.name
            )));
        }
        for part in &self.parts {
            let before: Vec<u32> = part.items(self.shape).map(part.array.before).collect();
            part.buffer.write(0, &before)?;
        }
        for stamps in &self.stamps {
            stamps.write(0, &vec![UNSTAMPED; stamps.len()])?;
        }
        let running = match self.launches.as_slice() {
            [only] => only.start(),
            several => launch::start_together(several.to_vec()),
        }?;
        Ok(latest.insert(running).clone())
    }

    /// Every element that is not what a correct, finished run leaves.
    pub(crate) fn verify(&self) -> Result<Vec<Mismatch>> {
        let mut mismatches = Vec::new();
        for part in &self.parts {
            let elements = part.items(self.shape).zip(part.buffer.read()?);
            for (index, (item, observed)) in elements.enumerate() {
                let expected = (part.array.after)(item);
                if observed != expected {
                    let (what, workgroup) =
                        (part.array.name, self.workgroup(item.rank, item.group));
                    mismatches.push(Mismatch {
                        what,
                        index,
                        workgroup,
                        expected,
                        observed,
                    });
                }
            }
        }
        Ok(mismatches)
    }

    /// Every workgroup, GPU after GPU and with x counting fastest.
    pub(crate) fn workgroups(&self) -> impl DoubleEndedIterator<Item = Workgroup> {
        let Shape { gpus, groups, .. } = self.shape;
        (0..gpus * groups).map(move |place| self.workgroup(place / groups, place % groups))
    }

    /// The workgroups whose first wave has left the site before the barrier and is entering it.
    pub(crate) fn arrived(&self) -> Vec<Workgroup> {
        self.stamped(1)
    }

    /// The workgroups that have got past the barrier: past both, where there are two.
    pub(crate) fn passed(&self) -> Vec<Workgroup> {
        self.stamped(2)
    }

    fn stamped(&self, which: usize) -> Vec<Workgroup> {
        let readings = (0..self.stamps.len()).flat_map(|rank| self.readings(rank));
        let stamped = readings.filter(|(_, ticks)| ticks[which] != UNSTAMPED);
        stamped.map(|(workgroup, _)| workgroup).collect()
    }

    /// How long the latest run's barrier took, given the rate of each GPU's clock, if the kernel
    /// stamps it and every workgroup has been released. The GPUs' clocks are separate, so this is
    /// the longest time on any one.
    pub(crate) fn completion_ns(&self, khz: &[u32]) -> Option<u64> {
        let on_gpu = |(rank, &khz)| {
            let ticks: Vec<_> = self.readings(rank).into_iter().map(|it| it.1).collect();
            let whole = !ticks.as_flattened().contains(&UNSTAMPED);
            super::stamps::completion_ns(&ticks, khz).filter(|_| whole)
        };
        let times: Option<Vec<_>> = khz.iter().enumerate().map(on_gpu).collect();
        times?.into_iter().max()
    }

    /// Each workgroup's entry, arrival and release on one GPU.
    fn readings(&self, rank: usize) -> Vec<(Workgroup, [u64; 3])> {
        let read = |stamps: &Buffer| stamps.read().expect("host memory is always readable");
        let ticks: Vec<u64> = self.stamps.get(rank).map(read).unwrap_or_default();
        let workgroups = self.workgroups().skip(rank * self.shape.groups as usize);
        workgroups
            .zip(ticks.as_chunks().0.iter().copied())
            .collect()
    }

    /// What `work_item` of `workgroup` holds in `value` at `site`. `None` if it does not reach the
    /// site, or any of the four does not exist.
    pub(crate) fn expected(
        &self,
        site: &str,
        value: &str,
        workgroup: Workgroup,
        work_item: [u32; 3],
    ) -> Option<Value> {
        let item = self.item(workgroup, work_item)?;
        let site = self
            .scenario
            .sites
            .iter()
            .find(|known| known.name == site)?;
        let (_, compute) = site.values.iter().find(|(name, _)| *name == value)?;
        (site.reaches)(item).then(|| compute(item))
    }

    /// What `work_item` of `workgroup` keeps in the register [`Scenario::pinned`].
    pub(crate) fn pinned(&self, workgroup: Workgroup, work_item: [u32; 3]) -> Option<u32> {
        self.scenario
            .pinned
            .and(self.item(workgroup, work_item))
            .map(Item::pinned)
    }

    /// The `u32` array that the kernel on GPU `gpu` calls `name`.
    pub(crate) fn buffer(&self, gpu: usize, name: &str) -> Option<&Buffer> {
        self.buffer_of(self.rank_of(gpu)?, name)
    }

    /// What is launched on each GPU, arguments included.
    pub(crate) fn launches(&self) -> &[Launch] {
        &self.launches
    }

    fn buffer_of(&self, rank: u32, name: &str) -> Option<&Buffer> {
        let part = self
            .parts
            .iter()
            .find(|part| part.array.name == name && part.serves(rank));
        part.map(|part| &part.buffer)
    }

    fn rank_of(&self, gpu: usize) -> Option<u32> {
        let mut ranks = (0..).zip(&self.launches);
        ranks.find_map(|(rank, launch)| (launch.module().gpu().index() == gpu).then_some(rank))
    }

    fn workgroup(&self, rank: u32, group: u32) -> Workgroup {
        let gpu = self.launches[rank as usize].module().gpu().index();
        Workgroup {
            gpu,
            id: self.grid.coordinates(group),
        }
    }

    fn item(&self, workgroup: Workgroup, work_item: [u32; 3]) -> Option<Item> {
        Some(Item {
            shape: self.shape,
            rank: self.rank_of(workgroup.gpu)?,
            group: self.grid.flatten(workgroup.id)?,
            local: self.block.flatten(work_item)?,
        })
    }
}

fn shape(scenario: &Scenario, modules: &[Module], grid: Dim, block: Dim) -> Result<Shape> {
    let counts = [modules.len() as u64, grid.count(), block.count()];
    let items = counts.into_iter().fold(1, u64::saturating_mul);
    match counts.map(u32::try_from) {
        [Ok(gpus), Ok(groups), Ok(size)] if items <= MAX_WORK_ITEMS => Ok(Shape {
            gpus,
            groups,
            size,
            lanes: scenario.lanes(&modules[0])?,
        }),
        _ => Err(Error::input(format!(
            "a scenario takes at most {MAX_WORK_ITEMS} work-items, not {items}"
        ))),
    }
}
