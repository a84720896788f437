//! Keeps dbgapi's exit handlers from running in a forked child.
//!
//! The child inherits a library that believes itself attached. Its destructors crash on the way
//! out, and would write their cache back through a descriptor for the parent's memory. Detaching
//! first would do the parent more harm still, and an exit handler cannot be taken back.
#![allow(unsafe_code)]

use crate::platform::library::DBGAPI;

/// The x86-64 instruction `ret`. ROCm runs on no other processor.
const RETURN: libc::c_int = 0xc3;

/// Makes every function of dbgapi return at once. Only for a forked child that is exiting.
pub fn disarm() {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let code = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let is_its_code = rest.starts_with("r-x") && rest.rsplit('/').next()?.starts_with(DBGAPI);
        let (start, end) = range.split_once('-').filter(|_| is_its_code)?;
        let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
        Some((start? as *mut libc::c_void, end?.checked_sub(start?)?))
    };
    for (start, length) in String::from_utf8_lossy(&maps).lines().filter_map(code) {
        // SAFETY: the mapping is this process's private copy, and the one thread that a fork leaves
        // is not running in it. What is still to be called there takes a pointer and returns nothing.
        unsafe {
            let writable = libc::PROT_READ | libc::PROT_WRITE;
            if cfg!(target_arch = "x86_64") && libc::mprotect(start, length, writable) == 0 {
                libc::memset(start, RETURN, length);
                libc::mprotect(start, length, libc::PROT_READ | libc::PROT_EXEC);
            }
        }
    }
}
