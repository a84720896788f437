//! Asks a build that is not attached which GPUs it knows.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

use amd_dbgapi_sys as sys;

use super::Library;
use super::library::borrowed_text;

impl Library {
    /// Their names, such as `gfx90a`; `None` if another client is using the library.
    ///
    /// dbgapi has no list of them, so every ELF machine number is tried. Those calls are no part of
    /// a session, and stay out of its trace.
    pub fn architectures(&self) -> Option<Vec<String>> {
        let find = self.raw.amd_dbgapi_get_architecture.as_ref().ok()?;
        let ask = self.raw.amd_dbgapi_architecture_get_info.as_ref().ok()?;
        let name_of = |machine: u32| {
            let mut id = sys::amd_dbgapi_architecture_id_t { handle: 0 };
            let mut name: *mut c_char = std::ptr::null_mut();
            let (query, place) = (sys::AMD_DBGAPI_ARCHITECTURE_INFO_NAME, &raw mut name);
            // SAFETY: valid places for the answers. The name is null, or a C string from `malloc`.
            let text = unsafe {
                if find(machine, &raw mut id) == sys::AMD_DBGAPI_STATUS_SUCCESS {
                    ask(id, query, size_of_val(&place), place.cast::<c_void>());
                }
                let text = borrowed_text(name);
                libc::free(name.cast());
                text
            };
            Some(text).filter(|text| !text.is_empty())
        };
        self.initialize().ok()?;
        let names = (0..=0xff).filter_map(name_of).collect();
        self.finalize().ok().map(|()| names)
    }
}
