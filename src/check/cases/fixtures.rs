//! The kernels of `kernels/check.hip`, launched and ready for a case.

use super::prelude::*;
use crate::check::diary::{self, Deed};
use crate::launch::{Buffer, Dim, Module, Running};

/// The ELF machine numbers of LLVM's AMDGPU guide.
pub(super) const GFX900: u32 = 0x2c;
pub(super) const GFX90A: u32 = 0x3f;
pub(super) const GFX1030: u32 = 0x36;
pub(super) const GFX1100: u32 = 0x41;
pub(super) const GFX1201: u32 = 0x4e;

/// A runtime that has a queue and no kernel.
pub(super) fn idle(context: &Context) -> Outcome<Rig> {
    context.finish(&context.start(context.kernels()?.launch("nothing"))?)?;
    Rig::attach(context)
}

/// What the calls of `job` passed to the driver with this debug operation.
pub(super) fn asked<T>(operation: &str, job: impl FnOnce() -> T) -> (T, Vec<[u32; 6]>) {
    let (result, calls) = transcript::during(job);
    let ioctls = calls.iter().flat_map(|call| &call.ioctls);
    let ioctls = ioctls.filter(|ioctl| ioctl.debug_operation() == Some(operation));
    (result, ioctls.map(|ioctl| ioctl.asked).collect())
}

/// A number that names nothing, whatever kind of handle it is taken for.
pub(super) const NO_HANDLE: u64 = 0x7fff_dead_0000;

/// A pointer as [`Library::call_words`] takes it.
pub(super) fn word<T: ?Sized>(place: &mut T) -> u64 {
    std::ptr::from_mut(place).expose_provenance() as u64
}

pub(super) fn read(buffer: &Buffer) -> Outcome<Vec<u32>> {
    let words: Vec<u32> = set_up(buffer.read())?;
    diary::note(Deed::Read {
        address: buffer.address(),
        words: words.clone(),
    });
    Ok(words)
}

pub(super) fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort_unstable();
    list
}

/// From the first stop of `pad` to after its second.
pub(super) const PAD_END: u64 = 4 * 65;

/// A kernel whose waves have all stopped at its first `s_trap 1`.
pub(super) struct Trapped {
    pub(super) rig: Rig,
    pub(super) module: Module,
    pub(super) running: Running,
    /// In the order of their work-items.
    pub(super) waves: Vec<WaveId>,
    pub(super) lanes: u32,
    /// The kernel's arguments.
    pub(super) buffers: Vec<Buffer>,
}

impl Trapped {
    /// Launches `groups` workgroups of `waves` whole waves. Each of `buffers` is the number of
    /// words for each work-item in one argument.
    pub(super) fn launch(
        context: &Context,
        kernel: &str,
        groups: u32,
        waves: u32,
        buffers: &[u32],
    ) -> Outcome<Self> {
        let block = waves * context.lanes()?;
        Self::launch_as(context, kernel, groups.into(), block.into(), buffers)
    }

    pub(super) fn launch_as(
        context: &Context,
        kernel: &str,
        grid: Dim,
        block: Dim,
        buffers: &[u32],
    ) -> Outcome<Self> {
        let module = context.kernels()?;
        let lanes = context.lanes()?;
        let [groups, size] = [grid, block].map(|dim| dim.0.iter().product::<u32>());
        let buffers = buffers
            .iter()
            .map(|each| context.words(each * groups * size));
        let buffers: Vec<Buffer> = buffers.collect::<Outcome<_>>()?;
        let rig = Rig::attach(context)?;
        let running =
            context.start(module.launch(kernel).grid(grid).block(block).args(&buffers))?;
        let waves = rig.trapped(groups * size.div_ceil(lanes))?;
        Ok(Self {
            rig,
            module,
            running,
            waves,
            lanes,
            buffers,
        })
    }

    /// The `count` kernel, on one workgroup.
    pub(super) fn counting(context: &Context, waves: u32) -> Outcome<Self> {
        Self::launch(context, "count", 1, waves, &[1])
    }

    /// One wave of the `pad` kernel with `code` at its pc, which is returned too.
    pub(super) fn padded(context: &Context, code: &[u32]) -> Outcome<(Self, u64)> {
        let kernel = Self::launch(context, "pad", 1, 1, &[])?;
        let start = kernel.rig.wave_pc(kernel.waves[0])?;
        kernel.rig.patch(start, bytemuck::cast_slice(code))?;
        Ok((kernel, start))
    }

