//! A wave that has halted itself, and the registers whose HALT the debugger shares with it.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "registers/halt",
        "A wave that has halted itself shows HALT, and stays halted until that is cleared",
        |context| stays_halted(context, ResumeMode::NORMAL),
    ),
    case(
        "step/halted",
        "A branch is not simulated for a wave that has halted itself",
        |context| stays_halted(context, ResumeMode::SINGLE_STEP),
    ),
    case(
        "registers/halt-write",
        "A write to the register that holds HALT clears and sets it",
        halt_write,
    ),
    case(
        "registers/status-write",
        "Writing STATUS back as it was read leaves the wave stopped",
        status_write,
    ),
    case(
        "registers/status-read-only",
        "A write to STATUS leaves its read-only bits alone",
        status_read_only,
    ),
];

/// A wave that has halted itself before a branch, and was then stopped.
struct Halted {
    kernel: Trapped,
    wave: WaveId,
    halt: Bits,
}

impl Halted {
    fn launch(context: &Context) -> Outcome<Self> {
        let halt = Chip::of(context)?.halt;
        let kernel = Trapped::launch(context, "halts", 1, 1, &[1])?;
        let wave = kernel.waves[0];
        let this = Self { kernel, wave, halt };
        expect_eq("HALT at a breakpoint", this.is_halted()?, false);
        context.until("the wave halts itself", || {
            this.kernel.rig.run(&[wave])?;
            this.kernel.rig.halt(wave)?;
            this.is_halted()
        })?;
        Ok(this)
    }

    fn is_halted(&self) -> Outcome<bool> {
        Ok(self.halt.of(&self.kernel.rig, self.wave)? != 0)
    }

    /// Lets it end, now that it is no longer halted.
    fn finish(self, context: &Context) -> Outcome {
        let rig = &self.kernel.rig;
        rig.run(&[self.wave])?;
        rig.set_progress(Progress::NORMAL)?;
        rig.await_stop(self.wave, StopReasons::BREAKPOINT)?;
        self.kernel.finish(context)?;
        self.kernel.rig.detach()
    }
}

fn stays_halted(context: &Context, mode: ResumeMode) -> Outcome {
    let halted = Halted::launch(context)?;
    let (rig, wave) = (&halted.kernel.rig, halted.wave);
    let pc = rig.wave_pc(wave)?;
    rig.resume(wave, mode, Exceptions::NONE)?;
    rig.waves()?;
    if let Some(event) = rig.next_event()? {
        let observed = format_args!("it has run, and gives {:?}", event.kind());
        return Err(fail(
            "a halted wave that is resumed",
            "it stands still",
            observed,
        ));
    }
    rig.stop(wave)?;
    rig.next()?;
    expect_eq(
        format_args!("HALT and the pc, after a resume in {mode}"),
        (halted.is_halted()?, rig.wave_pc(wave)?),
        (true, pc),
    );
    // Round `registers/halt-write`.
    SAVED_HALT.set(rig, wave, 0)?;
    halted.finish(context)
}

fn halt_write(context: &Context) -> Outcome {
    let halted = Halted::launch(context)?;
    let rig = &halted.kernel.rig;
    rig.set_progress(Progress::NO_FORWARD)?;
    for written in [false, true, false] {
        halted.halt.set(rig, halted.wave, written.into())?;
        if halted.is_halted()? != written {
            let what = format_args!("HALT, after a write to {}", halted.halt.0);
            return Err(fail(what, written, "it is as before"));
        }
    }
    halted.finish(context)
}

fn status_write(context: &Context) -> Outcome {
    // A wave that is parked runs into a trap instead, and records that.
    let (kernel, start) = Trapped::padded(context, &[S_NOP])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let state = || Ok::<_, Halt>((rig.wave_pc(wave)?, rig.scalar(wave, "ttmp6")?));
    let before = state()?;
    rig.set(wave, "status", rig.scalar(wave, "status")?)?;
    rig.waves()?;
    if state()? != before {
        return Err(fail(
            "a stopped wave, after STATUS was written",
            "it stands still",
            "it has run",
        ));
    }
    kernel.leave_at(context, start + PAD_END)
}

fn status_read_only(context: &Context) -> Outcome {
    // The lowest bit is SCC, until that leaves STATUS and the bit has no field.
    // Users' lists of known failures match these words.
    let (fixed, observed) = if Chip::of(context)?.is_split() {
        (1, "bit 0 too")
    } else {
        (EXECZ, "EXECZ too")
    };
    let (kernel, start) = Trapped::padded(context, &[S_NOP])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    rig.set_progress(Progress::NO_FORWARD)?;
    let before = rig.scalar(wave, "status")?;
    rig.set(wave, "status", before ^ fixed)?;
    match rig.scalar(wave, "status")? ^ before {
        0 => {}
        bits if bits == fixed => {
            return Err(fail("the bits that change", "writable ones", observed));
        }
        bits => {
            return Err(fail(
                "the bits that changed",
                "none",
                format_args!("{bits:#x}"),
            ));
        }
    }
    rig.run(&[wave])?;
    rig.halt(wave)?;
    rig.set_progress(Progress::NORMAL)?;
    kernel.leave_at(context, start + PAD_END)
}
