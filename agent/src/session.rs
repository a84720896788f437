//! One use of the probe, from arming it to the result. `run` and the probe inside a program are
//! its clients: they differ only in their [`Subject`], and in who tells it that the work has ended.

use std::convert::Infallible;
use std::sync::Arc;

use crossbeam_channel::Receiver;

use crate::engine::Policy;
use crate::model::environment::Environment;
use crate::model::outcome::{Driver, Outcome, Program, Verdict};
use crate::model::stops::Stops;
use crate::observe::script::Script;
use crate::observe::{Checkpoint, Observation, Observer, Requests, Scribe, Sight};
use crate::output::Stream;
use crate::plan::{Client, Plan};
use crate::tap::{Counters, Tap};
use crate::{Agent, Breakpoint, NamedBuffer, Result};

/// Whose kernels a session follows.
pub enum Subject {
    /// A launch of our own. Its code is loaded, and it should have waves until it ends.
    Launch {
        /// What a target may name beside device variables.
        buffers: Vec<NamedBuffer>,
        /// How many GPUs take part.
        gpus: usize,
        /// A register to read in the waves that wait in the barrier.
        in_barrier: Option<String>,
    },
    /// A program, whose code comes and goes, and which may end without notice.
    Program {
        program: Program,
        checkpoint: Checkpoint,
        /// Where requests for a dump come from, beside SIGQUIT.
        fifo: Option<std::fs::File>,
    },
}

/// What a client gives a session beside the [`Plan`].
pub struct Setting {
    pub subject: Subject,
    pub environment: Environment,
    /// The GPU that `--hold-workgroup` is on.
    pub device: usize,
    pub breakpoints: Vec<Breakpoint>,
    /// Where the stops go.
    pub stops: Stops,
    /// Where dumps and warnings are printed.
    pub out: Stream,
}

pub struct Session {
    agent: Agent,
    plan: Arc<Plan>,
    device: usize,
    gpus: usize,
    in_barrier: Option<String>,
    scribe: Scribe,
    seen: Observation,
    driver: Option<Driver>,
    before: Option<Counters>,
    script: Option<Script>,
    _requests: Requests,
}

impl Session {
    /// Arms `agent`. The work may start once this has returned.
    pub fn start(agent: Agent, mut plan: Plan, setting: Setting) -> Result<Self> {
        plan.is_own_launch = matches!(setting.subject, Subject::Launch { .. });
        let plan = Arc::new(plan);
        let mut scribe = Scribe::new(Arc::clone(&plan), setting.environment, setting.out);
        let (buffers, gpus, in_barrier, fifo) = match setting.subject {
            Subject::Launch {
                buffers,
                gpus,
                in_barrier,
            } => (buffers, gpus, in_barrier, None),
            Subject::Program {
                program,
                checkpoint,
                fifo,
            } => {
                (scribe.program, scribe.checkpoint) = (Some(program), Some(checkpoint));
                (Vec::new(), 1, None, fifo)
            }
        };
        agent.hold_workgroup(plan.hold_workgroup.map(|id| (setting.device, id)))?;
        let warning = agent.arm(Policy {
            watch_condition: (plan.condition.clone()).filter(|_| setting.breakpoints.is_empty()),
            breakpoints: setting.breakpoints,
            watches: plan.watch.clone(),
            buffers,
            allocations: plan
                .watch
                .first()
                .and_then(|_| crate::runtime::Allocations::find()),
            awaits_code: !plan.is_own_launch,
            // `--attach-only` is there to show what dbgapi does for any debugger.
            debug_record: (!plan.is_own_launch && !plan.attach_only)
                .then(crate::runtime::debug_record)
                .flatten(),
            show: plan.show.clone().unwrap_or_default(),
            hold_at_watchpoints: plan.takes_every_wave(),
            naive: plan.client == Client::Naive,
            precise_memory: plan.precise_memory,
        })?;
        let mut session = Self {
            _requests: Requests::listen(&plan, fifo)?,
            agent,
            plan,
            device: setting.device,
            gpus,
            in_barrier,
            scribe,
            seen: Observation::default(),
            driver: None,
            script: None,
            before: Tap::find().map(Tap::counters),
        };
        session.seen.stops = setting.stops;
        let caveat = crate::dbgapi::library::caveat(session.agent.dbgapi_version());
        session.warn_of(warning.into_iter().chain(caveat));
        session.observer(Sight::Look { gpus }).checkpoint(None);
        session.scribe.check().map(|()| session)
    }

