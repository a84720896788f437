//! One attachment to the program's runtime, served by a thread of its own.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::options::Settings;
use super::pending::Pending;
use waveprobe_agent::Agent;
use waveprobe_agent::engine::Setup;
use waveprobe_agent::mailbox::{Mailbox, Slot};
use waveprobe_agent::observe::{HANG_STATUS, Observer, Requests, Scribe, Sight, is_pattern};
use waveprobe_agent::tap::Tap;
use waveprobe_agent::thread::Link;
use waveprobe_core::model::environment::Environment;
use waveprobe_core::model::outcome::{Outcome, Program, Verdict, VerdictKind};
use waveprobe_core::report::escape::Terminal;
use waveprobe_core::report::outcome::Closing;
use waveprobe_core::{Error, Result, output};

/// How long a hung program's buffered output may take to flush. One of its threads may hold a lock.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

/// What the program's threads and ours share.
struct Shared {
    pending: Mutex<Pending>,
    exit_code: OnceLock<i32>,
}

impl Shared {
    fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The program's side of an attachment.
pub(super) struct Session {
    link: Link,
    shared: Arc<Shared>,
    /// Dropping it tells the thread to finish.
    running: Sender<Infallible>,
    thread: JoinHandle<()>,
}

/// The thread's side.
struct Watch {
    probe: Agent,
    settings: Settings,
    /// [`Settings::device`], from before the program could change its variables.
    device: usize,
    environment: Environment,
    shared: Arc<Shared>,
    slot: Option<Arc<Slot>>,
    requests: Option<Requests>,
    out: Box<dyn Write + Send>,
    warnings: Vec<String>,
}

/// Says at once why the probe's part is over, and leaves word for `exec`.
fn give_up(slot: Option<&Slot>, error: &Error) {
    let _ = writeln!(io::stderr(), "waveprobe: error: {}", Terminal(error));
    // If this fails too, the error has been printed at least.
    let _ = slot.map(|slot| slot.post(None, false, Some(error)));
}

impl Session {
    /// Attaches to the runtime whose library is `runtime`. If that fails, the program runs alone.
    pub(super) fn start(runtime: &Path) -> Option<Self> {
        let slot = Mailbox::of_parent().map(|mailbox| Arc::new(mailbox.slot()));
        let started = Self::attach(runtime, slot.clone()).map_err(|error| {
            Error::new(
                error.kind(),
                format!("the program runs without the probe: {error}"),
            )
        });
        started
            .inspect_err(|error| give_up(slot.as_deref(), error))
            .inspect_err(|_| super::stranded::end_if_so(None))
            .ok()
    }

    fn attach(runtime: &Path, slot: Option<Arc<Slot>>) -> Result<Self> {
        super::check_loader_is_free()?;
        let mut settings = Settings::read()?;
        settings.options.plan.directory = Mailbox::directory();
        let plan = &settings.options.plan;
        if plan.expect.is_some() && slot.is_none() {
            return Err(Error::input(
                "--expect needs `waveprobe exec`, which sets the exit status",
            ));
        }
        plan.check()?;
        let out: Box<dyn Write + Send> = match &settings.options.output {
            Some(pattern) => {
                let path = plan.path(pattern, 0);
                let file = File::options().create(true).append(true).open(&path);
                Box::new(file.map_err(|error| output::cannot_write(&path, &error))?)
            }
            None => Box::new(io::stderr()),
        };
        if let Some(pattern) = &plan.trace {
            // A program may start the runtime more than once.
            static TRACING: OnceLock<()> = OnceLock::new();
            if TRACING.set(()).is_ok() {
                waveprobe_agent::dbgapi::trace::start(&plan.path(pattern, 0))?;
            }
        }

        let probe = Agent::start(Setup {
            dbgapi: settings.dbgapi(runtime),
            gpus: Vec::new(),
        })?;
        let (architectures, count) = probe.link().call(|engine| engine.gpus())?;
        let version = probe.dbgapi_version().to_string();
        let environment = settings.environment(runtime, &architectures.join("+"), count, &version);
        let breakpoints = settings.options.breakpoints();
        let mut pending = Pending::new(&breakpoints, &plan.watch);
        let device = settings.device();
        plan.arm(&probe, device, breakpoints)?;
        pending.settle(probe.link());
        let mut warnings = Vec::from_iter(plan.set_precision(&probe)?);
        let limited = architectures
            .iter()
            .filter(|arch| waveprobe_agent::refusal::is_certain(arch));
        warnings.extend(limited.map(|arch| {
            format!(
                "on {arch} the driver refuses cooperative launches while a debugger is attached"
            )
        }));
        let fifo = || slot.as_deref().and_then(Slot::requests);
        let requests = (!plan.no_sigquit)
            .then(|| Requests::listen(&probe, fifo()))
            .transpose()?;

        let shared = Arc::new(Shared {
            pending: Mutex::new(pending),
            exit_code: OnceLock::new(),
        });
        let link = probe.link().clone();
        let watch = Watch {
            probe,
            settings,
            device,
            environment,
            shared: Arc::clone(&shared),
            slot: slot.clone(),
            requests,
            out,
            warnings,
        };
        if let Some(slot) = &slot {
            let verdict = program(None).verdict();
            let mut empty = waveprobe_agent::observe::Observation::default()
                .outcome(watch.environment.clone(), verdict);
            slot.post(Some(&mut empty), false, None)?;
        }
        let (running, done) = crossbeam_channel::bounded(0);
        let own = Arc::clone(&shared);
        let body = move || {
            // Unwinding drops the probe, which detaches.
            let result = catch_unwind(AssertUnwindSafe(|| watch.run(&done)));
            let panicked = |_| Err(Error::failed("the probe has panicked, and detached"));
            if let Err(error) = result.unwrap_or_else(panicked) {
                give_up(slot.as_deref(), &error);
            }
            super::stranded::end_if_so(own.exit_code.get().copied());
        };
        let thread = thread::Builder::new()
            .name("waveprobe-watch".into())
            .spawn(body);
        Ok(Self {
            link,
            shared,
            running,
            thread: thread.map_err(|error| Error::environment(format!("no thread: {error}")))?,
        })
    }

