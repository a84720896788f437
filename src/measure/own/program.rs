//! A kernel that the user's program launches. Each sample is a run of the whole program.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::{Launched, Launcher, digest};
use crate::agent::child::{Folder, STDOUT};
use crate::agent::experiment::{self, Action, Errand, GpuFacts, News, Order};
use crate::code::CodeObject;
use crate::measure::Method;
use crate::measure::rig::PATIENCE;
use crate::model::environment::Environment;
use crate::model::outcome;
use crate::{Error, ErrorKind, Result};

/// How many kernels an error lists.
const MOST_NAMED: usize = 12;

pub(crate) struct Program {
    /// With the environment that loads the probe. It is never run itself.
    template: Command,
    words: Vec<String>,
    code: Arc<CodeObject>,
    symbol: String,
    /// How long the survey took.
    usual: Duration,
    environment: Option<Environment>,
    gpu: GpuFacts,
}

/// One run of the program.
struct Run {
    folder: Folder,
    status: ExitStatus,
    news: Vec<News>,
}

impl Run {
    /// `None` if `give_up` has ended it.
    fn of(
        template: &Command,
        errand: &Errand,
        give_up: impl FnMut() -> bool,
    ) -> Result<Option<Self>> {
        let program = template.get_program();
        let cannot =
            |error: io::Error| Error::input(format!("cannot run {}: {error}", program.display()));
        let folder = Folder::new().map_err(Error::environment)?;
        let errand = serde_json::to_vec(errand).map_err(Error::failed)?;
        fs::write(folder.path().join(experiment::ERRAND_FILE), errand).map_err(cannot)?;
        let mut command = Command::new(program);
        command.args(template.get_args());
        for (name, value) in template.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env(experiment::FOLDER_VARIABLE, folder.path());
        let Some(status) = folder.run(&mut command, true, give_up).map_err(cannot)? else {
            return Ok(None);
        };
        let lines = folder.read(experiment::NEWS_FILE);
        let news = serde_json::Deserializer::from_slice(&lines).into_iter();
        let news: Vec<News> = news.map_while(Result::ok).collect();
        match news.iter().find(|it| matches!(it, News::Failed(_))) {
            Some(News::Failed(why)) => Err(Error::failed(why.clone())),
            _ => Ok(Some(Self {
                folder,
                status,
                news,
            })),
        }
    }

    /// Says `what` went wrong, and how the program ended if that was badly.
    fn explain(&self, what: &str) -> String {
        let program = outcome::Program {
            command: Vec::new(),
            exit_code: self.status.code(),
            signal: self.status.signal(),
        };
        match self.status.success() {
            true => what.into(),
            false => {
                let ending = [format!("{what}; {}", program.verdict().summary)];
                [&ending[..], &self.folder.last_lines(3)]
                    .concat()
                    .join("\n")
            }
        }
    }
}

