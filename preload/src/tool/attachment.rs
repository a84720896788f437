//! One attachment to the program's runtime: a session, on a thread of its own.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};
use waveprobe_agent::mailbox::{Mailbox, Slot};
use waveprobe_agent::plan::{HANG_STATUS, Plan, is_pattern};
use waveprobe_agent::platform::own::Choice;
use waveprobe_agent::session::{Session, Setting, Subject};
use waveprobe_agent::{Agent, Setup, end};
use waveprobe_core::model::outcome::{Outcome, Program, Verdict, VerdictKind};
use waveprobe_core::output::Stream;
use waveprobe_core::report::escape::Terminal;
use waveprobe_core::report::outcome::Closing;
use waveprobe_core::{Error, Result, output};

use super::options::Settings;

/// The program's hold on the thread.
pub(super) struct Attachment {
    /// Dropping it tells the thread to finish.
    running: Sender<Infallible>,
    thread: JoinHandle<()>,
    /// Disconnects when the program may go on, which a script decides.
    pub(super) gate: Receiver<Infallible>,
}

/// Where the result goes.
#[derive(Clone)]
struct Outlets {
    slot: Option<Arc<Slot>>,
    json: Option<PathBuf>,
    /// Whether the stops and the verdict are ours to print.
    prints: bool,
    all: bool,
}

/// Says at once why the probe's part is over, and leaves word for `exec`.
fn give_up(slot: Option<&Slot>, error: &Error) {
    let _ = writeln!(io::stderr(), "waveprobe: error: {}", Terminal(error));
    // If this fails too, the error has been printed at least.
    let _ = slot.map(|slot| slot.post(None, false, Some(error)));
}

impl Attachment {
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
            .inspect_err(|_| super::stranded::end_if_so())
            .ok()
    }

    fn attach(runtime: &Path, slot: Option<Arc<Slot>>) -> Result<Self> {
        super::check_loader_is_free()?;
        let mut settings = Settings::read()?;
        settings.options.probe.plan.directory = Mailbox::directory();
        let plan = &settings.options.probe.plan;
        if plan.expect.is_some() && slot.is_none() {
            return Err(Error::input(
                "--expect needs `waveprobe exec`, which sets the exit status",
            ));
        }
        plan.check()?;
        let out = match &settings.options.output {
            Some(pattern) => {
                let path = plan.path(pattern, 0);
                let file = File::options().create(true).append(true).open(&path);
                Stream::new(
                    file.map_err(|error| output::cannot_write(&path, &error))?,
                    &path,
                )
            }
            None => Stream::stderr(),
        };
        if let Some(pattern) = &plan.trace {
            // A program may start the runtime more than once.
            static TRACING: OnceLock<()> = OnceLock::new();
            if TRACING.set(()).is_ok() {
                waveprobe_agent::dbgapi::trace::start(&plan.path(pattern, 0))?;
            }
        }

        let choice = Choice::make(runtime, settings.dbgapi.as_deref())?;
        let agent = Agent::start(Setup {
            dumped: None,
            dbgapi: choice.handle.clone(),
            gpus: Vec::new(),
        })?;
        let (architectures, count) = agent.gpus()?;
        let version = agent.dbgapi_version().to_string();
        let mut stops = plan.stops(settings.json.is_some());
        if let Some(slot) = &slot {
            stops = stops.logged_in(slot.log()?);
        }
        let outlets = Outlets::new(&settings, plan, slot.clone());
        let interim = outlets.clone();
        let setting = Setting {
            subject: Subject::Program {
                program: program(),
                checkpoint: Box::new(move |outcome, dumped| interim.checkpoint(outcome, dumped)),
                fifo: slot.as_deref().and_then(Slot::requests),
            },
            environment: choice.environment(&architectures.join("+"), count, &version),
            device: settings.device(),
            breakpoints: settings.options.breakpoints(),
            stops,
            out,
        };
        let mut session = Session::start(agent, plan.clone(), setting)?;
        session.warn_of(choice.warnings);
        let limited = architectures
            .iter()
            .filter(|arch| waveprobe_agent::refusal::is_certain(arch));
        session.warn_of(limited.map(|arch| {
            format!(
                "on {arch} the driver refuses cooperative launches while a debugger is attached"
            )
        }));

        let (running, done) = crossbeam_channel::bounded(0);
        let (closed, gate) = crossbeam_channel::bounded(0);
        let script = Mailbox::of_parent().and_then(|mailbox| mailbox.script());
        let follow = move || {
            script.map_or(Ok(()), |script| session.take_script(script))?;
            drop(closed);
            watch(session, &outlets, &done)
        };
        let body = move || {
            // Unwinding drops the probe, which detaches.
            let result = catch_unwind(AssertUnwindSafe(follow));
            let panicked = |_| Err(Error::failed("the probe has panicked, and detached"));
            if let Err(error) = result.unwrap_or_else(panicked) {
                give_up(slot.as_deref(), &error);
            }
            super::stranded::end_if_so();
        };
        let thread = thread::Builder::new()
            .name("waveprobe-watch".into())
            .spawn(body);
        Ok(Self {
            running,
            gate,
            thread: thread.map_err(|error| Error::environment(format!("no thread: {error}")))?,
        })
    }

    /// Waits until the results are out and the probe has detached.
    pub(super) fn finish(self) {
        drop(self.running);
        // The thread catches its own panics.
        let _ = end::with_deadline(|| self.thread.join());
    }
}

