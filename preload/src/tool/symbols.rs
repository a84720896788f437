//! Asking the runtime about the symbols of code that it has loaded. This needs no debugger.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ops::Range;

use hsa_runtime_sys::{self as sys, hsa_executable_symbol_t, hsa_executable_t, hsa_status_t};
use waveprobe_agent::experiment::{GpuFacts, stamps};

type Visit =
    unsafe extern "C" fn(hsa_executable_t, hsa_executable_symbol_t, *mut c_void) -> hsa_status_t;
type Info<T> = unsafe extern "C" fn(T, u32, *mut c_void) -> hsa_status_t;

/// The runtime's functions for that.
#[derive(Clone, Copy)]
pub(super) struct Symbols {
    iterate: unsafe extern "C" fn(hsa_executable_t, Option<Visit>, *mut c_void) -> hsa_status_t,
    of_symbol: Info<hsa_executable_symbol_t>,
    of_agent: Info<sys::hsa_agent_t>,
}

/// Where a kernel was loaded.
pub(super) struct Found {
    pub(super) gpu: GpuFacts,
    /// The variable of `WAVEPROBE_BARRIER`, if the code has it.
    pub(super) stamps: Option<Range<u64>>,
}

/// An attribute, or `answer` as it is if the runtime does not know that.
///
/// # Safety
/// `of` is live, and `answer` has room for the attribute.
unsafe fn ask<H, T>(info: Info<H>, of: H, attribute: u32, mut answer: T) -> T {
    // SAFETY: the caller's promise.
    unsafe { info(of, attribute, (&raw mut answer).cast()) };
    answer
}

impl Symbols {
    /// # Safety
    /// `table` is the runtime's.
    pub(super) unsafe fn of(table: *const sys::HsaApiTable) -> Option<Self> {
        // SAFETY: the caller's promise. Every runtime has these entries.
        unsafe {
            let core = (*table).core_;
            Some(Self {
                iterate: (*core).hsa_executable_iterate_symbols_fn?,
                of_symbol: (*core).hsa_executable_symbol_get_info_fn?,
                of_agent: (*core).hsa_agent_get_info_fn?,
            })
        }
    }

    /// Looks for the kernel with this symbol in an executable that has just been frozen.
    pub(super) fn find(self, executable: hsa_executable_t, kernel: &str) -> Option<Found> {
        unsafe extern "C" fn collect(
            _: hsa_executable_t,
            symbol: hsa_executable_symbol_t,
            list: *mut c_void,
        ) -> hsa_status_t {
            // SAFETY: it is the list below, which nothing else uses meanwhile.
            unsafe { &mut *list.cast::<Vec<hsa_executable_symbol_t>>() }.push(symbol);
            sys::HSA_STATUS_SUCCESS
        }
        let (mut all, info) = (Vec::<hsa_executable_symbol_t>::new(), self.of_symbol);
        // SAFETY: the executable is live, and so are its symbols and their GPU. Each attribute gets
        // a place of the type that the runtime's header gives it.
        unsafe {
            (self.iterate)(executable, Some(collect), (&raw mut all).cast());
            let named = |wanted: &str| {
                all.iter().copied().find(|&symbol| {
                    let length = ask(
                        info,
                        symbol,
                        sys::HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH,
                        0_u32,
                    );
                    let mut name = vec![0_u8; length as usize + 1];
                    info(
                        symbol,
                        sys::HSA_EXECUTABLE_SYMBOL_INFO_NAME,
                        name.as_mut_ptr().cast(),
                    );
                    name[..length as usize] == *wanted.as_bytes()
                })
            };
            let kernel = named(&format!("{kernel}.kd"))?;
            let nobody = sys::hsa_agent_t { handle: 0 };
            let agent = ask(info, kernel, sys::HSA_EXECUTABLE_SYMBOL_INFO_AGENT, nobody);
            let number = |attribute| ask(self.of_agent, agent, attribute, 0_u32);
            let name = ask(
                self.of_agent,
                agent,
                sys::HSA_AMD_AGENT_INFO_PRODUCT_NAME,
                [0_u8; 65],
            );
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
            let stamps = named(stamps::SYMBOL).map(|symbol| {
                let start = ask(
                    info,
                    symbol,
                    sys::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS,
                    0_u64,
                );
                let size = ask(
                    info,
                    symbol,
                    sys::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE,
                    0_u32,
                );
                start..start + u64::from(size)
            });
            let gpu = GpuFacts {
                name: name.to_string_lossy().into(),
                compute_units: number(sys::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
                cooperative_compute_units: number(
                    sys::HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT,
                ),
                lanes: number(sys::HSA_AGENT_INFO_WAVEFRONT_SIZE),
                clock_hz: ask(
                    self.of_agent,
                    agent,
                    sys::HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY,
                    0_u64,
                ),
            };
            Some(Found { gpu, stamps })
        }
    }
}
