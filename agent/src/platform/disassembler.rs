//! What a build of dbgapi disassembles with. A defect there shows as one of dbgapi's.
#![allow(unsafe_code)]

use std::path::Path;

use libloading::os::unix::Library;
use serde::{Deserialize, Serialize};

/// The versions of comgr and of its LLVM, each `None` if it cannot be had.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Disassembler {
    pub comgr: Option<[u32; 3]>,
    /// AMD's builds of comgr hide their LLVM.
    pub llvm: Option<[u32; 3]>,
}

impl Disassembler {
    /// Asks the libraries that `dbgapi`, which is loaded, is bound to.
    pub fn of(dbgapi: &Path) -> Self {
        type Comgr = unsafe extern "C" fn(&mut usize, &mut usize);
        type Llvm = unsafe extern "C" fn(&mut u32, &mut u32, &mut u32);

        let library = super::loaded::handle(dbgapi);
        let comgr = |library: &Library| {
            let (mut major, mut minor) = (0, 0);
            // SAFETY: the signature is that of comgr's header.
            unsafe { library.get::<Comgr>("amd_comgr_get_version").ok()?(&mut major, &mut minor) };
            Some([major.try_into().ok()?, minor.try_into().ok()?, 0])
        };
        let llvm = |library: &Library| {
            let mut version = [0; 3];
            let [major, minor, patch] = &mut version;
            // SAFETY: the signature is that of `llvm-c/Core.h`.
            unsafe { library.get::<Llvm>("LLVMGetVersion").ok()?(major, minor, patch) };
            Some(version)
        };
        Self {
            comgr: library.as_ref().and_then(comgr),
            llvm: library.as_ref().and_then(llvm),
        }
    }
}
