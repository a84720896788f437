//! Pairs the stops of two results, in bounded memory.
//!
//! A wave's nth stop at a location is paired with its nth stop there in the other result. Waves
//! overtake each other, so the two may lie any distance apart. Each stop is therefore reduced to a
//! few hashes, which are sorted on disk and merged. Only the stops that get listed are read again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use indexmap::IndexMap;
use serde::Deserialize;

use super::compare::{ABSENT, Difference, MOST_LISTED, Section, wave_name};
use crate::model::hex::Hex;
use crate::model::stop::{Lanes, Reason};
use crate::model::stops::Stops;
use crate::model::value::Value;
use crate::output;
use crate::report::lanes;

/// How many records are sorted in memory, and how many of each such run are read at once.
const RUN: usize = if cfg!(test) { 8 } else { 1 << 16 };
const PIECE: usize = if cfg!(test) { 3 } else { 128 };

/// The hash of a stop's wave and location, its index in the result, and the hash of what was read.
type Record = [u64; 3];

/// The part of a stop that is compared.
#[derive(Deserialize)]
struct Compared {
    location: String,
    reason: Reason,
    gpu: usize,
    kernel: Option<String>,
    workgroup: Option<[u32; 3]>,
    wave: Option<u32>,
    exec: Hex,
    values: IndexMap<String, Lanes<Value>>,
}

fn hash(what: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(what)
}

impl Compared {
    fn name(&self) -> String {
        let wave = wave_name(self.gpu, self.kernel.as_deref(), self.workgroup, self.wave);
        format!("{wave} at {}", self.location)
    }

    /// A sum, so that the order of the values' names does not count.
    fn digest(&self) -> u64 {
        let values = self.values.iter().map(|(name, lanes)| {
            // One long write is many times faster than a short one for each lane.
            let words = lanes.iter().map(|lane| match lane.map(Value::number) {
                None => [0; 2],
                Some(Err(bits)) => [1, bits.into()],
                Some(Ok(number)) => [2, number],
            });
            hash((name, words.collect::<Vec<[i128; 2]>>().as_flattened()))
        });
        values.fold(hash(self.exec), u64::wrapping_add)
    }

    fn text(&self) -> String {
        let values = self.values.iter();
        let values = values.map(|(name, values)| format!(", {name} = {}", lanes::values(values)));
        format!("exec = {}{}", self.exec, values.collect::<String>())
    }
}

/// Records in rising order, merged from sorted runs.
#[derive(Default)]
struct Sorted {
    /// Holds every run but the last, one after the other.
    file: Option<File>,
    /// Each run's next records, last first, and the indices in the file of those after them.
    runs: Vec<(Vec<Record>, std::ops::Range<usize>)>,
    /// The least record of each run, with the run's index.
    heads: BinaryHeap<Reverse<(Record, usize)>>,
}

impl Sorted {
    /// The stops that were not taken at an arbitrary moment.
    fn of(stops: &Stops) -> io::Result<Self> {
        let (mut sorted, mut run, mut index) = (Self::default(), Vec::<Record>::new(), 0);
        stops.each_json(|line| {
            let stop: Compared = serde_json::from_slice(line)?;
            if run.len() == RUN {
                run.sort_unstable();
                let file = sorted.file.take().map_or_else(output::scratch, Ok)?;
                (sorted.file.insert(file)).write_all(bytemuck::cast_slice(&run))?;
                let start = sorted.runs.len() * RUN;
                sorted.runs.push((Vec::new(), start..start + RUN));
                run.clear();
            }
            if stop.reason != Reason::Requested {
                run.push([hash(stop.name()), index, stop.digest()]);
            }
            index += 1;
            Ok(())
        })?;
        run.sort_unstable_by_key(|&record| Reverse(record));
        sorted.runs.push((run, 0..0));
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        let (records, rest) = &mut self.runs[run];
        if let Some(file) = self.file.as_ref().filter(|_| records.is_empty()) {
            records.resize(rest.len().min(PIECE), [0; 3]);
            let offset = rest.start * size_of::<Record>();
            file.read_exact_at(bytemuck::cast_slice_mut(records), offset as u64)?;
            rest.start += records.len();
            records.reverse();
        }
        (self.heads).extend(records.pop().map(|record| Reverse((record, run))));
        Ok(())
    }

