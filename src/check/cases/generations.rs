//! What only the architectures from gfx10 on have.

use super::prelude::*;
use crate::arch::Generation::{Gfx10, Gfx11, Gfx12};
use crate::check::context::KERNELS;
use crate::check::diary::{self, Deed};
use crate::launch::Source;

pub(super) const CASES: &[Case] = &[
    case(
        "waves/both-sizes",
        "Waves of 32 and of 64 lanes are stopped together, each with its own registers",
        both_sizes,
    ),
    case(
        "step/subvector",
        "A subvector loop runs each half of a wave that has active lanes, once",
        subvector,
    ),
    case(
        "step/before-release",
        "A wave that is stopped just before it releases its VGPRs lives on, and keeps them",
        before_release,
    ),
    case(
        "registers/released",
        "After a step over their release, a wave's VGPRs are gone and its SGPRs are not",
        |context| released(context, 0..255),
    )
    .also_wave64(),
    case(
        "registers/released-last",
        "The release takes v255 too",
        |context| released(context, 255..256),
    ),
    case(
        "barrier/split",
        "A wave that is stopped between its signal and its wait keeps nobody waiting",
        split,
    ),
];

/// The kernels in waves of 64 lanes, whatever the case's own form.
fn wide(context: &Context) -> Outcome<crate::launch::Module> {
    diary::note(Deed::Other("it compiles its kernels in its own way"));
    context.compile(
        &context.gpu()?,
        Form::Wave64,
        Source::new("check.hip", KERNELS),
    )
}

fn both_sizes(context: &Context) -> Outcome {
    const ITEMS: u32 = 128;
    let (wide, out) = (wide(context)?, context.words(ITEMS)?);
    let narrow = Trapped::launch_as(context, "count", 1.into(), ITEMS.into(), &[1])?;
    let rig = &narrow.rig;
    let running = context.start(wide.launch("count").block(ITEMS).arg(&out))?;
    let others = rig.trapped(ITEMS / 64)?;
    for (lanes, waves) in [(32, &narrow.waves), (64, &others)] {
        for (first, &wave) in (0..).step_by(lanes as usize).zip(waves) {
            let what = |of: &str| format!("{of} of the wave of {lanes} lanes from {first}");
            rig.step(wave)?;
            rig.step_either(wave, true)?;
            expect_eq(
                what("the lanes"),
                rig.wave_lane_count(wave)?,
                lanes as usize,
            );
            expect_hex(
                what("exec"),
                rig.wave_exec_mask(wave)?,
                u64::MAX >> (64 - lanes),
            );
            for name in ["exec", "vcc"] {
                expect_eq(what(name), rig.read(wave, name)?.len(), lanes as usize / 32);
            }
            let sums = (first..first + lanes).map(|tid| counted(tid, 0, 1));
            expect_each(what("v10"), &rig.read(wave, "v10")?, sums);
        }
    }
    for (wave, other) in [(narrow.waves[0], others[0]), (others[0], narrow.waves[0])] {
        for name in ["v10", "exec", "vcc"] {
            let read = rig.read_register(wave, rig.register(other, name)?, 0, &mut [0; 4]);
            let what = format_args!("reading the {name} of the other size");
            expect_status(what, read, Status::REGISTER_NOT_AVAILABLE);
        }
    }
    rig.run(&others)?;
    context.finish(&running)?;
    expect_counted(&out)?;
    narrow.finish_counting(context)?;
    narrow.rig.detach()
}

fn subvector(context: &Context) -> Outcome {
    let chip = Chip::among(context, Gfx10..=Gfx11, "subvector loops")?;
    let (module, rig) = (wide(context)?, Rig::attach(context)?);
    let running = context.start(module.launch("pad").block(64))?;
    let wave = rig.trapped(1)?[0];
    let start = rig.wave_pc(wave)?;
    // `s_subvector_loop_begin s40, 2`, a body of one branch, and `s_subvector_loop_end s40, -2`.
    let begin = if chip.generation == Gfx10 {
        0xbda8_0000_u32
    } else {
        0xbb28_0000
    };
    let code = [begin | 2, chip.branch, (begin + (1 << 23)) | 0xfffe];
    rig.patch(start, bytemuck::cast_slice(&code))?;
    let (low, high) = (0x8000_0005, 0x4000_0003 << 32);
    for (round, exec) in [low | high, low, high, 0, u64::MAX].into_iter().enumerate() {
        rig.set_pc(wave, start)?;
        rig.set(wave, "exec", exec)?;
        let mut passes = Vec::new();
        while rig.wave_pc(wave)? != start + 12 && passes.len() < 3 {
            rig.step_either(wave, round % 2 == 1)?;
            if rig.wave_pc(wave)? == start + 4 {
                passes.push(rig.wave_exec_mask(wave)?);
            }
        }
        let halves = [exec & 0xffff_ffff, exec & !0xffff_ffff];
        let what = format_args!("the passes of a loop with exec {exec:#x}");
        expect_each(what, &passes, halves.into_iter().filter(|&half| half != 0));
        expect_hex("exec after the loop", rig.wave_exec_mask(wave)?, exec);
    }
    rig.set_pc(wave, start + PAD_END)?;
    rig.run(&[wave])?;
    context.finish(&running)?;
    rig.detach()
}

