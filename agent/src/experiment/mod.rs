//! What `measure` does to one dispatch of a kernel that knows nothing of it.
//!
//! An [`Order`] is plain data, so the same code serves a kernel that waveprobe launches and one
//! inside the user's program.

mod catch;
pub mod cycle;
pub mod stamps;
pub mod stopwatch;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

use self::catch::Catch;
use self::cycle::Client;
use crate::code::CodeObject;
use crate::dbgapi::journal::now_ns;
use crate::model::environment::Environment;
use crate::model::measure::Scope;
use crate::tap::Tap;
use crate::{Agent, Breakpoint, BreakpointId, Error, Link, Result};

/// Names the folder through which `measure` talks to its part inside a program. That holds the
/// [`Errand`] as [`ERRAND_FILE`], and gets a line in [`NEWS_FILE`] for each piece of [`News`].
pub const FOLDER_VARIABLE: &str = "WAVEPROBE_EXPERIMENT";
pub const ERRAND_FILE: &str = "errand.json";
pub const NEWS_FILE: &str = "news.jsonl";

/// Once set, whatever waits is cut short.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(pub Arc<AtomicBool>);

impl Interrupt {
    /// How long a wait goes on without looking.
    pub const SLICE: Duration = Duration::from_millis(50);

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn sleep(&self, time: Duration) {
        let start = Instant::now();
        while !self.is_set() && start.elapsed() < time {
            std::thread::sleep(time.saturating_sub(start.elapsed()).min(Self::SLICE));
        }
    }
}

/// Which of the waves that reach a breakpoint are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Choice {
    Waves(usize),
    Workgroup,
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// No debugger is attached.
    Nothing,
    Idle,
    /// Catches waves at the breakpoint, and keeps them or their whole queue waiting.
    Hold {
        choice: Choice,
        /// Lets them into a barrier of this scope first.
        inside: Option<Scope>,
        whole_queue: bool,
        time: Duration,
    },
    /// Reads and resumes every wave that reaches the breakpoint.
    Pass,
    /// Suspends and resumes the queues once in this time.
    Periodic(Duration),
    /// Catches the resident waves at the breakpoint and lets them go. Then the client, if there is
    /// one, stops, reads and resumes them.
    Cycle(Option<Client>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    /// The kernel's symbol.
    pub kernel: String,
    pub action: Action,
    /// Where the breakpoint goes, as `--break` takes it.
    pub locations: Vec<String>,
    /// Added to a hold or a cycle, and accounted to nothing.
    pub injected_delay: Duration,
    /// How long to wait for more waves, or for waves to enter the barrier.
    pub patience: Duration,
}

/// What came of an order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// The dispatch's grid and workgroup, if any of its waves reached the breakpoint.
    pub geometry: Option<[[u32; 3]; 2]>,
    /// Of each of those waves.
    pub lanes: u32,
    /// The waves that were held, or read in the cycle, or that passed the breakpoint.
    pub waves: usize,
    /// The hold or the cycle.
    pub time_ns: u64,
    /// Those of the cycle, or the periodic ones that met a wave, or else all.
    pub suspends: u64,
}

/// What is asked of a program's process.
#[derive(Debug, Serialize, Deserialize)]
pub enum Errand {
    /// Name the kernels that are dispatched, and save the code of those that have this name.
    Survey(Option<String>),
    Trial(Order),
}

/// What the runtime says of the GPU that has the kernel.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GpuFacts {
    pub name: String,
    pub compute_units: u32,
    pub cooperative_compute_units: u32,
    pub lanes: u32,
    /// The rate of `wall_clock64`; 0 if it is not known.
    pub clock_hz: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    Attached(Box<Environment>),
    Gpu(GpuFacts),
    Dispatched {
        name: String,
        symbol: String,
        code: Option<PathBuf>,
    },
    /// The kernel's first dispatch has ended.
    Timed {
        duration_ns: u64,
        stamps: Vec<stamps::Stamp>,
    },
    Done(Report),
    Failed(String),
}

/// An order whose breakpoints are in place.
pub struct Armed {
    order: Order,
    code: Arc<CodeObject>,
    breakpoints: Vec<BreakpointId>,
    suspends: u64,
}

fn suspends() -> u64 {
    Tap::find().map_or(0, |tap| tap.counters().suspends)
}

