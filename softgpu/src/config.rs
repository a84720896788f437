//! The choice of GPU: `ARCH[,count=N][,cus=N][,seed=N][,gws=replay|keep]`.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::chip::{Chip, Shape};

/// What becomes of a wave's arrival at a GWS barrier when the wave is saved. AMD has not published
/// which of these hardware does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GwsPolicy {
    /// The arrival is withdrawn, and the wave arrives again when it next runs.
    Replay,
    /// The arrival stays counted, even if the wave is then halted.
    Keep,
}

/// The GPUs to model. All are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    pub(crate) chip: &'static Chip,
    pub(crate) count: u32,
    pub(crate) shape: Shape,
    pub(crate) seed: Option<u64>,
    pub(crate) gws: GwsPolicy,
}

impl Config {
    /// The kind of GPU.
    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    /// The driver's id for GPU number `index`.
    pub fn gpu_id(index: u32) -> u32 {
        0x5000 + index
    }

    /// Whether `/dev/dri/renderD<minor>` belongs to one of the GPUs.
    pub fn has_render_node(&self, minor: u32) -> bool {
        (0..self.count).any(|index| Self::render_minor(index) == minor)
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
        let name = parts.next().unwrap_or_default();
        let chip = Chip::ALL
            .iter()
            .find(|chip| chip.name == name)
            .ok_or_else(|| {
                let known: Vec<_> = Chip::ALL.iter().map(|chip| chip.name).collect();
                format!("unknown architecture `{name}`; use {}", known.join(", "))
            })?;

        let (mut count, mut cus, mut seed, mut gws) = (1, 16, None, GwsPolicy::Replay);
        for part in parts {
            match part.split_once('=') {
                Some(("count", value)) => count = number(part, value, 1..=16)?,
                Some(("cus", value)) => cus = number(part, value, 1..=chip.max_cus)?,
                Some(("seed", value)) => seed = Some(number(part, value, 0..=u64::MAX)?),
                Some(("gws", "replay")) => gws = GwsPolicy::Replay,
                Some(("gws", "keep")) => gws = GwsPolicy::Keep,
                _ => {
                    return Err(format!(
                        "unknown option `{part}`; use count=N, cus=N, seed=N, gws=replay or gws=keep"
                    ));
                }
            }
        }
        Ok(Self {
            chip,
            count,
            shape: chip.shape(cus)?,
            seed,
            gws,
        })
    }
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
        assert_eq!((plain.count, plain.shape.cus), (1, 16));
        assert_eq!((plain.seed, plain.gws), (None, GwsPolicy::Replay));

        let full: Config = "gfx942,gws=keep,seed=7,cus=304,count=2".parse().unwrap();
        assert_eq!((full.count, full.shape.cus, full.shape.xccs), (2, 304, 8));
        assert_eq!((full.seed, full.gws), (Some(7), GwsPolicy::Keep));
    }

    #[test]
    fn errors_name_the_cause() {
        for (text, cause) in [
            ("", "gfx90a, gfx942, gfx1100"),
            ("gfx90a,cus=0", "`cus=0` needs a whole number from 1 to 120"),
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
