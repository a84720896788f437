//! Code that the HSA runtime has loaded.

use std::ffi::CStr;
use std::ptr;

use hsa_runtime_sys as sys;

use super::Agent;
use crate::Result;

/// One code object, loaded on one GPU for good.
pub(crate) struct Executable {
    agent: Agent,
    handle: sys::hsa_executable_t,
}

impl Agent {
    /// Loads a copy of `image`, which is kept because debuggers read it from there.
    pub(crate) fn load(self, image: &[u8]) -> Result<Executable> {
        let (hsa, image) = (self.hsa, image.to_vec().leak());
        let mut reader = sys::hsa_code_object_reader_t { handle: 0 };
        let mut handle = sys::hsa_executable_t { handle: 0 };
        let (rounding, options) = (sys::HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, ptr::null());
        // SAFETY: the image lives for ever, each result has a valid place, and the options and
        // the loaded object's handle may be null.
        unsafe {
            let (bytes, size) = (image.as_ptr().cast(), image.len());
            call!(
                hsa,
                hsa_code_object_reader_create_from_memory(bytes, size, &mut reader)
            )?;
            call!(
                hsa,
                hsa_executable_create_alt(sys::HSA_PROFILE_FULL, rounding, options, &mut handle)
            )?;
            call!(
                hsa,
                hsa_executable_load_agent_code_object(
                    handle,
                    self.handle,
                    reader,
                    options,
                    ptr::null_mut()
                )
            )?;
            call!(hsa, hsa_executable_freeze(handle, options))?;
        }
        Ok(Executable {
            agent: self,
            handle,
        })
    }
}

impl Executable {
    /// The loaded address of a kernel's descriptor, whose symbol ends in `.kd`.
    pub(crate) fn kernel(&self, descriptor: &CStr) -> Result<u64> {
        self.address(descriptor, sys::HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
    }

    /// The loaded address of a variable.
    pub(crate) fn variable(&self, symbol: &CStr) -> Result<u64> {
        self.address(symbol, sys::HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
    }

    fn address(&self, name: &CStr, query: sys::hsa_executable_symbol_info_t) -> Result<u64> {
        let Agent { hsa, handle: agent } = self.agent;
        let (mut symbol, mut address) = (sys::hsa_executable_symbol_t { handle: 0 }, 0_u64);
        // SAFETY: the executable is live, and both callers' queries answer with 64 bits.
        unsafe {
            call!(
                hsa,
                hsa_executable_get_symbol_by_name(self.handle, name.as_ptr(), &agent, &mut symbol)
            )?;
            call!(
                hsa,
                hsa_executable_symbol_get_info(symbol, query, (&raw mut address).cast())
            )?;
        }
        Ok(address)
    }
}