impl Order {
    /// How long it keeps the kernel waiting on purpose.
    pub fn pauses(&self) -> Duration {
        match self.action {
            Action::Hold { time, .. } => time + self.injected_delay,
            _ => self.injected_delay,
        }
    }

    /// Call it when the kernel's code is loaded, and before the kernel is launched.
    pub fn arm(&self, link: &Link) -> Result<Armed> {
        let mut objects = link.code_objects()?.into_iter().rev();
        let (_, bias, code) = objects
            .find(|object| object.2.find_kernel(&self.kernel).is_ok())
            .ok_or_else(|| Error::failed(format!("no code that is loaded has {}", self.kernel)))?;
        let (mut breakpoints, mut addresses) = (Vec::new(), Vec::new());
        for location in &self.locations {
            let breakpoint = Breakpoint::at(location)?;
            breakpoints.push(link.set_breakpoint(match self.action {
                Action::Pass => breakpoint.passing(),
                _ => breakpoint,
            })?);
            addresses.extend(code.resolve(&location.parse()?)?);
        }
        // The first stop would otherwise pay for the disassembler, the lines and the barriers.
        if !addresses.is_empty() {
            code.syncs_grid(code.find_kernel(&self.kernel)?);
            link.code_around(addresses.iter().map(|at| bias + at).collect(), 1)?;
        }
        Ok(Armed {
            order: self.clone(),
            code,
            breakpoints,
            suspends: suspends(),
        })
    }
}

impl Armed {
    /// Carries the order out, and returns when `done` says that the dispatch has ended.
    ///
    /// After an error, a wave that has faulted may still be stopped.
    pub fn carry_out(
        mut self,
        agent: &mut Agent,
        done: &Receiver<Infallible>,
        interrupt: &Interrupt,
    ) -> Result<Report> {
        let mut catch = Catch::new(agent, &mut self, done, interrupt);
        let mut report = Report::default();
        let mut own_suspends = None;
        match catch.order().action {
            Action::Nothing | Action::Idle | Action::Pass => {}
            Action::Hold {
                choice,
                inside,
                whole_queue,
                time,
            } => {
                let (chosen, gates) = catch.waves(choice, inside)?;
                let (extra, interrupt) = (catch.order().injected_delay, interrupt.clone());
                let pause = move |waves: usize| {
                    let start_ns = now_ns();
                    interrupt.sleep(time);
                    let time_ns = now_ns() - start_ns;
                    interrupt.sleep(extra);
                    (waves, time_ns)
                };
                let link = catch.link();
                if chosen.is_empty() {
                    link.resume(gates)?;
                } else if whole_queue {
                    (report.waves, report.time_ns) =
                        link.suspend(move |_, waves| Ok(pause(waves.len())))?;
                    link.resume(chosen.into_iter().chain(gates))?;
                } else {
                    link.resume(gates)?;
                    (report.waves, report.time_ns) = pause(chosen.len());
                    link.resume(chosen)?;
                }
            }
            Action::Periodic(period) => {
                let mut met = 0;
                while !catch.wait(period)? {
                    met += catch
                        .link()
                        .suspend(|_, waves| Ok(u64::from(!waves.is_empty())))?;
                }
                own_suspends = Some(met);
            }
            Action::Cycle(client) => {
                let (waves, _) = catch.waves(Choice::All, None)?;
                let (link, delay) = (catch.link(), catch.order().injected_delay);
                let work = (!waves.is_empty())
                    .then(|| cycle::Work::new(&link, "v0", interrupt.clone()))
                    .transpose()?;
                link.resume(waves)?;
                if let Some((work, client)) = work.zip(client) {
                    let before = suspends();
                    let cycle = work.delayed(delay).cycle(&link, client, false, || Ok(()))?;
                    own_suspends = Some(suspends() - before);
                    (report.waves, report.time_ns) =
                        (cycle.seen.len(), cycle.end_ns - cycle.start_ns);
                }
            }
        }
        while !catch.wait(Interrupt::SLICE)? {}
        (report.geometry, report.waves) = (catch.geometry(), report.waves + catch.passed());
        report.lanes = catch.lanes();
        report.suspends = own_suspends.unwrap_or_else(|| suspends() - self.suspends);
        self.clear(agent).map(|()| report)
    }

    fn clear(&mut self, link: &Link) -> Result<()> {
        let mut breakpoints = std::mem::take(&mut self.breakpoints).into_iter();
        breakpoints.try_for_each(|id| link.clear_breakpoint(id))
    }
}
