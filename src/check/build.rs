//! A build of dbgapi, and the GPUs and schedules on which it is tried.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::child::{Assignment, Report};
use super::process;
use super::survey::{self, Survey, Surveyed};
use crate::agent::child::Folder;
use crate::model::environment::GpuKind;
use crate::model::suite::{Status, Suite};
use crate::rocm::platform::{GpuSpec, Options, SoftGpu};
use crate::{Error, Result};

/// The survey compiles, and is no case, so a short `--timeout` does not apply to it.
const SURVEY_DEADLINE: Duration = Duration::from_secs(60);

/// What stands in for hardware when no GPU is named: one chip of each generation as it is by default,
/// and some again with a random schedule, several shader engines and less forgiving options.
const SOFTWARE: [(&str, Role, Option<&str>); 5] = [
    (
        "gfx90a",
        Role::First,
        Some("gfx90a,cus=32,seed=1,gws=keep,icache=stale"),
    ),
    (
        "gfx942",
        Role::Architecture,
        Some("gfx942,cus=34,seed=2,icache=stale"),
    ),
    ("gfx1030", Role::Generation, None),
    ("gfx1100", Role::Generation, None),
    ("gfx1201", Role::Generation, None),
];

/// One GPU with one schedule.
#[derive(Clone)]
pub(super) struct Machine {
    /// `None` is the hardware.
    software: Option<SoftGpu>,
    pub(super) survey: Survey,
    /// Why no case can run.
    pub(super) unsupported: Option<String>,
    pub(super) role: Role,
}

/// Which cases can fail differently on a machine than on those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// All.
    First,
    /// Those that start the runtime.
    Architecture,
    /// Those that depend on how a wave is encoded, saved and stopped.
    Generation,
    /// Those that run waves in the ordinary way.
    Schedule,
}

/// A build of dbgapi, surveyed.
pub(crate) struct Build {
    pub(super) options: Options,
    /// At least one.
    pub(super) machines: Vec<Machine>,
    notes: Vec<String>,
}

impl Machine {
    /// `None` if the run was stopped meanwhile.
    fn survey(options: &Options, deadline: Duration, stop: &AtomicBool) -> Result<Option<Self>> {
        let folder = Folder::new().map_err(Error::environment)?;
        let assignment = Assignment {
            deadline: deadline.max(SURVEY_DEADLINE),
            ..Assignment::default()
        };
        let Some(Report {
            status, evidence, ..
        }) = process::run(options, &folder, &assignment, stop)?.pop()
        else {
            return Ok(None);
        };
        let Ok(surveyed) = serde_json::from_slice::<Surveyed>(&folder.read(survey::FILE)) else {
            let findings = evidence.findings.into_iter();
            let findings = findings.map(|it| format!("{}: {}", it.what, it.observed));
            let lines = (evidence.reason.into_iter().chain(findings)).chain(evidence.output);
            return Err(Error::environment(format!(
                "cannot start dbgapi and the GPU: {}",
                Vec::from_iter(lines).join("\n")
            )));
        };
        // Any other failure is left to the cases, which will say more about it.
        let survey = surveyed.map_err(Error::input)?;
        let software = match options.gpu_spec()? {
            // As the user asked for it, so that a case can still get the GPUs it needs.
            GpuSpec::Software(gpu) => Some(gpu),
            _ => (survey.environment.gpu.kind != GpuKind::Hardware).then(SoftGpu::default),
        };
        Ok(Some(Self {
            software,
            survey,
            unsupported: evidence.reason.filter(|_| status == Status::Unsupported),
            role: Role::First,
        }))
    }

    pub(super) fn is_hardware(&self) -> bool {
        self.software.is_none()
    }

    pub(super) fn seed(&self) -> Option<u64> {
        self.software.as_ref()?.seed
    }

    /// As `--gpu` takes it.
    pub(super) fn name(&self) -> String {
        (self.software.as_ref()).map_or("hw".into(), |gpu| format!("soft:{gpu}"))
    }

    fn changed(&self, gpu: SoftGpu, role: Role) -> Self {
        Self {
            software: Some(gpu),
            role,
            ..self.clone()
        }
    }
}

impl Build {
    /// Finds out what `options` lead to, under `seeds` schedules if that is given. `None` if the run
    /// was stopped meanwhile.
    pub(crate) fn survey(
        options: Options,
        seeds: Option<u32>,
        deadline: Duration,
        stop: &AtomicBool,
    ) -> Result<Option<Self>> {
        let Some(first) = Machine::survey(&options, deadline, stop)? else {
            return Ok(None);
        };
        let mut notes = first.survey.notes.clone();
        notes.extend(first.unsupported.clone());
        let machines = match (&first.software, seeds) {
            (None, Some(_)) => {
                return Err(Error::input(
                    "--seeds needs the software GPU; on hardware, use --repeat",
                ));
            }
            (Some(gpu), Some(count)) => {
                let seeds = (0..count).map(|n| gpu.seed.unwrap_or(1).wrapping_add(n.into()));
                let with = |seed| first.changed(gpu.clone().with_seed(Some(seed)), Role::First);
                seeds.map(with).collect()
            }
            (Some(_), None)
                if options.gpu_spec()? == GpuSpec::Auto && first.unsupported.is_none() =>
            {
                let mut machines = Vec::new();
                for (plain, role, varied) in SOFTWARE {
                    let machine = match machines.is_empty() {
                        true => Some(first.clone()),
                        false => Machine::survey(
                            &options.clone().gpu(format!("soft:{plain}")),
                            deadline,
                            stop,
                        )?
                        .map(|machine| Machine { role, ..machine }),
                    };
                    match machine {
                        None => return Ok(None),
                        Some(Machine {
                            unsupported: Some(why),
                            ..
                        }) => {
                            notes.push(format!("{plain} is left out: {why}"));
                        }
                        Some(machine) => {
                            let varied =
                                varied.map(str::parse).transpose().map_err(Error::failed)?;
                            let varied = varied.map(|gpu| machine.changed(gpu, Role::Schedule));
                            machines.extend([machine].into_iter().chain(varied));
                        }
                    }
                }
                let names = Vec::from_iter(machines.iter().map(Machine::name));
                notes.push(format!("the cases run on {}", names.join(", then ")));
                machines
            }
            _ => vec![first],
        };
        Ok(Some(Self {
            options,
            machines,
            notes,
        }))
    }

    /// A result with no cases yet.
    pub(crate) fn empty_suite(&self) -> Suite {
        Suite {
            environment: self.machines[0].survey.environment.clone(),
            notes: self.notes.clone(),
            interrupted: false,
            cases: Vec::new(),
            coverage: None,
            baseline: None,
            comparison: None,
        }
    }
}
