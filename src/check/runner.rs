//! Runs cases, several at once, and gathers their results.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::case::Variant;
use super::child::{Assignment, Report, TRACE};
use super::coverage::{self, Tally};
use super::known::KnownFailures;
use super::process;
use super::survey::{self, Survey, Surveyed};
use crate::agent::child::Folder;
use crate::model::environment::GpuKind;
use crate::model::suite::{CaseResult, Evidence, Status, Suite};
use crate::rocm::platform::{GpuSpec, Options, SoftGpu};
use crate::{Error, ErrorKind, Result};

/// The survey compiles, and is no case, so a short `--timeout` does not apply to it.
const SURVEY_DEADLINE: Duration = Duration::from_secs(60);

/// How to run cases.
pub(crate) struct Runner<'a> {
    pub(crate) known: KnownFailures,
    pub(crate) jobs: usize,
    pub(crate) repeat: u32,
    pub(crate) seeds: Option<u32>,
    pub(crate) deadline: Duration,
    pub(crate) allow_faults: bool,
    pub(crate) coverage: bool,
    pub(crate) trace: Option<Mutex<crate::output::Stream>>,
    /// The words of a rerun command that follow the case, the GPU and the build.
    pub(crate) rerun_options: Vec<String>,
    /// Set to end the run early.
    pub(crate) stop: &'a AtomicBool,
}

/// A build of dbgapi on a GPU, surveyed.
pub(crate) struct Build {
    options: Options,
    survey: Survey,
    /// Why no case can run.
    unsupported: Option<String>,
}

impl Build {
    /// A result with no cases yet.
    pub(crate) fn empty_suite(&self) -> Suite {
        let mut notes = self.survey.notes.clone();
        notes.extend(self.unsupported.clone());
        Suite {
            environment: self.survey.environment.clone(),
            notes,
            interrupted: false,
            cases: Vec::new(),
            coverage: None,
            baseline: None,
            comparison: None,
        }
    }

    fn is_hardware(&self) -> bool {
        self.survey.environment.gpu.kind == GpuKind::Hardware
    }

    /// The software GPU as the user asked for it, so that a case can still get the GPUs it needs.
    fn software(&self) -> Option<SoftGpu> {
        match self.options.gpu_spec() {
            Ok(GpuSpec::Software(gpu)) => Some(gpu),
            _ => (!self.is_hardware()).then(SoftGpu::default),
        }
    }
}

