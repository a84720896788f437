//! Loading one build of dbgapi, and calling it.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use amd_dbgapi_sys as sys;

use super::{CallResult, LogLevel, Status, callbacks, journal};
use crate::{Error, Result};

/// Calls a dbgapi function by name, through the journal. The caller supplies the `unsafe` block.
macro_rules! call {
    ($library:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::dbgapi::library::call!(@ $library, $function, [] $($argument,)*)
    };
    // Each round gives one argument a variable of its own, so that it has one type and one value.
    (@ $library:expr, $function:ident, [$($named:ident)*] $first:expr, $($rest:expr,)*) => {{
        let argument = $first;
        $crate::dbgapi::library::call!(@ $library, $function, [$($named)* argument] $($rest,)*)
    }};
    (@ $library:expr, $function:ident, [$($named:ident)*]) => {{
        use $crate::dbgapi::{Status, journal};
        journal::note(stringify!($function), &[$(&$named),*], || match &$library.raw.$function {
            Ok(function) => Status(function($($named),*)),
            Err(_) => Status::NOT_IMPLEMENTED,
        })
    }};
}
pub(crate) use call;

/// A dbgapi version. Before 1.0, any minor version may change the interface.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// Whether this is version 0.`minor` or a later one.
    pub fn at_least(self, minor: u32) -> bool {
        (self.major, self.minor) >= (0, minor)
    }

    /// From the start of a text such as `0.77.2.60303`.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Option<Self> {
        let [major, minor, patch] =
            *crate::platform::library::parse_version(text)?.first_chunk()?;
        Some(Self {
            major,
            minor,
            patch,
        })
    }

    /// The newest `r_version` that it accepts, where we know it.
    #[doc(hidden)]
    pub fn newest_runtime(self) -> Option<i32> {
        match (self.major, self.minor, self.patch) {
            (0, ..=71, _) => Some(9),
            (0, ..=76, _) | (0, 77, ..=2) => Some(10),
            _ => None,
        }
    }

    /// Whether we know this version's callbacks and signatures. 0.72 and 0.73, which no ROCm
    /// release carried, have a table of callbacks that is neither the old one nor the new.
    fn is_served(self) -> bool {
        self.major == 0 && matches!(self.minor, 70 | 71 | 74..=89)
    }
}

/// The newest minor version whose header we have read.
const NEWEST_KNOWN: u32 = 84;

