//! libdrm's buffer objects, which the runtime's virtual-memory API is built on. An object's pointer is
//! its GPU's number and its handle, side by side.

use std::ffi::{CStr, c_int, c_ulong, c_void};

use softgpu::{Config, Driver, Errno, GemHandle};

use super::drm::{gpu, gpu_behind, original, replace};
use super::ioctl::status;
use crate::soft;

/// Values of `amdgpu_bo_handle_type`.
const KMS_HANDLE: c_int = 1;
const DMA_BUF_FD: c_int = 2;

const VA_OP_MAP: u32 = 1;
const VA_OP_UNMAP: u32 = 2;

const DRM_AMDGPU_GEM_MMAP: c_ulong = 1;

const PAGE: u64 = 4096;

/// libdrm's `amdgpu_bo_import_result`.
#[repr(C)]
struct Imported {
    object: u64,
    size: u64,
}

fn handle_of(object: u64) -> GemHandle {
    let [gpu, id] = [object >> 32, object & 0xffff_ffff].map(|half| half.try_into().unwrap_or(0));
    GemHandle { gpu, id }
}

/// Runs `action`, and reports its result as libdrm does.
fn call(action: impl FnOnce(&Driver) -> Result<(), Errno>) -> c_int {
    let result = soft::running().map_or(Err(Errno(libc::ENODEV)), action);
    result.map_or_else(|Errno(errno)| -errno, |()| 0)
}

fn lacking(config: &Config, what: impl std::fmt::Display) -> c_int {
    config.fail(format_args!("libdrm's {what} is not implemented"))
}

fn is_ours(fd: c_int) -> bool {
    // SAFETY: `fstat` fills the structure that it is given.
    let file = status(|file| unsafe { libc::fstat(fd, file) });
    file.is_some_and(|file| soft::driver_of(&file).is_some())
}

replace!(c"libdrm_amdgpu.so.1":
    fn amdgpu_bo_import(device: usize, kind: c_int, shared: u32, result: *mut Imported) -> c_int,
    or -libc::ENOSYS, |config| {
    if kind != DMA_BUF_FD {
        return lacking(config, format_args!("amdgpu_bo_import of handle type {kind}"));
    }
    call(|driver| {
        let (handle, size) = driver.open_gem(gpu(device), shared.cast_signed())?;
        let object = u64::from(handle.gpu) << 32 | u64::from(handle.id);
        // SAFETY: the caller gives a place for the result.
        unsafe { result.write(Imported { object, size }) };
        Ok(())
    })
});

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_bo_export(object: u64, kind: c_int, shared: *mut u32) -> c_int,
    or -libc::ENOSYS, |config| {
    if kind != KMS_HANDLE {
        return lacking(config, format_args!("amdgpu_bo_export to handle type {kind}"));
    }
    // SAFETY: the caller gives a place for the result.
    unsafe { shared.write(handle_of(object).id) };
    0
});

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_bo_free(object: u64) -> c_int,
    or -libc::ENOSYS, |_| { call(|driver| driver.close_gem(handle_of(object))) });

// libdrm ignores the flags, and always maps for reading and writing.
replace!(c"libdrm_amdgpu.so.1":
    fn amdgpu_bo_va_op(object: u64, offset: u64, size: u64, address: u64, flags: u64, op: u32) -> c_int,
    or -libc::ENOSYS, |config| {
    let (handle, len) = (handle_of(object), size.checked_next_multiple_of(PAGE).unwrap_or(0));
    match op {
        VA_OP_MAP => call(|driver| driver.map_gem(handle, offset, len, address)),
        VA_OP_UNMAP => call(|driver| driver.unmap_gem(handle, address)),
        _ => lacking(config, format_args!("amdgpu_bo_va_op {op}")),
    }
});

replace!(c"libdrm.so.2":
    fn drmCommandWriteRead(fd: c_int, command: c_ulong, data: *mut u64, size: c_ulong) -> c_int,
    or -libc::ENOSYS, |config| if is_ours(fd) => {
    if command != DRM_AMDGPU_GEM_MMAP {
        return lacking(config, format_args!("drmCommandWriteRead {command}"));
    }
    // SAFETY: the argument is a union of a handle, going in, and an offset, coming out.
    call(|driver| unsafe {
        let (gpu, id) = (gpu_behind(fd), data.cast::<u32>().read());
        data.write(driver.gem_offset(GemHandle { gpu, id })?);
        Ok(())
    })
});

// The runtime needs these only to share memory between processes. libdrm's own would take our objects
// for pointers.
replace!(c"libdrm_amdgpu.so.1": fn amdgpu_bo_cpu_map(object: u64, at: *mut c_void) -> c_int,
    or -libc::ENOSYS, |config| { lacking(config, "amdgpu_bo_cpu_map") });

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_bo_query_info(object: u64, info: *mut c_void) -> c_int,
    or -libc::ENOSYS, |config| { lacking(config, "amdgpu_bo_query_info") });

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_bo_set_metadata(object: u64, data: *mut c_void) -> c_int,
    or -libc::ENOSYS, |config| { lacking(config, "amdgpu_bo_set_metadata") });
