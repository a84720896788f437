//! `measure suspend`: what it costs to stop, read and resume every resident wave.

pub(super) mod clients;
pub(super) mod resident;
mod trial;

use std::collections::BTreeMap;

pub(crate) use self::clients::Client;
use self::resident::Grids;
use self::trial::{Bench, Point};
use super::clock::Clocks;
use super::rig::{Rig, Shape};
use super::sweep::{Readings, Samples, Sweep, Trials, distinct};
use super::{Method, Status, fit};
use crate::Probe;
use crate::launch::Module;
use crate::model::measure::{Experiment, Measurement, Param, Params, metric};
use crate::rocm::platform::Options;
use crate::{Error, Result};

const WAVES: [u32; 7] = [1, 4, 16, 64, 256, 1024, 3072];
pub(super) const VGPRS: u32 = 32;
/// The waves, VGPRs and LDS by which the default sweep shows what the state's size costs.
const LARGER_STATES: [[u32; 3]; 4] = [
    [256, 128, 0],
    [256, 256, 0],
    [256, VGPRS, 4 << 10],
    [256, VGPRS, 16 << 10],
];
/// The timelines are of the largest grid up to this size.
const DRAWN_WAVES: u32 = 16;

/// What to sweep. An empty list stands for its default.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub(crate) waves: Vec<u32>,
    pub(crate) vgprs: Vec<u32>,
    pub(crate) lds: Vec<u32>,
    pub(crate) gpus: Vec<usize>,
    pub(crate) clients: Vec<Client>,
    pub(crate) workgroup_waves: u32,
    /// The most waves, over all GPUs, that the naive client is given.
    pub(crate) naive_limit: usize,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            waves: Vec::new(),
            vgprs: Vec::new(),
            lds: Vec::new(),
            gpus: Vec::new(),
            clients: Vec::new(),
            workgroup_waves: 1,
            naive_limit: 256,
        }
    }
}

/// A grid, and the state of its waves.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Load {
    shape: Shape,
    vgprs: u32,
    lds: u32,
    /// The naive client's cost is in its number of suspends, which the state does not change.
    spares_naive: bool,
}

impl Plan {
    fn loads(&self) -> Vec<Load> {
        let mut states = Vec::new();
        for &vgprs in super::or(&self.vgprs, &[VGPRS]) {
            for &lds in super::or(&self.lds, &[0]) {
                states.extend(
                    super::or(&self.waves, &WAVES)
                        .iter()
                        .map(|&waves| [waves, vgprs, lds]),
                );
            }
        }
        let asked = states.len();
        if self.waves.is_empty() && self.vgprs.is_empty() && self.lds.is_empty() {
            states.extend(LARGER_STATES);
        }
        let on = |&gpus| {
            states
                .iter()
                .enumerate()
                .map(move |(index, &[waves, vgprs, lds])| Load {
                    shape: Shape::new(waves, self.workgroup_waves, gpus),
                    vgprs,
                    lds,
                    spares_naive: index >= asked,
                })
        };
        super::or(&self.gpus, &[1]).iter().flat_map(on).collect()
    }

    fn most_gpus(&self) -> usize {
        self.gpus.iter().copied().fold(1, usize::max)
    }

    /// `options`, with room for the whole sweep.
    pub(crate) fn sized(&self, options: Options) -> Options {
        let loads = self.loads().into_iter();
        let units = loads.map(|load| load.shape.compute_units(load.vgprs, load.lds));
        options
            .gpus_needed(self.most_gpus())
            .cus_wanted(units.fold(0, usize::max))
    }

