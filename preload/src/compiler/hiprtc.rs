//! A safe interface to hiprtc.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr;

use hip_sys as sys;

/// Why hiprtc gave no code object.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HiprtcError {
    #[error("cannot load {}: {reason}", path.display())]
    Load { path: PathBuf, reason: String },
    #[error("this hiprtc has no function {0}")]
    Missing(&'static str),
    #[error("{call} failed with status {status}")]
    Call {
        call: &'static str,
        status: sys::hiprtcResult,
    },
    /// The compiler refused the source or an option, with these messages.
    #[error("{0}")]
    Rejected(String),
}

type Result<T> = std::result::Result<T, HiprtcError>;

/// Calls a hiprtc function. The caller supplies the `unsafe` block.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        match &$api.$function {
            Err(_) => Err(HiprtcError::Missing(stringify!($function))),
            Ok(function) => match function($($argument),*) {
                sys::HIPRTC_SUCCESS => Ok(()),
                status => Err(HiprtcError::Call { call: stringify!($function), status }),
            },
        }
    };
}

/// The loaded library.
pub(crate) struct Hiprtc(&'static sys::Hiprtc);

impl Hiprtc {
    /// Loads the library for the rest of the process's life: LLVM does not survive an unload.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        // SAFETY: the path names ROCm's hiprtc, whose initialisers have no preconditions and
        // whose functions have the signatures of the header that the bindings come from.
        let api = unsafe { sys::Hiprtc::new(path) }.map_err(|error| HiprtcError::Load {
            path: path.to_owned(),
            reason: waveprobe_agent::loader_reason(&error),
        })?;
        Ok(Self(Box::leak(Box::new(api))))
    }

    /// Compiles `text` to a code object. `name` must be a plain file name.
    pub(crate) fn compile(&self, name: &CStr, text: &CStr, options: &[CString]) -> Result<Vec<u8>> {
        let mut handle = ptr::null_mut();
        let (text, name, none) = (text.as_ptr(), name.as_ptr(), ptr::null_mut());
        // SAFETY: both strings are terminated, and a count of 0 headers needs no arrays.
        unsafe {
            call!(
                self.0,
                hiprtcCreateProgram(&mut handle, text, name, 0, none, none)
            )
        }?;
        let program = Program {
            api: self.0,
            handle,
        };

        let mut options: Vec<*const c_char> = options.iter().map(|o| o.as_ptr()).collect();
        let count = c_int::try_from(options.len()).unwrap_or(c_int::MAX);
        // SAFETY: the program is live, and `options` holds at least `count` terminated strings.
        match unsafe {
            call!(
                self.0,
                hiprtcCompileProgram(handle, count, options.as_mut_ptr())
            )
        } {
            Ok(()) => program.code(),
            Err(failure) => match program.log()? {
                log if log.is_empty() => Err(failure),
                log => Err(HiprtcError::Rejected(log)),
            },
        }
    }
}

struct Program {
    api: &'static sys::Hiprtc,
    handle: sys::hiprtcProgram,
}

impl Program {
    fn code(&self) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live.
        unsafe { call!(self.api, hiprtcGetCodeSize(self.handle, &mut size)) }?;
        let mut code = vec![0_u8; size];
        // SAFETY: `code` has the size that hiprtc asked for.
        unsafe {
            call!(
                self.api,
                hiprtcGetCode(self.handle, code.as_mut_ptr().cast())
            )
        }?;
        Ok(code)
    }

    fn log(&self) -> Result<String> {
        let mut size = 0;
        // SAFETY: the program is live.
        unsafe { call!(self.api, hiprtcGetProgramLogSize(self.handle, &mut size)) }?;
        let mut log = vec![0_u8; size + 1];
        // SAFETY: `log` has the size that hiprtc asked for, and room for a terminator.
        unsafe {
            call!(
                self.api,
                hiprtcGetProgramLog(self.handle, log.as_mut_ptr().cast())
            )
        }?;
        let log = String::from_utf8_lossy(&log);
        Ok(log.trim_end_matches(['\0', '\n']).to_owned())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and nothing uses it after this.
        let _ = unsafe { call!(self.api, hiprtcDestroyProgram(&mut self.handle)) };
    }
}
