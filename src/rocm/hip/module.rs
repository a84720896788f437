//! Loaded code objects and their kernels.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr;

use hip_sys as sys;

use super::{Device, Result, count};

/// A code object on one GPU. It stays loaded, and its image leaks, until [`unload`](Self::unload).
pub(crate) struct LoadedModule {
    device: Device,
    handle: sys::hipModule_t,
    /// HIP and dbgapi go on reading the image where it was handed over.
    image: *mut [u8],
}

// SAFETY: HIP's modules belong to no thread, and nothing writes the image.
unsafe impl Send for LoadedModule {}
// SAFETY: as for `Send`.
unsafe impl Sync for LoadedModule {}

/// A kernel of a loaded module.
#[derive(Clone, Copy)]
pub(crate) struct Function<'m> {
    device: Device,
    pub(super) handle: sys::hipFunction_t,
    module: PhantomData<&'m LoadedModule>,
}

impl Device {
    /// Loads a code object now, not at its first launch.
    ///
    /// # Panics
    ///
    /// If `image` is not a whole ELF file: HIP takes its length from the headers.
    pub(crate) fn load(self, image: &[u8]) -> Result<LoadedModule> {
        let image: Box<[u8]> = image.into();
        assert!(object::File::parse(&*image).is_ok());
        let mut handle = ptr::null_mut();
        // SAFETY: `image` is a well-formed ELF file, and outlives the module.
        self.selected(|| unsafe {
            call!(
                self.hip,
                hipModuleLoadData(&mut handle, image.as_ptr().cast())
            )
        })?;
        Ok(LoadedModule {
            device: self,
            handle,
            image: Box::into_raw(image),
        })
    }
}

impl LoadedModule {
    /// The host addresses of the image, which dbgapi's `memory://` URI gives.
    pub(crate) fn image(&self) -> std::ops::Range<u64> {
        let start = self.image.cast::<u8>() as u64;
        start..start + self.image.len() as u64
    }

    /// The kernel with this mangled name.
    pub(crate) fn function(&self, symbol: &CStr) -> Result<Function<'_>> {
        let (device, mut handle) = (self.device, ptr::null_mut());
        // SAFETY: the module is live, and the name is terminated.
        device.selected(|| unsafe {
            call!(
                device.hip,
                hipModuleGetFunction(&mut handle, self.handle, symbol.as_ptr())
            )
        })?;
        Ok(Function {
            device,
            handle,
            module: PhantomData,
        })
    }

    /// The address and size of the device variable with this mangled name.
    pub(crate) fn global(&self, symbol: &CStr) -> Result<(u64, usize)> {
        let (mut address, mut size, name) = (ptr::null_mut(), 0, symbol.as_ptr());
        // SAFETY: the module is live, and the name is terminated.
        self.device.selected(|| unsafe {
            call!(
                self.device.hip,
                hipModuleGetGlobal(&mut address, &mut size, self.handle, name)
            )
        })?;
        Ok((address as u64, size))
    }

    /// Unloads the code, which no wave may be running.
    pub(crate) fn unload(self) -> Result<()> {
        // SAFETY: the module is live, and `self` is consumed.
        let unload = || unsafe { call!(self.device.hip, hipModuleUnload(self.handle)) };
        self.device.selected(unload)?;
        // SAFETY: the pointer came from `Box::into_raw`, and HIP has finished with it.
        drop(unsafe { Box::from_raw(self.image) });
        Ok(())
    }
}

impl Function<'_> {
    /// How many workgroups of this size and dynamic LDS are resident on one multiprocessor.
    pub(crate) fn occupancy(self, work_items: u32, lds: u32) -> Result<u32> {
        let (mut workgroups, lds) = (0, lds as usize);
        let size = c_int::try_from(work_items).unwrap_or(c_int::MAX);
        // SAFETY: the function's module is live.
        self.device.selected(|| unsafe {
            call!(
                self.device.hip,
                hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut workgroups,
                    self.handle,
                    size,
                    lds
                )
            )
        })?;
        Ok(count(workgroups))
    }
}
