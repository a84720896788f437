//! `check --cases DIR`: the user's scripts as cases. Each runs as its own `run` or `exec`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use waveprobe_core::script::{self, Script};

use super::build::Machine;
use super::case::{Form, Test, case};
use super::child::Report;
use crate::agent::child::{Folder, STDOUT};
use crate::model::suite::{Finding, Status};
use crate::{Error, Result};

/// What a script's `hipcc` builds, and its `exec` then starts.
const PROGRAM: &str = "a.out";
const OUTPUT_LINES: usize = 12;
/// A compile is no part of the case, so a short `--timeout` does not apply to it.
const COMPILE_DEADLINE: Duration = Duration::from_secs(600);

/// A program's folder, or the compiler's last words.
type Built = Arc<OnceLock<Result<Folder, Vec<String>>>>;

/// What the cases of one folder share.
struct Collection {
    /// As the user named it.
    given: PathBuf,
    folder: PathBuf,
    /// The `--rocm` and `--device` of the command line.
    placement: Vec<String>,
    /// By the compiler's arguments and the GPUs' architectures.
    programs: Mutex<HashMap<(Vec<String>, String), Built>>,
}

pub(super) struct Scripted {
    file: String,
    launch: Vec<String>,
    compile: Option<Vec<String>>,
    collection: Arc<Collection>,
}

impl std::fmt::Debug for Scripted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.file)
    }
}

/// A line of `--replies json`.
#[derive(Deserialize)]
struct Reply {
    line: usize,
    command: String,
    error: Option<String>,
    found: Option<String>,
}

/// Reads and checks every `NAME.wp` in `given`, in the order of their names. `check_launch` refuses
/// words that the command line would.
pub(crate) fn load(
    given: &Path,
    mut placement: Vec<String>,
    check_launch: impl Fn(&[String]) -> Result<(), String>,
) -> Result<Vec<Test>> {
    let cannot = |error| Error::input(format!("cannot read {}: {error}", given.display()));
    let entries = fs::read_dir(given).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut paths = Vec::from_iter(entries.map_err(cannot)?.iter().map(fs::DirEntry::path));
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|it| it.as_encoded_bytes()[0] == b'.')
    };
    paths.retain(|path| path.extension().is_some_and(|it| it == "wp") && !is_hidden(path));
    paths.sort();
    if paths.is_empty() {
        let given = given.display();
        return Err(Error::unsupported(format!(
            "{given} has no NAME.wp, so nothing ran"
        )));
    }
    // The cases run in their own folder.
    if let [flag, rocm, ..] = &mut placement[..]
        && flag == "--rocm"
        && let Ok(path) = fs::canonicalize(&rocm)
    {
        *rocm = path.display().to_string();
    }
    let collection = Arc::new(Collection {
        given: given.into(),
        folder: fs::canonicalize(given).map_err(cannot)?,
        placement,
        programs: Mutex::default(),
    });
    let test = |path: &PathBuf| {
        let shown = path.display().to_string();
        let script = crate::script::read(&shown, File::open(path))?;
        let (Some(launch), Some(line)) = (script.launch(), script.header.last()) else {
            let line = script.body.first().map_or(1, |line| line.number);
            return Err(Error::input(format!(
                "{shown}:{line}:1: a case begins with `run ARGS` or `exec ARGS`"
            )));
        };
        let place = format!("{shown}:{}:{}", line.number, line.column);
        check_launch(launch).map_err(|why| Error::input(format!("{place}: {why}")))?;
        Ok(test(path, &script, &collection))
    };
    paths.iter().map(test).collect()
}

fn test(path: &Path, script: &Script, collection: &Arc<Collection>) -> Test {
    let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into();
    let mut scripted = Scripted {
        file: text(path.file_name()),
        launch: Vec::new(),
        compile: None,
        collection: Arc::clone(collection),
    };
    // The table of cases is static, and these last as long.
    let mut row = case("", script.about.clone().leak(), |_| Ok(())).alone();
    for line in &script.header {
        match &line.command {
            script::Command::RequireGpus(count) => row = row.gpus(*count),
            script::Command::RequireFaults => row = row.disturbs(),
            script::Command::Compile(words) => scripted.compile = Some(words.clone()),
            script::Command::Launch(words) => scripted.launch.clone_from(words),
            _ => {}
        }
    }
    Test {
        name: text(path.file_stem()),
        case: Box::leak(Box::new(row)),
        form: Form::Unoptimised,
        script: Some(Arc::new(scripted)),
    }
}

