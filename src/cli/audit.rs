//! `waveprobe audit`: `doctor`, `check`, `measure` and the model's assumptions, in one file.
//!
//! Each part is a process of its own, and the file is written again after each. So whatever a GPU
//! does to one part, the others are kept.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use serde::de::DeserializeOwned;

use super::Global;
use crate::agent::child::{Folder, STDOUT};
use crate::audit::EXPERIMENTS;
use crate::model::audit::{Audit, Step};
use crate::model::measure::Measurement;
use crate::report::audit::Text;
use crate::rocm::platform::{GpuSpec, Options};
use crate::{Error, Result, output};

/// How many lines of a failed command's standard error are kept.
const LINES_KEPT: usize = 40;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The file to write
    #[arg(required_unless_present = "assumption")]
    file: Option<PathBuf>,
    /// On hardware too, run what is meant to fault, which may disturb the GPU's other users
    #[arg(long)]
    allow_faults: bool,
    /// Only a few cases and samples, to try the command
    #[arg(long)]
    quick: bool,
    /// Run only this experiment, in this process
    #[arg(long, hide = true, value_parser = PossibleValuesParser::new(EXPERIMENTS.map(|it| it.name)))]
    assumption: Option<String>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let options = global.options();
    let Some(file) = args.file else {
        options.enter()?;
        let named = EXPERIMENTS
            .iter()
            .filter(|it| Some(it.name) == args.assumption.as_deref());
        for experiment in named {
            global.write_json(&experiment.observe()?)?;
        }
        // A faulted wave would make the runtime's exit handlers abort.
        crate::agent::end::now(0);
    };
    let mut auditor = Auditor {
        audit: Audit::default(),
        options,
        file,
    };
    let faults = if args.allow_faults {
        " --allow-faults"
    } else {
        ""
    };
    let [cases, suspend, barrier] = match args.quick {
        true => [
            " barrier/step* --skip *-O0",
            " --waves 8 --client batched --reps 3",
            " --waves 8 --how wave --held 1 --at before --hold 0 --reps 3",
        ],
        false => [""; 3],
    };

    auditor.audit.doctor = auditor.part("doctor")?;
    let environment = auditor
        .audit
        .doctor
        .as_ref()
        .map(|doctor| doctor["environment"].clone());
    auditor.audit.environment = environment.and_then(|json| serde_json::from_value(json).ok());
    let may_fault = args.allow_faults || auditor.is_software()?;
    auditor.audit.check = auditor.part(&format!("check{cases}{faults}"))?;
    auditor.audit.suspend = auditor.part(&format!("measure suspend{suspend}"))?;
    let barrier: Option<Measurement> = auditor.part(&format!("measure barrier{barrier}"))?;
    auditor.audit.assumptions = barrier
        .iter()
        .flat_map(|it| it.observations.clone())
        .collect();
    auditor.audit.barrier = barrier;
    for experiment in &EXPERIMENTS {
        let observation = if experiment.faults && !may_fault {
            experiment.unanswered("it faults the GPU, and needs --allow-faults".into())
        } else {
            let answer = auditor.part(&format!("audit --assumption {}", experiment.name))?;
            let why = auditor
                .audit
                .steps
                .last()
                .and_then(|step| step.error.clone());
            answer.unwrap_or_else(|| experiment.unanswered(why.unwrap_or_default()))
        };
        auditor.audit.assumptions.push(observation);
    }

    let Auditor { audit, file, .. } = auditor;
    output::write_json(&file, &audit)?;
    global.print(Text {
        audit: &audit,
        all: false,
    });
    global.write_json(&audit)?;
    Ok(ExitCode::SUCCESS)
}

struct Auditor {
    audit: Audit,
    options: Options,
    file: PathBuf,
}

impl Auditor {
    fn is_software(&self) -> Result<bool> {
        let kind = self.audit.environment.as_ref().map(|it| it.gpu.kind);
        let asked = matches!(self.options.gpu_spec()?, GpuSpec::Software(_));
        Ok(asked || kind == Some(crate::model::environment::GpuKind::Software))
    }

    /// Saves what there is so far, runs a command, and returns its result if it wrote one.
    fn part<T: DeserializeOwned>(&mut self, command: &str) -> Result<Option<T>> {
        let mut child = self.options.same_program()?;
        output::write_json(&self.file, &self.audit)?;
        let _ = writeln!(io::stderr(), "waveprobe: running {command}");
        let failed = |error| Error::environment(format!("cannot run {command}: {error}"));
        let folder = Folder::new().map_err(failed)?;
        child.args(command.split(' ')).args(["--json", "-"]);
        let status = folder.finish(&mut child, true).map_err(failed)?;
        self.audit.steps.push(Step {
            command: command.into(),
            status: status.to_string(),
            error: (!status.success()).then(|| folder.last_lines(LINES_KEPT).join("\n")),
        });
        Ok(serde_json::from_slice(&folder.read(STDOUT)).ok())
    }
}
