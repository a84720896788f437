//! A kernel that crosses grid barriers for as long as a test needs, and whose result is known.

use waveprobe::{Buffer, Gpu, Memory, Module, Result, Running, Source};

use crate::common::DEADLINE;

const GRID: u32 = 5;
/// Two whole waves and a partial one.
const BLOCK: u32 = 150;
pub const WAVES: usize = 15;

pub fn compile() -> Result<Module> {
    Gpu::open(0)?.compile(&Source::new("rounds.hip", include_str!("rounds.hip")))
}

pub struct Rounds {
    running: Running,
    control: Buffer,
    pub slots: Buffer,
    out: Buffer,
}

impl Rounds {
    pub fn start(module: &Module) -> Result<Self> {
        let buffer = |len: u32| module.gpu().buffer::<u32>(len as usize, Memory::Host);
        let [control, slots, out] = [buffer(2)?, buffer(2 * GRID * BLOCK)?, buffer(GRID * BLOCK)?];
        let launch = module.launch("rounds").grid(GRID).block(BLOCK);
        let running = launch.args([&control, &slots, &out]).start()?;
        Ok(Self {
            running,
            control,
            slots,
            out,
        })
    }

    /// Stops the kernel, checks every element, and returns the number of rounds.
    pub fn finish(&self) -> Result<u32> {
        self.control.write(0, &[1_u32])?;
        self.running.wait(DEADLINE)?;
        let rounds = self.control.read::<u32>()?[1];
        // Each round takes the value of the work-item one workgroup on, times 3, plus its number.
        let (factor, sum) = (1..=rounds).fold((1_u32, 0_u32), |(factor, sum), round| {
            (
                factor.wrapping_mul(3),
                sum.wrapping_mul(3).wrapping_add(round),
            )
        });
        let origin = |tid| (tid + rounds % GRID * BLOCK) % (GRID * BLOCK);
        let expected =
            (0..GRID * BLOCK).map(|tid| factor.wrapping_mul(origin(tid)).wrapping_add(sum));
        assert_eq!(self.out.read::<u32>()?, expected.collect::<Vec<_>>());
        Ok(rounds)
    }
}
