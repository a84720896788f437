//! The last resort for keeping dbgapi's destructors from running in a forked child.
//!
//! The child inherits a library that believes itself attached. Its destructors crash on the way
//! out, and would write their cache back through a descriptor for the parent's memory. Normally
//! they are [held back](crate::end::holding_back), and a child never runs them. Where they could
//! not be, nothing else is left: detaching would do the parent more harm still, and glibc cannot
//! take an exit handler back.
#![allow(unsafe_code)]

/// The x86-64 instruction `ret`. ROCm runs on no other processor.
const RETURN: libc::c_int = 0xc3;

/// Makes every function of dbgapi return at once. Only for a forked child that is exiting.
pub(crate) fn disarm() {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let range = |line: &str| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
        Some(start?..end?).filter(|range| range.contains(&super::library::address()))
    };
    if let Some(code) = String::from_utf8_lossy(&maps).lines().find_map(range) {
        let (start, length) = (code.start as *mut libc::c_void, code.len());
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
