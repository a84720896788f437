//! Drives the model by ioctls alone, as a runtime and a debugger would, with hand-assembled kernels.
#![allow(unsafe_code)]

use std::ffi::c_ulong;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use kfd_sys as kfd;
use softgpu::{Config, Driver, Errno};

const PAGE: usize = 4096;
const RING_SLOTS: usize = 64;

/// Kernels for both architectures. Each has eight VGPRs, and a pointer to three words in s[0:1]: a
/// flag, a count of the work-items that have started, and a result.
pub mod code {
    /// Starts every kernel.
    pub const COUNT_IN: &[u32] = &[
        0x7e04_0280, // v_mov_b32 v2, 0
        0x7e02_0281, // v_mov_b32 v1, 1
        0xdd08_8004, // global_atomic_add v2, v1, s[0:1] offset:4
        0x0000_0102,
    ];

    /// Waits until the flag is set, and stores it as the result.
    pub const POLL: &[u32] = &[
        0xbf8e_0001, // s_sleep 1
        0xdc50_8000, // global_load_dword v1, v2, s[0:1]
        0x0100_0002,
        0x7d94_0280, // v_cmp_eq_u32 vcc, 0, v1
        0xbf87_fffb, // s_cbranch_vccnz -5
        0xdc70_8008, // global_store_dword v2, v1, s[0:1] offset:8
        0x0000_0102,
    ];

    /// Makes a GWS barrier for 4,096 waves.
    pub const GWS_INIT: &[u32] = &[
        0x7e00_02ff, // v_mov_b32 v0, 0xfff
        0x0000_0fff,
        0xd933_0000, // ds_gws_init v0 gds
        0x0000_0000,
    ];

    /// Waits at that barrier.
    pub const GWS_BARRIER: &[u32] = &[
        0xd93b_0000, // ds_gws_barrier v0 gds
        0x0000_0000,
    ];

    /// `s_sethalt 1`.
    pub const HALT: &[u32] = &[0xbf8d_0001];

    /// `s_endpgm`, which ends every kernel.
    pub const END: &[u32] = &[0xbf81_0000];
}

