//! The choice of software GPUs, `ARCH[+ARCH]...[,KEY=VALUE]...`, as plain data. This crate is internal
//! to waveprobe, and its interface may change in any release.
//!
//! The probe reads `--gpu soft:...` with it, and the software GPU reads what the probe passes on, so
//! neither needs the other's code.

mod architecture;
mod text;

pub use architecture::Architecture;

/// The most GPUs of one machine.
pub const MAX_GPUS: u32 = 16;

const DEFAULT_CUS: u32 = 16;

/// What becomes of a wave's arrival at a GWS barrier when the wave is saved. AMD has not published
/// which of these hardware does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GwsPolicy {
    /// The arrival is withdrawn, and the wave arrives again when it next runs.
    #[default]
    Replay,
    /// The arrival stays counted, even if the wave is then halted.
    Keep,
}

/// When waves see a change to code that has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InstructionCache {
    /// At once.
    #[default]
    Coherent,
    /// After a cache flush.
    Stale,
}

/// Whether libdrm knows the rate of the constant clock. On some boards it does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClockRate {
    /// It does.
    #[default]
    Known,
    /// It gives 0.
    Unknown,
}

/// A machine of software GPUs. `None` is a setting that was not given.
///
/// Parsing accepts only a machine that can be built, and what it displays parses again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SoftGpu {
    /// The GPUs take these in turn. There is at least one.
    kinds: Vec<Architecture>,
    count: Option<u32>,
    cus: Option<u32>,
    partitions: Option<u32>,
    /// What varies the order and time slices of waves.
    pub seed: Option<u64>,
    /// `gws=`.
    pub gws: Option<GwsPolicy>,
    /// `icache=`.
    pub icache: Option<InstructionCache>,
    /// `clock=`.
    pub clock: Option<ClockRate>,
    /// Whether the firmware preloads kernel arguments, as it does unless it is old.
    pub preload: Option<bool>,
}

impl Default for SoftGpu {
    fn default() -> Self {
        Self {
            kinds: vec![Architecture::ALL[0]],
            count: None,
            cus: None,
            partitions: None,
            seed: None,
            gws: None,
            icache: None,
            clock: None,
            preload: None,
        }
    }
}

impl SoftGpu {
    /// The names of the architectures, as they were given.
    pub fn architectures(&self) -> impl Iterator<Item = &'static str> {
        self.kinds.iter().map(|kind| kind.name())
    }

    /// The same, joined by `+`.
    pub fn arch(&self) -> String {
        self.architectures().collect::<Vec<_>>().join("+")
    }

    /// The architecture of GPU number `index`.
    pub fn architecture(&self, index: u32) -> Architecture {
        self.kinds[index as usize % self.kinds.len()]
    }

    /// The number of GPUs.
    pub fn count(&self) -> u32 {
        self.count.unwrap_or_else(|| self.fewest_gpus())
    }

    /// The compute units of each GPU.
    pub fn cus(&self) -> u32 {
        self.cus.unwrap_or(DEFAULT_CUS)
    }

    /// How many GPUs in a row are parts of one device.
    pub fn partitions(&self) -> u32 {
        self.partitions.unwrap_or(1)
    }

    /// This machine, with another seed.
    #[must_use]
    pub fn with_seed(self, seed: Option<u64>) -> Self {
        Self { seed, ..self }
    }

    /// This machine with `gpus` GPUs of `cus` compute units, or as many as it can have. Numbers that
    /// were given stay.
    #[must_use]
    pub fn with_room_for(&self, gpus: usize, cus: Option<usize>) -> Self {
        let at_most = |wanted: usize, most: u32| u32::try_from(wanted).unwrap_or(most).min(most);
        let gpus = at_most(gpus, MAX_GPUS).next_multiple_of(self.partitions());
        let gpus = gpus.max(self.fewest_gpus());
        // Every chip can be built from a multiple of eight.
        let cus = cus.map(|cus| at_most(cus, self.most_cus() / 8 * 8).next_multiple_of(8));
        Self {
            count: self.count.or((gpus > 1).then_some(gpus)),
            cus: self.cus.or(cus.map(|cus| cus.max(DEFAULT_CUS))),
            ..self.clone()
        }
    }

    fn fewest_gpus(&self) -> u32 {
        let kinds = u32::try_from(self.kinds.len()).unwrap_or(u32::MAX);
        kinds.max(self.partitions())
    }

    fn most_cus(&self) -> u32 {
        let limits = self.kinds.iter().map(|kind| kind.row().max_cus);
        limits.min().unwrap_or(0) / self.partitions()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_open_numbers_grow_and_the_result_can_be_built() {
        for (text, gpus, cus, grown) in [
            ("gfx90a", 1, None, "gfx90a"),
            ("gfx90a", 3, Some(1), "gfx90a,count=3,cus=16"),
            ("gfx90a,count=2,cus=4", 3, Some(99), "gfx90a,count=2,cus=4"),
            (
                "gfx90a+gfx942",
                1,
                Some(999),
                "gfx90a+gfx942,count=2,cus=120",
            ),
            ("gfx942", usize::MAX, Some(297), "gfx942,count=16,cus=304"),
            ("gfx1100", 1, Some(usize::MAX), "gfx1100,cus=96"),
            (
                "gfx942,partitions=4",
                5,
                Some(999),
                "gfx942,count=8,cus=72,partitions=4",
            ),
        ] {
            let machine = text.parse::<SoftGpu>().unwrap().with_room_for(gpus, cus);
            assert_eq!(machine.to_string(), grown);
            assert_eq!(grown.parse(), Ok(machine));
        }
    }

    #[test]
    fn partitions_share_out_a_devices_xccs() {
        let xccs = |partitions| Architecture::Gfx942.xccs(32, partitions);
        assert_eq!([1, 2, 4, 8].map(xccs), [8, 4, 2, 1]);
    }
}
