//! The part of `measure` that is inside the user's program: it times the first dispatch of one
//! kernel, and disturbs that as it was told.
//!
//! Each piece of news is written at once, since the program may end in any way.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::convert::Infallible;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use crossbeam_channel::Sender;
use hsa_runtime_sys::hsa_executable_t;
use waveprobe_agent::experiment::stopwatch::{self, Timed};
use waveprobe_agent::experiment::{self, Action, Armed, Errand, Interrupt, News, Order, stamps};
use waveprobe_agent::platform::own::Choice;
use waveprobe_agent::{Agent, Link, Setup, end};
use waveprobe_core::code::CodeObject;
use waveprobe_core::{Error, Result};

use super::symbols::Symbols;

static EXPERIMENT: OnceLock<Experiment> = OnceLock::new();

struct Experiment {
    pid: u32,
    folder: PathBuf,
    errand: Errand,
    symbols: Symbols,
    state: Mutex<State>,
}

/// Locked only to read or write it.
#[derive(Default)]
struct State {
    link: Option<Link>,
    /// Hands the armed order to the thread.
    armed: Option<Sender<Armed>>,
    /// Dropping it tells the thread that the dispatch, or the program, has ended.
    running: Option<Sender<Infallible>>,
    thread: Option<JoinHandle<()>>,
    has_kernel: bool,
    /// The stamps' variable on each GPU.
    stamps: Vec<Range<u64>>,
    dispatched: HashSet<String>,
    /// In a survey, all the code that has been loaded.
    code: Vec<Arc<CodeObject>>,
}

/// The folder, if this process is being measured.
pub(super) fn folder() -> Option<PathBuf> {
    std::env::var_os(experiment::FOLDER_VARIABLE).map(Into::into)
}

fn current() -> Option<&'static Experiment> {
    EXPERIMENT.get().filter(|it| it.pid == std::process::id())
}

fn tell(folder: &Path, news: &News) {
    let path = folder.join(experiment::NEWS_FILE);
    let mut line = serde_json::to_vec(news).unwrap_or_default();
    line.push(b'\n');
    // `measure` says what it has not heard.
    let _ = (File::options().create(true).append(true).open(path))
        .and_then(|mut file| file.write_all(&line));
}

fn tell_failure<T>(folder: &Path, result: Result<T>) -> Option<T> {
    let failed = |error: &Error| tell(folder, &News::Failed(error.to_string()));
    result.inspect_err(failed).ok()
}

/// Returns whether a debugger has attached, which [`finish`] detaches.
pub(super) fn start(folder: &Path, runtime: &Path, symbols: Symbols) -> bool {
    let begin = || {
        let errand = fs::read(folder.join(experiment::ERRAND_FILE)).unwrap_or_default();
        let errand = serde_json::from_slice(&errand)
            .map_err(|error| Error::failed(format!("the errand cannot be read: {error}")))?;
        let experiment = EXPERIMENT.get_or_init(|| Experiment {
            pid: std::process::id(),
            folder: folder.into(),
            errand,
            symbols,
            state: Mutex::default(),
        });
        stopwatch::listen(|timed| current().into_iter().for_each(|it| it.on_dispatch(&timed)))?;
        match &experiment.errand {
            Errand::Trial(order) if order.action == Action::Nothing => Ok(false),
            _ => experiment.attach(runtime).map(|()| true),
        }
    };
    tell_failure(folder, begin()).unwrap_or(false)
}

/// Call it when `executable` has been loaded.
pub(super) fn on_load(executable: hsa_executable_t) {
    if let Some(experiment) = current() {
        let result = match &experiment.errand {
            Errand::Survey(_) => experiment.keep_code(),
            Errand::Trial(order) => experiment.look_for(order, executable),
        };
        tell_failure(&experiment.folder, result);
    }
}

/// Waits until the thread has reported and detached.
pub(super) fn finish() {
    if let Some(experiment) = current() {
        let thread = {
            let mut state = experiment.state();
            (state.armed, state.running) = (None, None);
            state.thread.take()
        };
        let _ = thread.map(|thread| end::with_deadline(|| thread.join()));
    }
}

