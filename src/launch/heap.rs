//! Steers round a defect of HIP 6.3 that hangs an atomic grid barrier.
//!
//! HIP sets up a GPU's heap at the first launch of a kernel that asks for it, as `malloc` and all
//! unoptimised code do. That resets the pool in which it has just put a cooperative launch's
//! barrier counter, and the kernel's arguments then overwrite the counter (`submitKernelInternal`
//! in clr's `rocvirtual.cpp`). So an ordinary launch goes first.

use std::time::Duration;

use super::{Gpu, Source};
use crate::Result;
use crate::code::{CodeObject, Kernel};
use crate::model::dispatch::Mechanism;

const DEADLINE: Duration = Duration::from_secs(120);

pub(super) fn is_at_risk(code: &CodeObject) -> bool {
    let at_risk = |kernel: &Kernel| {
        kernel.hidden_arg("heap_v1").is_some() && code.syncs_grid(kernel) == Some(Mechanism::Atomic)
    };
    code.kernels().iter().any(at_risk)
}

pub(super) fn set_up(gpu: &Gpu) -> Result<()> {
    let source = Source::new("heap.hip", "__global__ void waveprobe_heap() {}").opt_level(0);
    gpu.compile(&source)?
        .launch("waveprobe_heap")
        .start()?
        .wait(DEADLINE)
}
