//! Reading and writing a [`SoftGpu`].

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Architecture, ClockRate, GwsPolicy, InstructionCache, MAX_GPUS, SoftGpu};

const KEYS: [&str; 8] = [
    "count",
    "cus",
    "seed",
    "gws",
    "icache",
    "clock",
    "partitions",
    "preload",
];

/// The words of a setting, and what each means.
type Words<T> = [(&'static str, T)];

const GWS: &Words<GwsPolicy> = &[("replay", GwsPolicy::Replay), ("keep", GwsPolicy::Keep)];
const ICACHE: &Words<InstructionCache> = &[
    ("coherent", InstructionCache::Coherent),
    ("stale", InstructionCache::Stale),
];
const CLOCK: &Words<ClockRate> = &[("known", ClockRate::Known), ("unknown", ClockRate::Unknown)];
const SWITCH: &Words<bool> = &[("on", true), ("off", false)];
const PARTITIONS: &Words<u32> = &[("1", 1), ("2", 2), ("4", 4), ("8", 8)];

/// The text of each value, in the order of [`KEYS`].
fn settings<'a>(
    parts: impl Iterator<Item = &'a str>,
) -> Result<[Option<&'a str>; KEYS.len()], String> {
    let mut values = [None; KEYS.len()];
    for part in parts {
        let (key, value) = part.split_once('=').unwrap_or((part, ""));
        let Some(place) = KEYS.iter().position(|known| *known == key) else {
            return Err(format!("`{key}` is not one of {}", KEYS.join(", ")));
        };
        if values[place].replace(value).is_some() {
            return Err(format!("{key} is given twice"));
        }
    }
    Ok(values)
}

fn number<T>(key: &str, value: Option<&str>, range: RangeInclusive<T>) -> Result<Option<T>, String>
where
    T: FromStr + PartialOrd + fmt::Display,
{
    let (low, high) = (range.start(), range.end());
    let parse = |value: &str| {
        let number = value.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("{key} takes a number from {low} to {high}, not `{value}`"))
    };
    value.map(parse).transpose()
}

fn one_of<T: Copy>(what: &str, value: &str, words: &Words<T>) -> Result<T, String> {
    let found = words.iter().find(|(word, _)| *word == value);
    found.map(|(_, meaning)| *meaning).ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
        format!("{what} is one of {}, not `{value}`", words.join(", "))
    })
}

fn choice<T: Copy>(key: &str, value: Option<&str>, words: &Words<T>) -> Result<Option<T>, String> {
    value.map(|value| one_of(key, value, words)).transpose()
}

fn word_for<T: PartialEq>(value: Option<T>, words: &Words<T>) -> Option<String> {
    let value = value?;
    let found = words.iter().find(|(_, meaning)| *meaning == value);
    found.map(|(word, _)| (*word).to_owned())
}

impl FromStr for SoftGpu {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Architecture::ALL.iter().map(|&kind| (kind.name(), kind));
        let (known, mut parts) = (known.collect::<Vec<_>>(), text.split(','));
        let names = parts.next().unwrap_or_default().split('+');
        let kinds = names.map(|name| match name {
            "gfx1250" | "gfx1251" => Err(format!(
                "{name} cannot run, because no ROCm that can be installed has a dbgapi or a runtime \
                 for it; `waveprobe sites FILE --arch {name} --rocm 7.2` needs neither"
            )),
            _ => one_of("the architecture", name, &known),
        });
        let kinds = kinds.collect::<Result<Vec<_>, _>>()?;
        if kinds.len() > MAX_GPUS as usize {
            return Err(format!("there can be at most {MAX_GPUS} GPUs"));
        }
        let [count, cus, seed, gws, icache, clock, partitions, preload] = settings(parts)?;
        let mut gpu = Self {
            kinds,
            count: None,
            cus: None,
            partitions: choice("partitions", partitions, PARTITIONS)?,
            seed: number("seed", seed, 0..=u64::MAX)?,
            gws: choice("gws", gws, GWS)?,
            icache: choice("icache", icache, ICACHE)?,
            clock: choice("clock", clock, CLOCK)?,
            preload: choice("preload", preload, SWITCH)?,
        };
        let partitions = gpu.partitions();
        if partitions > 1 && (gpu.kinds.len() > 1 || partitions > gpu.kinds[0].row().max_xccs) {
            return Err(format!("{} cannot be partitioned", gpu.arch()));
        }
        gpu.count = number("count", count, gpu.fewest_gpus()..=MAX_GPUS)?;
        if !gpu.count().is_multiple_of(partitions) {
            return Err(format!(
                "count must be a multiple of the {partitions} partitions"
            ));
        }
        gpu.cus = number("cus", cus, 1..=gpu.most_cus())?;
        for kind in &gpu.kinds {
            kind.check(gpu.cus(), partitions)?;
        }
        Ok(gpu)
    }
}

impl fmt::Display for SoftGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.arch())?;
        let values = [
            self.count.map(|count| count.to_string()),
            self.cus.map(|cus| cus.to_string()),
            self.seed.map(|seed| seed.to_string()),
            word_for(self.gws, GWS),
            word_for(self.icache, ICACHE),
            word_for(self.clock, CLOCK),
            word_for(self.partitions, PARTITIONS),
            word_for(self.preload, SWITCH),
        ];
        for (key, value) in KEYS.into_iter().zip(values) {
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

    #[test]
    fn settings_come_in_any_order() {
        let text = "gfx942,partitions=2,clock=unknown,gws=keep,seed=18446744073709551615,cus=8,\
                    icache=stale,count=4";
        assert_eq!(
            text.parse::<SoftGpu>().unwrap().to_string(),
            "gfx942,count=4,cus=8,seed=18446744073709551615,gws=keep,icache=stale,clock=unknown,\
             partitions=2"
        );
    }

    #[test]
    fn a_bad_value_is_named() {
        for (text, cause) in [
            ("gfx803", "gfx1201, not `gfx803`"),
            ("gfx1250", "gfx1250 cannot run"),
            ("gfx90a+", "not ``"),
            (&["gfx90a"; 17].join("+"), "at most 16"),
            ("gfx90a,", "`` is not one of"),
            ("gfx90a,cores=4", "`cores` is not one of"),
            ("gfx90a,count=0", "from 1 to 16, not `0`"),
            ("gfx942+gfx90a,count=1", "from 2 to 16"),
            ("gfx90a,cus=0", "cus takes a number from 1 to 120"),
            ("gfx942+gfx90a,cus=304", "from 1 to 120"),
            ("gfx942,cus=301", "XCC"),
            ("gfx1100,cus=3", "even"),
            ("gfx90a,seed=-1", "not `-1`"),
            ("gfx90a,seed=1,seed=2", "seed is given twice"),
            ("gfx90a,gws=drop", "replay, keep, not `drop`"),
            ("gfx90a,icache=none", "coherent, stale, not `none`"),
            ("gfx90a,partitions=2", "gfx90a cannot be partitioned"),
            ("gfx942,partitions=3", "1, 2, 4, 8, not `3`"),
            ("gfx942,partitions=4,count=6", "multiple of the 4"),
            ("gfx942,partitions=8,cus=40", "from 1 to 38"),
        ] {
            let error = text.parse::<SoftGpu>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
