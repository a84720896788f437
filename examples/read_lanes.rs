//! Stops a kernel of your own at a site, and checks every lane. The body works in a `#[test]` too.

use std::time::Duration;

use waveprobe::{Breakpoint, Gpu, Options, Probe, Source, Value};

const KERNEL: &str = r#"
    #include "waveprobe.h"
    __global__ void squares() {
        const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x, square = tid * tid;
        WAVEPROBE_SITE("squared", square);
    }"#;

fn main() -> waveprobe::Result<()> {
    Options::default().setup(true).isolated(|| {
        let (mut probe, deadline) = (Probe::attach()?, Duration::from_secs(60));
        let module = Gpu::open(0)?.compile(&Source::new("squares.hip", KERNEL))?;
        probe.set(Breakpoint::at("squared")?)?;
        let kernel = module.launch("squares").grid(4).block(32).start()?;

        let waves = probe.wait_for(4, deadline)?;
        for (workgroup, wave) in (0..).zip(&waves) {
            let expected: Vec<_> = (0..32)
                .map(|lane| Some(Value::U32(u32::pow(32 * workgroup + lane, 2))))
                .collect();
            assert_eq!(wave.value("square").unwrap()[..32], expected);
        }
        probe.resume(waves)?;
        kernel.wait(deadline)
    })
}