impl Program {
    /// Runs the program once, to find the kernel that `name` gives. With no name, that is the only
    /// one that it launches, or if `needs_barrier` the only one that has a barrier.
    pub(crate) fn survey(
        template: Command,
        words: &[impl AsRef<OsStr>],
        name: Option<&str>,
        needs_barrier: bool,
        method: &Method,
    ) -> Result<Self> {
        let (start, errand) = (Instant::now(), Errand::Survey(name.map(Into::into)));
        let run = Run::of(&template, &errand, || method.interrupt.is_set())?;
        let run = run.ok_or_else(|| Error::failed("interrupted before the first sample"))?;
        let (mut names, mut found) = (Vec::new(), Vec::<(Arc<CodeObject>, &String)>::new());
        let mut parsed = std::collections::HashMap::new();
        for news in &run.news {
            let News::Dispatched { name, symbol, code } = news else {
                continue;
            };
            names.push(name.as_str());
            if let Some(path) = code
                .as_ref()
                .filter(|_| found.iter().all(|it| it.1 != symbol))
            {
                if !parsed.contains_key(path) {
                    let bytes = fs::read(path).map_err(Error::failed)?;
                    parsed.insert(path, Arc::new(CodeObject::parse(bytes.into())?));
                }
                found.push((Arc::clone(&parsed[path]), symbol));
            }
        }
        let has_barrier = |(code, symbol): &(Arc<CodeObject>, &String)| {
            code.find_kernel(symbol)
                .is_ok_and(|it| code.has_passage(it))
        };
        if name.is_none() && needs_barrier && found.iter().any(has_barrier) {
            found.retain(has_barrier);
        }
        let listed = |all: Vec<&str>| {
            let more = if all.len() > MOST_NAMED { ", ..." } else { "" };
            all[..all.len().min(MOST_NAMED)].join(", ") + more
        };
        let problem = match (&found[..], name) {
            ([(code, symbol)], _) => {
                return Ok(Self {
                    template,
                    words: words
                        .iter()
                        .map(|it| it.as_ref().to_string_lossy().into())
                        .collect(),
                    code: Arc::clone(code),
                    symbol: (*symbol).clone(),
                    usual: start.elapsed(),
                    environment: None,
                    gpu: GpuFacts::default(),
                });
            }
            _ if run.news.is_empty() => "the program did not start the GPU's runtime".into(),
            _ if names.is_empty() => "the program launched no kernel that it waited for".into(),
            ([], Some(name)) => {
                format!(
                    "the program launched no kernel called `{name}`; it launched: {}",
                    listed(names)
                )
            }
            (_, Some(name)) => {
                let symbols = listed(found.iter().map(|it| it.1.as_str()).collect());
                format!("`{name}` names several kernels; give one's symbol: {symbols}")
            }
            (_, None) => format!("choose a kernel with --kernel: {}", listed(names)),
        };
        Err(Error::input(run.explain(&problem)))
    }
}

impl Launcher for Program {
    fn kernel(&self) -> (Arc<CodeObject>, String) {
        (Arc::clone(&self.code), self.symbol.clone())
    }

    fn origin(&self) -> (Option<String>, Option<Vec<String>>) {
        (None, Some(self.words.clone()))
    }

    fn launch(&mut self, order: &Order, method: &Method) -> Result<Option<Launched>> {
        let (start, deadline) = (Instant::now(), PATIENCE + 10 * self.usual + order.pauses());
        let give_up = || method.interrupt.is_set() || start.elapsed() > deadline;
        let Some(mut run) = Run::of(&self.template, &Errand::Trial(order.clone()), give_up)? else {
            let message = format!(
                "the program has not ended after {deadline:.0?}; `exec` says why one hangs"
            );
            return match method.interrupt.is_set() {
                true => Ok(None),
                false => Err(Error::new(ErrorKind::Timeout, message)),
            };
        };
        let (mut timed, mut report) = (None, None);
        // Of several processes, the first counts.
        for news in std::mem::take(&mut run.news).into_iter().rev() {
            match news {
                News::Attached(environment) => self.environment = Some(*environment),
                News::Gpu(gpu) => self.gpu = gpu,
                News::Timed {
                    duration_ns,
                    stamps,
                } => timed = Some((duration_ns, stamps)),
                News::Done(done) => report = Some(done),
                News::Dispatched { .. } | News::Failed(_) => {}
            }
        }
        let report = report.or((order.action == Action::Nothing).then(Default::default));
        let Some(((duration_ns, stamps), report)) = timed.zip(report) else {
            return Err(Error::failed(run.explain(
                "this time the program ended before its kernel was measured",
            )));
        };
        let status = run.status.into_raw().to_le_bytes();
        Ok(Some(Launched {
            duration_ns,
            report,
            output: vec![
                ("the exit status".into(), digest(&status)),
                ("standard output".into(), digest(&run.folder.read(STDOUT))),
            ],
            stamps,
        }))
    }

    fn platform(&mut self, _: bool) -> Result<(Environment, GpuFacts)> {
        let environment = self.environment.clone();
        let environment = environment.ok_or_else(|| Error::failed("the probe never attached"))?;
        Ok((environment, self.gpu.clone()))
    }
}
