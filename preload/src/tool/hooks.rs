//! The runtime's functions that we wrap, through the table that it hands its tools.
//!
//! dbgapi learns of code objects from a breakpoint in the loader. Wrapping the two calls that load
//! and unload stands in for that, with no host code patched.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use hsa_runtime_sys::{
    HSA_QUEUE_TYPE_COOPERATIVE, HSA_STATUS_SUCCESS, HsaApiTable, hsa_agent_t,
    hsa_amd_copy_direction_t, hsa_amd_sdma_engine_id_t, hsa_dim3_t, hsa_executable_t,
    hsa_pitched_ptr_t, hsa_queue_t, hsa_signal_t, hsa_status_t,
};

use super::{measured, shield, shutdown};
use waveprobe_agent::observe::{note_copy, note_cu_mask};
use waveprobe_agent::{changing_code, loading_code};

/// Defines a wrapper's static for the function that it wraps, and `$install` to put it in a table.
macro_rules! wrapped {
    ($next:ident, $install:ident, $wrapper:ident, $function:ty) => {
        static $next: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

        fn $install(entry: &mut Option<$function>) {
            if let Some(next) =
                entry.filter(|&next| next as usize != $wrapper as $function as usize)
            {
                $next.store(next as *mut c_void, Ordering::Release);
                *entry = Some($wrapper);
            }
        }
    };
}

/// The function that a wrapper wraps. It was stored, with this type, before the wrapper could run.
macro_rules! next {
    ($next:ident, $function:ty) => {
        std::mem::transmute::<*mut c_void, $function>($next.load(Ordering::Acquire))
    };
}

type Freeze = unsafe extern "C" fn(hsa_executable_t, *const c_char) -> hsa_status_t;
type Destroy = unsafe extern "C" fn(hsa_executable_t) -> hsa_status_t;
type SetMask = unsafe extern "C" fn(*const hsa_queue_t, u32, *const u32) -> hsa_status_t;

type OnQueueError = Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>;
type CreateQueue = unsafe extern "C" fn(
    hsa_agent_t,
    u32,
    u32,
    OnQueueError,
    *mut c_void,
    u32,
    u32,
    *mut *mut hsa_queue_t,
) -> hsa_status_t;
type DestroyQueue = unsafe extern "C" fn(*mut hsa_queue_t) -> hsa_status_t;
type ShutDown = unsafe extern "C" fn() -> hsa_status_t;

/// Defines a wrapper that only notes that a copy starts.
macro_rules! copying {
    ($next:ident, $install:ident, $wrapper:ident($($argument:ident: $ty:ty),*)) => {
        wrapped!($next, $install, $wrapper, unsafe extern "C" fn($($ty),*) -> hsa_status_t);

        unsafe extern "C" fn $wrapper($($argument: $ty),*) -> hsa_status_t {
            note_copy();
            // SAFETY: the caller's own call, passed on.
            unsafe { next!($next, unsafe extern "C" fn($($ty),*) -> hsa_status_t)($($argument),*) }
        }
    };
}

copying! { COPY, wrap_copy, copy(
    to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t,
    size: usize, count: u32, awaited: *const hsa_signal_t, done: hsa_signal_t
)}
copying! { COPY_ON_ENGINE, wrap_copy_on_engine, copy_on_engine(
    to: *mut c_void, to_agent: hsa_agent_t, from: *const c_void, from_agent: hsa_agent_t,
    size: usize, count: u32, awaited: *const hsa_signal_t, done: hsa_signal_t,
    engine: hsa_amd_sdma_engine_id_t, force: bool
)}
copying! { COPY_RECT, wrap_copy_rect, copy_rect(
    to: *const hsa_pitched_ptr_t, to_offset: *const hsa_dim3_t, from: *const hsa_pitched_ptr_t,
    from_offset: *const hsa_dim3_t, range: *const hsa_dim3_t, agent: hsa_agent_t,
    direction: hsa_amd_copy_direction_t, count: u32, awaited: *const hsa_signal_t, done: hsa_signal_t
)}

