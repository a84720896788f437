//! Evidence for a defect of ROCr 6.3, which crashes in its shutdown.
//!
//! `GpuAgent::~GpuAgent` frees the scratch cache, and the cooperative queue is destroyed after it
//! and releases its own scratch into that cache. So a process that dies inside `hsa_shut_down`,
//! while a cooperative queue holds scratch, has met that defect. `exec` is left a note for as long
//! as both hold.

use std::sync::{Mutex, MutexGuard, PoisonError};

use waveprobe_agent::mailbox::Mailbox;
use waveprobe_agent::own_memory;

/// Where `amd_queue_t` holds `compute_tmpring_size`, which is 0 for a queue with no scratch.
const TMPRING_SIZE: u64 = 140;

/// The address of each cooperative queue, once for every time that it has been handed out.
static QUEUES: Mutex<Vec<u64>> = Mutex::new(Vec::new());

fn queues() -> MutexGuard<'static, Vec<u64>> {
    QUEUES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn on_cooperative_queue(address: u64) {
    queues().push(address);
}

pub(super) fn on_queue_destroyed(address: u64) {
    let mut queues = queues();
    if let Some(index) = queues.iter().position(|&queue| queue == address) {
        queues.swap_remove(index);
    }
}

/// Says whether the process is inside `hsa_shut_down`.
pub(super) fn note(is_inside: bool) {
    let has_scratch = |&queue: &u64| {
        let mut word = [0; 4];
        own_memory::read(queue + TMPRING_SIZE, &mut word).is_ok() && word != [0; 4]
    };
    if let Some(mailbox) = Mailbox::of_parent() {
        mailbox.note_risky_shutdown(is_inside && queues().iter().any(has_scratch));
    }
}