impl Scripted {
    /// The words that lead `check` to this case again.
    pub(super) fn rerun_options(&self) -> [String; 2] {
        [
            "--cases".into(),
            self.collection.given.display().to_string(),
        ]
    }

    fn waveprobe(&self, verb: &str) -> Command {
        let program = std::env::current_exe().ok().filter(|path| path.exists());
        let mut command = Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()));
        command.current_dir(&self.collection.folder).arg(verb);
        command
    }

    /// Adds the options of `check`, unless the script's own words overrule them.
    fn place(&self, command: &mut Command, options: &[String]) {
        let own = self.launch.iter().take_while(|word| *word != "--");
        let own = Vec::from_iter(own.filter_map(|word| word.split('=').next()));
        let pairs = (options.chunks(2)).chain(self.collection.placement.chunks(2));
        command.args(pairs.filter(|pair| !own.contains(&&*pair[0])).flatten());
    }

    /// The value of an option among the script's own words.
    fn own(&self, flag: &str) -> Option<String> {
        let mut words = self.launch.iter().take_while(|word| *word != "--");
        let value = words.find_map(|word| word.strip_prefix(flag))?;
        value
            .strip_prefix('=')
            .map(str::to_owned)
            .or_else(|| words.next().cloned())
    }

    fn build(&self, arguments: &[String], gpu: &str, stop: &AtomicBool) -> Built {
        let mut flags = Vec::new();
        // `hipcc` itself knows only a software GPU's architecture.
        let gpu = self.own("--gpu").unwrap_or_else(|| gpu.into());
        match gpu.strip_prefix("hw:") {
            Some(arch) => flags.push(format!("--offload-arch={arch}")),
            None => flags.extend(["--gpu".into(), gpu.split(',').next().unwrap_or("").into()]),
        }
        let rocm = self
            .collection
            .placement
            .chunks(2)
            .find(|it| it[0] == "--rocm");
        let rocm = self.own("--rocm").or(rocm.map(|pair| pair[1].clone()));
        flags.splice(..0, rocm.into_iter().flat_map(|it| ["--rocm".into(), it]));
        let programs = &self.collection.programs;
        let mut programs = programs.lock().unwrap_or_else(PoisonError::into_inner);
        let built = Arc::clone(
            programs
                .entry((arguments.into(), flags.join(" ")))
                .or_default(),
        );
        drop(programs);
        built.get_or_init(|| {
            let folder = Folder::new().map_err(|error| vec![error.to_string()])?;
            let mut command = self.waveprobe("hipcc");
            command.args(flags).args(arguments);
            command.arg("-o").arg(folder.path().join(PROGRAM));
            match run(&folder, &mut command, COMPILE_DEADLINE, stop) {
                Ok(Some(status)) if status.success() => Ok(folder),
                Ok(_) => Err(folder.last_lines(OUTPUT_LINES)),
                Err(error) => Err(vec![error.to_string()]),
            }
        });
        built
    }

    /// `None` if the run was stopped meanwhile.
    pub(super) fn run(
        &self,
        test: &Test,
        machine: &Machine,
        (deadline, allow_faults): (Duration, bool),
        stop: &AtomicBool,
    ) -> Result<Option<Report>> {
        let environment = &machine.survey.environment;
        let mut gpu = machine.name();
        if test.case.gpus > environment.gpu.count {
            if machine.is_hardware() || gpu.contains("count=") {
                let why = format!("it needs {} GPUs", test.case.gpus);
                return Ok(Some(Report::bare(Status::Unsupported, why)));
            }
            gpu += &format!(",count={}", test.case.gpus);
        }
        let target = match machine.is_hardware() {
            true => format!("hw:{}", environment.gpu.arch),
            false => gpu.clone(),
        };
        let built = (self.compile.as_ref()).map(|words| self.build(words, &target, stop));
        let program = match built.as_ref().and_then(|built| built.get()) {
            _ if stop.load(Ordering::Relaxed) => return Ok(None),
            Some(Err(output)) => {
                let mut report = Report::bare(Status::Unresolved, "its program does not compile");
                report.evidence.output.clone_from(output);
                return Ok(Some(report));
            }
            Some(Ok(folder)) => Some(folder.path().join(PROGRAM)),
            None => None,
        };

        let mut command = self.waveprobe(&self.launch[0]);
        let dbgapi = environment.dbgapi.path.display().to_string();
        self.place(
            &mut command,
            &["--gpu".into(), gpu, "--dbgapi".into(), dbgapi],
        );
        if allow_faults
            && self.launch[0] == "run"
            && !self.launch.contains(&"--allow-faults".into())
        {
            command.arg("--allow-faults");
        }
        command.args([&format!("--script=./{}", self.file), "--replies=json"]);
        for word in &self.launch[1..] {
            match program
                .as_ref()
                .filter(|_| word.trim_start_matches("./") == PROGRAM)
            {
                Some(program) => command.arg(program),
                None => command.arg(word),
            };
        }
        let (folder, start) = (Folder::new().map_err(Error::environment)?, Instant::now());
        let exit = run(&folder, &mut command, deadline, stop)
            .map_err(|error| Error::environment(format!("cannot run a case: {error}")))?;
        if exit.is_none() && stop.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let mut report = self.judge(exit, &folder);
        report.duration_ns = start.elapsed().as_nanos().try_into().unwrap_or(u64::MAX);
        Ok(Some(report))
    }

    fn judge(&self, exit: Option<ExitStatus>, folder: &Folder) -> Report {
        let replies = folder.read(STDOUT);
        let replies = serde_json::Deserializer::from_slice(&replies).into_iter::<Reply>();
        let replies = Vec::from_iter(replies.map_while(Result::ok));
        let finding = |reply: &Reply| {
            let (expected, observed) = match &reply.found {
                Some(found) => ("that it holds", found),
                None => ("that it is carried out", reply.error.as_ref()?),
            };
            Some(Finding {
                at: Some(format!("{}:{}", self.file, reply.line)),
                ..Finding::new(&reply.command, expected, observed)
            })
        };
        let mut findings = Vec::from_iter(replies.iter().filter_map(finding));
        let output = folder.last_lines(OUTPUT_LINES);
        let said = output.iter().rfind(|line| line.starts_with("error: "));
        let said = said.map(|line| line["error: ".len()..].to_owned());
        let has_unmet = replies.iter().any(|reply| reply.found.is_some());
        // With `--expect`, the program's own status is not the command's.
        let gave_up =
            |line: &String| line.starts_with("failed: the program exited with status 77 ");
        let code = |exit: ExitStatus| match output.iter().any(gave_up) {
            true => Some(77),
            false => exit.code(),
        };
        let (status, reason) = match exit.map(|exit| (exit, code(exit))) {
            _ if has_unmet => (Status::Fail, None),
            None => {
                let last = replies.last().map(|it| format!(" after line {}", it.line));
                (
                    Status::Unresolved,
                    Some(format!("timed out{}", last.unwrap_or_default())),
                )
            }
            Some((_, Some(0))) => (Status::Pass, None),
            Some((_, Some(77))) => {
                findings.clear();
                (
                    Status::Unsupported,
                    said.or(Some("the program exited with status 77".into())),
                )
            }
            Some((_, Some(2 | 3))) if findings.is_empty() && said.is_some() => {
                (Status::Unresolved, said)
            }
            Some((exit, _)) => {
                if findings.is_empty() {
                    findings.push(Finding::new(self.launch.join(" "), "exit status: 0", exit));
                }
                (Status::Fail, None)
            }
        };
        let mut report = Report::bare(status, "");
        report.evidence.reason = reason;
        (report.evidence.findings, report.evidence.output) = (findings, output);
        report
    }
}

fn run(
    folder: &Folder,
    command: &mut Command,
    deadline: Duration,
    stop: &AtomicBool,
) -> std::io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    folder.run(command, true, || {
        stop.load(Ordering::Relaxed) || start.elapsed() > deadline
    })
}