/// Zeroed words that the first GPU maps at the host's own address. They are never freed.
#[derive(Clone, Copy)]
pub struct Words(pub &'static [AtomicU32]);

impl Words {
    pub fn address(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    pub fn get(self, index: usize) -> u32 {
        self.0[index].load(SeqCst)
    }

    /// Writes from the last word to the first, which is the order that a packet needs.
    pub fn put(self, index: usize, words: &[u32]) {
        for (to, word) in self.0[index..][..words.len()].iter().zip(words).rev() {
            to.store(*word, SeqCst);
        }
    }
}

fn halves(value: u64) -> [u32; 2] {
    [value & 0xffff_ffff, value >> 32].map(|half| half.try_into().unwrap())
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// An AQL queue.
pub struct Queue {
    pub id: u32,
    /// The save areas of all XCCs.
    pub save_area: Words,
    ring: Words,
    /// An `amd_queue_t`.
    descriptor: Words,
}

impl Queue {
    pub const SAVE_BYTES_PER_XCC: usize = 64 << 20;
    const WRITE_INDEX: usize = 14;
    const READ_INDEX: usize = 32;

    /// Starts a kernel on `groups` workgroups of `waves` full waves.
    pub fn dispatch(&self, kernel: Words, data: Words, groups: u32, waves: u32) {
        let index = self.descriptor.get(Self::WRITE_INDEX);
        let [object, arguments] = [kernel, data].map(|words| halves(words.address()));
        let shape = [
            1 << 16 | 2,
            1 << 16 | (64 * waves),
            1,
            64 * waves * groups,
            1,
            1,
            0,
            0,
        ];
        let packet = [&shape[..], &object, &arguments].concat();
        self.ring.put(16 * (index as usize % RING_SLOTS), &packet);
        self.descriptor.put(Self::WRITE_INDEX, &[index + 1]);
    }

    pub fn is_idle(&self) -> bool {
        self.descriptor.get(Self::READ_INDEX) == self.descriptor.get(Self::WRITE_INDEX)
    }

    /// The bytes of wave state in each XCC's area.
    pub fn saved_bytes(&self) -> Vec<usize> {
        let headers = self.save_area.0.chunks(Self::SAVE_BYTES_PER_XCC / 4);
        headers.map(|area| area[3].load(SeqCst) as usize).collect()
    }
}

/// A driver whose runtime has loaded.
pub struct Rig(Driver);

impl Rig {
    pub fn new(config: &str) -> Self {
        let rig = Self(Driver::new(config.parse().unwrap()).unwrap());
        let mut args = kfd::kfd_ioctl_runtime_enable_args {
            mode_mask: kfd::KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK,
            ..Default::default()
        };
        rig.call(kfd::AMDKFD_IOC_RUNTIME_ENABLE, &mut args).unwrap();
        rig
    }

    pub fn call<T>(&self, request: c_ulong, args: &mut T) -> Result<i32, Errno> {
        assert_eq!(request >> 16 & 0x3fff, size_of::<T>() as u64);
        // SAFETY: the size is the ioctl's, callers give valid pointers, and `Words` stay mapped.
        unsafe { self.0.ioctl(request, std::ptr::from_mut(args).cast()) }
    }

    /// A DBG_TRAP operation with its own member of the argument's union.
    pub fn debug<T: Copy>(&self, op: u32, member: &mut T) -> Result<i32, Errno> {
        let mut args = kfd::kfd_ioctl_dbg_trap_args {
            pid: std::process::id(),
            op,
            ..Default::default()
        };
        assert!(size_of::<T>() <= size_of_val(&args.__bindgen_anon_1));
        // SAFETY: the member fits, and the union has the alignment of its widest integer.
        unsafe { (&raw mut args.__bindgen_anon_1).cast::<T>().write(*member) };
        let result = self.call(kfd::AMDKFD_IOC_DBG_TRAP, &mut args);
        // SAFETY: as above, and members are plain integers.
        *member = unsafe { (&raw const args.__bindgen_anon_1).cast::<T>().read() };
        result
    }

    /// Becomes the debugger, subscribed to `exceptions`.
    pub fn attach(&self, exceptions: u64) -> Result<i32, Errno> {
        let notifier = std::fs::File::create("/dev/null").unwrap();
        let mut args = kfd::kfd_ioctl_dbg_trap_enable_args {
            exception_mask: exceptions,
            dbg_fd: notifier.as_raw_fd().cast_unsigned(),
            ..Default::default()
        };
        self.debug(kfd::KFD_IOC_DBG_TRAP_ENABLE, &mut args)
    }

    /// Returns how many queues were suspended.
    pub fn suspend(&self, ids: &mut [u32]) -> i32 {
        let mut args = kfd::kfd_ioctl_dbg_trap_suspend_queues_args {
            queue_array_ptr: ids.as_mut_ptr().expose_provenance() as u64,
            num_queues: ids.len().try_into().unwrap(),
            ..Default::default()
        };
        self.debug(kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES, &mut args)
            .unwrap()
    }

    /// Resumes every queue.
    pub fn resume(&self) {
        let mut args = kfd::kfd_ioctl_dbg_trap_resume_queues_args::default();
        self.debug(kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES, &mut args)
            .unwrap();
    }

    pub fn words(&self, bytes: usize) -> Words {
        let bytes = bytes.next_multiple_of(PAGE);
        let (rights, kind) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: the mapping is new and zeroed, and is never unmapped.
        let words = Words(unsafe {
            let start = libc::mmap(std::ptr::null_mut(), bytes, rights, kind, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            std::slice::from_raw_parts(start.cast(), bytes / 4)
        });
        let gpu_id = Config::gpu_id(0);
        let mut allocate = kfd::kfd_ioctl_alloc_memory_of_gpu_args {
            va_addr: words.address(),
            size: bytes as u64,
            mmap_offset: words.address(),
            gpu_id,
            flags: kfd::KFD_IOC_ALLOC_MEM_FLAGS_USERPTR | kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE,
            handle: 0,
        };
        self.call(kfd::AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &mut allocate)
            .unwrap();
        let mut map = kfd::kfd_ioctl_map_memory_to_gpu_args {
            handle: allocate.handle,
            device_ids_array_ptr: (&raw const gpu_id).expose_provenance() as u64,
            n_devices: 1,
            n_success: 0,
        };
        self.call(kfd::AMDKFD_IOC_MAP_MEMORY_TO_GPU, &mut map)
            .unwrap();
        words
    }

    /// A kernel descriptor, and from word 64 on the kernel that has `body`.
    pub fn kernel(&self, body: &[u32]) -> Words {
        let kernel = self.words(PAGE);
        kernel.put(4, &[4 * 64]);
        // Eight VGPRs and 16 SGPRs; two user SGPRs; they are the pointer to the arguments.
        kernel.put(11, &[1, 0, 2 << 1, 1 << 3]);
        kernel.put(64, &[code::COUNT_IN, body, code::END].concat());
        kernel
    }

    /// A queue on the first GPU, with save areas for eight XCCs.
    pub fn queue(&self) -> Queue {
        let (ring, descriptor) = (self.words(64 * RING_SLOTS), self.words(PAGE));
        let save_area = self.words(8 * Queue::SAVE_BYTES_PER_XCC);
        let mut args = kfd::kfd_ioctl_create_queue_args {
            ring_base_address: ring.address(),
            ring_size: (64 * RING_SLOTS).try_into().unwrap(),
            write_pointer_address: descriptor.address() + 4 * Queue::WRITE_INDEX as u64,
            read_pointer_address: descriptor.address() + 4 * Queue::READ_INDEX as u64,
            gpu_id: Config::gpu_id(0),
            queue_type: kfd::KFD_IOC_QUEUE_TYPE_COMPUTE_AQL,
            queue_percentage: 100,
            ctx_save_restore_address: save_area.address(),
            ctx_save_restore_size: Queue::SAVE_BYTES_PER_XCC.try_into().unwrap(),
            ctl_stack_size: 32 << 10,
            ..Default::default()
        };
        self.call(kfd::AMDKFD_IOC_CREATE_QUEUE, &mut args).unwrap();
        Queue {
            id: args.queue_id,
            save_area,
            ring,
            descriptor,
        }
    }

    pub fn allocate_gws(&self, queue: &Queue) -> Result<i32, Errno> {
        let mut args = kfd::kfd_ioctl_alloc_queue_gws_args {
            queue_id: queue.id,
            num_gws: 1,
            ..Default::default()
        };
        self.call(kfd::AMDKFD_IOC_ALLOC_QUEUE_GWS, &mut args)
    }

    /// Dispatches a kernel with `body`, waits until all its waves have started, and returns its
    /// three words.
    pub fn start(&self, queue: &Queue, body: &[u32], groups: u32, waves: u32) -> Words {
        self.launch(queue, self.kernel(body), groups, waves)
    }

    /// The same for a kernel that is made already.
    pub fn launch(&self, queue: &Queue, kernel: Words, groups: u32, waves: u32) -> Words {
        let data = self.words(PAGE);
        queue.dispatch(kernel, data, groups, waves);
        wait_until("all have started", || data.get(1) == 64 * groups * waves);
        data
    }
}
