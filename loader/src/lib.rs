//! The audit library (`man rtld-audit`) that gives ROCm to a program which finds none. This crate
//! is internal to waveprobe.
//!
//! No variable can do that: `LD_LIBRARY_PATH` comes before a program's RUNPATH and the loader's
//! cache, and so would replace the ROCm of every program that has one. The loader asks this library
//! about each name instead, in every process and at every `dlopen`.
//!
//! It runs inside the loader, before the program, with a C library of its own. It prints nothing,
//! loads nothing, and on any failure leaves the name as it was.
#![allow(unsafe_code)]

mod policy;
mod search;

use std::ffi::{CStr, CString, c_char, c_long, c_uint, c_void};
use std::os::unix::ffi::OsStringExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use waveprobe_abi::link_map::{LinkMap, path_of};

use policy::Policy;

/// The name is as it was asked for, and the search has not begun.
const LA_SER_ORIG: c_uint = 1;
/// The name is a path in a system folder, where the search ends.
const LA_SER_DEFAULT: c_uint = 0x40;

static POLICY: Mutex<Option<Policy>> = Mutex::new(None);

/// The loader's own lock makes its calls take turns, so ours is taken only if a fork left it so.
fn with_policy<T>(job: impl FnOnce(&mut Policy) -> T) -> Option<T> {
    let mut policy = POLICY.try_lock().ok()?;
    let job = || job(policy.get_or_insert_with(Policy::from_environment));
    catch_unwind(AssertUnwindSafe(job)).ok()
}

/// The two calls below are the same in every version of the interface.
#[unsafe(no_mangle)]
extern "C" fn la_version(version: c_uint) -> c_uint {
    version
}

/// Returns 0, which leaves the file's symbol bindings unaudited and so at full speed.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(map: *mut c_void, _: c_long, _: *mut usize) -> c_uint {
    // SAFETY: the loader passes the file that it has just mapped.
    let file = unsafe { LinkMap::new(map) };
    with_policy(|policy| policy.note(file));
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    cookie: *const *mut c_void,
    stage: c_uint,
) -> *const c_char {
    // SAFETY: the name is a C string, and a cookie that we never set is the asker's link map.
    let (wanted, asker) = unsafe { (path_of(CStr::from_ptr(name)), LinkMap::new(*cookie)) };
    let file = match stage {
        LA_SER_ORIG => with_policy(|policy| policy.answer(wanted, asker)).flatten(),
        LA_SER_DEFAULT => with_policy(Policy::answer_late).flatten(),
        _ => None,
    };
    let file = file.and_then(|file| CString::new(file.into_os_string().into_vec()).ok());
    // The loader does not say when it has done with the name.
    file.map_or(name, |file| file.into_raw())
}
