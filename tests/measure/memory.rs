//! The probe's own memory, counted by the allocator. dbgapi's and the software GPU's are not in it.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use waveprobe::{Gpu, Memory, Probe, Result, Source};

use crate::common::{self, DEADLINE};

struct Counting;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(
            IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const WAIT: &str = "
__global__ void wait(unsigned *words) {
  if (threadIdx.x == 0) atomicAdd_system(&words[0], 1);
  while (!__hip_atomic_load(&words[1], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM))
    __builtin_amdgcn_s_sleep(1);
}";

/// The most that a snapshot of `waves` adds, beyond one of a single wave, which fills the caches.
fn peak_of_snapshot(waves: u32) -> Result<usize> {
    let (gpu, probe, show) = (Gpu::open(0)?, Probe::attach()?, "exec,v0".parse()?);
    let module = gpu.compile(&Source::new("wait.hip", WAIT))?;
    let peak = |waves: u32| {
        let words = gpu.buffer::<u32>(2, Memory::Host)?;
        let running = module
            .launch("wait")
            .grid(waves)
            .block(gpu.wave_size())
            .arg(&words)
            .start()?;
        common::wait_until("all waves run", || words.read::<u32>().unwrap()[0] == waves);
        let before = IN_USE.load(Relaxed);
        PEAK.store(before, Relaxed);
        assert_eq!(probe.snapshot(&show)?.len(), waves as usize);
        let peak = PEAK.load(Relaxed) - before;
        words.write(1, &[1_u32])?;
        running.wait(DEADLINE).map(|()| peak)
    };
    peak(1)?;
    peak(waves)
}

#[test]
fn ten_times_the_waves_take_at_most_twelve_times_the_memory() -> Result<()> {
    common::options().gpu("soft,cus=104").isolated(|| {
        let (few, many) = (peak_of_snapshot(300)?, peak_of_snapshot(3000)?);
        println!("300 waves: {few} bytes; 3000 waves: {many} bytes");
        assert!(few >= 300 * 64 * 4 && many <= 12 * few);
        Ok(())
    })
}