/// What a user must know of a version that is served on trust.
pub fn caveat(version: Version) -> Option<String> {
    version.at_least(NEWEST_KNOWN + 1).then(|| {
        format!(
            "dbgapi {version} is newer than any that waveprobe knows, and is called as \
             0.{NEWEST_KNOWN} is; if its interface has changed, a failure may come from that alone"
        )
    })
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

static ADDRESS: AtomicUsize = AtomicUsize::new(0);

static MINOR_VERSION: AtomicU32 = AtomicU32::new(0);

/// That of the library that was loaded last.
pub(super) fn minor_version() -> u32 {
    MINOR_VERSION.load(Ordering::Relaxed)
}

/// An address in the code of the library that was loaded last, whatever its file is called.
pub(crate) fn address() -> usize {
    ADDRESS.load(Ordering::Acquire)
}

/// A loaded `librocm-dbgapi` of a version that we serve. It stays loaded for good, because it
/// registers exit handlers.
pub struct Library {
    /// Closing it would do nothing but wait for the loader's lock, whose holder may be waiting for us.
    pub raw: ManuallyDrop<sys::Dbgapi>,
    version: Version,
    path: PathBuf,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self> {
        use libloading::os::unix::{Library as Loaded, RTLD_LOCAL, RTLD_NOW};

        let refuse = |reason: &dyn fmt::Display| {
            Error::input(format!("cannot use {} as dbgapi: {reason}", path.display()))
        };
        // SAFETY: loading runs the library's initialisers, which is what naming it asks for.
        let open =
            || unsafe { Loaded::open(Some(path), RTLD_NOW | RTLD_LOCAL | libc::RTLD_NODELETE) };
        let loaded = crate::end::holding_back(open)
            .map_err(|error| refuse(&crate::loader_reason(&error)))?;
        // SAFETY: only symbols are looked up. None but `get_version`, whose signature has never
        // changed, is called before the version is known.
        let raw = unsafe { sys::Dbgapi::from_library(loaded) }.map_err(|error| refuse(&error))?;
        // libamdhip64 exports a few `amd_dbgapi_` names too, so one symbol proves nothing.
        let (Ok(get_version), Ok(attach)) =
            (&raw.amd_dbgapi_get_version, &raw.amd_dbgapi_process_attach)
        else {
            return Err(refuse(&"it does not export amd-dbgapi's functions"));
        };
        // A wrapper round another build is least likely to have replaced this function.
        let inner = raw
            .amd_dbgapi_get_status_string
            .as_ref()
            .map(|&function| function as usize);
        ADDRESS.store(inner.unwrap_or(*attach as usize), Ordering::Release);
        let mut version = Version {
            major: 0,
            minor: 0,
            patch: 0,
        };
        // SAFETY: three valid places for one `u32` each, of which the journal is told nothing.
        unsafe {
            journal::note("amd_dbgapi_get_version", &[], || {
                get_version(&mut version.major, &mut version.minor, &mut version.patch);
                Status::SUCCESS
            })?;
        }
        MINOR_VERSION.store(version.minor, Ordering::Relaxed);
        if !version.is_served() {
            return Err(refuse(&format_args!(
                "it is version {version}, and waveprobe serves 0.70, 0.71 and 0.74 to 0.89"
            )));
        }
        Ok(Self {
            raw: ManuallyDrop::new(raw),
            version,
            path: path.to_owned(),
        })
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn build_name(&self) -> CallResult<String> {
        let mut name = std::ptr::null();
        // SAFETY: the function takes nothing, needs no initialisation, and gives a static string.
        unsafe {
            journal::note("amd_dbgapi_get_build_name", &[], || {
                let Ok(function) = self.raw.amd_dbgapi_get_build_name else {
                    return Status::NOT_IMPLEMENTED;
                };
                name = function();
                Status::SUCCESS
            })?;
            Ok(borrowed_text(name))
        }
    }

    pub fn status_text(&self, status: Status) -> CallResult<String> {
        let mut text = std::ptr::null();
        // SAFETY: a valid place for one pointer, which is then a static string.
        unsafe {
            call!(self, amd_dbgapi_get_status_string(status.0, &raw mut text))?;
            Ok(borrowed_text(text))
        }
    }

    pub fn set_log_level(&self, level: LogLevel) -> CallResult {
        // SAFETY: takes an integer, and needs no initialisation.
        unsafe {
            journal::note("amd_dbgapi_set_log_level", &[&level.0], || {
                let Ok(function) = self.raw.amd_dbgapi_set_log_level else {
                    return Status::NOT_IMPLEMENTED;
                };
                function(level.0);
                Status::SUCCESS
            })
        }
    }

    /// Initialises the library with the table of callbacks that its version expects.
    pub fn initialize(&self) -> CallResult {
        let (mut old, mut new) = (callbacks::before_0_72(), callbacks::since_0_74());
        let table = if self.version.at_least(74) {
            &raw mut new
        } else {
            (&raw mut old).cast()
        };
        // SAFETY: the table has this version's layout, and the library copies it.
        unsafe { call!(self, amd_dbgapi_initialize(table)) }
    }

    /// Calls a function with arguments that no wrapper would pass, each as one machine word.
    ///
    /// # Safety
    /// The function returns a status, and every pointer among `words` is valid or null.
    pub unsafe fn call_words(&self, name: &'static str, words: &[u64]) -> Status {
        use libloading::os::unix::{Library as Loaded, RTLD_NOW};
        type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> i32;

        let [a, b, c, d, e, f, g, h] = std::array::from_fn(|n| words.get(n).copied().unwrap_or(0));
        // SAFETY: the library is loaded for good. Each of its parameters is an integer, a pointer
        // or a structure of one integer, which the C ABI passes alike; it ignores extra ones.
        let invoke = || unsafe {
            Loaded::open(Some(&self.path), RTLD_NOW | libc::RTLD_NOLOAD)
                .and_then(|library| library.get::<Function>(name))
                .map_or(Status::NOT_IMPLEMENTED, |call| {
                    Status(call(a, b, c, d, e, f, g, h))
                })
        };
        let arguments = Vec::from_iter(words.iter().map(|word| word as &dyn journal::Argument));
        // SAFETY: those are the words that it passes.
        let result = unsafe { journal::note(name, &arguments, invoke) };
        result.map_or_else(|error| error.status(), |()| Status::SUCCESS)
    }

    pub fn finalize(&self) -> CallResult {
        // SAFETY: takes nothing.
        unsafe { call!(self, amd_dbgapi_finalize()) }
    }
}

/// Copies a string that the library keeps.
///
/// # Safety
/// `text` is null or a C string.
pub(super) unsafe fn borrowed_text(text: *const libc::c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}
