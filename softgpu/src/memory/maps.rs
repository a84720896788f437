//! `/proc/self/maps`, as it would read with the real driver.
//!
//! The runtime dumps the mappings of render nodes after a fault. Here they are all of one memory
//! file, as are the doorbells and the GPUs' own mappings, which a real process lacks.

use kfd_sys as kfd;

use super::AddressSpace;
use crate::config::Config;

impl AddressSpace {
    /// `maps` with the devices' names in the place of the memory file's, whose inode is `inode`.
    pub(crate) fn name_mappings(&self, maps: &str, inode: u64) -> String {
        const OF_KFD: u32 =
            kfd::KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL | kfd::KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP;
        let buffers = self.allocations.values().map(|it| &*it.buffer);
        let backed = buffers.filter_map(|buffer| Some((buffer.pages.as_ref()?, buffer)));
        let backed = std::collections::BTreeMap::from_iter(backed.map(|it| (it.0.offset, it)));
        let rename = |line: &str| {
            let [range, _, offset, _, number] =
                *Vec::from_iter(line.split_whitespace()).first_chunk()?;
            let head = line.split_once("/memfd:softgpu")?.0;
            (number.parse() == Ok(inode)).then_some(())?;
            let start = u64::from_str_radix(range.split_once('-')?.0, 16).ok()?;
            let offset = u64::from_str_radix(offset, 16).ok()?;
            let (pages, buffer) = backed.range(..=offset).next_back()?.1;
            let inside = offset - pages.offset;
            (inside < buffer.len && start != pages.host as u64 + inside).then_some(())?;
            Some(match buffer.flags & OF_KFD {
                0 => format!(
                    "{head}/dev/dri/renderD{}\n",
                    Config::render_minor(buffer.owner)
                ),
                _ => format!("{head}/dev/kfd\n"),
            })
        };
        let lines = maps.split_inclusive('\n');
        lines
            .map(|line| rename(line).unwrap_or_else(|| line.to_owned()))
            .collect()
    }
}
