//! Assembling and linking with comgr, the library under hiprtc.
//!
//! The process ends after one job, so nothing is freed.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;

use libloading::Library;

/// Values of `amd_comgr_data_kind_t`.
const SOURCE: c_int = 1;
const LOG: c_int = 5;
const EXECUTABLE: c_int = 8;

/// Every object of comgr's is a structure of this one number.
type Handle = u64;

/// Calls a function, and fails with its name. The caller supplies the `unsafe` block.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = concat!("amd_comgr_", stringify!($name));
        match $library.get::<unsafe extern "C" fn($($type),*) -> c_int>(name) {
            Ok(function) => match function($($argument),*) {
                0 => Ok(()),
                status => Err(format!("{name} failed with status {status}")),
            },
            Err(_) => Err(format!("this comgr has no function {name}")),
        }
    }};
}

pub(super) struct Comgr(&'static Library);

impl Comgr {
    /// The one beside `hiprtc`, or else on the library path.
    pub(super) fn load(hiprtc: &Path) -> Result<Self, String> {
        let names = ["libamd_comgr.so.2", "libamd_comgr.so.3"];
        let beside = names.map(|name| hiprtc.with_file_name(name));
        let mut paths = beside.into_iter().chain(names.map(Into::into));
        // SAFETY: comgr's initialisers have no preconditions.
        let library = paths.find_map(|path| unsafe { Library::new(path) }.ok());
        let library = library.ok_or("cannot load libamd_comgr")?;
        Ok(Self(Box::leak(Box::new(library))))
    }

    /// The code object, or else the assembler's or the linker's messages.
    pub(super) fn assemble(
        &self,
        text: &[u8],
        isa: &CStr,
        options: &[CString],
    ) -> Result<Result<Vec<u8>, String>, String> {
        let (mut data, mut set, mut major, mut minor) = (0, 0, 0, 0);
        // SAFETY: each type is that of comgr's header, and each pointer is valid for the call.
        unsafe {
            let version = self
                .0
                .get::<unsafe extern "C" fn(&mut usize, &mut usize)>("amd_comgr_get_version");
            version.map_err(|error| error.to_string())?(&mut major, &mut minor);
            call!(self.0, create_data(SOURCE => c_int, &mut data => &mut Handle))?;
            call!(self.0, set_data(data => Handle, text.len() => usize, text.as_ptr() => *const u8))?;
            call!(self.0, set_data_name(data => Handle, c"waveprobe.s".as_ptr() => *const c_char))?;
            call!(self.0, create_data_set(&mut set => &mut Handle))?;
            call!(self.0, data_set_add(set => Handle, data => Handle))?;
        }
        // Version 3 dropped two actions, and renumbered the rest.
        let (assemble, link) = if major < 3 { (10, 9) } else { (8, 7) };
        for (action, options) in [(assemble, options), (link, &[])] {
            let done;
            (set, done) = self.act(action, set, isa, options)?;
            if let Err(failure) = done {
                let log = self.first(set, LOG).map_err(|_| failure)?;
                return Ok(Err(String::from_utf8_lossy(&log).into_owned()));
            }
        }
        self.first(set, EXECUTABLE).map(Ok)
    }

    /// The set of results, which has a log even if the action fails.
    fn act(
        &self,
        action: c_int,
        input: Handle,
        isa: &CStr,
        options: &[CString],
    ) -> Result<(Handle, Result<(), String>), String> {
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let (mut info, mut output) = (0, 0);
        // SAFETY: as above. `options` has as many C strings as its length says.
        unsafe {
            call!(self.0, create_action_info(&mut info => &mut Handle))?;
            call!(self.0, action_info_set_isa_name(info => Handle, isa.as_ptr() => *const c_char))
                .map_err(|_| format!("comgr does not know {}", isa.to_string_lossy()))?;
            call!(self.0, action_info_set_logging(info => Handle, true => bool))?;
            call!(self.0, action_info_set_option_list(info => Handle, options.as_ptr() => *const *const c_char, options.len() => usize))?;
            call!(self.0, create_data_set(&mut output => &mut Handle))?;
            let done = call!(self.0, do_action(action => c_int, info => Handle, input => Handle, output => Handle));
            Ok((output, done))
        }
    }

    fn first(&self, set: Handle, kind: c_int) -> Result<Vec<u8>, String> {
        let (mut data, mut size) = (0, 0);
        // SAFETY: as above. A null buffer asks for the size, which the real one then has.
        unsafe {
            call!(self.0, action_data_get_data(set => Handle, kind => c_int, 0 => usize, &mut data => &mut Handle))?;
            call!(self.0, get_data(data => Handle, &mut size => &mut usize, std::ptr::null_mut() => *mut u8))?;
            let mut bytes = vec![0; size];
            call!(self.0, get_data(data => Handle, &mut size => &mut usize, bytes.as_mut_ptr() => *mut u8))?;
            Ok(bytes)
        }
    }
}
