//! The entry points of an HSA tool. The runtime looks for them in the libraries of `HSA_TOOLS_LIB`.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::{c_char, c_void};

/// Always succeeds: the probe says itself why it could not attach, which the runtime would not.
#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(table: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    // SAFETY: the runtime passes its table.
    unsafe { waveprobe::tool::on_load(table) };
    true
}

#[unsafe(no_mangle)]
extern "C" fn OnUnload() {
    waveprobe::tool::on_unload();
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_PROCESS_END: extern "C" fn() = {
    extern "C" fn on_process_end() {
        waveprobe::tool::on_process_end();
    }
    on_process_end
};