fn program() -> Program {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    Program {
        command: words.collect(),
        exit_code: end::status(),
        signal: None,
    }
}

impl Outlets {
    fn new(settings: &Settings, plan: &Plan, slot: Option<Arc<Slot>>) -> Self {
        // Whatever has one name for all processes is `exec`'s to write, if there is an `exec`.
        let is_ours = |path: Option<&Path>| slot.is_none() || path.is_some_and(is_pattern);
        let json = settings.json.as_deref().filter(|path| is_ours(Some(path)));
        Self {
            json: json.map(|path| match path == Path::new("-") {
                true => path.into(),
                false => plan.path(path, 0),
            }),
            prints: is_ours(settings.options.output.as_deref()),
            all: plan.all,
            slot,
        }
    }

    fn post(&self, outcome: &mut Outcome, is_final: bool, error: Option<&Error>) -> Result<()> {
        let post = |slot: &Slot| slot.post(Some(outcome), is_final, error);
        self.slot.as_deref().map_or(Ok(()), post)
    }

    fn write_json(&self, outcome: &Outcome) -> Result<()> {
        let write = |path| output::write_json(path, outcome);
        self.json.as_deref().map_or(Ok(()), write)
    }

    fn checkpoint(&self, outcome: &mut Outcome, dumped: bool) -> Result<()> {
        self.post(outcome, false, None)?;
        if dumped {
            self.write_json(outcome)
        } else {
            Ok(())
        }
    }
}

/// Follows the program until its runtime shuts down, or it faults or hangs.
fn watch(mut session: Session, outlets: &Outlets, done: &Receiver<Infallible>) -> Result<()> {
    let followed = session.follow(done);
    session.warn_of(waveprobe_agent::refusal::warning());
    let program = program();
    let shut_down = "the program shut the runtime down";
    let mut outcome = session.outcome(match (&followed, program.exit_code) {
        (Ok(()), None) => Verdict::new(VerdictKind::Completed, shut_down, Vec::new()),
        _ => program.verdict(),
    });
    outcome.program = Some(program);
    let saved = session.save(&mut outcome).and(outlets.write_json(&outcome));
    if outlets.prints && (outcome.stops.count() > 0 || !outcome.warnings.is_empty()) {
        session.print(Closing(&outcome, outlets.all));
    }
    let error = followed.and(saved).and(output::take_failure()).err();
    if let Some(error) = &error {
        let _ = writeln!(io::stderr(), "waveprobe: error: {}", Terminal(error));
    }
    let is_final = session.failure().is_some();
    let posted = outlets.post(&mut outcome, is_final, error.as_ref());
    if is_final && outcome.verdict.kind.is_hang() {
        end::now(HANG_STATUS.into());
    }
    let detached = session.detach();
    posted.and(if error.is_none() { detached } else { Ok(()) })
}