impl Experiment {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn attach(&'static self, runtime: &Path) -> Result<()> {
        super::check_loader_is_free()?;
        let choice = Choice::make(runtime, None)?;
        let mut agent = Agent::start(Setup {
            dbgapi: choice.handle.clone(),
            gpus: Vec::new(),
            dumped: None,
        })?;
        let ((architectures, count), version) = (agent.gpus()?, agent.dbgapi_version());
        let environment = choice.environment(&architectures.join("+"), count, &version.to_string());
        tell(&self.folder, &News::Attached(environment.into()));

        let link = Link::clone(&agent);
        let (arm, armed) = crossbeam_channel::bounded::<Armed>(1);
        let (running, done) = crossbeam_channel::bounded(0);
        let body = move || {
            // Until the order is armed, only a fault holds a wave, and the program must hear of that.
            let armed = loop {
                match armed.recv_timeout(Interrupt::SLICE) {
                    Err(error) if error.is_timeout() && !agent.has_event() => {}
                    Err(error) if error.is_timeout() => drop(agent.next_event(None, None)),
                    armed => break armed,
                }
            };
            if let Ok(armed) = armed {
                let report = armed.carry_out(&mut agent, &done, &Interrupt::default());
                let report = tell_failure(&self.folder, report).map(News::Done);
                report.iter().for_each(|news| tell(&self.folder, news));
            }
            tell_failure(&self.folder, agent.detach());
            super::stranded::end_if_so();
        };
        let thread = thread::Builder::new().name("waveprobe-watch".into());
        let thread = thread.spawn(body);
        let thread = thread.map_err(|error| Error::environment(format!("no thread: {error}")))?;
        let mut state = self.state();
        (state.link, state.armed) = (Some(link), Some(arm));
        (state.running, state.thread) = (Some(running), Some(thread));
        Ok(())
    }

    /// The program may unload code before HIP reports its dispatches.
    fn keep_code(&self) -> Result<()> {
        let link = self.state().link.clone();
        let loaded = link.map(|link| link.code_objects()).transpose()?;
        let mut state = self.state();
        let known: HashSet<_> = state.code.iter().map(Arc::as_ptr).collect();
        let loaded = loaded.into_iter().flatten().map(|object| object.2);
        state
            .code
            .extend(loaded.filter(|code| !known.contains(&Arc::as_ptr(code))));
        Ok(())
    }

    fn look_for(&self, order: &Order, executable: hsa_executable_t) -> Result<()> {
        let Some(found) = self.symbols.find(executable, &order.kernel) else {
            return Ok(());
        };
        let (link, armed) = {
            let mut state = self.state();
            state.stamps.extend(found.stamps);
            if std::mem::replace(&mut state.has_kernel, true) {
                return Ok(());
            }
            (state.link.clone(), state.armed.clone())
        };
        tell(&self.folder, &News::Gpu(found.gpu));
        if let Some((link, armed)) = link.zip(armed) {
            // If the thread has gone, it has said why.
            let _ = armed.send(order.arm(&link)?);
        }
        Ok(())
    }

    fn on_dispatch(&self, timed: &Timed<'_>) {
        let is_wanted = match &self.errand {
            Errand::Survey(_) => true,
            Errand::Trial(order) => order.kernel == timed.symbol,
        };
        if !is_wanted || !self.state().dispatched.insert(timed.symbol.into()) {
            return;
        }
        let news = match &self.errand {
            Errand::Survey(name) => self.describe(timed.symbol, name.as_deref()),
            Errand::Trial(_) => {
                self.state().running = None;
                // Code that has been unloaded has no stamps any more.
                let variables = self.state().stamps.clone().into_iter();
                let mut read = variables.filter_map(|variable| stamps::read(variable).ok());
                Ok(News::Timed {
                    duration_ns: timed.duration_ns,
                    stamps: read.find(|it| !it.is_empty()).unwrap_or_default(),
                })
            }
        };
        if let Some(news) = tell_failure(&self.folder, news) {
            tell(&self.folder, &news);
        }
    }

    /// Saves the code of a kernel, unless another is wanted.
    fn describe(&self, symbol: &str, wanted: Option<&str>) -> Result<News> {
        let loaded = self.state().code.clone();
        let (mut name, mut saved) = (symbol.to_owned(), None);
        let has_it = |(index, code): (usize, &Arc<CodeObject>)| {
            let name = code.find_kernel(symbol).ok()?.name.clone();
            Some((index, Arc::clone(code), name))
        };
        if let Some((index, code, own)) = loaded.iter().enumerate().find_map(has_it) {
            name = own;
            if wanted.is_none_or(|wanted| code.is_kernel_named(symbol, wanted)) {
                let path = self.folder.join(format!("{}-{index}.co", self.pid));
                if !path.exists() {
                    fs::write(&path, code.bytes())
                        .map_err(|error| waveprobe_core::output::cannot_write(&path, &error))?;
                }
                saved = Some(path);
            }
        }
        Ok(News::Dispatched {
            name,
            symbol: symbol.into(),
            code: saved,
        })
    }
}
