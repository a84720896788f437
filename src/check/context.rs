//! What a case is given: its GPU, its kernels, and how long to wait.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use super::case::Form;
use super::diary::{self, Deed};
use super::judge::{Halt, Outcome, expect, fail, set_up};
use crate::Error;
use crate::dbgapi::Library;
use crate::launch::check_cooperative;
use crate::launch::{Buffer, Dim, Gpu, Launch, Memory, Module, Running, Source};
use crate::rocm::platform::Platform;
use crate::rocm::tap::{Fault, Ioctl, Tap};
use crate::scenario::{self, Job};

pub(super) const KERNELS: &str = include_str!("../../kernels/check.hip");

pub(super) struct Context {
    pub(super) platform: &'static Platform,
    pub(super) form: Form,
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
        diary::note(Deed::StartRuntime);
        set_up(Gpu::open(self.platform.device()))
    }

    pub(super) fn tap(&self) -> Outcome<Tap> {
        diary::note(Deed::Other(
            "it watches or disturbs the driver through waveprobe's own library",
        ));
        find_tap()
    }

    /// Makes the next debug ioctl with this operation fail.
    pub(super) fn inject(&self, operation: &'static str, errno: i32) -> Outcome {
        let ioctl = Ioctl::named(operation);
        let ioctl =
            ioctl.ok_or_else(|| Halt::Unresolved(format!("the tap knows no {operation}")))?;
        diary::note(Deed::Inject { operation, errno });
        find_tap().map(|tap| tap.inject(Fault::Errno(ioctl, errno), 1))
    }

    /// Starts a kernel of [`kernels`](Self::kernels).
    pub(super) fn start(&self, launch: Launch) -> Outcome<Running> {
        let buffers = launch.arguments().iter().filter_map(|it| it.buffer());
        diary::note(Deed::Launch {
            kernel: launch.kernel.clone(),
            grid: launch.grid.0,
            block: launch.block.0,
            lds: launch.lds,
            arguments: buffers.map(Buffer::address).collect(),
        });
        set_up(launch.start())
    }

    /// `kernels/check.hip`, loaded.
    pub(super) fn kernels(&self) -> Outcome<Module> {
        self.kernels_on(&self.gpu()?)
    }

    pub(super) fn kernels_on(&self, gpu: &Gpu) -> Outcome<Module> {
        self.compile(gpu, self.form, Source::new("check.hip", KERNELS))
    }

    pub(super) fn compile(&self, gpu: &Gpu, form: Form, source: Source) -> Outcome<Module> {
        if form == Form::Wave64 && gpu.wave_size() == 64 {
            return Err(Halt::Unsupported(format!(
                "{} has one size of wave",
                gpu.arch()
            )));
        }
        set_up(gpu.compile(&form.apply(source)))
    }

    /// The lanes of the kernels' waves.
    pub(super) fn lanes(&self) -> Outcome<u32> {
        let usual = self.gpu()?.wave_size();
        Ok(if self.form == Form::Wave64 { 64 } else { usual })
    }

    /// Zeroed words that the host can read while waves are stopped.
    pub(super) fn words(&self, count: u32) -> Outcome<Buffer> {
        let buffer = set_up(self.gpu()?.buffer::<u32>(count as usize, Memory::Host))?;
        diary::note(Deed::Allocate {
            address: buffer.address(),
            words: count,
        });
        Ok(buffer)
    }

    /// A scenario at its own geometry.
    pub(super) fn job(&self, name: &str) -> Outcome<Job> {
        let block = set_up(scenario::find(name))?.block;
        self.job_with_block(name, block)
    }

    pub(super) fn job_with_block(&self, name: &str, block: impl Into<Dim>) -> Outcome<Job> {
        let block = block.into();
        diary::note(Deed::Other("it runs one of waveprobe's built-in kernels"));
        let scenario = set_up(scenario::find(name))?;
        let gpus = set_up(scenario.open_gpus(self.platform.device()))?;
        if scenario.cooperative {
            set_up(gpus.iter().try_for_each(check_cooperative))?;
        }
        let modules = gpus
            .iter()
            .map(|gpu| self.compile(gpu, self.form, scenario.source()));
        let modules: Vec<_> = modules.collect::<Outcome<_>>()?;
        let grid = set_up(scenario.grid(&modules[0], block))?;
        set_up(scenario.prepare(&modules, grid, block))
    }

    /// Waits for a kernel's end.
    #[track_caller]
    pub(super) fn finish(&self, running: &Running) -> Outcome {
        let waited = running.wait(self.patience);
        diary::note(Deed::Wait {
            kernel: running.kernel().into(),
            ended: waited.is_ok(),
        });
        match waited {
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
                diary::note(Deed::Other(
                    "its evidence is something that did not happen in time",
                ));
                let observed = format_args!("not after {:?}", self.patience);
                return Err(fail("a wait", expected, observed));
            }
            thread::sleep(Duration::from_millis(1));
        }
        diary::note(Deed::Pause);
        Ok(())
    }
}

fn find_tap() -> Outcome<Tap> {
    set_up(Tap::find().ok_or_else(|| Error::environment("the driver tap is not loaded")))
}
