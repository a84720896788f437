//! A safe interface to the HSA runtime, for launching below HIP.
//!
//! Executables and queues are never destroyed: that could block behind a stopped wave, and the
//! processes that use them are short.

#![allow(unsafe_code)]

/// An HSA function, or a return with the error that the runtime lacks it.
macro_rules! function {
    ($hsa:expr, $function:ident) => {
        match $hsa.0.$function {
            Ok(function) => function,
            Err(_) => return Err($crate::rocm::hsa::missing(stringify!($function))),
        }
    };
}

/// Calls an HSA function and converts its status. The caller supplies the `unsafe` block.
macro_rules! call {
    ($hsa:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $hsa.check(stringify!($function), function!($hsa, $function)($($argument),*))
    };
}

mod executable;
mod kernarg;
mod queue;

use std::ffi::CStr;
use std::path::Path;
use std::ptr;

use hsa_runtime_sys as sys;

pub(crate) use self::executable::Executable;
pub(crate) use self::kernarg::Block;
pub(crate) use self::queue::{Packet, Queue};
use crate::{Error, Result};

/// The started runtime.
#[derive(Clone, Copy)]
pub(crate) struct Hsa(&'static sys::Hsa);

/// One GPU.
#[derive(Clone, Copy)]
pub(crate) struct Agent {
    hsa: Hsa,
    handle: sys::hsa_agent_t,
}

impl Hsa {
    /// Loads the runtime, and takes a reference on it that is never returned.
    pub(crate) fn start(path: &Path) -> Result<Self> {
        // SAFETY: the path names ROCr, whose initialisers have no preconditions and whose
        // functions have the signatures of the headers that the bindings come from.
        let api = unsafe { sys::Hsa::new(path) }.map_err(|error| {
            let reason = super::loader_reason(&error);
            Error::environment(format!("cannot load {}: {reason}", path.display()))
        })?;
        let hsa = Self(Box::leak(Box::new(api)));
        // SAFETY: it takes nothing, and may be called any number of times.
        unsafe { call!(hsa, hsa_init())? };
        Ok(hsa)
    }

    /// Returns the reference after all. Nothing that was made with it may be used afterwards.
    pub(crate) fn shut_down(self) -> Result<()> {
        // SAFETY: it takes nothing, and the runtime checks the handles of later calls.
        unsafe { call!(self, hsa_shut_down()) }
    }

    /// The GPU in whose own memory `address` lies.
    pub(crate) fn owner_of(self, address: u64) -> Result<Agent> {
        const SIZE: usize = size_of::<sys::hsa_amd_pointer_info_t>();
        // SAFETY: the structure is plain data. The runtime only looks the address up, and writes
        // at most `size` bytes.
        let info = unsafe {
            let mut info: sys::hsa_amd_pointer_info_t = std::mem::zeroed();
            info.size = SIZE.try_into().unwrap_or(0);
            let (count, agents) = (ptr::null_mut(), ptr::null_mut());
            call!(
                self,
                hsa_amd_pointer_info(address as *const _, &mut info, None, count, agents)
            )?;
            info
        };
        if info.type_ == sys::HSA_EXT_POINTER_TYPE_UNKNOWN {
            return Err(Error::failed(format!(
                "HSA does not know the memory at {address:#x}"
            )));
        }
        Ok(Agent {
            hsa: self,
            handle: info.agentOwner,
        })
    }

    fn check(self, function: &str, status: sys::hsa_status_t) -> Result<()> {
        if status == sys::HSA_STATUS_SUCCESS {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: a valid place for one pointer, which is then a static string or still null.
        let reason = unsafe {
            function!(self, hsa_status_string)(status, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        let reason = reason.unwrap_or_else(|| format!("status {status:#x}"));
        Err(Error::failed(format!("{function} failed: {reason}")))
    }
}

fn missing(function: &str) -> Error {
    Error::environment(format!("the HSA runtime lacks {function}"))
}
