//! The KFD driver, for one process: its ioctls, with their checks and errors.
//!
//! One lock covers the driver and the hardware. The engine thread holds it while waves run, and
//! hands it over between turns whenever an ioctl waits.
#![allow(unsafe_code)]

mod debug;
mod engine;
mod environment;
mod exceptions;
mod ioctls;
mod memory;
mod queues;
mod user;

use std::collections::BTreeMap;
use std::ffi::{c_ulong, c_void};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use kfd_sys as kfd;

use crate::config::Config;
use crate::device::Gpu;
use crate::errno::Errno;
use crate::events::Events;
use crate::memory::{AddressSpace, memory_file};
use engine::Shared;
use exceptions::{Debugger, DeviceStatus};
use queues::UserQueue;

/// How many of the host's unmappings can wait for the driver to see them.
const UNMAPPINGS: usize = 4096;

/// Everything that the lock covers.
struct Process {
    config: Arc<Config>,
    events: Arc<Events>,
    memory: AddressSpace,
    unmapped: Receiver<Range<u64>>,
    gpus: Vec<Gpu>,
    devices: Vec<DeviceStatus>,
    queues: BTreeMap<u32, UserQueue>,
    /// The allocation whose words are the signal events' mailboxes.
    mailboxes: Option<u64>,
    runtime: kfd::kfd_runtime_info,
    /// Acknowledgements of the runtime's loading or unloading that it has not yet consumed.
    runtime_acknowledgements: u32,
    debugger: Option<Debugger>,
    /// The exceptions of the process as a whole.
    exceptions: u64,
    /// Whether a fault has been reported on standard error.
    reported: bool,
}

impl Process {
    /// The index of the GPU that the driver calls `id`.
    fn gpu_index(&self, id: u32) -> Result<u32, Errno> {
        self.config.index_of_id(id).ok_or(Errno(libc::EINVAL))
    }

    fn gpu(&mut self, id: u32) -> Result<&mut Gpu, Errno> {
        let index = self.gpu_index(id)?;
        Ok(&mut self.gpus[index as usize])
    }
}

/// The driver and its GPUs. They belong to the process that made them, and do not survive a fork.
pub struct Driver {
    config: Arc<Config>,
    file: Arc<File>,
    identity: (u64, u64),
    events: Arc<Events>,
    shared: Arc<Shared>,
    unmapped: SyncSender<Range<u64>>,
}

impl Driver {
    /// Creates the GPUs. No thread starts until the first queue is made.
    ///
    /// # Errors
    ///
    /// The host refuses a memory file, or the interpreter refuses its settings.
    pub fn new(config: Config) -> io::Result<Self> {
        let (config, file) = (Arc::new(config), Arc::new(memory_file()?));
        let metadata = file.metadata()?;
        let events = Arc::new(Events::default());
        let gpus = (0..config.count).map(|index| Gpu::new(Arc::clone(&config), index));
        let (sender, unmapped) = sync_channel(UNMAPPINGS);
        let process = Process {
            config: Arc::clone(&config),
            events: Arc::clone(&events),
            memory: AddressSpace::new(Arc::clone(&file), config.count)?,
            unmapped,
            gpus: gpus.collect::<Result<_, _>>().map_err(io::Error::other)?,
            devices: vec![DeviceStatus::default(); config.count as usize],
            queues: BTreeMap::new(),
            mailboxes: None,
            runtime: kfd::kfd_runtime_info::default(),
            runtime_acknowledgements: 0,
            debugger: None,
            exceptions: 0,
            reported: false,
        };
        Ok(Self {
            config,
            file,
            identity: (metadata.dev(), metadata.ino()),
            events,
            shared: Arc::new(Shared::new(process)),
            unmapped: sender,
        })
    }

    /// A descriptor that stands for `/dev/kfd`. Offsets that ioctls return can be mapped from it.
    ///
    /// # Errors
    ///
    /// The process has too many descriptors.
    pub fn open(&self) -> io::Result<OwnedFd> {
        self.file.try_clone().map(OwnedFd::from)
    }

    /// A descriptor that stands for the render node of GPU number `index`, and maps alike. It and
    /// its duplicates have that number as their file position.
    ///
    /// # Errors
    ///
    /// The process has too many descriptors, or no `/proc`.
    pub fn open_render_node(&self, index: u32) -> io::Result<OwnedFd> {
        let path = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let mut file = File::options().read(true).write(true).open(path)?;
        file.seek(SeekFrom::Start(index.into()))?;
        Ok(file.into())
    }

    /// The device and inode numbers that tell this driver's descriptors from all others.
    pub fn identity(&self) -> (u64, u64) {
        self.identity
    }

    /// Performs an ioctl, and returns its result. Some block, as the real ones do.
    ///
    /// # Errors
    ///
    /// Those of Linux's driver.
    ///
    /// # Safety
    ///
    /// `argument` and the pointers in it are null, or valid as `kfd_ioctl.h` describes them. Memory
    /// that is registered as a user pointer stays mapped for as long as a GPU may use it.
    pub unsafe fn ioctl(&self, request: c_ulong, argument: *mut c_void) -> Result<i32, Errno> {
        // SAFETY: the caller's promise is the one that `Call` needs.
        let call = unsafe { user::Call::new(request, argument) };
        self.config.contain(|| ioctls::perform(self, call))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.stop_engine();
    }
}
