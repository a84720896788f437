//! The built-in kernels, with the results that they must give.
//!
//! A [`Scenario`] is a row of [`table`]: a kernel, its arrays and its sites, each with the host's
//! arithmetic for every work-item. A [`Job`] is one scenario at one geometry. All of its memory is
//! coherent host memory, so reading it needs no queue and works while waves are stopped.

mod item;
mod job;
mod stamps;
mod table;

use self::item::Item;
pub(crate) use self::job::{Job, Workgroup};
use crate::launch::{Dim, Gpu, Module, Source};
use crate::model::value::Value;
use crate::{Error, Result};

/// A built-in kernel.
#[derive(Debug)]
pub(crate) struct Scenario {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) kernel: &'static str,
    /// How many GPUs it runs on.
    pub(crate) gpus: usize,
    pub(crate) cooperative: bool,
    /// The default workgroup.
    pub(crate) block: Dim,
    /// In the order that a work-item meets them.
    pub(crate) sites: &'static [Site],
    /// Where holding a workgroup keeps the others waiting at the grid barrier.
    pub(crate) hold_site: Option<&'static str>,
    /// Whether `run` holds the last workgroup unless told otherwise.
    pub(crate) holds_last: bool,
    /// Whether the kernel faults by design, which makes it opt-in on hardware.
    pub(crate) faults: bool,
    /// The VGPR that holds [`Job::pinned`] from before the first site until after the last.
    pub(crate) pinned: Option<u32>,
    grid: Grid,
    /// The source's name and text.
    file: (&'static str, &'static str),
    define: Option<&'static str>,
    /// The kernel's first arguments.
    arrays: &'static [Array],
    last_argument: LastArgument,
}

/// A site, and what each work-item holds there.
#[derive(Debug)]
pub(crate) struct Site {
    pub(crate) name: &'static str,
    reaches: fn(Item) -> bool,
    values: &'static [Variable],
}

type Variable = (&'static str, fn(Item) -> Value);

impl Site {
    /// The names of its values.
    pub(crate) fn values(&self) -> impl Iterator<Item = &'static str> {
        self.values.iter().map(|(name, _)| *name)
    }
}

#[derive(Debug, Clone, Copy)]
enum Grid {
    Fixed(Dim),
    /// A quarter more workgroups than the GPU has wave slots for.
    Overfull,
}

/// An array of `u32` that the kernel takes.
#[derive(Debug)]
struct Array {
    name: &'static str,
    per: Per,
    /// One array serves all the GPUs, in their order. Otherwise each has its own.
    shared: bool,
    before: fn(Item) -> u32,
    after: fn(Item) -> u32,
}

/// What an array has one element for.
#[derive(Debug, Clone, Copy)]
enum Per {
    WorkItem,
    Workgroup,
    Job,
}

/// What the kernel takes after its arrays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LastArgument {
    None,
    /// When each workgroup entered, arrived at the barrier and was released.
    Stamps,
    /// An index into the first array that reaches unmapped memory.
    StrayIndex,
}

/// Every scenario.
pub(crate) fn all() -> &'static [Scenario] {
    table::SCENARIOS
}

/// The scenario called `name`.
pub(crate) fn find(name: &str) -> Result<&'static Scenario> {
    all()
        .iter()
        .find(|scenario| scenario.name == name)
        .ok_or_else(|| {
            let names: Vec<_> = all().iter().map(|scenario| scenario.name).collect();
            Error::input(format!(
                "unknown scenario `{name}`; the scenarios are {}",
                names.join(", ")
            ))
        })
}

impl Scenario {
    /// The kernel's source.
    pub(crate) fn source(&self) -> Source {
        let source = Source::new(self.file.0, self.file.1);
        self.define.into_iter().fold(source, Source::define)
    }

    /// The default grid, unless that depends on the GPU.
    pub(crate) fn fixed_grid(&self) -> Option<Dim> {
        match self.grid {
            Grid::Fixed(grid) => Some(grid),
            Grid::Overfull => None,
        }
    }

    /// The lanes of the kernel's waves. `module` is its [`source`](Self::source), loaded.
    fn lanes(&self, module: &Module) -> Result<u32> {
        Ok(module.code().find_kernel(self.kernel)?.wavefront_size)
    }

    /// The default grid for workgroups of `block`.
    pub(crate) fn grid(&self, module: &Module, block: Dim) -> Result<Dim> {
        if let Some(grid) = self.fixed_grid() {
            return Ok(grid);
        }
        let (gpu, size) = (
            module.gpu(),
            u32::try_from(block.count()).unwrap_or(u32::MAX),
        );
        // A wave takes one slot, whether or not it has the GPU's usual number of lanes.
        let slots = gpu.properties().work_items_per_multiprocessor / gpu.wave_size();
        let waves = size.max(1).div_ceil(self.lanes(module)?);
        let resident = gpu.compute_units() * (slots / waves);
        Ok((resident + resident / 4 + 1).into())
    }

    /// The GPUs to run on: `first` and, if more are needed, those that follow it.
    pub(crate) fn open_gpus(&self, first: usize) -> Result<Vec<Gpu>> {
        let (count, first) = (Gpu::count()?, Gpu::open(first)?.index());
        if count < self.gpus {
            let Self { name, gpus, .. } = self;
            return Err(Error::unsupported(format!(
                "{name} needs {gpus} GPUs, and there is {count}"
            )));
        }
        (0..self.gpus)
            .map(|rank| Gpu::open((first + rank) % count))
            .collect()
    }

    /// Allocates for one geometry and checks that it can be launched. `modules` is the
    /// [`source`](Self::source) loaded on each GPU.
    pub(crate) fn prepare(
        &'static self,
        modules: &[Module],
        grid: impl Into<Dim>,
        block: impl Into<Dim>,
    ) -> Result<Job> {
        Job::new(self, modules, grid.into(), block.into())
    }
}

#[cfg(test)]
mod tests;
