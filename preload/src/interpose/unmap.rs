//! Telling the software GPU of the host's unmappings, which end shared virtual memory.
//!
//! glibc's own calls, as in `free`, do not come this way.

use std::ffi::{c_int, c_void};

use super::next;
use crate::soft;

type Munmap = unsafe extern "C" fn(*mut c_void, usize) -> c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(start: *mut c_void, len: usize) -> c_int {
    // First, since another thread may share these addresses anew as soon as they are free.
    if let Some(driver) = soft::running() {
        driver.host_unmaps(start.addr() as u64, len as u64);
    }
    // SAFETY: the caller keeps the contract of `munmap`, which has this type.
    unsafe { next!(c"munmap", Munmap)(start, len) }
}
