//! Listing the software GPU's topology, which has no directories on disk.
//!
//! `opendir` returns a real stream of another directory, so that every libc function accepts it,
//! and `readdir` gives made-up entries for that stream.

use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use libc::{DIR, dirent64};

use super::{device_path, next, set_errno};
use crate::per_process::PerProcess;
use crate::soft;

struct Listing {
    stream: usize,
    entries: Vec<dirent64>,
    position: usize,
}

static LISTINGS: PerProcess<Mutex<Vec<Listing>>> = PerProcess::new();

/// How many listings are open. While it is zero, `readdir` takes no lock.
static OPEN: AtomicUsize = AtomicUsize::new(0);

fn listings() -> MutexGuard<'static, Vec<Listing>> {
    let listings = LISTINGS.get_or_make(Mutex::default);
    listings.lock().unwrap_or_else(PoisonError::into_inner)
}

fn entry(inode: u64, name: &str, kind: u8) -> dirent64 {
    // SAFETY: a directory entry is plain integers.
    let mut entry: dirent64 = unsafe { std::mem::zeroed() };
    (entry.d_ino, entry.d_type) = (inode, kind);
    for (to, from) in entry.d_name.iter_mut().zip(name.bytes()) {
        *to = c_char::from_ne_bytes([from]);
    }
    entry
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: `opendir` has this type.
    let real = unsafe { next!(c"opendir", unsafe extern "C" fn(*const c_char) -> *mut DIR) };
    // SAFETY: the caller passes a C string.
    let ours = unsafe { device_path(path) }.and_then(|path| Some((path, soft::topology_of(path)?)));
    let Some((path, topology)) = ours else {
        // SAFETY: the caller keeps the contract of `opendir`.
        return unsafe { real(path) };
    };
    let Some(names) = topology.directory(path) else {
        set_errno(libc::ENOENT);
        return std::ptr::null_mut();
    };
    // SAFETY: the path is a C string.
    let stream = unsafe { real(c"/proc/self".as_ptr()) };
    if !stream.is_null() {
        let entries = (1..).zip(names).map(|(inode, name)| {
            let is_file = topology
                .file(&format!("{}/{name}", path.trim_end_matches('/')))
                .is_some();
            entry(
                inode,
                name,
                if is_file { libc::DT_REG } else { libc::DT_DIR },
            )
        });
        OPEN.fetch_add(1, Relaxed);
        listings().push(Listing {
            stream: stream.addr(),
            entries: entries.collect(),
            position: 0,
        });
    }
    stream
}

/// The next entry of `stream`, or null at its end, if it is a listing.
fn read_listing(stream: *mut DIR) -> Option<*mut dirent64> {
    let mut listings = (OPEN.load(Relaxed) > 0).then(listings)?;
    let listing = listings.iter_mut().find(|it| it.stream == stream.addr())?;
    let entry = listing.entries.get_mut(listing.position);
    listing.position += 1;
    Some(entry.map_or(std::ptr::null_mut(), std::ptr::from_mut))
}

macro_rules! readdir {
    ($name:ident, $symbol:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(stream: *mut DIR) -> *mut dirent64 {
            type Readdir = unsafe extern "C" fn(*mut DIR) -> *mut dirent64;
            // SAFETY: the caller keeps the contract of `readdir`, which has this type on 64-bit Linux.
            read_listing(stream).unwrap_or_else(|| unsafe { next!($symbol, Readdir)(stream) })
        }
    };
}

readdir!(readdir, c"readdir");
readdir!(readdir64, c"readdir64");

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(stream: *mut DIR) -> c_int {
    if OPEN.load(Relaxed) > 0 {
        let mut listings = listings();
        let closed = listings
            .extract_if(.., |it| it.stream == stream.addr())
            .count();
        OPEN.fetch_sub(closed, Relaxed);
    }
    // SAFETY: the caller keeps the contract of `closedir`, which has this type.
    unsafe { next!(c"closedir", unsafe extern "C" fn(*mut DIR) -> c_int)(stream) }
}
