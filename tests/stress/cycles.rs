//! Stopping and resuming at random, with every breakpoint hit accounted for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fastrand::Rng;
use waveprobe::{Breakpoint, Probe, Result, Show, StepSize, Stop, Value};

use crate::common::{DEADLINE, options};
use crate::rounds::{Rounds, WAVES, compile};
use crate::scale;

/// The rounds in which each wave has been reported at the site.
#[derive(Default)]
struct Hits(BTreeMap<([u32; 3], u32), Vec<u32>>);

impl Hits {
    fn note(&mut self, stop: &Stop) {
        if let Some([Some(Value::U32(round)), ..]) = stop.value("round") {
            let wave = stop.workgroup().zip(stop.wave()).unwrap();
            self.0.entry(wave).or_default().push(*round);
        }
    }
}

/// One disturbance, of a random kind, of some or all of the waves.
fn disturb(probe: &mut Probe, random: &mut Rng, hits: &mut Hits) -> Result<Vec<Stop>> {
    let pause = |random: &mut Rng| std::thread::sleep(Duration::from_micros(random.u64(..300)));
    pause(random);
    if random.u32(..4) == 0 {
        return probe.snapshot(&Show::default());
    }
    let mut waves = probe.stop_all()?;
    let stops = waves.iter().map(|wave| Stop::clone(wave)).collect();
    random.shuffle(&mut waves);
    // Some go on at once, into a barrier that the others then hold.
    let mut held = waves.split_off(random.usize(..=waves.len()));
    probe.resume(waves)?;
    pause(random);
    let stepped = held.pop().filter(|_| random.bool());
    probe.resume(held)?;
    if let Some(wave) = stepped {
        let from = Stop::clone(&wave);
        let wave = probe.step(wave, StepSize::Instruction, DEADLINE)?.unwrap();
        // A step onto the site, or off it, stands for the hit.
        hits.note(&from);
        hits.note(&wave);
        wave.resume()?;
    }
    Ok(stops)
}

fn cycle(gpu: &str, cycles: u32) -> Result<()> {
    options().gpu(gpu).deadline(Duration::from_secs(3600)).isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile()?);
        probe.set(Breakpoint::at("now-and-then")?.passing())?;
        let (mut random, mut hits) = (Rng::with_seed(cycles.into()), Hits::default());
        let (start, kernel) = (Instant::now(), Rounds::start(&module)?);
        let (mut pcs, mut in_barrier) = (BTreeSet::new(), 0_usize);
        let mut done = 0;
        while done < cycles || in_barrier == 0 || hits.0.is_empty() {
            done += 1;
            let stops = disturb(&mut probe, &mut random, &mut hits)?;
            pcs.extend(stops.iter().map(Stop::pc));
            in_barrier += stops.iter().filter(|stop| stop.place().is_grid_step()).count();
            probe.passed()?.iter().for_each(|stop| hits.note(stop));
        }
        let rounds = kernel.finish()?;
        probe.passed()?.iter().for_each(|stop| hits.note(stop));

        let each: Vec<u32> = (64..=rounds).step_by(64).collect();
        assert_eq!(hits.0.len(), WAVES, "{gpu}");
        for (wave, mut seen) in hits.0 {
            seen.sort_unstable();
            assert_eq!(seen, each, "{gpu}: {wave:?}");
        }
        println!(
            "{gpu}: {done} cycles in {:.1?} over {rounds} barriers; {} hits; {} pcs; {in_barrier} stops in the grid step",
            start.elapsed(),
            each.len() * WAVES,
            pcs.len(),
        );
        probe.detach()
    })
}

#[test]
fn no_result_is_wrong_and_no_event_is_lost_or_doubled() -> Result<()> {
    let gpus = [
        "soft:gfx90a,gws=replay,seed=1",
        "soft:gfx90a,gws=keep,seed=2",
        "soft:gfx942,seed=3",
    ];
    gpus.into_iter()
        .try_for_each(|gpu| cycle(gpu, scale(200, 3_400)))
}
