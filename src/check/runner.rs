//! Runs cases, several at once, and gathers their results.
//!
//! Starting HIP takes longer than most cases, so those that can share a process. Which ones do
//! depends only on the selection, never on timing.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::build::{Build, Machine, Role};
use super::case::Test;
use super::child::{Assignment, Report, TRACE};
use super::coverage::{self, Tally};
use super::known::KnownFailures;
use super::process;
use super::reproducer::Reproducer;
use crate::agent::child::Folder;
use crate::model::suite::{CaseResult, Evidence, Status, Suite, Variant};
use crate::{Error, ErrorKind, Result};

/// The most cases in one process.
const SHARING: usize = 12;

/// How to run cases.
pub(crate) struct Runner<'a> {
    pub(crate) known: KnownFailures,
    pub(crate) jobs: usize,
    pub(crate) repeat: u32,
    pub(crate) deadline: Duration,
    pub(crate) allow_faults: bool,
    pub(crate) coverage: bool,
    pub(crate) trace: Option<Mutex<crate::output::Stream>>,
    /// Whether to make a program of each failure.
    pub(crate) reproducers: bool,
    /// The words of a rerun command that follow the case, the GPU and the build.
    pub(crate) rerun_options: Vec<String>,
    /// Set to end the run early.
    pub(crate) stop: &'a AtomicBool,
}

/// Cases for one process, by their places in the selection.
#[derive(Clone)]
struct Batch<'a> {
    machine: &'a Machine,
    indices: Vec<usize>,
}

/// One run of one case.
struct Run {
    index: usize,
    result: CaseResult,
    tally: Tally,
    reproducer: Option<Reproducer>,
}

/// A selection of cases on one build.
struct Work<'a> {
    runner: &'a Runner<'a>,
    build: &'a Build,
    tests: &'a [Test],
}

impl Runner<'_> {
    /// Runs `tests`, and gives `progress` each result when all its runs have ended.
    pub(crate) fn run(
        &self,
        build: &Build,
        tests: &[Test],
        mut progress: impl FnMut(&CaseResult, Option<&Reproducer>),
    ) -> Result<Suite> {
        let work = &Work {
            runner: self,
            build,
            tests,
        };
        let batches = work.batches();
        let mut left = vec![0_u64; tests.len()];
        for index in batches.iter().flat_map(|batch| &batch.indices) {
            left[*index] += u64::from(self.repeat);
        }
        let queue = batches
            .iter()
            .flat_map(|batch| (0..self.repeat).map(move |_| batch));
        let queue = Mutex::new(queue);
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        // A GPU is not shared: one case's suspends would stop another's queues too.
        let jobs = if build.machines[0].is_hardware() {
            1
        } else {
            self.jobs
        };

        let mut results: Vec<Option<CaseResult>> = vec![None; tests.len()];
        let mut reproducers: Vec<Option<Reproducer>> = vec![None; tests.len()];
        let (mut tally, mut failure) = (Tally::new(), None);
        thread::scope(|scope| {
            let (sender, finished) = crossbeam_channel::unbounded();
            for sender in std::iter::repeat_n(sender, jobs) {
                scope.spawn(move || {
                    while let Some(batch) = next() {
                        let done = work.run_batch(batch, |run| drop(sender.send(Ok(run))));
                        let _ = done.map_err(|error| sender.send(Err(error)).is_ok());
                    }
                });
            }
            for run in finished {
                let Run {
                    index,
                    result,
                    tally: calls,
                    reproducer,
                } = match run {
                    Ok(run) => run,
                    Err(error) => {
                        self.stop.store(true, Ordering::Relaxed);
                        failure.get_or_insert(error);
                        continue;
                    }
                };
                coverage::add(&mut tally, calls);
                if results[index]
                    .as_ref()
                    .is_none_or(|it| result.outweighs(it))
                {
                    reproducers[index] = reproducer;
                }
                match &mut results[index] {
                    Some(merged) => merged.merge(result),
                    none => *none = Some(result),
                }
                left[index] -= 1;
                if let Some(merged) = results[index].as_ref().filter(|_| left[index] == 0) {
                    progress(merged, reproducers[index].as_ref());
                }
            }
        });
        failure.map_or(Ok(()), Err)?;
        Ok(Suite {
            interrupted: left.iter().any(|&runs| runs > 0),
            cases: results.into_iter().flatten().collect(),
            coverage: self.coverage.then(|| coverage::of(tally)),
            ..build.empty_suite()
        })
    }
}