    /// Call it after each load and unload, before the program goes on.
    pub(super) fn on_code_changed(&self) {
        self.shared.pending().settle(&self.link);
    }

    /// Waits until the results are out and the probe has detached.
    pub(super) fn finish(self, exit_code: Option<i32>) {
        let _ = exit_code.map(|code| self.shared.exit_code.set(code));
        drop(self.running);
        // The thread catches its own panics.
        let _ = self.thread.join();
    }
}

fn program(exit_code: Option<i32>) -> Program {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    Program {
        command: words.collect(),
        exit_code,
        signal: None,
    }
}

impl Watch {
    /// Follows the program until it ends, faults or hangs.
    fn run(mut self, done: &Receiver<Infallible>) -> Result<()> {
        let (plan, slot) = (&self.settings.options.plan, self.slot.as_deref());
        // Whatever has one name for all processes is `exec`'s to write, if there is an `exec`.
        let is_ours =
            |path: Option<&PathBuf>| slot.is_none() || path.is_some_and(|path| is_pattern(path));
        let json = self
            .settings
            .json
            .as_ref()
            .filter(|path| is_ours(Some(path)));
        let json = json.map(|path| {
            if path == Path::new("-") {
                path.clone()
            } else {
                plan.path(path, 0)
            }
        });
        let write_json = |outcome: &Outcome| {
            json.iter()
                .try_for_each(|path| output::write_json(path, outcome))
        };

        let mut scribe = Scribe::new(plan, self.environment.clone(), self.out);
        self.warnings
            .iter()
            .for_each(|warning| scribe.print(format_args!("waveprobe: warning: {warning}\n")));
        scribe.program = Some(program(None));
        scribe.checkpoint = Some(Box::new(|outcome, dumped| {
            slot.map_or(Ok(()), |slot| slot.post(Some(outcome), false, None))?;
            if dumped { write_json(outcome) } else { Ok(()) }
        }));
        let mut stops = plan.stops(self.settings.json.is_some());
        if let Some(slot) = slot {
            stops = stops.logged_in(slot.log()?);
        }

        let before = Tap::find().map(|tap| (tap, tap.counters()));
        let observer = Observer::new(&mut self.probe, plan, self.device, Sight::Look { gpus: 1 });
        let (mut seen, result) = observer
            .reporting_to(&mut scribe, stops)
            .follow_as_far_as_possible(done);
        let driver = before.map(|(tap, before)| {
            waveprobe_agent::observe::driver_of(tap.counters().since(&before))
        });
        let result = result
            .and_then(|()| scribe.last_look(&self.probe))
            .map(|more| seen.warn_of(more));
        seen.warn_of(
            self.warnings
                .into_iter()
                .chain(self.shared.pending().warnings())
                .chain(waveprobe_agent::refusal::warning()),
        );

        let program = program(self.shared.exit_code.get().copied());
        let failure = seen.failure.take();
        let verdict = failure
            .clone()
            .unwrap_or_else(|| match (&result, program.exit_code) {
                (Ok(()), None) => Verdict::new(
                    VerdictKind::Completed,
                    "the program shut the runtime down",
                    Vec::new(),
                ),
                _ => program.verdict(),
            });
        let mut outcome = seen.outcome(self.environment, verdict);
        (outcome.driver, outcome.program) = (driver, Some(program));
        let error = result
            .and(scribe.finish(&mut outcome))
            .and(write_json(&outcome))
            .err();
        let has_news = outcome.stops.count() > 0 || !outcome.warnings.is_empty();
        if is_ours(self.settings.options.output.as_ref()) && has_news {
            scribe.print(Closing(&outcome, plan.all));
        }
        if let Some(error) = &error {
            let _ = writeln!(io::stderr(), "waveprobe: error: {}", Terminal(error));
        }
        let posted = slot.map_or(Ok(()), |slot| {
            slot.post(Some(&mut outcome), failure.is_some(), error.as_ref())
        });

        if failure.is_some_and(|verdict| verdict.kind.is_hang()) {
            end_program(HANG_STATUS.into());
        }
        drop(self.requests);
        // A wave that has faulted now tells the runtime, which does what it would have done at once.
        let detached = self.probe.detach();
        posted.and(if error.is_none() { detached } else { Ok(()) })
    }
}

/// The runtime's exit handlers would wait for the kernel, so they are skipped.
#[allow(unsafe_code)]
pub(super) fn end_program(status: i32) -> ! {
    let (flushed, wait) = crossbeam_channel::bounded::<Infallible>(0);
    let _ = thread::Builder::new().spawn(move || {
        // SAFETY: a null stream means all streams.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        drop(flushed);
    });
    let _ = wait.recv_timeout(FLUSH_PATIENCE);
    signal_hook::low_level::exit(status)
}
