//! The choice of GPUs: `ARCH[+ARCH]...[,KEY=VALUE]...`.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::chip::{Chip, Shape};
use crate::clock::Clock;

const MAX_GPUS: u32 = 16;

/// What becomes of a wave's arrival at a GWS barrier when the wave is saved. AMD has not published
/// which of these hardware does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GwsPolicy {
    /// The arrival is withdrawn, and the wave arrives again when it next runs.
    Replay,
    /// The arrival stays counted, even if the wave is then halted.
    Keep,
}

/// The GPUs to model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The GPUs take these in turn.
    kinds: Vec<(&'static Chip, Shape)>,
    pub(crate) count: u32,
    pub(crate) seed: Option<u64>,
    pub(crate) gws: GwsPolicy,
    /// Whether waves run the code that they ran before, patched or not, until a cache flush.
    pub(crate) stale_code: bool,
    /// Whether libdrm knows the rate of the constant clock. On some boards it does not.
    knows_clock_rate: bool,
}

impl Config {
    /// The kind of GPU number `index`.
    pub fn chip(&self, index: u32) -> &'static Chip {
        self.kinds[index as usize % self.kinds.len()].0
    }

    pub(crate) fn shape(&self, index: u32) -> Shape {
        self.kinds[index as usize % self.kinds.len()].1
    }

    /// The architectures, as they were given.
    pub(crate) fn architectures(&self) -> String {
        let names: Vec<_> = self.kinds.iter().map(|(chip, _)| chip.name).collect();
        names.join("+")
    }

    /// Whether the GPUs are linked to each other. XGMI joins only GPUs of one kind.
    pub(crate) fn is_hive(&self) -> bool {
        self.count > 1 && self.kinds.iter().all(|kind| *kind == self.kinds[0])
    }

    pub(crate) fn clock(&self, index: u32) -> Clock {
        Clock::new(self.chip(index).clock_khz, index)
    }

    /// What libdrm gives as the rate of a GPU's constant clock, in kHz.
    pub fn reported_clock_khz(&self, index: u32) -> u32 {
        u32::from(self.knows_clock_rate) * self.chip(index).clock_khz
    }

    /// The driver's id for GPU number `index`.
    pub fn gpu_id(index: u32) -> u32 {
        0x5000 + index
    }

    /// The number of the GPU that the driver calls `id`.
    pub(crate) fn index_of_id(&self, id: u32) -> Option<u32> {
        (0..self.count).find(|&index| Self::gpu_id(index) == id)
    }

    /// The number of the GPU behind `/dev/dri/renderD<minor>`.
    pub fn index_of_render_node(&self, minor: u32) -> Option<u32> {
        (0..self.count).find(|&index| Self::render_minor(index) == minor)
    }

    pub(crate) fn render_minor(index: u32) -> u32 {
        128 + index
    }

    /// The PCI bus, device and function of GPU number `index`.
    pub(crate) fn location(index: u32) -> u32 {
        (index + 1) << 8
    }
}

impl FromStr for Config {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',');
        let names = parts.next().unwrap_or_default().split('+');
        let chips = names.map(chip_named).collect::<Result<Vec<_>, _>>()?;
        let least = u32::try_from(chips.len()).unwrap_or(u32::MAX);
        if least > MAX_GPUS {
            return Err(format!("there can be at most {MAX_GPUS} GPUs"));
        }
        let max_cus = chips.iter().map(|chip| chip.max_cus).min().unwrap_or(0);

        let mut cus = 16;
        let mut config = Self {
            kinds: Vec::new(),
            count: least,
            seed: None,
            gws: GwsPolicy::Replay,
            stale_code: false,
            knows_clock_rate: true,
        };
        for part in parts {
            match part.split_once('=') {
                Some(("count", value)) => config.count = number(part, value, least..=MAX_GPUS)?,
                Some(("cus", value)) => cus = number(part, value, 1..=max_cus)?,
                Some(("seed", value)) => config.seed = Some(number(part, value, 0..=u64::MAX)?),
                Some(("gws", "replay")) => config.gws = GwsPolicy::Replay,
                Some(("gws", "keep")) => config.gws = GwsPolicy::Keep,
                Some(("icache", "coherent")) => config.stale_code = false,
                Some(("icache", "stale")) => config.stale_code = true,
                Some(("clock", "known")) => config.knows_clock_rate = true,
                Some(("clock", "unknown")) => config.knows_clock_rate = false,
                _ => {
                    return Err(format!(
                        "unknown option `{part}`; use count=N, cus=N, seed=N, gws=replay|keep, \
                         icache=coherent|stale or clock=known|unknown"
                    ));
                }
            }
        }
        for chip in chips {
            config.kinds.push((chip, chip.shape(cus)?));
        }
        Ok(config)
    }
}

fn chip_named(name: &str) -> Result<&'static Chip, String> {
    let chip = Chip::ALL.iter().find(|chip| chip.name == name);
    chip.ok_or_else(|| {
        let known: Vec<_> = Chip::ALL.iter().map(|chip| chip.name).collect();
        format!("unknown architecture `{name}`; use {}", known.join(", "))
    })
}

fn number<T>(option: &str, value: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + std::fmt::Display,
{
    let parsed = value.parse().ok().filter(|number| range.contains(number));
    parsed.ok_or_else(|| {
        let (low, high) = range.into_inner();
        format!("`{option}` needs a whole number from {low} to {high}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_override_the_defaults() {
        let plain: Config = "gfx90a".parse().unwrap();
        assert_eq!((plain.count, plain.shape(0).cus), (1, 16));
        assert_eq!((plain.seed, plain.gws), (None, GwsPolicy::Replay));
        assert_eq!(
            (plain.stale_code, plain.reported_clock_khz(0)),
            (false, 25_000)
        );

        let text = "gfx942,gws=keep,seed=7,cus=304,count=2,icache=stale,clock=unknown";
        let full: Config = text.parse().unwrap();
        assert_eq!(
            (full.count, full.shape(1).cus, full.shape(1).xccs),
            (2, 304, 8)
        );
        assert_eq!((full.seed, full.gws), (Some(7), GwsPolicy::Keep));
        assert_eq!((full.stale_code, full.reported_clock_khz(0)), (true, 0));
    }

    #[test]
    fn gpus_take_the_architectures_in_turn() {
        assert_eq!("gfx90a+gfx942".parse::<Config>().unwrap().count, 2);
        let three: Config = "gfx90a+gfx942,count=3".parse().unwrap();
        let names = [0, 1, 2].map(|index| three.chip(index).name);
        assert_eq!(names, ["gfx90a", "gfx942", "gfx90a"]);
        assert!(!three.is_hive());
    }

    #[test]
    fn errors_name_the_cause() {
        for (text, cause) in [
            ("", "gfx90a, gfx942, gfx1100"),
            ("gfx90a+", "unknown architecture ``"),
            ("gfx90a,cus=0", "`cus=0` needs a whole number from 1 to 120"),
            ("gfx942+gfx90a,cus=304", "from 1 to 120"),
            ("gfx942+gfx90a,count=1", "from 2 to 16"),
            (&["gfx90a"; 17].join("+"), "at most 16"),
            ("gfx90a,count=x", "`count=x`"),
            ("gfx90a,gws=drop", "`gws=drop`"),
            ("gfx90a,", "unknown option"),
            ("gfx942,cus=301", "XCC"),
            ("gfx1100,cus=3", "even"),
        ] {
            let error = text.parse::<Config>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
