//! Prefetching for an instruction that walks through memory.

use std::cell::Cell;

use crate::simd::prefetch;

/// Where one instruction last read or wrote. A wave in a grid-stride loop jumps further than the
/// host's prefetcher follows, so later accesses are guessed from the last stride.
#[derive(Default)]
pub(crate) struct Stream(Cell<usize>);

impl Stream {
    #[inline(always)]
    pub(super) fn advance<const W: usize>(&self, host: *const u8, words: usize) {
        const LINE: usize = 64;
        const STRIDES_AHEAD: usize = 3;
        let stride = host.addr().wrapping_sub(self.0.replace(host.addr()));
        let ahead = host.wrapping_add(stride.wrapping_mul(STRIDES_AHEAD));
        for word in 0..words {
            for line in 0..4 * W / LINE {
                prefetch(ahead.wrapping_add(word * 4 * W + line * LINE));
            }
        }
    }
}