/// Waves that are about to release their VGPRs.
fn releasing(context: &Context, waves: u32) -> Outcome<Trapped> {
    Chip::among(context, Gfx11.., "release of VGPRs")?;
    Trapped::launch(context, "releases", 1, waves, &[])
}

fn before_release(context: &Context) -> Outcome {
    let kernel = releasing(context, 3)?;
    let Trapped {
        rig, waves, lanes, ..
    } = &kernel;
    let start = rig.wave_pc(waves[0])?;
    // By a trap, by a real step, and by a stop before it could run.
    rig.set_pc(waves[1], start - 4)?;
    rig.patch(start - 4, &S_NOP.to_le_bytes())?;
    rig.step(waves[1])?;
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.run(&waves[2..])?;
    rig.halt(waves[2])?;
    rig.set_progress(Progress::NORMAL)?;
    for _ in 0..3 {
        expect_each("the waves", &sorted(rig.waves()?), sorted(waves.clone()));
    }
    for (first, &wave) in (0..).step_by(*lanes as usize).zip(waves) {
        expect_hex("the pc", rig.wave_pc(wave)?, start);
        expect_each("v255", &rig.read(wave, "v255")?, first..first + lanes);
    }
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn released(context: &Context, numbers: std::ops::Range<u32>) -> Outcome {
    const NO_VGPRS: Bits = Bits("status", 1 << 24);
    let kernel = releasing(context, 2)?;
    let rig = &kernel.rig;
    // The hardware cannot save such a wave again, so the queue must not run meanwhile.
    rig.set_progress(Progress::NO_FORWARD)?;
    for (displaced, &wave) in [false, true].into_iter().zip(&kernel.waves) {
        let vgprs = numbers
            .clone()
            .map(|n| rig.register(wave, &format!("v{n}")));
        let vgprs: Vec<_> = vgprs.collect::<Outcome<_>>()?;
        let pc = rig.wave_pc(wave)?;
        expect_hex("NO_VGPRS before the step", NO_VGPRS.of(rig, wave)?, 0);
        rig.step_either(wave, displaced)?;
        expect_hex(
            "NO_VGPRS after the step",
            NO_VGPRS.of(rig, wave)?,
            NO_VGPRS.1,
        );
        expect_hex("the pc", rig.wave_pc(wave)?, pc + 4);
        expect_hex("s40", rig.scalar(wave, "s40")?, 0x600d);
        let listed = rig.wave_registers(wave)?;
        if let Some(left) = vgprs.iter().find(|it| listed.contains(it)) {
            let observed = format_args!("{} is still listed", rig.register_name(*left)?);
            return Err(fail("the wave's VGPRs", "none", observed));
        }
        let read = rig.read_register(wave, vgprs[0], 0, &mut [0; 4]);
        expect_status(
            "reading a released VGPR",
            read,
            Status::REGISTER_NOT_AVAILABLE,
        );
    }
    rig.run(&kernel.waves)?;
    rig.set_progress(Progress::NORMAL)?;
    context.finish(&kernel.running)?;
    rig.expect_quiet()?;
    kernel.rig.detach()
}

fn split(context: &Context) -> Outcome {
    Chip::among(context, Gfx12.., "split barrier")?;
    let kernel = Trapped::launch(context, "split", 1, 2, &[])?;
    let (rig, [early, late]) = (&kernel.rig, [kernel.waves[0], kernel.waves[1]]);
    let start = rig.wave_pc(early)?;
    let (signalled, passed) = (start + 8, start + 16);
    let reaches = |wave: WaveId, pc: u64| {
        rig.run(&[wave])?;
        rig.await_stop(wave, StopReasons::BREAKPOINT)?;
        expect_hex("the next stop", rig.wave_pc(wave)?, pc);
        Ok::<_, Halt>(())
    };
    reaches(early, signalled)?;
    // Its signal must outlast each save, and count once.
    for _ in 0..3 {
        rig.run(&[early])?;
        rig.waves()?;
        rig.halt(early)?;
        let pc = rig.wave_pc(early)?;
        let what = "the pc of a wave that waits alone";
        expect(
            what,
            (signalled..passed).contains(&pc),
            "at its wait",
            format_args!("{pc:#x}"),
        );
    }
    reaches(late, signalled)?;
    reaches(early, passed)?;
    expect_hex("the pc of the stopped wave", rig.wave_pc(late)?, signalled);
    reaches(late, passed)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}