impl Runner<'_> {
    /// Finds out what `options` lead to; `None` if the run was stopped meanwhile.
    pub(crate) fn survey(&self, options: Options) -> Result<Option<Build>> {
        let (assignment, folder) = self.assignment(None, self.deadline.max(SURVEY_DEADLINE))?;
        let Some(Report {
            status, evidence, ..
        }) = process::run(&options, &folder, &assignment, self.stop)?
        else {
            return Ok(None);
        };
        let surveyed = folder.read(survey::FILE);
        let Ok(surveyed) = serde_json::from_slice::<Surveyed>(&surveyed) else {
            let findings = evidence
                .findings
                .into_iter()
                .map(|it| format!("{}: {}", it.what, it.observed));
            let lines: Vec<String> = evidence
                .reason
                .into_iter()
                .chain(findings)
                .chain(evidence.output)
                .collect();
            return Err(Error::environment(format!(
                "cannot start dbgapi and the GPU: {}",
                lines.join("\n")
            )));
        };
        // Any other failure is left to the cases, which will say more about it.
        let build = Build {
            options,
            survey: surveyed.map_err(Error::input)?,
            unsupported: evidence.reason.filter(|_| status == Status::Unsupported),
        };
        if self.seeds.is_some() && build.is_hardware() {
            return Err(Error::input(
                "--seeds needs the software GPU; on hardware, use --repeat",
            ));
        }
        Ok(Some(build))
    }

    /// Runs `variants`, and gives `progress` each result when all its runs have ended.
    pub(crate) fn run(
        &self,
        build: &Build,
        variants: &[Variant],
        mut progress: impl FnMut(&CaseResult),
    ) -> Result<Suite> {
        let first_seed = build.software().and_then(|gpu| gpu.seed);
        let runs_each = u64::from(self.seeds.unwrap_or(1)) * u64::from(self.repeat);
        let seed = |run: u64| match self.seeds {
            Some(_) => Some(
                first_seed
                    .unwrap_or(1)
                    .wrapping_add(run / u64::from(self.repeat)),
            ),
            None => first_seed,
        };
        let work =
            (0..variants.len()).flat_map(|index| (0..runs_each).map(move |run| (index, run)));
        let work = Mutex::new(work);
        let next = || work.lock().unwrap_or_else(PoisonError::into_inner).next();
        // A GPU is not shared: one case's suspends would stop another's queues too.
        let jobs = if build.is_hardware() { 1 } else { self.jobs };

        let mut results: Vec<(u64, Option<CaseResult>)> = vec![(0, None); variants.len()];
        let (mut tally, mut failure) = (Tally::new(), None);
        thread::scope(|scope| {
            let (sender, finished) = crossbeam_channel::unbounded();
            for sender in std::iter::repeat_n(sender, jobs) {
                scope.spawn(move || {
                    while let Some((index, run)) =
                        next().filter(|_| !self.stop.load(Ordering::Relaxed))
                    {
                        let _ =
                            sender.send((index, self.run_once(build, &variants[index], seed(run))));
                    }
                });
            }
            for (index, outcome) in finished {
                match outcome {
                    Ok(Some((result, calls))) => {
                        coverage::add(&mut tally, calls);
                        let (ended, merged) = &mut results[index];
                        match merged {
                            Some(merged) => merged.merge(result),
                            None => *merged = Some(result),
                        }
                        *ended += 1;
                        merged
                            .iter()
                            .filter(|_| *ended == runs_each)
                            .for_each(&mut progress);
                    }
                    Ok(None) => {}
                    Err(error) => {
                        self.stop.store(true, Ordering::Relaxed);
                        failure.get_or_insert(error);
                    }
                }
            }
        });
        failure.map_or(Ok(()), Err)?;
        Ok(Suite {
            interrupted: results.iter().any(|(ended, _)| *ended < runs_each),
            cases: results
                .into_iter()
                .filter_map(|(_, result)| result)
                .collect(),
            coverage: self.coverage.then(|| coverage::of(tally)),
            ..build.empty_suite()
        })
    }

    fn run_once(
        &self,
        build: &Build,
        variant: &Variant,
        seed: Option<u64>,
    ) -> Result<Option<(CaseResult, Tally)>> {
        let gpu = build
            .software()
            .map_or("hw".into(), |gpu| format!("soft:{}", gpu.with_seed(seed)));
        let start = Instant::now();
        let report = match self.why_not(build, variant) {
            Some(reason) => Some(Report::bare(Status::Unsupported, reason)),
            None => self.start(build, variant, &gpu)?,
        };
        let Some(Report {
            status,
            mut evidence,
            tally,
        }) = report
        else {
            return Ok(None);
        };
        let (status, known) = (self.known).judge(&variant.name, &build.survey, status, &evidence);
        let wrong = status.went_wrong();
        if !wrong {
            evidence = Evidence {
                reason: evidence.reason,
                ..Evidence::default()
            };
        }
        let result = CaseResult {
            name: variant.name.clone(),
            status,
            duration_ns: start.elapsed().as_nanos().try_into().unwrap_or(u64::MAX),
            runs: 1,
            failed_runs: wrong.into(),
            failed_seeds: seed.iter().filter(|_| wrong).map(u64::to_string).collect(),
            evidence,
            known,
            rerun: wrong.then(|| self.rerun(build, variant, &gpu)),
        };
        Ok(Some((result, tally)))
    }

    fn why_not(&self, build: &Build, variant: &Variant) -> Option<String> {
        let since = variant.case.since;
        if build.unsupported.is_some() {
            build.unsupported.clone()
        } else if build.survey.version < [0, since, 0] {
            Some(format!("it needs dbgapi 0.{since} or later"))
        } else if variant.case.disturbs && build.is_hardware() && !self.allow_faults {
            Some("it may disturb the GPU's other users; give --allow-faults".into())
        } else {
            None
        }
    }

    fn start(&self, build: &Build, variant: &Variant, gpu: &str) -> Result<Option<Report>> {
        let mut options = build
            .options
            .clone()
            .setup(false)
            .gpu(gpu)
            .gpus_needed(variant.case.gpus);
        if let Some((name, value)) = variant.case.env {
            options = options.env(name, value);
        }
        let (assignment, folder) = self.assignment(Some(variant.name.clone()), self.deadline)?;
        let report = match process::run(&options, &folder, &assignment, self.stop) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                Some(Report::bare(Status::Unsupported, error.to_string()))
            }
            // The results so far are worth more than this one.
            Err(error) => Some(Report::bare(Status::Unresolved, error.to_string())),
            Ok(report) => report,
        };
        if let (Some(trace), Ok(mut part)) = (&self.trace, File::open(folder.path().join(TRACE))) {
            let mut trace = trace.lock().unwrap_or_else(PoisonError::into_inner);
            let dbgapi = build.survey.environment.dbgapi.path.display();
            writeln!(trace, "# {} on {gpu} with {dbgapi}", variant.name)
                .and_then(|()| io::copy(&mut part, &mut *trace))
                .map_err(|error| Error::environment(format!("cannot write the trace: {error}")))?;
        }
        Ok(report)
    }

    fn assignment(&self, case: Option<String>, deadline: Duration) -> Result<(Assignment, Folder)> {
        let assignment = Assignment {
            trace: case.is_some() && self.trace.is_some(),
            case,
            deadline,
        };
        Ok((assignment, Folder::new().map_err(Error::environment)?))
    }

    fn rerun(&self, build: &Build, variant: &Variant, gpu: &str) -> String {
        let dbgapi = build.survey.environment.dbgapi.path.to_string_lossy();
        let words = [
            "waveprobe",
            "check",
            &variant.name,
            "--gpu",
            gpu,
            "--dbgapi",
            &dbgapi,
        ];
        let options = self.rerun_options.iter().map(String::as_str);
        let words: Vec<String> = words.into_iter().chain(options).map(shell_word).collect();
        words.join(" ")
    }
}

/// Quotes a word for a POSIX shell, if it needs that.
fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-+,:=@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
