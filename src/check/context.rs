//! What a case is given: its GPU, its kernels, and how long to wait.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use super::judge::{Outcome, expect, fail, set_up};
use crate::Error;
use crate::dbgapi::Library;
use crate::launch::check_cooperative;
use crate::launch::{Buffer, Dim, Gpu, Memory, Module, Running, Source};
use crate::rocm::platform::Platform;
use crate::rocm::tap::Tap;
use crate::scenario::{self, Job};

pub(super) struct Context {
    pub(super) platform: &'static Platform,
    /// The kernels' level of optimisation.
    pub(super) level: u8,
    /// How long any one event may take.
    pub(super) patience: Duration,
}

impl Context {
    /// The build under test, not yet initialised.
    pub(super) fn library(&self) -> Outcome<Library> {
        set_up(Library::load(&self.platform.installation().dbgapi))
    }

    /// Starts the runtime.
    pub(super) fn gpu(&self) -> Outcome<Gpu> {
        set_up(Gpu::open(self.platform.device()))
    }

    pub(super) fn tap(&self) -> Outcome<Tap> {
        set_up(Tap::find().ok_or_else(|| Error::environment("the driver tap is not loaded")))
    }

    /// `kernels/check.hip`, loaded.
    pub(super) fn kernels(&self) -> Outcome<Module> {
        let source = Source::new("check.hip", include_str!("../../kernels/check.hip"));
        set_up(self.gpu()?.compile(&source.opt_level(self.level)))
    }

    /// Zeroed words that the host can read while waves are stopped.
    pub(super) fn words(&self, count: u32) -> Outcome<Buffer> {
        set_up(self.gpu()?.buffer::<u32>(count as usize, Memory::Host))
    }

    /// A scenario at its own geometry.
    pub(super) fn job(&self, name: &str) -> Outcome<Job> {
        let block = set_up(scenario::find(name))?.block;
        self.job_with_block(name, block)
    }

    pub(super) fn job_with_block(&self, name: &str, block: impl Into<Dim>) -> Outcome<Job> {
        let block = block.into();
        let prepare = || {
            let scenario = scenario::find(name)?;
            let gpus = scenario.open_gpus(self.platform.device())?;
            if scenario.cooperative {
                gpus.iter().try_for_each(check_cooperative)?;
            }
            let source = scenario.source().opt_level(self.level);
            let modules = gpus.iter().map(|gpu| gpu.compile(&source));
            let modules: Vec<_> = modules.collect::<crate::Result<_>>()?;
            scenario.prepare(&modules, scenario.grid(&gpus[0], block), block)
        };
        set_up(prepare())
    }

    /// Waits for a kernel's end.
    #[track_caller]
    pub(super) fn finish(&self, running: &Running) -> Outcome {
        match running.wait(self.patience) {
            Ok(()) => Ok(()),
            Err(error) => Err(fail(running.kernel(), "the kernel ends", error)),
        }
    }

    /// Waits for a job's end, and checks its results.
    #[track_caller]
    pub(super) fn verify(&self, job: &Job, running: &Running) -> Outcome {
        self.finish(running)?;
        let wrong: Vec<String> = set_up(job.verify())?
            .iter()
            .take(2)
            .map(ToString::to_string)
            .collect();
        expect(
            "the kernel's results",
            wrong.is_empty(),
            "every element is right",
            wrong,
        );
        Ok(())
    }

    /// Waits for something that gives no event.
    #[track_caller]
    pub(super) fn until(
        &self,
        expected: impl Display,
        mut holds: impl FnMut() -> Outcome<bool>,
    ) -> Outcome {
        let start = Instant::now();
        while !holds()? {
            if start.elapsed() > self.patience {
                let observed = format_args!("not after {:?}", self.patience);
                return Err(fail("a wait", expected, observed));
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}
