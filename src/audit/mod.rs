//! Experiments on those assumptions of the software GPU that `measure barrier` does not test.
//!
//! Each asks whichever GPU it runs on, and needs a process to itself: some leave a wave faulted.

mod faults;
mod scheduling;
mod stepping;

use std::time::Duration;

use crate::Probe;
use crate::agent::{StepSize, StoppedWave};
use crate::launch::{Gpu, Module, Source};
use crate::model::measure::Observation;
use crate::rocm::platform::Platform;
use crate::{Error, Result};

/// Nothing that is awaited takes this long unless it has hung.
const PATIENCE: Duration = Duration::from_secs(60);
/// More instructions than lie between a site and what an experiment steps to.
const MOST_STEPS: usize = 500;

/// What the GPU did, and whether that is what the model assumes; `None` if it cannot be told.
type Finding = (String, Option<bool>);

pub(crate) struct Experiment {
    pub(crate) name: &'static str,
    assumed: &'static str,
    /// Whether it makes the GPU fault.
    pub(crate) faults: bool,
    run: fn(&mut Probe, &Module) -> Result<Finding>,
}

pub(crate) const EXPERIMENTS: [Experiment; 5] = [
    Experiment {
        name: "step-in-barrier",
        assumed: "a step of a barrier instruction is reported when the barrier opens",
        faults: false,
        run: stepping::step_in_barrier,
    },
    Experiment {
        name: "fault-pc",
        assumed: "a wave that faults on a memory access stops at the next instruction",
        faults: true,
        run: faults::fault_pc,
    },
    Experiment {
        name: "progress-between-suspends",
        assumed: "every wave runs between a resume and the next suspend",
        faults: false,
        run: scheduling::progress_between_suspends,
    },
    Experiment {
        name: "xcc-order",
        assumed: "workgroups go to the XCCs strictly in turn, from the first",
        faults: false,
        run: scheduling::xcc_order,
    },
    Experiment {
        name: "gws-without-allocation",
        assumed: "a GWS instruction on a queue that has no GWS faults with MEM_VIOL, an address error to dbgapi",
        faults: true,
        run: faults::gws_without_allocation,
    },
];

impl Experiment {
    /// Runs on this process's GPU. The probe stays attached, so that no fault reaches the runtime.
    pub(crate) fn observe(&self) -> Result<Observation> {
        let gpu = Gpu::open(Platform::current()?.device())?;
        let module = gpu.compile(&Source::new(
            "audit.hip",
            include_str!("../../kernels/audit.hip"),
        ))?;
        let probe = Box::leak(Box::new(Probe::attach()?));
        let caveat = crate::agent::dbgapi::library::caveat(probe.dbgapi_version());
        caveat.into_iter().for_each(crate::agent::platform::notice);
        let (observed, agrees) = (self.run)(probe, &module)?;
        Ok(Observation {
            agrees,
            ..self.unanswered(observed)
        })
    }

    /// The record of an experiment that gave no answer, for this reason.
    pub(crate) fn unanswered(&self, why: String) -> Observation {
        Observation {
            name: self.name.into(),
            assumed: self.assumed.into(),
            observed: why,
            agrees: None,
        }
    }
}

/// Steps a wave until its next instruction contains `text`.
fn step_to(probe: &mut Probe, mut wave: StoppedWave, text: &str) -> Result<StoppedWave> {
    for _ in 0..MOST_STEPS {
        if wave.instruction().is_some_and(|next| next.contains(text)) {
            return Ok(wave);
        }
        match probe.step(wave, StepSize::Instruction, PATIENCE)? {
            Some(stepped) => wave = stepped,
            None => break,
        }
    }
    Err(Error::failed(format!("the wave never came to `{text}`")))
}

/// The one wave that stops within `wait`, if any does.
fn stop_within(probe: &mut Probe, wait: Duration) -> Result<Option<StoppedWave>> {
    match probe.wait_for(1, wait) {
        Err(error) if error.kind() == crate::ErrorKind::Timeout => Ok(None),
        waves => Ok(waves?.pop()),
    }
}

fn uses_gws(module: &Module) -> Result<bool> {
    let code = module.code();
    Ok(code.syncs_grid(code.find_kernel("barriers")?)
        == Some(crate::model::dispatch::Mechanism::Gws))
}
