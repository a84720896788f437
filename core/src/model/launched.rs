//! What a capture keeps of a dispatch, so that it can be launched again.

use serde::{Deserialize, Serialize};

use super::hex::Hex;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launched {
    /// Its `id` in the result, if dbgapi showed it.
    pub dispatch: Option<u64>,
    /// The kernel's mangled name.
    pub symbol: String,
    /// The load bias of its code object, where that is known.
    pub bias: Option<Hex>,
    /// The explicit arguments, as they lie in the kernarg segment.
    pub arguments: Vec<u8>,
    /// The start and size of each allocation that they point into.
    pub allocations: Vec<(Hex, u64)>,
    /// `None` if the kernel cannot tell, and neither can we.
    pub cooperative: Option<bool>,
}
