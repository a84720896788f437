//! Recent translations from GPU addresses to host memory.
#![allow(unsafe_code)]

use crate::{Device, Span};

const ENTRIES: usize = 16;

/// Most recently used first, roughly.
#[derive(Default)]
pub(crate) struct Tlb {
    spans: Vec<Span>,
    /// Code that matched memory in this epoch need not be compared again.
    pub(crate) epoch: u64,
}

// SAFETY: the spans' pointers are to memory that any thread may use; see `Device`.
unsafe impl Send for Tlb {}

impl Tlb {
    pub(crate) fn flush(&mut self) {
        self.spans.clear();
    }

    /// Makes all decoded code due for a comparison with memory.
    pub(crate) fn distrust_code(&mut self) {
        self.epoch += 1;
    }

    /// The host address of `len` bytes, if one span holds them all and allows the access. It is
    /// valid until the end of the run.
    #[inline(always)]
    pub(crate) fn find(
        &mut self,
        device: &dyn Device,
        address: u64,
        len: u64,
        writes: bool,
    ) -> Option<*mut u8> {
        let holds = |span: &Span| address.wrapping_sub(span.start) < span.len;
        let span = match self.spans.iter().position(holds) {
            Some(place @ ..8) => self.spans[place],
            place => self.promote(device, address, place)?,
        };
        let offset = address.wrapping_sub(span.start);
        let allowed = len <= span.len.checked_sub(offset)? && (span.writable || !writes);
        allowed.then(|| span.host.wrapping_add(offset as usize))
    }

    /// Moves the span for `address` to the front, from `place` or else from the device.
    #[inline(never)]
    fn promote(&mut self, device: &dyn Device, address: u64, place: Option<usize>) -> Option<Span> {
        let span = match place {
            Some(place) => self.spans.remove(place),
            None => device.translate(address)?,
        };
        self.spans.truncate(ENTRIES - 1);
        self.spans.insert(0, span);
        Some(span)
    }

    /// The GPU's address for a host address that [`Self::find`] has just given, or one near it.
    pub(crate) fn device_address(&self, host: usize) -> u64 {
        let within = |span: &Span| {
            let offset = host.wrapping_sub(span.host.addr()) as u64;
            (offset < span.len).then(|| span.start + offset)
        };
        let address = self.spans.iter().find_map(within);
        address.unwrap_or_else(|| panic!("a stray access to {host:#x}"))
    }

    /// Reads a word of code.
    #[inline(never)]
    pub(crate) fn fetch(&mut self, device: &dyn Device, address: u64) -> Option<u32> {
        let host = self.find(device, address, 4, false)?;
        // SAFETY: the span holds the four bytes.
        Some(unsafe { host.cast::<u32>().read_unaligned() })
    }

    /// Whether memory still has `words` at `address`.
    #[inline(always)]
    pub(crate) fn holds(&mut self, device: &dyn Device, address: u64, words: &[u32]) -> bool {
        let Some(host) = self.find(device, address, size_of_val(words) as u64, false) else {
            let at = |index: usize| address.wrapping_add(4 * index as u64);
            return words
                .iter()
                .enumerate()
                .all(|(i, &word)| self.fetch(device, at(i)) == Some(word));
        };
        let mut differences = 0;
        for (index, word) in words.iter().enumerate() {
            // SAFETY: the span holds all the words.
            differences |= word ^ unsafe { host.cast::<u32>().add(index).read_unaligned() };
        }
        differences == 0
    }
}
