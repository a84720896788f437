//! This process's memory as a debugger reaches it, through `/proc/self/mem`.
//!
//! A bad address is an error rather than a crash, and read-only code can be written. It needs no
//! dbgapi, so it still serves to restore patched code after the library has failed.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

fn memory() -> io::Result<&'static File> {
    static MEMORY: OnceLock<File> = OnceLock::new();
    if let Some(file) = MEMORY.get() {
        return Ok(file);
    }
    let file = File::options()
        .read(true)
        .write(true)
        .open("/proc/self/mem")?;
    Ok(MEMORY.get_or_init(|| file))
}

/// Reads up to the first inaccessible byte, and returns the count.
pub(crate) fn read_some(address: u64, bytes: &mut [u8]) -> io::Result<usize> {
    memory()?.read_at(bytes, address)
}

/// Writes up to the first inaccessible byte, and returns the count.
pub(crate) fn write_some(address: u64, bytes: &[u8]) -> io::Result<usize> {
    memory()?.write_at(bytes, address)
}

pub(crate) fn read(address: u64, bytes: &mut [u8]) -> io::Result<()> {
    memory()?.read_exact_at(bytes, address)
}

pub(crate) fn write(address: u64, bytes: &[u8]) -> io::Result<()> {
    memory()?.write_all_at(bytes, address)
}