wrapped!(CREATE_QUEUE, wrap_create_queue, create_queue, CreateQueue);
wrapped!(
    DESTROY_QUEUE,
    wrap_destroy_queue,
    destroy_queue,
    DestroyQueue
);
wrapped!(SHUT_DOWN, wrap_shut_down, shut_down, ShutDown);
wrapped!(FREEZE, wrap_freeze, freeze, Freeze);
wrapped!(DESTROY, wrap_destroy, destroy, Destroy);
wrapped!(SET_MASK, wrap_set_mask, set_mask, SetMask);

/// # Safety
/// `table` is the runtime's, and no other thread is calling through it yet.
pub(super) unsafe fn install(table: *mut HsaApiTable) {
    // SAFETY: the caller's promise. Tables only ever grow at their ends, and every runtime that
    // dbgapi serves has these entries; no reference is made to a whole table, which may be shorter.
    unsafe {
        let (core, amd) = ((*table).core_, (*table).amd_ext_);
        wrap_freeze(&mut (*core).hsa_executable_freeze_fn);
        wrap_destroy(&mut (*core).hsa_executable_destroy_fn);
        wrap_create_queue(&mut (*core).hsa_queue_create_fn);
        wrap_destroy_queue(&mut (*core).hsa_queue_destroy_fn);
        wrap_shut_down(&mut (*core).hsa_shut_down_fn);
        wrap_copy(&mut (*amd).hsa_amd_memory_async_copy_fn);
        wrap_copy_on_engine(&mut (*amd).hsa_amd_memory_async_copy_on_engine_fn);
        wrap_copy_rect(&mut (*amd).hsa_amd_memory_async_copy_rect_fn);
        wrap_set_mask(&mut (*amd).hsa_amd_queue_cu_set_mask_fn);
    }
}

unsafe extern "C" fn freeze(executable: hsa_executable_t, options: *const c_char) -> hsa_status_t {
    // SAFETY: the caller's own call, passed on.
    let status = loading_code(|| unsafe { next!(FREEZE, Freeze)(executable, options) });
    if status == HSA_STATUS_SUCCESS {
        shield(|| measured::on_load(executable));
    }
    status
}

unsafe extern "C" fn destroy(executable: hsa_executable_t) -> hsa_status_t {
    // SAFETY: the caller's own call, passed on.
    changing_code(|| unsafe { next!(DESTROY, Destroy)(executable) })
}

unsafe extern "C" fn set_mask(
    queue: *const hsa_queue_t,
    bits: u32,
    mask: *const u32,
) -> hsa_status_t {
    // SAFETY: the caller's own call, passed on.
    let status = unsafe { next!(SET_MASK, SetMask)(queue, bits, mask) };
    if status == HSA_STATUS_SUCCESS && bits > 0 && !mask.is_null() {
        // SAFETY: the runtime has just accepted and read that many bits, in whole words.
        let words = unsafe { std::slice::from_raw_parts(mask, bits as usize / 32) };
        shield(|| note_cu_mask(words.iter().map(|word| u64::from(word.count_ones())).sum()));
    }
    status
}

unsafe extern "C" fn create_queue(
    agent: hsa_agent_t,
    size: u32,
    kind: u32,
    on_error: OnQueueError,
    data: *mut c_void,
    private: u32,
    group: u32,
    queue: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    // SAFETY: the caller's own call, passed on. On success it has stored the queue.
    unsafe {
        let create = next!(CREATE_QUEUE, CreateQueue);
        let status = create(agent, size, kind, on_error, data, private, group, queue);
        if status == HSA_STATUS_SUCCESS && kind == HSA_QUEUE_TYPE_COOPERATIVE {
            shield(|| shutdown::on_cooperative_queue(*queue as u64));
        }
        status
    }
}

unsafe extern "C" fn destroy_queue(queue: *mut hsa_queue_t) -> hsa_status_t {
    shield(|| shutdown::on_queue_destroyed(queue as u64));
    // SAFETY: the caller's own call, passed on.
    unsafe { next!(DESTROY_QUEUE, DestroyQueue)(queue) }
}

unsafe extern "C" fn shut_down() -> hsa_status_t {
    shield(|| shutdown::note(true));
    // SAFETY: the caller's own call, passed on.
    let status = unsafe { next!(SHUT_DOWN, ShutDown)() };
    shield(|| shutdown::note(false));
    status
}
