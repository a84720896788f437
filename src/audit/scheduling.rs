//! Where workgroups are placed, and when their waves get to run.

use std::time::{Duration, Instant};

use super::{Finding, PATIENCE};
use crate::Probe;
use crate::agent::Show;
use crate::launch::{Memory, Module};
use crate::model::stop::Stop;
use crate::{Error, Result};

const WAVES: u32 = 8;
const SUSPENDS: usize = 100;
/// A multiple of every number of XCCs.
const WORKGROUPS: u32 = 48;

pub(super) fn progress_between_suspends(probe: &mut Probe, module: &Module) -> Result<Finding> {
    let quit = module.gpu().buffer::<u32>(1, Memory::Host)?;
    let running = module
        .launch("count_turns")
        .grid(WAVES)
        .arg(&quit)
        .start()?;
    let (show, start): (Show, _) = ("pc,v0-v3".parse()?, Instant::now());
    while probe.snapshot(&show)?.len() < WAVES as usize {
        if start.elapsed() > PATIENCE {
            return Err(Error::failed("the waves never started"));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let snapshots = (0..=SUSPENDS)
        .map(|_| probe.snapshot(&show))
        .collect::<Result<Vec<_>>>();
    quit.write(0, &[1_u32])?;
    running.wait(PATIENCE)?;

    let still = |pair: &[Vec<Stop>]| {
        let waves = pair[0].iter().zip(&pair[1]);
        waves
            .filter(|(before, after)| before.registers == after.registers)
            .count()
    };
    let stood: usize = snapshots?.windows(2).map(still).sum();
    let turns = SUSPENDS * WAVES as usize;
    let observed = format!(
        "a wave stood still in {stood} of {turns} turns between suspends made back to back"
    );
    Ok((observed, Some(stood == 0)))
}

pub(super) fn xcc_order(_: &mut Probe, module: &Module) -> Result<Finding> {
    if !module.kernels().any(|kernel| kernel == "tell_xcc") {
        return Ok(("this GPU has no XCCs".into(), None));
    }
    let xccs = module
        .gpu()
        .buffer::<u32>(WORKGROUPS as usize, Memory::Host)?;
    module
        .launch("tell_xcc")
        .grid(WORKGROUPS)
        .arg(&xccs)
        .start()?
        .wait(PATIENCE)?;
    let xccs = xccs.read::<u32>()?;
    let count = xccs.iter().max().map_or(1, |last| last + 1);
    let in_turn = xccs.iter().copied().eq((0..count).cycle().take(xccs.len()));
    let listed: Vec<_> = xccs.iter().map(u32::to_string).collect();
    Ok((
        format!("{WORKGROUPS} workgroups went to {}", listed.join(" ")),
        Some(in_turn),
    ))
}
