//! The architectures that can be asked for, and the sizes in which each comes.

/// Declares each architecture together with its row, so that none can lack one.
macro_rules! architectures {
    ($($(#[$doc:meta])* $variant:ident => $sizes:expr,)*) => {
        /// A kind of software GPU.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Architecture {
            $($(#[$doc])* $variant,)*
        }

        impl Architecture {
            /// Every architecture. The first is the default.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) const fn row(self) -> Row {
                match self {
                    $(Self::$variant => $sizes,)*
                }
            }
        }
    };
}

pub(crate) struct Row {
    name: &'static str,
    pub(crate) max_cus: u32,
    /// The most XCCs of one device, which is also the most partitions.
    pub(crate) max_xccs: u32,
    /// A saved wave names one of a few shader engines, and each has scratch slots for 16 CUs.
    max_cus_per_xcc: u32,
    /// Whether compute units come two to a workgroup processor.
    pairs_cus: bool,
}

architectures! {
    /// MI200.
    Gfx90a => Row {
        name: "gfx90a",
        // COMPUTE_TMPRING_SIZE counts scratch waves in 12 bits.
        max_cus: 120,
        max_xccs: 1,
        max_cus_per_xcc: 120,
        pairs_cus: false,
    },
    /// MI300.
    Gfx942 => Row {
        name: "gfx942",
        max_cus: 304,
        max_xccs: 8,
        max_cus_per_xcc: 64,
        pairs_cus: false,
    },
    /// MI350.
    Gfx950 => Row {
        name: "gfx950",
        max_cus: 256,
        max_xccs: 8,
        max_cus_per_xcc: 64,
        pairs_cus: false,
    },
    /// Radeon RX 6900.
    Gfx1030 => Row {
        name: "gfx1030",
        max_cus: 80,
        max_xccs: 1,
        max_cus_per_xcc: 80,
        pairs_cus: true,
    },
    /// Radeon RX 7900.
    Gfx1100 => Row {
        name: "gfx1100",
        max_cus: 96,
        max_xccs: 1,
        max_cus_per_xcc: 96,
        pairs_cus: true,
    },
    /// Radeon RX 7800.
    Gfx1101 => Row {
        name: "gfx1101",
        max_cus: 60,
        max_xccs: 1,
        max_cus_per_xcc: 60,
        pairs_cus: true,
    },
    /// Strix Halo, as a GPU with memory of its own.
    Gfx1151 => Row {
        name: "gfx1151",
        max_cus: 40,
        max_xccs: 1,
        max_cus_per_xcc: 40,
        pairs_cus: true,
    },
    /// Radeon RX 9070.
    Gfx1201 => Row {
        name: "gfx1201",
        max_cus: 64,
        max_xccs: 1,
        max_cus_per_xcc: 64,
        pairs_cus: true,
    },
}

impl Architecture {
    /// LLVM's processor name.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// The XCCs of a GPU that has `cus` compute units and is one of a device's `partitions`: the most
    /// that get an equal share of four or more.
    pub fn xccs(self, cus: u32, partitions: u32) -> u32 {
        let most = self.row().max_xccs / partitions;
        let splits = |&xccs: &u32| xccs <= most && cus.is_multiple_of(xccs) && cus / xccs >= 4;
        [8, 4, 2].into_iter().find(splits).unwrap_or(1)
    }

    /// Says why no such GPU can be built, if it cannot.
    pub(crate) fn check(self, cus: u32, partitions: u32) -> Result<(), String> {
        let (row, name) = (self.row(), self.name());
        if cus / self.xccs(cus, partitions) > row.max_cus_per_xcc {
            return Err(format!(
                "`cus={cus}` does not split into 2, 4 or 8 equal XCCs of at most {}",
                row.max_cus_per_xcc
            ));
        }
        if row.pairs_cus && !cus.is_multiple_of(2) {
            return Err(format!("`cus={cus}` must be even on {name}"));
        }
        Ok(())
    }
}
