//! A small cooperative kernel with known values, and shorthands for driving it.

use std::time::Instant;

use serde_json::Value as Json;
use waveprobe::{Buffer, Gpu, Memory, Module, Probe, Result, Running, Show, Source, Stop, Value};

pub use crate::common::DEADLINE;

/// The path of one of this folder's kernels.
pub fn kernel(name: &str) -> String {
    format!("{}/tests/probe/kernels/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn compile(name: &str, level: u8) -> Result<Module> {
    Gpu::open(0)?.compile(&Source::from_file(kernel(name))?.opt_level(level))
}

/// `file:line` of the one line of a kernel that contains `text`.
pub fn line_of(name: &str, text: &str) -> String {
    let source = std::fs::read_to_string(kernel(name)).unwrap();
    let lines: Vec<_> = (1..)
        .zip(source.lines())
        .filter(|line| line.1.contains(text))
        .collect();
    assert_eq!(lines.len(), 1, "`{text}` in {name}");
    format!("{name}:{}", lines[0].0)
}

/// A launch of `ring.hip`, in which each work-item ends with its neighbour's `3 * tid + 1`.
pub struct Ring {
    pub running: Running,
    pub slots: Buffer,
    pub out: Buffer,
    block: u32,
}

impl Ring {
    pub fn buffers(module: &Module, items: u32) -> Result<[Buffer; 2]> {
        let buffer = || module.gpu().buffer::<u32>(items as usize, Memory::Host);
        Ok([buffer()?, buffer()?])
    }

    pub fn start(module: &Module, grid: u32, block: u32) -> Result<Self> {
        Self::start_with(module, grid, block, Self::buffers(module, grid * block)?)
    }

    pub fn start_with(
        module: &Module,
        grid: u32,
        block: u32,
        [slots, out]: [Buffer; 2],
    ) -> Result<Self> {
        let launch = module
            .launch("ring")
            .grid(grid)
            .block(block)
            .cooperative(true);
        let running = launch.arg(&slots).arg(&out).start()?;
        Ok(Self {
            running,
            slots,
            out,
            block,
        })
    }

    pub fn expected(&self) -> Vec<u32> {
        let items = u32::try_from(self.out.len()).unwrap();
        (0..items)
            .map(|tid| 3 * ((tid + self.block) % items) + 1)
            .collect()
    }

    /// Waits for the end, and checks the result.
    pub fn finish(&self) -> Result<()> {
        self.running.wait(DEADLINE)?;
        assert_eq!(self.out.read::<u32>()?, self.expected());
        Ok(())
    }
}

/// Takes snapshots, with the GPU running between them, until one satisfies `done`.
pub fn snapshot_until(
    probe: &Probe,
    show: &Show,
    done: impl Fn(&[Stop]) -> bool,
) -> Result<Vec<Stop>> {
    let deadline = Instant::now() + DEADLINE;
    loop {
        let stops = probe.snapshot(show)?;
        if done(&stops) {
            return Ok(stops);
        }
        assert!(
            Instant::now() < deadline,
            "the waves never got there: {stops:#?}"
        );
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

/// One lane's value of an unsigned variable.
pub fn unsigned(stop: &Stop, name: &str, lane: usize) -> u32 {
    match stop.value(name).map(|lanes| lanes[lane]) {
        Some(Some(Value::U32(value))) => value,
        other => panic!("{name} is {other:?} at {}", stop.location()),
    }
}

/// Runs `waveprobe run`, with the words of `options` and then `more`, and JSON on standard output.
#[track_caller]
pub fn run(subject: &str, options: &str, more: &[&str]) -> crate::common::Finished {
    let fixed = ["run", subject, "--json", "-"].into_iter();
    crate::common::waveprobe(
        fixed
            .chain(options.split_whitespace())
            .chain(more.iter().copied()),
    )
}

/// The options that launch `ring.hip` with 2 workgroups of 64.
pub const RING: &str = "--kernel ring --grid 2 --block 64 --arg u32[128] --arg u32[128]";

/// The stops of a result whose `field` is `value`.
pub fn stops<'a>(result: &'a Json, field: &str, value: &str) -> Vec<&'a Json> {
    result["stops"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|stop| stop[field] == value)
        .collect()
}

/// An address or a mask from JSON.
pub fn hex(value: &Json) -> u64 {
    u64::from_str_radix(value.as_str().unwrap().strip_prefix("0x").unwrap(), 16).unwrap()
}
