//! Shared virtual memory: ranges of the program's own memory, which GPUs reach at the host's addresses.
//!
//! Page faults are never retried, so a GPU reaches only what it has been given. The pages stay on the
//! host, and their preferred and prefetch locations are only recorded.

use std::ops::Range;

use kfd_sys as kfd;

use super::host::host_maps;
use super::view::{Backing, Entry};
use super::{AddressSpace, has_buffer, to_usize};
use crate::config::Config;
use crate::errno::Errno;

const NOWHERE: u32 = kfd::KFD_IOCTL_SVM_LOCATION_UNDEFINED;
const HOST: u32 = kfd::KFD_IOCTL_SVM_LOCATION_SYSMEM;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Attributes {
    /// A GPU's id, [`HOST`] or [`NOWHERE`].
    preferred: u32,
    prefetched: u32,
    /// A bit for each GPU. None is in both.
    access: u32,
    access_in_place: u32,
    flags: u32,
    granularity: u32,
}

impl Attributes {
    const DEFAULT: Self = Self {
        preferred: NOWHERE,
        prefetched: NOWHERE,
        access: 0,
        access_in_place: 0,
        flags: kfd::KFD_IOCTL_SVM_FLAG_HOST_ACCESS | kfd::KFD_IOCTL_SVM_FLAG_COHERENT,
        granularity: 9,
    };

    /// These attributes after the `changes`.
    fn with(
        mut self,
        changes: &[kfd::kfd_ioctl_svm_attribute],
        config: &Config,
    ) -> Result<Self, Errno> {
        for &kfd::kfd_ioctl_svm_attribute { type_, value } in changes {
            let gpu = gpu_bit(config, value);
            let is_location = value == HOST || gpu.is_ok();
            match type_ {
                kfd::KFD_IOCTL_SVM_ATTR_PREFERRED_LOC if is_location || value == NOWHERE => {
                    self.preferred = value;
                }
                kfd::KFD_IOCTL_SVM_ATTR_PREFETCH_LOC if is_location => self.prefetched = value,
                kfd::KFD_IOCTL_SVM_ATTR_ACCESS => {
                    self.access |= gpu?;
                    self.access_in_place &= !gpu?;
                }
                kfd::KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE => {
                    self.access &= !gpu?;
                    self.access_in_place |= gpu?;
                }
                kfd::KFD_IOCTL_SVM_ATTR_NO_ACCESS => {
                    self.access &= !gpu?;
                    self.access_in_place &= !gpu?;
                }
                kfd::KFD_IOCTL_SVM_ATTR_SET_FLAGS => self.flags |= value,
                kfd::KFD_IOCTL_SVM_ATTR_CLR_FLAGS => self.flags &= !value,
                kfd::KFD_IOCTL_SVM_ATTR_GRANULARITY => self.granularity = value.min(63),
                _ => return Err(Errno(libc::EINVAL)),
            }
        }
        Ok(self)
    }

    /// What holds for every page of two ranges.
    fn common(self, other: Self) -> Self {
        let same = |a, b| if a == b { a } else { NOWHERE };
        Self {
            preferred: same(self.preferred, other.preferred),
            prefetched: same(self.prefetched, other.prefetched),
            access: self.access & other.access,
            access_in_place: self.access_in_place & other.access_in_place,
            flags: self.flags & other.flags,
            granularity: self.granularity.min(other.granularity),
        }
    }
}

fn gpu_bit(config: &Config, id: u32) -> Result<u32, Errno> {
    Ok(1 << config.index_of_id(id).ok_or(Errno(libc::EINVAL))?)
}

impl AddressSpace {
    /// Changes the attributes of `range`, and maps it on the GPUs that then have access. As in Linux,
    /// one that loses access keeps its mapping.
    pub(crate) fn share(
        &mut self,
        range: Range<u64>,
        changes: &[kfd::kfd_ioctl_svm_attribute],
        config: &Config,
    ) -> Result<(), Errno> {
        let fresh = Attributes::DEFAULT.with(changes, config)?;
        self.check_shareable(&range)?;
        let mut pieces: Vec<_> = self.shared.gaps(&range).map(|gap| (gap, fresh)).collect();
        for (piece, old) in self.shared_within(&range) {
            pieces.push((piece, old.with(changes, config)?));
        }
        for (piece, attributes) in pieces {
            let entry = Entry {
                shift: 0,
                writable: attributes.flags & kfd::KFD_IOCTL_SVM_FLAG_GPU_RO == 0,
                backing: Backing::Shared,
            };
            for (gpu, table) in self.tables.iter_mut().enumerate() {
                if (attributes.access | attributes.access_in_place) >> gpu & 1 == 1 {
                    table.insert(piece.clone(), entry);
                }
            }
            self.shared.insert(piece, attributes);
        }
        self.epoch += 1;
        Ok(())
    }

    /// Answers each query with what holds for all the shared pages of `range`.
    pub(crate) fn describe_shared(
        &self,
        range: Range<u64>,
        queries: &mut [kfd::kfd_ioctl_svm_attribute],
        config: &Config,
    ) -> Result<(), Errno> {
        self.check_shareable(&range)?;
        let each = || self.shared_within(&range).map(|(_, attributes)| attributes);
        let all = each().reduce(Attributes::common);
        let all = all.unwrap_or(Attributes::DEFAULT);
        for kfd::kfd_ioctl_svm_attribute { type_, value } in queries {
            match *type_ {
                kfd::KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => *value = all.preferred,
                kfd::KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => *value = all.prefetched,
                kfd::KFD_IOCTL_SVM_ATTR_ACCESS => {
                    let gpu = gpu_bit(config, *value)?;
                    if all.access_in_place & gpu != 0 {
                        *type_ = kfd::KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE;
                    } else if all.access & gpu == 0 {
                        *type_ = kfd::KFD_IOCTL_SVM_ATTR_NO_ACCESS;
                    }
                }
                kfd::KFD_IOCTL_SVM_ATTR_SET_FLAGS => *value = all.flags,
                kfd::KFD_IOCTL_SVM_ATTR_CLR_FLAGS => {
                    *value = !each().fold(all.flags, |any, one| any | one.flags);
                }
                kfd::KFD_IOCTL_SVM_ATTR_GRANULARITY => *value = all.granularity,
                _ => return Err(Errno(libc::EINVAL)),
            }
        }
        Ok(())
    }

    /// Forgets what was shared in `range`, which the host has unmapped.
    pub(crate) fn unshare(&mut self, range: Range<u64>) {
        let pieces: Vec<_> = self.shared_within(&range).collect();
        for (piece, _) in pieces {
            for table in &mut self.tables {
                table.remove(piece.clone());
            }
            self.shared.remove(piece);
            self.epoch += 1;
        }
    }

    fn shared_within(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Attributes)> {
        let Range { start, end } = *range;
        let pieces = self.shared.overlapping(start..end);
        pieces.map(move |(piece, it)| (piece.start.max(start)..piece.end.min(end), *it))
    }

    fn check_shareable(&self, range: &Range<u64>) -> Result<(), Errno> {
        if !host_maps(to_usize(range.start), range.end - range.start) {
            return Err(Errno(libc::EFAULT));
        }
        if self.tables.iter().any(|table| has_buffer(table, range)) {
            return Err(Errno(libc::EADDRINUSE));
        }
        Ok(())
    }
}
