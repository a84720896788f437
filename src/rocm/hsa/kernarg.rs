//! Memory for kernel arguments: the host's, coherent, and within every GPU's reach.

use std::ffi::c_void;
use std::ptr;

use hsa_runtime_sys as sys;

use super::{Agent, Hsa};
use crate::{Error, Result};

/// Bytes that a kernel can read and update, starting on a page. It must outlive that kernel.
pub(crate) struct Block {
    hsa: Hsa,
    address: u64,
}

impl Agent {
    /// A block that holds a copy of `bytes`.
    pub(crate) fn block(self, bytes: &[u8]) -> Result<Block> {
        let (region, mut memory) = (self.kernarg_region()?, ptr::null_mut());
        // SAFETY: the allocation is at least as long as `bytes`, and nothing else has it yet.
        unsafe {
            call!(
                self.hsa,
                hsa_memory_allocate(region, bytes.len().max(1), &mut memory)
            )?;
            ptr::copy_nonoverlapping(bytes.as_ptr(), memory.cast(), bytes.len());
        }
        Ok(Block {
            hsa: self.hsa,
            address: memory as u64,
        })
    }

    fn kernarg_region(self) -> Result<sys::hsa_region_t> {
        extern "C" fn collect(region: sys::hsa_region_t, list: *mut c_void) -> sys::hsa_status_t {
            // SAFETY: `list` is the vector below, which is not used until the iteration ends.
            unsafe { (*list.cast::<Vec<sys::hsa_region_t>>()).push(region) };
            sys::HSA_STATUS_SUCCESS
        }

        let (hsa, mut regions) = (self.hsa, Vec::<sys::hsa_region_t>::new());
        // SAFETY: the callback takes what it is given for the type that it has.
        unsafe {
            call!(
                hsa,
                hsa_agent_iterate_regions(self.handle, Some(collect), (&raw mut regions).cast())
            )?
        };
        let query = |region, query| {
            let mut answer = 0_u32;
            // SAFETY: both queries below answer with 32 bits.
            unsafe {
                call!(
                    hsa,
                    hsa_region_get_info(region, query, (&raw mut answer).cast())
                )?
            };
            Ok::<_, Error>(answer)
        };
        for region in regions {
            if query(region, sys::HSA_REGION_INFO_SEGMENT)? == sys::HSA_REGION_SEGMENT_GLOBAL
                && query(region, sys::HSA_REGION_INFO_GLOBAL_FLAGS)?
                    & sys::HSA_REGION_GLOBAL_FLAG_KERNARG
                    != 0
            {
                return Ok(region);
            }
        }
        Err(Error::environment(
            "HSA offers this GPU no memory for kernel arguments",
        ))
    }
}

impl Block {
    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Ok(free) = self.hsa.0.hsa_memory_free {
            // SAFETY: the block owns this allocation.
            unsafe { free(self.address as *mut c_void) };
        }
    }
}
