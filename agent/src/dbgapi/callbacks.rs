//! What dbgapi calls back. Nothing here calls dbgapi, and no panic leaves.
//!
//! No host code is patched. dbgapi asks for one host breakpoint, on the runtime's loader; we keep
//! its handle, and report a hit after each load or unload instead.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use amd_dbgapi_sys as sys;

use super::library::borrowed_text;
use super::{HostBreakpointId, LogLevel, Status, journal};
use crate::own_memory;

type Client = sys::amd_dbgapi_client_process_id_t;
type RawStatus = sys::amd_dbgapi_status_t;

static LOADER_BREAKPOINT: AtomicU64 = AtomicU64::new(0);
static OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

/// Runs `calls` with every allocation that dbgapi asks for failing.
pub fn without_memory<T>(calls: impl FnOnce() -> T) -> T {
    OUT_OF_MEMORY.store(true, Ordering::Relaxed);
    let result = calls();
    OUT_OF_MEMORY.store(false, Ordering::Relaxed);
    result
}

/// The breakpoint on the runtime's loader, while the runtime is up.
pub(super) fn loader_breakpoint() -> Option<HostBreakpointId> {
    let number = LOADER_BREAKPOINT.load(Ordering::Relaxed);
    (number != 0).then_some(HostBreakpointId::from_number(number))
}

pub(super) fn before_0_72() -> sys::v70::amd_dbgapi_callbacks_t {
    sys::v70::amd_dbgapi_callbacks_t {
        allocate_memory: Some(allocate),
        deallocate_memory: Some(libc::free),
        get_os_pid: Some(get_pid),
        insert_breakpoint: Some(insert_breakpoint),
        remove_breakpoint: Some(remove_breakpoint),
        log_message: Some(log_message),
    }
}

pub(super) fn since_0_74() -> sys::amd_dbgapi_callbacks_t {
    sys::amd_dbgapi_callbacks_t {
        allocate_memory: Some(allocate),
        deallocate_memory: Some(libc::free),
        client_process_get_info: Some(get_info),
        insert_breakpoint: Some(insert_breakpoint),
        remove_breakpoint: Some(remove_breakpoint),
        xfer_global_memory: Some(transfer),
        log_message: Some(log_message),
    }
}

fn shield(body: impl FnOnce() -> Status) -> RawStatus {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or(Status::ERROR)
        .0
}

extern "C" fn allocate(size: usize) -> *mut c_void {
    if OUT_OF_MEMORY.load(Ordering::Relaxed) {
        return std::ptr::null_mut();
    }
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size) }
}

unsafe extern "C" fn get_pid(_: Client, pid: *mut libc::pid_t) -> RawStatus {
    // SAFETY: dbgapi passes a place for one pid.
    unsafe { pid.write(std::process::id().cast_signed()) };
    Status::SUCCESS.0
}

unsafe extern "C" fn get_info(
    client: Client,
    query: sys::amd_dbgapi_client_process_info_t,
    size: usize,
    value: *mut c_void,
) -> RawStatus {
    match query {
        sys::AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID if size == size_of::<libc::pid_t>() => {
            // SAFETY: `value` has room for `size` bytes, which is one pid.
            unsafe { get_pid(client, value.cast()) }
        }
        sys::AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID => Status::INVALID_ARGUMENT_COMPATIBILITY.0,
        _ => Status::NOT_AVAILABLE.0,
    }
}

extern "C" fn insert_breakpoint(
    _: Client,
    _: u64,
    id: sys::amd_dbgapi_breakpoint_id_t,
) -> RawStatus {
    LOADER_BREAKPOINT.store(id.handle, Ordering::Relaxed);
    Status::SUCCESS.0
}

extern "C" fn remove_breakpoint(_: Client, _: sys::amd_dbgapi_breakpoint_id_t) -> RawStatus {
    LOADER_BREAKPOINT.store(0, Ordering::Relaxed);
    Status::SUCCESS.0
}

unsafe extern "C" fn transfer(
    _: Client,
    address: u64,
    size: *mut u64,
    read: *mut c_void,
    write: *const c_void,
) -> RawStatus {
    shield(|| {
        // SAFETY: dbgapi passes the size, and one buffer of that many bytes; the other is null.
        let moved = unsafe {
            let Ok(len) = usize::try_from(*size) else {
                return Status::INVALID_ARGUMENT;
            };
            match (read.is_null(), write.is_null()) {
                (false, true) => {
                    read.write_bytes(0, len);
                    own_memory::read_some(address, std::slice::from_raw_parts_mut(read.cast(), len))
                }
                (true, false) => {
                    own_memory::write_some(address, std::slice::from_raw_parts(write.cast(), len))
                }
                _ => return Status::INVALID_ARGUMENT_COMPATIBILITY,
            }
        };
        let Ok(moved) = moved else {
            return Status::MEMORY_ACCESS;
        };
        // SAFETY: as above.
        unsafe { size.write(moved as u64) };
        Status::SUCCESS
    })
}

unsafe extern "C" fn log_message(level: sys::amd_dbgapi_log_level_t, message: *const c_char) {
    shield(|| {
        // SAFETY: dbgapi passes a C string that lives for this call.
        let message = unsafe { borrowed_text(message) };
        journal::note_message(format!("{}: {message}", LogLevel(level)));
        Status::SUCCESS
    });
}
