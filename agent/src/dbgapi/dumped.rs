//! A process that is gone, as dbgapi's core driver sees it: the state from a core file's note, and
//! memory.

use std::collections::BTreeMap;
use std::panic::RefUnwindSafe;
use std::sync::{Mutex, PoisonError};

/// Fills the start of a buffer from an address on, and returns how much it filled.
pub type Reader = Box<dyn Fn(u64, &mut [u8]) -> usize + Send + Sync + RefUnwindSafe>;

/// What a client gives dbgapi in the place of a process id.
pub struct Dumped {
    /// The contents of the note `NT_AMDGPU_CORE_STATE`, if there is one.
    pub state: Option<Vec<u8>>,
    pub is_big_endian: bool,
    memory: Reader,
    /// dbgapi stops the waves by writing to their save area, which must not reach the file.
    written: Mutex<BTreeMap<u64, u8>>,
}

impl Dumped {
    pub fn new(state: Option<Vec<u8>>, memory: Reader) -> Self {
        Self {
            state,
            is_big_endian: false,
            memory,
            written: Mutex::default(),
        }
    }

    /// Returns how many bytes there were.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        let count = (self.memory)(address, bytes);
        let written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        for (at, byte) in written.range(address..address.saturating_add(count as u64)) {
            bytes[usize::try_from(at - address).unwrap_or(0)] = *byte;
        }
        count
    }

    /// Returns how many bytes there were.
    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> usize {
        let mut old = vec![0; bytes.len()];
        let count = self.read(address, &mut old);
        let pairs = (address..).zip(bytes.iter().zip(&old[..count]));
        let changed = pairs.filter(|(_, (new, old))| new != old);
        let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        written.extend(changed.map(|(at, (new, _))| (at, *new)));
        count
    }
}