    fn least_name(&self) -> Option<u64> {
        self.heads.peek().map(|Reverse(([name, ..], _))| *name)
    }

    /// The next stop's index and digest, if it has this name.
    fn take(&mut self, name: u64) -> io::Result<Option<(u64, u64)>> {
        match self.heads.peek() {
            Some(&Reverse(([own, index, digest], run))) if own == name => {
                self.heads.pop();
                self.advance(run).map(|()| Some((index, digest)))
            }
            _ => Ok(None),
        }
    }
}

/// The stops that differ, or that one side lacks. The earliest are listed.
pub(super) fn differences(a: &Stops, b: &Stops) -> io::Result<Section> {
    let mut sides = [Sorted::of(a)?, Sorted::of(b)?];
    let (mut count, mut earliest) = (0, BTreeSet::new());
    while let Some(name) = sides.iter().filter_map(Sorted::least_name).min() {
        for nth in 1_u64.. {
            let pair = [sides[0].take(name)?, sides[1].take(name)?];
            let [was, is] = pair.map(|stop| stop.map(|(_, digest)| digest));
            if was != is {
                count += 1;
                let indices = pair.map(|stop| stop.map(|(index, _)| index));
                earliest.insert((was.is_none(), indices, nth));
                if earliest.len() > MOST_LISTED {
                    earliest.pop_last();
                }
            } else if was.is_none() {
                break;
            }
        }
    }

    let wanted = |side: usize| earliest.iter().filter_map(|it| it.1[side]).collect();
    let found = [fetch(a, &wanted(0))?, fetch(b, &wanted(1))?];
    let describe = |&(_, indices, nth): &(bool, [Option<u64>; 2], u64)| {
        let pair = [0, 1].map(|side| found[side].get(&indices[side]?));
        let name = pair[0].or(pair[1]).map(Compared::name).unwrap_or_default();
        let [before, after] = pair.map(|stop| stop.map_or(ABSENT.into(), Compared::text));
        Difference {
            what: if nth == 1 {
                name
            } else {
                format!("{name} (#{nth})")
            },
            before,
            after,
        }
    };
    Ok(Section {
        kind: "stops",
        count,
        listed: earliest.iter().map(describe).collect(),
    })
}

fn fetch(stops: &Stops, wanted: &BTreeSet<u64>) -> io::Result<BTreeMap<u64, Compared>> {
    let (mut found, mut index) = (BTreeMap::new(), 0);
    if !wanted.is_empty() {
        stops.each_json(|line| {
            if wanted.contains(&index) {
                found.insert(index, serde_json::from_slice(line)?);
            }
            index += 1;
            Ok(())
        })?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Each stop is a wave's number and the value that it read.
    fn stops(list: &[(u32, u32)]) -> Stops {
        let stop = |&(wave, value): &(u32, u32)| {
            json!({
                "location": "site", "reason": "breakpoint", "gpu": 0, "kernel": "k",
                "workgroup": [0, 0, 0], "wave": wave, "pc": "0x0", "place": "outside", "lanes": 1,
                "exec": "0x1", "values": { "v": [value] }, "work_items": [], "registers": {},
                "frames": [],
            })
        };
        serde_json::from_value(list.iter().map(stop).collect()).unwrap()
    }

    proptest! {
        #[test]
        fn each_waves_stops_are_paired_in_order(
            a in prop::collection::vec((0..5_u32, 0..2_u32), 0..60),
            b in prop::collection::vec((0..5_u32, 0..2_u32), 0..60),
        ) {
            let mut expected = 0;
            for wave in 0..5 {
                let [a, b] = [&a, &b].map(|all| Vec::from_iter(all.iter().filter(|it| it.0 == wave)));
                expected += (0..a.len().max(b.len())).filter(|&n| a.get(n) != b.get(n)).count();
            }
            let section = differences(&stops(&a), &stops(&b)).unwrap();
            prop_assert_eq!(section.count, expected as u64);
            prop_assert_eq!(section.listed.len(), expected.min(MOST_LISTED));
            prop_assert!(section.listed.iter().all(|it| it.before != it.after));

            let mut by_wave = a.clone();
            by_wave.sort_by_key(|stop| stop.0);
            prop_assert_eq!(differences(&stops(&a), &stops(&by_wave)).unwrap().count, 0);
        }
    }
}
