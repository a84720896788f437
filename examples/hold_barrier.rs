//! Holds one workgroup before `grid.sync()`, and prints where the other waves wait.

use std::time::{Duration, Instant};

use waveprobe::{Breakpoint, Gpu, Options, Probe, Show, Source};

const KERNEL: &str = r#"
    #include <hip/hip_cooperative_groups.h>
    #include "waveprobe.h"
    __global__ void meet() {
        WAVEPROBE_SITE("arriving");
        cooperative_groups::this_grid().sync();
    }"#;

fn main() -> waveprobe::Result<()> {
    Options::default().setup(true).isolated(|| {
        let (mut probe, deadline) = (Probe::attach()?, Duration::from_secs(60));
        let module = Gpu::open(0)?.compile(&Source::new("meet.hip", KERNEL))?;
        probe.set(Breakpoint::at("arriving")?.when("wg.x == 0")?)?;
        let kernel = module.launch("meet").grid(3).block(32).start()?;

        let (held, start) = (probe.wait_for(1, deadline)?, Instant::now());
        let mut waiting = Vec::new();
        while waiting.len() < 2 {
            assert!(start.elapsed() < deadline, "the others never arrived");
            std::thread::sleep(Duration::from_millis(1));
            waiting = probe.snapshot(&Show::default())?;
            waiting.retain(|wave| wave.place().is_grid_step());
        }
        for wave in waiting {
            println!(
                "{:?} waits at {}",
                wave.workgroup().unwrap(),
                wave.instruction().unwrap()
            );
        }
        probe.resume(held)?;
        kernel.wait(deadline)
    })
}
