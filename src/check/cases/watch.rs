//! Watchpoints.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "watch/kinds",
        "Each kind of watchpoint fires on its own accesses, and names itself",
        kinds,
    ),
    case(
        "watch/limits",
        "A watchpoint covers what was asked for, and their number is the one announced",
        limits,
    ),
];

/// Ends the case as unsupported unless the GPU has `count` watchpoints.
pub(super) fn needs_watchpoints(process: &Process, count: usize) -> Outcome {
    match process.watchpoint_count()? {
        few if few < count => Err(Halt::Unsupported(format!(
            "it needs {count} watchpoints, and the GPU has {few}"
        ))),
        _ => Ok(()),
    }
}

fn kinds(context: &Context) -> Outcome {
    const ACCESSES: [&str; 3] = ["load", "store", "atomic"];
    let (module, words) = (context.kernels()?, context.words(768)?);
    let rig = Rig::attach(context)?;
    needs_watchpoints(&rig, 3)?;
    for (kind, expected) in [
        (Some(WatchKind::LOAD), &ACCESSES[..1]),
        (Some(WatchKind::STORE_AND_RMW), &ACCESSES[1..]),
        (Some(WatchKind::RMW), &ACCESSES[2..]),
        (Some(WatchKind::ALL), &ACCESSES[..]),
        // They have all been removed.
        (None, &[]),
    ] {
        // Set while the wave exists, so that dbgapi must enable its trap by hand.
        let running = context.start(module.launch("accesses").arg(&words))?;
        let (wave, mut set) = (rig.trapped(1)?[0], Vec::new());
        for (offset, kind) in [0, 1024, 2048].into_iter().zip(kind.into_iter().cycle()) {
            set.push(rig.set_watchpoint(words.address() + offset, 4, kind)?);
        }
        let mut fired = Vec::new();
        for _ in 0..=ACCESSES.len() {
            rig.run(&[wave])?;
            require("the wave that stops", rig.next_stop()?, wave)?;
            let (reasons, hit) = (rig.wave_stop_reason(wave)?, rig.wave_watchpoints(wave)?);
            expect_eq(
                "WATCHPOINT is among the reasons",
                reasons.intersects(StopReasons::WATCHPOINT),
                !hit.is_empty(),
            );
            fired.extend(hit.iter().map(|id| {
                set.iter()
                    .position(|it| it == id)
                    .map_or("unknown", |at| ACCESSES[at])
            }));
            if reasons.intersects(StopReasons::BREAKPOINT) {
                break;
            }
        }
        require(
            format_args!("the accesses that {kind:?} reports"),
            &fired[..],
            expected,
        )?;
        set.into_iter()
            .try_for_each(|id| rig.remove_watchpoint(id))?;
        rig.run(&[wave])?;
        context.finish(&running)?;
    }
    let words = read(&words)?;
    expect_eq(
        "the stored word and the atomic's count",
        [words[256], words[512]],
        [1, 5],
    );
    rig.detach()
}

fn limits(context: &Context) -> Outcome {
    const BASE: u64 = 0x1234_0000;
    context.gpu()?;
    let rig = Rig::attach(context)?;
    needs_watchpoints(&rig, 1)?;
    let sharing = rig.watchpoint_sharing()?;
    expect(
        "the sharing",
        sharing != WatchSharing::UNSUPPORTED,
        "SHARED or UNSHARED",
        sharing,
    );
    // The hardware watches an aligned power of two, of 128 bytes or fewer at the least.
    for (offset, size, smallest) in [
        (0, 1, 1),
        (260, 4, 4),
        (254, 4, 512),
        (4096, 4096, 4096),
        (4096, 4097, 16384),
    ] {
        let id = rig.set_watchpoint(BASE + offset, size, WatchKind::ALL)?;
        let (start, length) = (rig.watchpoint_address(id)?, rig.watchpoint_size(id)?);
        let right = (smallest..=smallest.max(128)).contains(&length)
            && start <= BASE + offset
            && BASE + offset + size <= start.saturating_add(length);
        let what = format_args!("the range for {size} bytes at {:#x}", BASE + offset);
        expect(
            what,
            right,
            "the smallest that covers them",
            format_args!("{length} at {start:#x}"),
        );
        expect_eq(
            "the watchpoint's process",
            rig.watchpoint_process(id)?,
            rig.id(),
        );
        rig.remove_watchpoint(id)?;
        expect_status(
            "removing it twice",
            rig.remove_watchpoint(id),
            Status::INVALID_WATCHPOINT_ID,
        );
    }
    let set = |index: usize| rig.set_watchpoint(BASE + 4096 * index as u64, 4, WatchKind::LOAD);
    expect_status(
        "no bytes",
        rig.set_watchpoint(BASE, 0, WatchKind::LOAD),
        Status::INVALID_ARGUMENT,
    );
    let count = rig.watchpoint_count()?;
    let all: Vec<_> = (0..count).map(set).collect::<CallResult<_>>()?;
    expect_status("one too many", set(count), Status::NO_WATCHPOINT_AVAILABLE);
    rig.remove_watchpoint(all[0])?;
    expect_status("one in a freed place", set(count), Status::SUCCESS);
    rig.detach()
}
