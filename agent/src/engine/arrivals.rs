//! Putting off the news of loads and unloads until something needs the code.
//!
//! Told of a change, dbgapi rereads the runtime's whole list and searches its own for each entry, so
//! telling it of every load takes cubic time. With no breakpoint to plant, that can wait. What cannot
//! wait is an image in memory, which the program may free. So the entries that a load appends to
//! the runtime's list are looked at here, and their images copied.

use std::collections::HashMap;
use std::sync::Arc;

use super::Engine;
use super::objects::Origin;
use crate::{Result, own_memory};

/// Where `r_debug` has the first entry, and where a `link_map` has its name and the next.
const FIRST: u64 = 8;
const NAME: u64 = 8;
const NEXT: u64 = 24;
/// A list that is longer than this has been damaged.
const LONGEST_LIST: usize = 1 << 20;
/// An image in memory has a shorter URI.
const LONGEST_URI: usize = 128;

#[derive(Default)]
pub(super) struct Arrivals {
    /// The runtime's `r_debug`, if news may be put off.
    pub(super) record: Option<u64>,
    /// Whether there is news that dbgapi has not been told.
    is_behind: bool,
    /// The place that will hold the next entry's address; unknown after an unload.
    end: Option<u64>,
    /// The images that have been loaded since, by load bias.
    pub(super) images: HashMap<u64, Arc<[u8]>>,
}

fn word(address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    own_memory::read(address, &mut bytes).ok()?;
    Some(u64::from_ne_bytes(bytes))
}

/// Hands `take` the address and bias of each entry from `link` on. Returns the list's end.
fn walk(mut link: u64, mut take: impl FnMut(u64, u64)) -> Option<u64> {
    for _ in 0..LONGEST_LIST {
        match word(link)? {
            0 => return Some(link),
            entry => {
                take(entry, word(entry)?);
                link = entry.checked_add(NEXT)?;
            }
        }
    }
    None
}

fn image(entry: u64) -> Option<Vec<u8>> {
    let mut uri = [0; LONGEST_URI];
    own_memory::read_some(word(entry.checked_add(NAME)?)?, &mut uri).ok()?;
    let uri = std::ffi::CStr::from_bytes_until_nul(&uri)
        .ok()?
        .to_str()
        .ok()?;
    Origin::parse(uri).filter(Origin::is_in_memory)?.read(None)
}

impl Engine {
    pub(crate) fn is_behind_code(&self) -> bool {
        self.arrivals.is_behind
    }

    /// Gets ready for a change that may add code, or if it is no `load` remove some.
    pub(crate) fn before_change(&mut self, is_load: bool) {
        let Arrivals {
            record,
            end,
            images,
            ..
        } = &mut self.arrivals;
        if !is_load {
            *end = None;
        } else if let (Some(record), None) = (*record, *end) {
            let mut earlier = std::mem::take(images);
            *end = walk(record + FIRST, |_, bias| {
                images.extend(earlier.remove_entry(&bias))
            });
        }
    }

    pub(crate) fn after_change(&mut self, is_load: bool) -> Result<()> {
        let Arrivals {
            record,
            end,
            images,
            is_behind,
        } = &mut self.arrivals;
        *end = end.and_then(|end| {
            walk(end, |entry, bias| match image(entry) {
                Some(bytes) => drop(images.insert(bias, bytes.into())),
                None => drop(images.remove(&bias)),
            })
        });
        *is_behind = true;
        let has_kept_up = record.is_some() && (end.is_some() || !is_load);
        match has_kept_up && self.patches.is_empty() && !self.pending.has_watches() {
            true => Ok(()),
            false => self.catch_up_with_code(),
        }
    }

    /// Tells dbgapi what has been put off.
    pub(crate) fn catch_up_with_code(&mut self) -> Result<()> {
        match std::mem::take(&mut self.arrivals.is_behind) {
            true => self.batch(Self::follow_code),
            false => Ok(()),
        }
    }
}
