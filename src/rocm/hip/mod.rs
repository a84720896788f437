//! A safe interface to HIP.
//!
//! HIP's current device belongs to the calling thread, so every call goes through a [`Device`],
//! which selects itself and then restores the caller's choice. Freeing memory and unloading a
//! module wait for the device, so these handles never do it in `Drop`: `launch` decides when.

#![allow(unsafe_code)]

/// Calls a HIP function and converts its status. The caller supplies the `unsafe` block.
macro_rules! call {
    ($hip:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match &$hip.0.$function {
            Ok(function) => $hip.check(stringify!($function), function($($argument),*)),
            Err(_) => Err($crate::rocm::hip::HipError::Missing(stringify!($function))),
        }
    };
}

mod exit;
mod memory;
mod module;
mod stream;

use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};

use hip_sys as sys;

pub(crate) use self::exit::keep_runtime_alive;
pub(crate) use self::memory::{Allocation, Unmapped};
pub(crate) use self::module::{Function, LoadedModule};
pub(crate) use self::stream::{Dispatch, Stream};
use crate::{Error, ErrorKind};

/// A failure of HIP.
#[derive(Debug, thiserror::Error)]
pub(crate) enum HipError {
    #[error("cannot load {}: {reason}", path.display())]
    Load { path: PathBuf, reason: String },
    #[error("this HIP has no function {0}; waveprobe needs ROCm 6.0 or later to launch kernels")]
    Missing(&'static str),
    #[error("{call} failed with {name} ({status})")]
    Call {
        call: &'static str,
        name: String,
        status: sys::hipError_t,
    },
}

impl HipError {
    fn load(path: &Path, error: &libloading::Error) -> Self {
        let reason = super::loader_reason(error);
        Self::Load {
            path: path.to_owned(),
            reason,
        }
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.status() == Some(sys::hipErrorOutOfMemory)
    }

    fn status(&self) -> Option<sys::hipError_t> {
        match self {
            Self::Call { status, .. } => Some(*status),
            _ => None,
        }
    }
}

impl From<HipError> for Error {
    fn from(error: HipError) -> Self {
        let kind = match error {
            HipError::Load { .. } | HipError::Missing(_) => ErrorKind::Environment,
            HipError::Call { .. } => ErrorKind::Failed,
        };
        Self::new(kind, error)
    }
}

type Result<T> = std::result::Result<T, HipError>;

/// The loaded library.
#[derive(Clone, Copy)]
pub(crate) struct Hip(&'static sys::Hip);

impl Hip {
    /// Loads the library for the rest of the process's life: its threads outlive any handle.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        // SAFETY: the path names ROCm's HIP, whose initialisers have no preconditions and whose
        // functions have the signatures of the header that the bindings come from.
        let api = unsafe { sys::Hip::new(path) }.map_err(|error| HipError::load(path, &error))?;
        Ok(Self(Box::leak(Box::new(api))))
    }

    /// The GPUs that HIP can use. The first call starts the runtime.
    pub(crate) fn devices(self) -> Result<Vec<Device>> {
        let mut count = 0;
        // SAFETY: `count` is a valid place for the answer.
        match unsafe { call!(self, hipGetDeviceCount(&mut count)) } {
            Err(error) if error.status() == Some(sys::hipErrorNoDevice) => Ok(Vec::new()),
            result => result.map(|()| (0..count).map(|id| Device { hip: self, id }).collect()),
        }
    }

    fn check(self, call: &'static str, status: sys::hipError_t) -> Result<()> {
        if status == sys::hipSuccess {
            return Ok(());
        }
        let name = self.0.hipGetErrorName.as_ref().map_or_else(
            |_| "an error".to_owned(),
            |name| {
                // SAFETY: the function takes any status, and returns a string literal.
                unsafe { CStr::from_ptr(name(status)) }
                    .to_string_lossy()
                    .into_owned()
            },
        );
        Err(HipError::Call { call, name, status })
    }
}

/// What HIP says about a GPU.
#[derive(Debug, Clone)]
pub(crate) struct Properties {
    pub(crate) name: String,
    /// The target id, features included.
    pub(crate) target: String,
    /// Compute units, or workgroup processors from gfx10 on.
    pub(crate) multiprocessors: u32,
    pub(crate) work_items_per_multiprocessor: u32,
    pub(crate) wave_size: u32,
    pub(crate) max_workgroup_size: u32,
    pub(crate) max_lds: u64,
    pub(crate) wall_clock_khz: u32,
    /// Such as `0000:c1:00.3`.
    pub(crate) pci: String,
    pub(crate) cooperative: bool,
    pub(crate) multi_device: bool,
}

/// One GPU.
#[derive(Clone, Copy)]
pub(crate) struct Device {
    hip: Hip,
    id: c_int,
}

impl Device {
    pub(crate) fn properties(self) -> Result<Properties> {
        // SAFETY: the structure holds only integers, for which all zeros is valid.
        let mut raw: sys::hipDeviceProp_tR0600 = unsafe { std::mem::zeroed() };
        // SAFETY: `raw` has the layout that this versioned function writes.
        unsafe { call!(self.hip, hipGetDevicePropertiesR0600(&mut raw, self.id)) }?;
        let (mut khz, rate) = (0, sys::hipDeviceAttributeWallClockRate);
        // SAFETY: `khz` is a valid place for the answer.
        unsafe { call!(self.hip, hipDeviceGetAttribute(&mut khz, rate, self.id)) }?;
        let mut pci: [c_char; 32] = [0; 32];
        // SAFETY: HIP writes at most as many bytes as it is told that there is room for.
        unsafe {
            call!(
                self.hip,
                hipDeviceGetPCIBusId(pci.as_mut_ptr(), 32, self.id)
            )
        }?;
        Ok(Properties {
            name: text(&raw.name),
            target: text(&raw.gcnArchName),
            multiprocessors: count(raw.multiProcessorCount),
            work_items_per_multiprocessor: count(raw.maxThreadsPerMultiProcessor),
            wave_size: count(raw.warpSize),
            max_workgroup_size: count(raw.maxThreadsPerBlock),
            max_lds: raw.sharedMemPerBlock as u64,
            wall_clock_khz: count(khz),
            pci: text(&pci),
            cooperative: raw.cooperativeLaunch != 0,
            multi_device: raw.cooperativeMultiDeviceLaunch != 0,
        })
    }

    /// Makes HIP's waits for this GPU sleep. By default they spin.
    pub(crate) fn sleep_while_waiting(self) -> Result<()> {
        let flags = sys::hipDeviceScheduleBlockingSync;
        // SAFETY: the function takes no pointers.
        self.selected(|| unsafe { call!(self.hip, hipSetDeviceFlags(flags)) })
    }

    /// Runs `action` with this GPU as the thread's current device.
    fn selected<T>(self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut previous = 0;
        // SAFETY: `previous` is a valid place for the answer.
        unsafe { call!(self.hip, hipGetDevice(&mut previous)) }?;
        if previous == self.id {
            return action();
        }
        // SAFETY: the function takes no pointers.
        let select = |id| unsafe { call!(self.hip, hipSetDevice(id)) };
        select(self.id)?;
        let result = action();
        select(previous).and(result)
    }
}

fn count(value: c_int) -> u32 {
    value.try_into().unwrap_or(0)
}

fn text(field: &[c_char]) -> String {
    let bytes = field.iter().map(|c| c.to_ne_bytes()[0]);
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}
