use super::model::Wave;
use super::{ARCHITECTURES, Fixture, builds, fixture, line_of};
use crate::code::CodeObject;
use crate::code::unwind::Backtrace;

/// Unwinds at every `stride`th instruction that runs in a callee, and returns the greatest depth.
fn check_walk(
    fixture: &Fixture,
    object: &CodeObject,
    kernel: &str,
    seed: u64,
    stride: usize,
) -> usize {
    let mut wave = Wave::start(fixture, kernel, seed);
    let mut deepest = 0;
    for step in 0..20_000 {
        let ended = wave.step().is_none();
        if ended || step % stride == 0 {
            let frames: Vec<u64> = std::iter::once(wave.pc)
                .chain(wave.calls.iter().rev().copied())
                .collect();
            deepest = deepest.max(frames.len());
            let line = &fixture.lines[fixture.index_of(wave.pc)];
            assert_eq!(
                object.unwind(&mut wave),
                Backtrace {
                    frames,
                    incomplete: None
                },
                "{kernel} on {}, seed {seed}: {line:x?}",
                object.arch()
            );
        }
        if ended {
            break;
        }
    }
    deepest
}

#[test]
fn frames_are_recovered_anywhere_in_a_grid_sync_and_its_callers() {
    for (arch, level) in builds() {
        let fixture = fixture("barriers.hip", arch, level);
        let stride = if level == 0 { 23 } else { 1 };
        let deepest = (0..2)
            .map(|seed| check_walk(fixture, &fixture.object, "nested<int>", seed, stride))
            .max();
        assert!(
            deepest >= Some(if level == 0 { 4 } else { 3 }),
            "{arch} at -O{level}"
        );
        check_walk(
            fixture,
            &fixture.copied("--strip-all"),
            "nested<int>",
            2,
            stride * 3,
        );
    }
}

#[test]
fn frames_are_recovered_through_recursion_large_frames_and_functions_that_never_return() {
    for (arch, level) in ARCHITECTURES
        .into_iter()
        .flat_map(|arch| [(arch, 0), (arch, 3)])
    {
        let fixture = fixture("calls.hip", arch, level);
        for (kernel, depth) in [("recurses", 4), ("spills", 4), ("traps", 4)] {
            let stride = if level == 0 { 17 } else { 2 };
            let deepest = (0..4)
                .map(|seed| check_walk(fixture, &fixture.object, kernel, seed, stride))
                .max();
            assert!(
                deepest >= Some(depth),
                "{kernel} on {arch} at -O{level}: {deepest:?}"
            );
        }
    }
}

fn wave_in_the_sync(fixture: &Fixture) -> Wave<'_> {
    let mut wave = Wave::start(fixture, "nested<int>", 0);
    while !wave.step().unwrap().is_barrier() {}
    wave
}

#[test]
fn a_wave_in_an_unoptimised_grid_sync_shows_the_users_lines() {
    let fixture = fixture("barriers.hip", "gfx90a", 0);
    let frames = fixture.object.unwind(&mut wave_in_the_sync(fixture)).frames;
    assert_eq!(
        fixture.object.frames_at(frames[0])[0].function,
        "__ockl_grid_sync"
    );
    let lines: Vec<u32> = frames
        .iter()
        .filter_map(|&address| Some(fixture.object.user_source_at(address)?.line))
        .collect();
    assert_eq!(
        lines,
        ["in-callee", "outer-call", "kernel-call"].map(|mark| line_of("barriers.hip", mark))
    );
}

#[test]
fn a_frame_that_cannot_be_recovered_is_reported_with_the_reason() {
    let fixture = fixture("calls.hip", "gfx1030", 3);
    let reason = |change: fn(&mut Wave)| {
        // Only in a recursion must a return address lie in memory.
        let deep = |seed| {
            let mut wave = Wave::start(fixture, "recurses", seed);
            while wave.calls.len() < 3 {
                wave.step()?;
            }
            Some(wave)
        };
        let mut wave = (0..64).find_map(deep).unwrap();
        let whole = fixture.object.unwind(&mut wave).frames;
        change(&mut wave);
        let found = fixture.object.unwind(&mut wave);
        assert!(
            found.frames.len() < whole.len() && whole[1..].starts_with(&found.frames[1..]),
            "{found:?}"
        );
        found.incomplete.unwrap()
    };
    assert!(reason(|wave| wave.private_readable = false).contains("it is not mapped"));
    assert!(reason(|wave| wave.scalars[..100].fill(0)).contains("follows no call"));
    assert!(reason(|wave| wave.pc = 4).contains("in no function"));
}
