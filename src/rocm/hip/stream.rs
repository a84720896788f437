//! Streams, and the launches and copies that go through them.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use hip_sys as sys;

use super::{Device, Function, Hip, Result};

/// A stream that does not wait for the null stream. It is never destroyed, which could block.
#[derive(Clone, Copy)]
pub(crate) struct Stream {
    device: Device,
    handle: sys::hipStream_t,
}

// SAFETY: HIP's streams belong to no thread, and lock themselves.
unsafe impl Send for Stream {}
// SAFETY: as for `Send`.
unsafe impl Sync for Stream {}

/// One kernel launch.
pub(crate) struct Dispatch<'a> {
    function: Function<'a>,
    grid: [u32; 3],
    block: [u32; 3],
    lds: u32,
    /// Pointers to the arguments' bytes, which `'a` borrows and HIP only reads.
    arguments: Vec<*mut c_void>,
}

impl<'a> Dispatch<'a> {
    /// HIP reads as many arguments, of such sizes, as the kernel's metadata says.
    ///
    /// # Panics
    ///
    /// If `arguments` differ from `sizes`, which are from the metadata of `function`.
    pub(crate) fn new(
        function: Function<'a>,
        sizes: impl Iterator<Item = usize>,
        [grid, block]: [[u32; 3]; 2],
        lds: u32,
        arguments: &[&'a [u8]],
    ) -> Self {
        assert!(sizes.eq(arguments.iter().map(|bytes| bytes.len())));
        let arguments = arguments
            .iter()
            .map(|bytes| bytes.as_ptr().cast_mut().cast())
            .collect();
        Self {
            function,
            grid,
            block,
            lds,
            arguments,
        }
    }
}

type Callback = Box<dyn FnOnce(Result<()>) + Send>;

impl Device {
    /// A new stream. For a GPU's first, HIP compiles and loads its own kernels.
    pub(crate) fn create_stream(self) -> Result<Stream> {
        let (mut handle, flags) = (ptr::null_mut(), sys::hipStreamNonBlocking);
        // SAFETY: `handle` is a valid place for the answer.
        self.selected(|| unsafe { call!(self.hip, hipStreamCreateWithFlags(&mut handle, flags)) })?;
        Ok(Stream {
            device: self,
            handle,
        })
    }
}

impl Stream {
    /// Queues a kernel.
    pub(crate) fn launch(&self, dispatch: &mut Dispatch<'_>, cooperative: bool) -> Result<()> {
        let ([gx, gy, gz], [bx, by, bz]) = (dispatch.grid, dispatch.block);
        let (f, lds, arguments) = (
            dispatch.function.handle,
            dispatch.lds,
            dispatch.arguments.as_mut_ptr(),
        );
        let (hip, stream, extra) = (self.device.hip, self.handle, ptr::null_mut());
        // SAFETY: the handles are live, and `Dispatch::new` checked the arguments, which HIP
        // copies before it returns.
        self.device.selected(|| unsafe {
            if cooperative {
                call!(
                    hip,
                    hipModuleLaunchCooperativeKernel(
                        f, gx, gy, gz, bx, by, bz, lds, stream, arguments
                    )
                )
            } else {
                call!(
                    hip,
                    hipModuleLaunchKernel(f, gx, gy, gz, bx, by, bz, lds, stream, arguments, extra)
                )
            }
        })
    }

    /// Queues one multi-grid on idle streams of different GPUs. After a failure, the earlier
    /// grids may be running.
    pub(crate) fn launch_together(grids: &mut [(Self, Dispatch<'_>)]) -> Result<()> {
        let Some(hip) = grids.first().map(|(stream, _)| stream.device.hip) else {
            return Ok(());
        };
        let mut list: Vec<_> = grids
            .iter_mut()
            .map(|(stream, dispatch)| sys::hipFunctionLaunchParams {
                function: dispatch.function.handle,
                gridDimX: dispatch.grid[0],
                gridDimY: dispatch.grid[1],
                gridDimZ: dispatch.grid[2],
                blockDimX: dispatch.block[0],
                blockDimY: dispatch.block[1],
                blockDimZ: dispatch.block[2],
                sharedMemBytes: dispatch.lds,
                hStream: stream.handle,
                kernelParams: dispatch.arguments.as_mut_ptr(),
            })
            .collect();
        let count = u32::try_from(list.len()).unwrap_or(u32::MAX);
        // Not `NoPreSync` as well: HIP passes these flags on, and reads that bit as
        // `hipExtAnyOrderLaunch`, which would let a kernel overtake the one that sets up GWS.
        let flags = sys::hipCooperativeLaunchMultiDeviceNoPostSync;
        // SAFETY: as in `launch`, for at least `count` entries.
        unsafe {
            call!(
                hip,
                hipModuleLaunchCooperativeKernelMultiDevice(list.as_mut_ptr(), count, flags)
            )
        }
    }

    /// Calls `callback` when the work queued so far has ended. It runs on a thread of the
    /// runtime, and must neither block nor call HIP.
    pub(crate) fn when_done(
        &self,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<()> {
        extern "C" fn relay(_: sys::hipStream_t, status: sys::hipError_t, data: *mut c_void) {
            // SAFETY: `data` is the box made below, and HIP calls once.
            let (hip, callback) = *unsafe { Box::<(Hip, Callback)>::from_raw(data.cast()) };
            // A panic has been printed already, and must not unwind into HIP.
            let _ = catch_unwind(AssertUnwindSafe(|| {
                callback(hip.check("the kernel", status))
            }));
        }
        let hip = self.device.hip;
        let data = Box::into_raw(Box::<(Hip, Callback)>::new((hip, Box::new(callback))));
        // SAFETY: the stream is live. After a failure `data` leaks, as HIP may yet use it.
        self.device.selected(|| unsafe {
            call!(
                hip,
                hipStreamAddCallback(self.handle, Some(relay), data.cast(), 0)
            )
        })
    }

    /// Copies between the host and the device, and waits until that is done.
    ///
    /// # Safety
    ///
    /// `to` must be writable and `from` readable for `size` bytes.
    pub(super) unsafe fn copy(
        &self,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
    ) -> Result<()> {
        let hip = self.device.hip;
        // SAFETY: the caller vouches for the ranges, and the copy ends before this returns.
        self.device.selected(|| unsafe {
            call!(
                hip,
                hipMemcpyWithStream(to, from, size, sys::hipMemcpyDefault, self.handle)
            )
        })
    }
}
