//! Routing KFD ioctls through the tap, to the kernel or to the software GPU.

use std::ffi::{c_int, c_ulong, c_void};

use super::{as_system_call, errno, next};
use crate::{soft, tap};

type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;

/// KFD shares its ioctl type with the console's keyboard, so the descriptor has to be checked too.
const KFD_TYPE: c_ulong = b'K' as c_ulong;

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: `ioctl` has this type.
    let real = unsafe { next!(c"ioctl", Ioctl) };
    if request >> 8 & 0xff != KFD_TYPE {
        // SAFETY: the caller keeps the contract of `ioctl`.
        return unsafe { real(fd, request, argument) };
    }
    let kernel = |argument: *mut c_void| {
        // SAFETY: the caller keeps the contract of `ioctl`, and the tap passes on a like argument.
        let result = unsafe { real(fd, request, argument) };
        if result < 0 { Err(errno()) } else { Ok(result) }
    };
    as_system_call(|| {
        // SAFETY: `fstat` fills the structure that it is given.
        let Some(file) = status(|file| unsafe { libc::fstat(fd, file) }) else {
            return kernel(argument);
        };
        let forward = |argument: *mut c_void| match soft::driver_of(&file) {
            // SAFETY: the caller keeps the contract of a KFD ioctl.
            Some((driver, true)) => unsafe { driver.ioctl(request, argument) }.map_err(|it| it.0),
            // The driver serves only the process that opened it.
            Some((_, false)) => Err(libc::EBADF),
            None => kernel(argument),
        };
        if soft::driver_of(&file).is_some() || is_real_kfd(&file) {
            // SAFETY: the caller keeps the contract of a KFD ioctl.
            unsafe { tap::intercept(request, argument, &forward) }
        } else {
            kernel(argument)
        }
    })
}

fn is_real_kfd(file: &libc::stat) -> bool {
    // SAFETY: the path is a C string, and `stat` fills the structure that it is given.
    let device = || status(|device| unsafe { libc::stat(c"/dev/kfd".as_ptr(), device) });
    file.st_mode & libc::S_IFMT == libc::S_IFCHR
        && device().is_some_and(|it| it.st_rdev == file.st_rdev)
}

pub(super) fn status(fill: impl FnOnce(*mut libc::stat) -> c_int) -> Option<libc::stat> {
    // SAFETY: the structure is plain integers.
    let mut status = unsafe { std::mem::zeroed() };
    (fill(&raw mut status) == 0).then_some(status)
}
