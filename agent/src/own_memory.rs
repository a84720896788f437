//! This process's memory as a debugger reaches it, through `/proc/self/mem`.
//!
//! A bad address is an error rather than a crash, and read-only code can be written. It needs no
//! dbgapi, so it still serves to restore patched code after the library has failed.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

fn with_memory<T>(access: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
    static MEMORY: OnceLock<(u32, File)> = OnceLock::new();
    let open = || {
        File::options()
            .read(true)
            .write(true)
            .open("/proc/self/mem")
    };
    let pid = std::process::id();
    match MEMORY.get() {
        Some((owner, file)) if *owner == pid => access(file),
        // A forked child has inherited a descriptor for its parent's memory.
        Some(_) => access(&open()?),
        None => {
            let file = open()?;
            access(&MEMORY.get_or_init(|| (pid, file)).1)
        }
    }
}

/// Reads up to the first inaccessible byte, and returns the count.
pub fn read_some(address: u64, bytes: &mut [u8]) -> io::Result<usize> {
    with_memory(|file| file.read_at(bytes, address))
}

/// Writes up to the first inaccessible byte, and returns the count.
pub(crate) fn write_some(address: u64, bytes: &[u8]) -> io::Result<usize> {
    with_memory(|file| file.write_at(bytes, address))
}

pub fn read(address: u64, bytes: &mut [u8]) -> io::Result<()> {
    with_memory(|file| file.read_exact_at(bytes, address))
}

pub fn write(address: u64, bytes: &[u8]) -> io::Result<()> {
    with_memory(|file| file.write_all_at(bytes, address))
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering};

    #[test]
    fn a_forked_child_writes_its_own_memory() {
        static BYTE: AtomicU8 = AtomicU8::new(0);
        let set = |value| {
            let written = super::write(BYTE.as_ptr() as u64, &[value]);
            written.is_ok() && BYTE.load(Ordering::SeqCst) == value
        };
        assert!(set(1));
        let mut status = -1;
        // SAFETY: the child allocates nothing and takes no lock; a valid place for its status.
        unsafe {
            match libc::fork() {
                0 => libc::_exit((!set(2)).into()),
                child => libc::waitpid(child, &mut status, 0),
            }
        };
        assert_eq!((status, BYTE.load(Ordering::SeqCst)), (0, 1));
    }
}