impl<'a> Work<'a> {
    /// In the order of their first cases, so that results come in about the suite's order.
    fn batches(&self) -> Vec<Batch<'a>> {
        let mut batches = Vec::new();
        for machine in &self.build.machines {
            let (mut shared, mut alone) = (Vec::new(), Vec::new());
            for (index, test) in self.tests.iter().enumerate() {
                let shares = test.case.shares()
                    && !self.runner.known.expects(&test.name, &machine.survey)
                    && self.why_not(machine, test).is_none();
                match machine.role {
                    Role::Architecture | Role::Schedule if !test.case.uses_gpu => {}
                    Role::Generation if !test.depends_on_generation() => {}
                    _ if shares => shared.push(index),
                    Role::Schedule => {}
                    _ => alone.push(index),
                }
            }
            // A program is made of one case's calls, so nothing else may have gone before.
            let size = if self.runner.reproducers { 1 } else { SHARING };
            let groups = shared.chunks(size).chain(alone.chunks(1));
            batches.extend(groups.map(|indices| Batch {
                machine,
                indices: indices.into(),
            }));
        }
        batches.sort_by_key(|batch| batch.indices[0]);
        batches
    }

    /// A process ends with the first case that goes wrong, and the rest get another.
    fn run_batch(&self, batch: &Batch, mut deliver: impl FnMut(Run)) -> Result<()> {
        let (machine, mut rest) = (batch.machine, &batch.indices[..]);
        while !rest.is_empty() && !self.runner.stop.load(Ordering::Relaxed) {
            let reports = self.start(machine, rest)?;
            let count = reports.len();
            for (place, mut report) in reports.into_iter().enumerate() {
                let (mut needed, own) = (&rest[..=place], &rest[place..=place]);
                // The earlier cases are part of the recipe only if it passes without them.
                if place > 0 && report.status.went_wrong() {
                    let again = self.start(machine, own)?.pop();
                    if let Some(again) = again.filter(|it| it.status.went_wrong()) {
                        (report, needed) = (again, own);
                    }
                }
                deliver(self.judge(machine, needed, report));
            }
            rest = &rest[count..];
        }
        Ok(())
    }

    /// The result of the last of `indices`, which ran after the others.
    fn judge(&self, machine: &Machine, indices: &[usize], report: Report) -> Run {
        let index = indices.last().copied().unwrap_or_default();
        let name = self.tests[index].name.clone();
        let Report {
            status,
            mut evidence,
            tally,
            duration_ns,
            reproducer,
        } = report;
        let (status, known) = (self.runner.known).judge(&name, &machine.survey, status, &evidence);
        let wrong = status.went_wrong();
        if !wrong {
            evidence = Evidence {
                reason: evidence.reason,
                ..Evidence::default()
            };
        }
        let result = CaseResult {
            name,
            status,
            duration_ns,
            runs: 1,
            failed_runs: wrong.into(),
            failed_seeds: machine
                .seed()
                .iter()
                .filter(|_| wrong)
                .map(u64::to_string)
                .collect(),
            variants: vec![Variant {
                gpu: machine.name(),
                status,
            }],
            evidence,
            known,
            rerun: wrong.then(|| self.rerun(machine, indices)),
        };
        Run {
            index,
            result,
            tally,
            reproducer,
        }
    }

    fn why_not(&self, machine: &Machine, test: &Test) -> Option<String> {
        let since = test.case.since;
        if machine.unsupported.is_some() {
            machine.unsupported.clone()
        } else if machine.survey.version < [0, since, 0] {
            Some(format!("it needs dbgapi 0.{since} or later"))
        } else if test.case.disturbs && machine.is_hardware() && !self.runner.allow_faults {
            Some("it may disturb the GPU's other users; give --allow-faults".into())
        } else {
            None
        }
    }

    /// The reports of as many of these cases as one process gets through.
    fn start(&self, machine: &Machine, indices: &[usize]) -> Result<Vec<Report>> {
        let (runner, first) = (self.runner, &self.tests[indices[0]]);
        if let Some(reason) = self.why_not(machine, first) {
            return Ok(vec![Report::bare(Status::Unsupported, reason)]);
        }
        if let Some(script) = &first.script {
            let limits = (runner.deadline, runner.allow_faults);
            return script
                .run(first, machine, limits, runner.stop)
                .map(Vec::from_iter);
        }
        let options = self.build.options.clone().setup(false).gpu(machine.name());
        let options = options.gpus_needed(first.case.gpus);
        let options =
            (first.case.env.iter()).fold(options, |it, (name, value)| it.env(name, value));
        let dbgapi = machine.survey.environment.dbgapi.path.display();
        let assignment = Assignment {
            cases: indices
                .iter()
                .map(|&it| self.tests[it].name.clone())
                .collect(),
            deadline: runner.deadline,
            trace: (runner.trace.as_ref()).map(|_| format!("on {} with {dbgapi}", machine.name())),
            reproducer: runner
                .reproducers
                .then(|| machine.survey.environment.clone()),
        };
        let folder = Folder::new().map_err(Error::environment)?;
        let reports = process::run(&options, &folder, &assignment, runner.stop);
        // The results so far are worth more than this one.
        let reports = reports.unwrap_or_else(|error| {
            let status = match error.kind() {
                ErrorKind::Unsupported => Status::Unsupported,
                _ => Status::Unresolved,
            };
            vec![Report::bare(status, error.to_string())]
        });
        if let (Some(trace), Ok(mut part)) = (&runner.trace, File::open(folder.path().join(TRACE)))
        {
            let mut trace = trace.lock().unwrap_or_else(PoisonError::into_inner);
            io::copy(&mut part, &mut *trace)
                .and_then(|_| trace.flush())
                .map_err(|error| Error::environment(format!("cannot write the trace: {error}")))?;
        }
        Ok(reports)
    }

    fn rerun(&self, machine: &Machine, indices: &[usize]) -> String {
        let (gpu, dbgapi) = (
            machine.name(),
            machine.survey.environment.dbgapi.path.to_string_lossy(),
        );
        let script = self.tests[indices[0]].script.as_ref();
        let folder = script.map(|script| script.rerun_options());
        let mut words = vec!["waveprobe", "check"];
        words.extend(folder.iter().flatten().map(String::as_str));
        words.extend(indices.iter().map(|&index| &*self.tests[index].name));
        words.extend(["--gpu", &gpu, "--dbgapi", &dbgapi]);
        words.extend(self.runner.rerun_options.iter().map(String::as_str));
        Vec::from_iter(words.into_iter().map(shell_word)).join(" ")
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
