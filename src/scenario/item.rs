//! A work-item's place in a job, and the arithmetic that the kernels do with it.

/// A job's size, in flat counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub(super) gpus: u32,
    /// Workgroups on each GPU.
    pub(super) groups: u32,
    /// Work-items in a workgroup.
    pub(super) size: u32,
    pub(super) lanes: u32,
}

impl Shape {
    /// Work-items on all the GPUs.
    pub(super) fn items(self) -> u32 {
        self.gpus * self.groups * self.size
    }

    /// The work-item at `slot`, counting through all the GPUs.
    pub(super) fn item(self, slot: u32) -> Item {
        let place = slot / self.size;
        Item {
            shape: self,
            rank: place / self.groups,
            group: place % self.groups,
            local: slot % self.size,
        }
    }
}

/// One work-item.
#[derive(Debug, Clone, Copy)]
pub(super) struct Item {
    pub(super) shape: Shape,
    /// Its GPU's place in the job.
    pub(super) rank: u32,
    pub(super) group: u32,
    pub(super) local: u32,
}

impl Item {
    /// Its number in its own grid.
    pub(super) fn tid(self) -> u32 {
        self.group * self.shape.size + self.local
    }

    /// Its number in the job.
    pub(super) fn slot(self) -> u32 {
        self.rank * self.shape.groups * self.shape.size + self.tid()
    }

    /// What it writes, or is given to read.
    pub(super) fn value(self) -> u32 {
        self.slot().wrapping_mul(3).wrapping_add(7)
    }

    /// What it keeps in the pinned register.
    pub(super) fn pinned(self) -> u32 {
        self.slot().wrapping_add(1_000_000)
    }

    /// Its counterpart in the next workgroup of its own grid.
    pub(super) fn neighbour(self) -> Self {
        Self {
            group: (self.group + 1) % self.shape.groups,
            ..self
        }
    }

    /// Its counterpart in the job's next workgroup, which may be on another GPU.
    pub(super) fn successor(self) -> Self {
        self.shape
            .item((self.slot() + self.shape.size) % self.shape.items())
    }

    pub(super) fn in_last_workgroup(self) -> bool {
        self.slot() + self.shape.size >= self.shape.items()
    }

    /// The work-item as far from its workgroup's end as this is from the start.
    pub(super) fn mirror(self) -> Self {
        Self {
            local: self.shape.size - 1 - self.local,
            ..self
        }
    }

    /// The sum of [`value`](Self::value) over `count` work-items from this one on.
    #[allow(clippy::cast_possible_truncation)] // The kernels' sums wrap too.
    pub(super) fn sum(self, count: u32) -> u32 {
        let (first, count) = (u128::from(self.value()), u128::from(count));
        (count * first + 3 * (count * count - count) / 2) as u32
    }
}
