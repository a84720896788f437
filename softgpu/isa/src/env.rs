//! What a wave can reach outside its own registers.
#![allow(unsafe_code)]

/// A run of GPU addresses that is contiguous in host memory.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The first GPU address.
    pub start: u64,
    /// The length in bytes.
    pub len: u64,
    /// Where `start` is on the host. The two are congruent modulo 8, so atomics stay aligned.
    pub host: *mut u8,
    /// Whether stores and atomics are allowed. Every span can be read and executed.
    pub writable: bool,
}

/// The device's address space and clock.
///
/// # Safety
///
/// The host memory of every span that `translate` returns must stay mapped, readable and, if the
/// span says so, writable, during every [`run`](crate::Interpreter::run) up to the next
/// [`flush_tlb`](crate::Interpreter::flush_tlb). Other threads may write it at any time. The
/// process may even take it away, if it passes the signal on to [`abandon_access`](crate::abandon_access).
pub unsafe trait Device {
    /// The span that holds `address`, or `None` if it is unmapped. Called only when the
    /// interpreter's TLB misses, so return the whole allocation. Failures are not cached.
    fn translate(&self, address: u64) -> Option<Span>;

    /// The constant-rate counter that `s_memrealtime` reads.
    fn realtime(&self) -> u64;

    /// The shader clock that `s_memtime` reads.
    fn shader_clock(&self) -> u64;
}

/// The kind of a memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An atomic operation.
    Atomic,
    /// An instruction fetch.
    Execute,
}

/// The accesses that an address watch reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchMode {
    /// Loads.
    Read,
    /// Stores and atomics.
    NonRead,
    /// Atomics.
    Atomic,
    /// Loads, stores and atomics.
    All,
}

/// An address watch. It matches an access to any byte `b` of device memory, scratch included, with
/// `b & mask == address & mask`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The GPU address.
    pub address: u64,
    /// The bits to compare, over the full 64.
    pub mask: u64,
    /// The accesses to report.
    pub mode: WatchMode,
}

/// The surroundings of a wave during one [`run`](crate::Interpreter::run).
pub struct Env<'a> {
    /// Memory and clocks.
    pub device: &'a dyn Device,
    /// The workgroup's LDS. As on hardware, `ds_*` reads beyond it give zero, and writes are dropped.
    pub lds: &'a mut [u8],
    /// The base of the 4 GiB aperture through which flat addresses reach LDS.
    pub shared_base: u64,
    /// The base of the 4 GiB aperture through which flat addresses reach scratch.
    pub private_base: u64,
    /// The queue's doorbell, which `s_sendmsg_rtn_b32` reads.
    pub doorbell: u32,
    /// The address watches.
    pub watches: &'a [Option<Watch>; 4],
}