    /// Lets the script at the other end of `stream` decide what happens at each stop. Returns when
    /// it needs the work to start, or has ended.
    pub fn take_script(&mut self, stream: std::os::unix::net::UnixStream) -> Result<()> {
        let mut script = Script::new(stream)?;
        self.agent.hold_every_stop()?;
        let sight = Sight::Look { gpus: self.gpus };
        if !self.observer(sight).prepare(&mut script)? {
            return self.agent.disarm();
        }
        self.script = Some(script);
        Ok(())
    }

    /// Adds warnings to the result. A program's is far off, so there they are printed at once too.
    pub fn warn_of(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.plan.is_own_launch {
                self.print(format_args!("waveprobe: warning: {warning}\n"));
            }
            self.seen.warn_of([warning]);
        }
    }

    /// Says what is launched, for the capture.
    pub fn note_launch(&mut self, launched: crate::model::launched::Launched) {
        self.scribe.launched = Some(launched);
    }

    pub fn print(&mut self, text: impl std::fmt::Display) {
        self.scribe.print(text);
    }

    fn observer<'a>(&'a mut self, sight: Sight<'a>) -> Observer<'a> {
        let (agent, seen) = (&mut self.agent, &mut self.seen);
        Observer::new(agent, &self.plan, self.device, sight, seen)
            .reading_in_barrier(self.in_barrier.clone())
            .reporting_to(&mut self.scribe)
    }

    /// Serves stops until `done` disconnects, or something makes sure that it never will: see
    /// [`failure`](Self::failure). After an error, what was seen until then is kept.
    pub fn follow(&mut self, done: &Receiver<Infallible>) -> Result<()> {
        let script = self.script.take();
        let mut observer = self.observer(Sight::Look { gpus: self.gpus });
        let directed = script.map_or(Ok(()), |script| observer.direct(script, done));
        let followed = directed.and_then(|()| observer.follow(done));
        let spent = Tap::find().zip(self.before);
        self.driver = spent.map(|(tap, before)| driver(tap.counters().since(&before)));
        followed?;
        let missed = self.scribe.last_look(&self.agent)?;
        self.seen.warn_of(missed);
        self.seen.warn_of(self.agent.unsettled()?);
        Ok(())
    }

    /// Follows a second launch, which `start` makes, with its stops left out of the result. The
    /// held workgroup waits until the others have `arrived`, and nothing else disturbs them.
    pub fn follow_unrecorded(
        &mut self,
        start: impl FnOnce() -> Result<Receiver<Infallible>>,
        arrived: &dyn Fn() -> bool,
    ) -> Result<()> {
        let held = self.plan.hold_workgroup.map(|id| (self.device, id));
        self.agent.hold_workgroup(held)?;
        let (done, mut seen) = (start()?, Observation::default());
        let sight = Sight::Blind(arrived);
        Observer::new(&mut self.agent, &self.plan, self.device, sight, &mut seen).follow(&done)?;
        self.seen.failure = seen.failure;
        Ok(())
    }

    /// Removes every breakpoint and watchpoint.
    pub fn disarm(&self) -> Result<()> {
        self.agent.disarm()
    }

    /// Why the work will never end: a hang, a fault or an interrupt. The waves that were held then
    /// stay so until the session is over.
    pub fn failure(&self) -> Option<&Verdict> {
        self.seen.failure.as_ref()
    }

    pub fn has_stops(&self) -> bool {
        self.seen.stops.count() > 0
    }

    /// Whether the waves round a barrier have been read.
    pub fn has_barrier_view(&self) -> bool {
        self.seen.view.is_some()
    }

    /// The result, which takes the stops with it. Its verdict is the [failure](Self::failure), or
    /// else `otherwise`.
    pub fn outcome(&mut self, otherwise: Verdict) -> Outcome {
        let verdict = self.failure().cloned().unwrap_or(otherwise);
        Outcome {
            driver: self.driver,
            ..self.seen.outcome(self.scribe.environment.clone(), verdict)
        }
    }

    /// Puts the capture of `outcome` in place, and returns the first failure to write anything.
    pub fn save(&mut self, outcome: &mut Outcome) -> Result<()> {
        self.scribe.finish(outcome)
    }

    /// Detaches. A wave that has faulted now tells the runtime, which ends the process.
    pub fn detach(self) -> Result<()> {
        self.agent.detach()
    }
}

/// What a result says of the driver.
fn driver(counters: Counters) -> Driver {
    Driver {
        suspends: counters.suspends,
        resumes: counters.resumes,
        suspend_ns: counters.suspend_ns,
        resume_ns: counters.resume_ns,
        ioctls: counters.ioctls,
    }
}
