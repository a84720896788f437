//! The value of `--gpu`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const ARCHITECTURES: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];
const GWS_POLICIES: [&str; 2] = ["replay", "keep"];
const CACHE_POLICIES: [&str; 2] = ["coherent", "stale"];
const CLOCK_RATES: [&str; 2] = ["known", "unknown"];
const MAX_GPUS: usize = 16;
const MAX_CUS: usize = 304;

/// Which GPU was asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GpuSpec {
    Auto,
    Hardware,
    Software(SoftGpu),
}

/// A software GPU's settings; `None` leaves one to the software GPU.
///
/// It displays as `ARCH[+ARCH]...[,KEY=VALUE]...`, the form that the preloaded library reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SoftGpu {
    /// One architecture, or several joined by `+`, which the GPUs take in turn.
    pub arch: String,
    pub count: Option<usize>,
    pub cus: Option<usize>,
    pub seed: Option<u64>,
    pub gws: Option<String>,
    pub icache: Option<String>,
    pub clock: Option<String>,
}

impl Default for SoftGpu {
    fn default() -> Self {
        Self {
            arch: ARCHITECTURES[0].to_owned(),
            count: None,
            cus: None,
            seed: None,
            gws: None,
            icache: None,
            clock: None,
        }
    }
}

impl SoftGpu {
    /// The architectures of the GPUs.
    pub fn architectures(&self) -> impl Iterator<Item = &str> {
        self.arch.split('+')
    }

    /// These settings with enough GPUs for a job, unless they fix the count.
    pub fn with_room_for(&self, gpus: usize) -> Self {
        let gpus = gpus.max(self.architectures().count());
        let count = self.count.or((gpus > 1).then_some(gpus.min(MAX_GPUS)));
        Self {
            count,
            ..self.clone()
        }
    }

    fn set(&mut self, setting: &str) -> Result<(), String> {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let repeated = match key {
            "count" => self
                .count
                .replace(number(key, value, 1..=MAX_GPUS)?)
                .is_some(),
            "cus" => self.cus.replace(number(key, value, 1..=MAX_CUS)?).is_some(),
            "seed" => self
                .seed
                .replace(number(key, value, 0..=u64::MAX)?)
                .is_some(),
            "gws" => self
                .gws
                .replace(one_of("gws", value, &GWS_POLICIES)?)
                .is_some(),
            "icache" => self
                .icache
                .replace(one_of(key, value, &CACHE_POLICIES)?)
                .is_some(),
            "clock" => self
                .clock
                .replace(one_of(key, value, &CLOCK_RATES)?)
                .is_some(),
            _ => {
                return Err(format!(
                    "`{key}` is not one of count, cus, seed, gws, icache, clock"
                ));
            }
        };
        if repeated {
            return Err(format!("{key} is given twice"));
        }
        Ok(())
    }
}

fn number<T>(key: &str, value: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + fmt::Display,
{
    let (low, high) = (range.start(), range.end());
    let number = value.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("{key} takes a number from {low} to {high}, not `{value}`"))
}

fn one_of(what: &str, value: &str, known: &[&str]) -> Result<String, String> {
    if known.contains(&value) {
        Ok(value.to_owned())
    } else {
        Err(format!(
            "{what} is one of {}, not `{value}`",
            known.join(", ")
        ))
    }
}

fn parse(text: &str) -> Result<GpuSpec, String> {
    let mut parts = text.split(',');
    let head = parts.next().unwrap_or_default();
    let mut gpu = SoftGpu::default();
    match (text, head.split_once(':')) {
        ("auto", _) => return Ok(GpuSpec::Auto),
        ("hw", _) => return Ok(GpuSpec::Hardware),
        (_, Some(("soft", arch))) => arch.clone_into(&mut gpu.arch),
        _ if head == "soft" => {}
        _ => {
            let forms = "auto, hw or soft[:ARCH][,count=N][,cus=N][,seed=N][,gws=replay|keep]";
            return Err(format!("expected {forms}"));
        }
    }
    for arch in gpu.architectures() {
        one_of("the architecture", arch, &ARCHITECTURES)?;
    }
    parts.try_for_each(|setting| gpu.set(setting))?;
    Ok(GpuSpec::Software(gpu))
}

impl FromStr for GpuSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text).map_err(|reason| Error::input(format!("bad GPU `{text}`: {reason}")))
    }
}

impl fmt::Display for SoftGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.arch)?;
        let settings = [
            ("count", self.count.map(|count| count.to_string())),
            ("cus", self.cus.map(|cus| cus.to_string())),
            ("seed", self.seed.map(|seed| seed.to_string())),
            ("gws", self.gws.clone()),
            ("icache", self.icache.clone()),
            ("clock", self.clock.clone()),
        ];
        for (key, value) in settings {
            if let Some(value) = value {
                write!(f, ",{key}={value}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn soft(text: &str) -> SoftGpu {
        match text.parse() {
            Ok(GpuSpec::Software(gpu)) => gpu,
            other => panic!("{text}: {other:?}"),
        }
    }

    #[test]
    fn settings_come_in_any_order() {
        assert_eq!(soft("soft").to_string(), "gfx90a");
        assert_eq!(soft("soft,gws=keep").to_string(), "gfx90a,gws=keep");
        assert_eq!(
            soft("soft:gfx942,seed=18446744073709551615,cus=8,count=2").to_string(),
            "gfx942,count=2,cus=8,seed=18446744073709551615"
        );
    }

    #[test]
    fn only_an_open_count_grows() {
        assert_eq!(soft("soft").with_room_for(3).count, Some(3));
        assert_eq!(soft("soft:gfx90a+gfx942").with_room_for(1).count, Some(2));
        assert_eq!(soft("soft,count=2").with_room_for(3).count, Some(2));
    }

    #[test]
    fn a_bad_value_is_named() {
        for (text, reason) in [
            ("", "expected auto, hw or soft"),
            ("software", "expected auto, hw or soft"),
            ("hw,count=2", "expected auto, hw or soft"),
            ("soft:gfx803", "gfx90a, gfx942, gfx1100, not `gfx803`"),
            ("soft:gfx90a+gfx803", "not `gfx803`"),
            ("soft,icache=none", "coherent, stale, not `none`"),
            ("soft,count=0", "from 1 to 16, not `0`"),
            ("soft,seed=-1", "not `-1`"),
            ("soft,seed=1,seed=2", "seed is given twice"),
            ("soft,gws=drop", "replay, keep, not `drop`"),
            ("soft,cores=4", "`cores` is not one of"),
        ] {
            let message = text.parse::<GpuSpec>().unwrap_err().to_string();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }
}
