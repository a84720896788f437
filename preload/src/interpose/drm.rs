//! The part of libdrm that the runtime needs to start, for the software GPU. A device's handle is
//! its own descriptor, plus one.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::as_system_call;
use crate::soft;

/// The start of libdrm's `amdgpu_gpu_info`, and room for the rest.
#[repr(C)]
struct GpuInfo {
    asic_id: u32,
    chip_revisions: [u32; 2],
    family_id: u32,
    flags_and_clocks: [u64; 3],
    pipes: [u32; 8],
    gpu_counter_freq: u32,
    rest: [u32; 85],
}

const _: () = assert!(size_of::<GpuInfo>() == 416);

/// Finds libdrm's own function. A program that loads the runtime with `dlopen` keeps libdrm out of
/// the global scope, where `RTLD_NEXT` would look, so the library is then asked by name.
pub(super) fn original(library: &CStr, name: &CStr) -> *mut c_void {
    // SAFETY: both are C strings, and `RTLD_NOLOAD` runs no code.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        if !next.is_null() {
            return next;
        }
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            return handle;
        }
        let found = libc::dlsym(handle, name.as_ptr());
        libc::dlclose(handle);
        found
    }
}

/// Defines a function that does `$soft` on the software GPU, and otherwise calls the original, or
/// returns `$missing` if there is none.
macro_rules! replace {
    ($library:literal: fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty,
     or $missing:expr, |$config:pat_param| $(if $applies:expr =>)? { $($soft:tt)* }) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            type Original = unsafe extern "C" fn($($type),*) -> $result;
            if let Some($config) = soft::config() $(&& $applies)? {
                return { $($soft)* };
            }
            let name = concat!(stringify!($name), "\0").as_bytes();
            let found = original($library, CStr::from_bytes_with_nul(name).unwrap_or_default());
            // SAFETY: the original has this type, and the caller keeps its contract.
            unsafe {
                let function = std::mem::transmute::<*mut c_void, Option<Original>>(found);
                function.map_or($missing, |function| function($($argument),*))
            }
        }
    };
}
pub(super) use replace;

fn descriptor(device: usize) -> c_int {
    c_int::try_from(device).map_or(-1, |handle| handle - 1)
}

/// The number of a render node's GPU, which the descriptor has as its file position.
pub(super) fn gpu_behind(fd: c_int) -> u32 {
    // SAFETY: this only reads the position.
    u32::try_from(unsafe { libc::lseek(fd, 0, libc::SEEK_CUR) }).unwrap_or(0)
}

pub(super) fn gpu(device: usize) -> u32 {
    gpu_behind(descriptor(device))
}

fn close(fd: c_int) -> c_int {
    // SAFETY: libdrm's caller is giving the descriptor up.
    unsafe { libc::close(fd) }
}

replace!(c"libdrm.so.2": fn drmOpenRender(minor: c_int) -> c_int, or -libc::ENOSYS, |_| {
    as_system_call(|| soft::open(&format!("/dev/dri/renderD{minor}")).unwrap_or(Err(libc::ENOENT)))
});

replace!(c"libdrm.so.2": fn drmClose(fd: c_int) -> c_int, or -libc::ENOSYS, |_| { close(fd) });

replace!(c"libdrm_amdgpu.so.1":
    fn amdgpu_device_initialize(fd: c_int, major: *mut u32, minor: *mut u32, device: *mut usize) -> c_int,
    or -libc::ENOSYS, |_| {
    // SAFETY: duplicating a descriptor harms nothing, and the caller gives three places for results.
    unsafe {
        let Ok(own) = usize::try_from(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 0)) else {
            return -super::errno();
        };
        (*major, *minor, *device) = (3, 54, own + 1);
    }
    0
});

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_device_deinitialize(device: usize) -> c_int,
    or -libc::ENOSYS, |_| { close(descriptor(device)) });

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_device_get_fd(device: usize) -> c_int,
    or -1, |_| { descriptor(device) });

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_get_marketing_name(device: usize) -> *const c_char,
    or std::ptr::null(), |config| { config.chip(gpu(device)).marketing_name.as_ptr() });

replace!(c"libdrm_amdgpu.so.1": fn amdgpu_query_gpu_info(device: usize, info: *mut GpuInfo) -> c_int,
    or -libc::ENOSYS, |config| {
    let chip = config.chip(gpu(device));
    let answer = GpuInfo {
        asic_id: chip.device_id,
        chip_revisions: [0; 2],
        family_id: chip.family_id,
        flags_and_clocks: [0; 3],
        pipes: [0; 8],
        gpu_counter_freq: config.reported_clock_khz(gpu(device)),
        rest: [0; 85],
    };
    // SAFETY: the caller gives a place for an `amdgpu_gpu_info`.
    unsafe { info.write(answer) };
    0
});
