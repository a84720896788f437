//! What dbgapi calls back. Nothing here calls dbgapi, and no panic leaves.
//!
//! No host code is patched. dbgapi asks for one host breakpoint, on the runtime's loader; we keep
//! its handle, and report a hit after each load or unload instead.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use amd_dbgapi_sys as sys;

use super::dumped::Dumped;
use super::library::borrowed_text;
use super::{HostBreakpointId, LogLevel, Status, journal, pages};

type Client = sys::amd_dbgapi_client_process_id_t;
type RawStatus = sys::amd_dbgapi_status_t;

static LOADER_BREAKPOINT: AtomicU64 = AtomicU64::new(0);
static LOADER_ADDRESS: AtomicU64 = AtomicU64::new(0);
static OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);
static NO_BREAKPOINTS: AtomicBool = AtomicBool::new(false);
/// The processes that are gone. Each one's address is its client's handle.
static DUMPED: Mutex<Vec<Weak<Dumped>>> = Mutex::new(Vec::new());

fn raising<T>(flag: &AtomicBool, calls: impl FnOnce() -> T) -> T {
    flag.store(true, Ordering::Relaxed);
    let result = calls();
    flag.store(false, Ordering::Relaxed);
    result
}

/// Runs `calls` with every allocation that dbgapi asks for failing.
pub fn without_memory<T>(calls: impl FnOnce() -> T) -> T {
    raising(&OUT_OF_MEMORY, calls)
}

pub(super) fn is_without_memory() -> bool {
    OUT_OF_MEMORY.load(Ordering::Relaxed)
}

/// Runs `calls` with every host breakpoint that dbgapi asks for refused.
pub fn without_breakpoints<T>(calls: impl FnOnce() -> T) -> T {
    raising(&NO_BREAKPOINTS, calls)
}

/// Where dbgapi last asked for a host breakpoint.
pub fn loader_address() -> u64 {
    LOADER_ADDRESS.load(Ordering::Relaxed)
}

/// The handle by which the callbacks know `dumped`, for as long as it lives.
pub(super) fn client_of(dumped: &Arc<Dumped>) -> Client {
    let mut all = DUMPED.lock().unwrap_or_else(PoisonError::into_inner);
    all.retain(|it| it.strong_count() > 0);
    all.push(Arc::downgrade(dumped));
    Arc::as_ptr(dumped).cast_mut().cast()
}

/// `None` means this process.
fn dumped(client: Client) -> Option<Arc<Dumped>> {
    let all = DUMPED.lock().unwrap_or_else(PoisonError::into_inner);
    let found = all.iter().find(|it| it.as_ptr().addr() == client.addr());
    found?.upgrade()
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
    if is_without_memory() {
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
    if let Some(dumped) = dumped(client) {
        type State = sys::amd_dbgapi_core_state_data_t;
        let is_asked = query == sys::AMD_DBGAPI_CLIENT_PROCESS_INFO_CORE_STATE;
        let Some(state) = dumped.state.as_ref().filter(|_| is_asked) else {
            return Status::NOT_AVAILABLE.0;
        };
        let data = allocate(state.len().max(1));
        if size != size_of::<State>() || data.is_null() {
            return Status::ERROR.0;
        }
        let endianness = match dumped.is_big_endian {
            true => sys::AMD_DBGAPI_ENDIAN_BIG,
            false => sys::AMD_DBGAPI_ENDIAN_LITTLE,
        };
        let size = state.len();
        // SAFETY: both have room for what is written, and dbgapi frees the copy.
        unsafe {
            data.copy_from(state.as_ptr().cast(), size);
            value.cast::<State>().write(State {
                endianness,
                size,
                data,
            });
        }
        return Status::SUCCESS.0;
    }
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
    address: u64,
    id: sys::amd_dbgapi_breakpoint_id_t,
) -> RawStatus {
    if NO_BREAKPOINTS.load(Ordering::Relaxed) {
        return Status::ERROR.0;
    }
    LOADER_ADDRESS.store(address, Ordering::Relaxed);
    LOADER_BREAKPOINT.store(id.handle, Ordering::Relaxed);
    Status::SUCCESS.0
}

extern "C" fn remove_breakpoint(_: Client, _: sys::amd_dbgapi_breakpoint_id_t) -> RawStatus {
    LOADER_BREAKPOINT.store(0, Ordering::Relaxed);
    Status::SUCCESS.0
}

unsafe extern "C" fn transfer(
    client: Client,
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
                    let bytes = std::slice::from_raw_parts_mut(read.cast(), len);
                    match dumped(client) {
                        Some(dumped) => Ok(dumped.read(address, bytes)),
                        None => pages::read_some(address, bytes),
                    }
                }
                (true, false) => {
                    let bytes = std::slice::from_raw_parts(write.cast(), len);
                    match dumped(client) {
                        Some(dumped) => Ok(dumped.write(address, bytes)),
                        None => pages::write_some(address, bytes),
                    }
                }
                _ => return Status::INVALID_ARGUMENT_COMPATIBILITY,
            }
        };
        let Some(moved) = moved.ok().filter(|&moved| moved > 0) else {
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
