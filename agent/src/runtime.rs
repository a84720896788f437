//! Questions for the dynamic loader, and for the HSA runtime that it has loaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use hsa_runtime_sys as sys;

use crate::diagnose::cause::Addresses;
use crate::platform::library::HSA;
use crate::platform::loaded;

pub(crate) const ADDRESSES: Addresses = Addresses {
    allocation_at: &allocation_at,
    is_hosts: &is_readable,
};

/// Whether this process maps `address` for reading.
fn is_readable(address: u64) -> Option<bool> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let holds = |line: &str| {
        let (range, rights) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).ok());
        (start?..end?)
            .contains(&address)
            .then(|| rights.starts_with('r'))
    };
    Some(String::from_utf8_lossy(&maps).lines().find_map(holds) == Some(true))
}

type PointerInfo = unsafe extern "C" fn(
    *const c_void,
    *mut sys::hsa_amd_pointer_info_t,
    Option<unsafe extern "C" fn(usize) -> *mut c_void>,
    *mut u32,
    *mut *mut sys::hsa_agent_t,
) -> sys::hsa_status_t;

/// The runtime's record of what it has allocated. Only finding it needs the dynamic loader, so the
/// agent's thread may ask it.
#[derive(Clone, Copy)]
pub(crate) struct Allocations(PointerInfo);

impl Allocations {
    /// It must not outlive the runtime, which no session does.
    pub(crate) fn find() -> Option<Self> {
        // A wheel's runtime may have another soname.
        let by_soname = loaded::handle("libhsa-runtime64.so.1".as_ref());
        let library = by_soname.or_else(|| loaded::handle(&loaded::find(HSA)?))?;
        // SAFETY: the library is the runtime that the bindings describe.
        let api = unsafe { sys::Hsa::from_library(library) }.ok()?;
        api.hsa_amd_pointer_info.ok().map(Self)
    }

    /// The start and size of the allocation that holds `address`.
    pub(crate) fn at(self, address: u64) -> Option<(u64, u64)> {
        // SAFETY: the structure is plain data. The runtime only looks the address up, and writes at
        // most `size` bytes.
        let info = unsafe {
            let mut info: sys::hsa_amd_pointer_info_t = std::mem::zeroed();
            info.size = size_of_val(&info).try_into().ok()?;
            let (count, agents) = (ptr::null_mut(), ptr::null_mut());
            let status = self.0(address as _, &mut info, None, count, agents);
            Some(info).filter(|_| status == sys::HSA_STATUS_SUCCESS)?
        };
        (info.type_ != sys::HSA_EXT_POINTER_TYPE_UNKNOWN)
            .then_some((info.agentBaseAddress as u64, info.sizeInBytes as u64))
    }
}

/// The start and size of the allocation that holds `address`, if this process's runtime made one.
pub(crate) fn allocation_at(address: u64) -> Option<(u64, u64)> {
    Allocations::find()?.at(address)
}

/// The address of the record that this process's runtime keeps for debuggers.
pub(crate) fn debug_record() -> Option<u64> {
    Some(loaded::debug_record(&loaded::find(HSA)?)?.addr() as u64)
}

/// The library that holds `address`.
pub fn file_at(address: usize) -> Option<PathBuf> {
    // SAFETY: the structure is plain data, and `dladdr` only looks the address up. On success the
    // name is null or a C string that lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found =
            libc::dladdr(address as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