    fn points(
        &self,
        modules: &BTreeMap<u32, Vec<Module>>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Point>> {
        let mut loads = self.loads();
        for Load {
            shape, vgprs, lds, ..
        } in &mut loads
        {
            let capacity = shape.capacity(&modules[vgprs], resident::KERNEL, *lds)?;
            let what = format!("with {vgprs} VGPRs and {lds} bytes of LDS");
            shape.waves = fit(shape.waves, capacity, !self.waves.is_empty(), &what, notes)?;
        }
        let all_clients = [Client::Batched, Client::Bare, Client::Naive];
        let (mut points, mut too_large) = (Vec::new(), Vec::new());
        for Load {
            shape,
            vgprs,
            lds,
            spares_naive,
        } in distinct(loads)
        {
            let mut clients = distinct(super::or(&self.clients, &all_clients).iter().copied());
            let over = shape.all_waves() > self.naive_limit;
            if over && clients.contains(&Client::Naive) {
                too_large.push(shape.all_waves().to_string());
            }
            clients.retain(|&client| client != Client::Naive || !(over || spares_naive));
            points.push(Point {
                params: Params::default()
                    .with("waves", shape.waves)
                    .with("vgprs", vgprs)
                    .with("lds", lds)
                    .with("workgroup_waves", shape.workgroup_waves)
                    .with("gpus", Param::Number(shape.gpus as u64)),
                grids: Grids::new(&modules[&vgprs], shape, vgprs, lds)?,
                clients,
                drawn: false,
            });
        }
        if !too_large.is_empty() {
            let note = format!(
                "the naive client is left out at {} waves, because its cycle is quadratic; \
                 --naive-limit is {}",
                distinct(too_large).join(", "),
                self.naive_limit
            );
            if points.iter().all(|point| point.clients.is_empty()) {
                return Err(Error::input(format!("nothing is left to measure: {note}")));
            }
            notes.push(note);
        }
        let distance = |point: &&mut Point| {
            let waves = point.grids.shape.waves;
            (waves > DRAWN_WAVES, waves.abs_diff(DRAWN_WAVES))
        };
        points
            .iter_mut()
            .min_by_key(distance)
            .into_iter()
            .for_each(|point| point.drawn = true);
        Ok(points)
    }
}

impl Trials for (Bench<'_>, Vec<Point>) {
    fn count(&self) -> usize {
        self.1.len()
    }

    fn run(&mut self, trial: usize, random: &mut fastrand::Rng) -> Result<Readings> {
        self.0.run(&self.1[trial], random)
    }
}

/// Runs the sweep in this process, which the [sized](Plan::sized) options have prepared.
pub(crate) fn run(
    plan: &Plan,
    method: &Method,
    report: &mut dyn FnMut(Status),
) -> Result<Measurement> {
    let mut sweep = Sweep::begin(method);
    let rig = Rig::open(plan.most_gpus())?;
    let sizes = distinct(plan.loads().iter().map(|load| load.vgprs));
    let compile = |&vgprs| Ok((vgprs, resident::compile(&rig, plan.workgroup_waves, vgprs)?));
    let modules: BTreeMap<_, _> = sizes.iter().map(compile).collect::<Result<_>>()?;
    let mut notes = Vec::new();
    let points = plan.points(&modules, &mut notes)?;
    let probe = Probe::attach()?;
    let (environment, machine) = (rig.environment(&probe)?, rig.machine());
    notes.extend(crate::agent::dbgapi::library::caveat(
        probe.dbgapi_version(),
    ));
    let bench = Bench {
        clocks: Clocks::new(&modules[&sizes[0]])?,
        rig,
        probe,
        method,
        timelines: Vec::new(),
    };

    let mut trials = (bench, points);
    let mut samples = sweep.run(&mut trials, report);
    let Bench {
        probe,
        clocks,
        timelines,
        ..
    } = trials.0;
    sweep.attempt(|| probe.detach());
    add_ratios(&mut samples);
    Ok(Measurement {
        series: samples.into_series(environment.gpu.kind),
        environment,
        experiment: Experiment::Suspend,
        subject: None,
        machine,
        method: sweep.describe(),
        clocks: clocks.describe(),
        barrier: None,
        observations: Vec::new(),
        notes: distinct(notes),
        failure: sweep.failure,
        timelines,
    })
}

/// Sets each client's cycle against the next faster one's.
pub(super) fn add_ratios(samples: &mut Samples) {
    for params in samples.points(metric::CYCLE) {
        let (ratio, other) = match params.text("client") {
            Some("batched") => (metric::VS_BARE, Client::Bare),
            Some("naive") => (metric::VS_BATCHED, Client::Batched),
            _ => continue,
        };
        let other = params.clone().with("client", other.name());
        samples.pair(
            [(metric::CYCLE, &params), (metric::CYCLE, &other)],
            ratio,
            |a, b| a / b,
        );
    }
}