    /// Moves every wave to `pc` with all its lanes on, [finishes](Self::finish) and detaches.
    #[track_caller]
    pub(super) fn leave_at(self, context: &Context, pc: u64) -> Outcome {
        for &wave in &self.waves {
            self.rig.set_pc(wave, pc)?;
            self.rig.set(wave, "exec", u64::MAX)?;
        }
        self.finish(context)?;
        self.rig.detach()
    }

    /// Resumes every wave, and waits for the kernel's end.
    #[track_caller]
    pub(super) fn finish(&self, context: &Context) -> Outcome {
        self.rig.run(&self.waves)?;
        context.finish(&self.running)?;
        self.rig.expect_quiet()
    }

    /// [`finish`](Self::finish) for `count`, each of whose instructions must have run once.
    #[track_caller]
    pub(super) fn finish_counting(&self, context: &Context) -> Outcome {
        self.finish(context)?;
        expect_counted(&self.buffers[0])
    }
}

/// What `count` leaves after so many scalar and vector instructions.
pub(super) fn counted(tid: u32, scalar: u32, vector: u32) -> u32 {
    tid + (vector << 16) + (scalar << 24)
}

#[track_caller]
pub(super) fn expect_counted(out: &Buffer) -> Outcome {
    let out = read(out)?;
    expect_each(
        "the kernel's counts",
        &out,
        (0..).map(|tid| counted(tid, 100, 100)).take(out.len()),
    );
    Ok(())
}

/// The `spin` kernel, whose waves run until they are released.
pub(super) struct Spinning {
    pub(super) running: Running,
    pub(super) lanes: u32,
    release: Buffer,
    ticks: Buffer,
    out: Buffer,
}

impl Spinning {
    /// Two workgroups of two waves, all of which have started.
    pub(super) fn start(context: &Context) -> Outcome<Self> {
        let spin = Self::launch(context, &context.kernels()?, 2, 2, 0)?;
        spin.await_progress(context, &[0, 1, 2, 3])?;
        Ok(spin)
    }

    pub(super) fn launch(
        context: &Context,
        module: &Module,
        groups: u32,
        waves: u32,
        lds: u32,
    ) -> Outcome<Self> {
        let lanes = context.lanes()?;
        let items = groups * waves * lanes;
        let (release, ticks, out) = (
            context.words(1)?,
            context.words(items)?,
            context.words(items)?,
        );
        let launch = module
            .launch("spin")
            .grid(groups)
            .block(waves * lanes)
            .lds(lds);
        let running = context.start(launch.args([&release, &ticks, &out]))?;
        Ok(Self {
            running,
            lanes,
            release,
            ticks,
            out,
        })
    }

    /// How often each wave has gone round.
    pub(super) fn ticks(&self) -> Outcome<Vec<u32>> {
        let ticks = read(&self.ticks)?.into_iter();
        Ok(ticks.step_by(self.lanes as usize).collect())
    }

    /// Waits until the waves with these numbers have gone round some more.
    #[track_caller]
    pub(super) fn await_progress(&self, context: &Context, waves: &[usize]) -> Outcome {
        let before = self.ticks()?;
        context.until(format_args!("waves {waves:?} run"), || {
            let now = self.ticks()?;
            Ok(waves.iter().all(|&wave| now[wave] > before[wave] + 8))
        })
    }

    /// Stops the four waves, and puts them in order by what they hold, not by what dbgapi says.
    pub(super) fn halt_all(&self, rig: &Rig) -> Outcome<Vec<WaveId>> {
        let mut waves = Vec::new();
        for wave in rig.waves()? {
            rig.halt(wave)?;
            waves.push((rig.read(wave, "v47")?, wave));
        }
        let (pinned, waves): (Vec<_>, Vec<_>) = sorted(waves).into_iter().unzip();
        require("the number of waves", waves.len(), 4)?;
        expect_each(
            "v47 of every wave",
            &pinned.concat(),
            (1_000_000..).take(4 * self.lanes as usize),
        );
        Ok(waves)
    }

    /// Lets the waves end, and checks that their registers and LDS came through.
    #[track_caller]
    pub(super) fn finish(&self, context: &Context) -> Outcome {
        diary::note(Deed::Store {
            address: self.release.address(),
            word: 1,
        });
        set_up(self.release.write(0, &[1_u32]))?;
        context.finish(&self.running)?;
        let out = read(&self.out)?;
        expect_each(
            "the kernel's results",
            &out,
            (0..).map(|tid| 1_000_001 + 6 * tid).take(out.len()),
        );
        Ok(())
    }
}
