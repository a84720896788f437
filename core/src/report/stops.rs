//! Stops as text, grouped by where they happened.

use std::fmt::{self, Write};

use indexmap::IndexMap;

use super::{lanes, units, variables};
use crate::model::dispatch::Coordinates;
use crate::model::stop::{Frame, Reason, Register, Stop};
use crate::model::value::ScalarType;

/// How many stops at one location are printed, unless all are asked for.
const MOST_LISTED: usize = 16;
/// A wave's fields go on one line if they fit in this many characters.
const ONE_LINE: usize = 76;

/// The stops at one location.
pub struct Group<'a> {
    pub title: &'a str,
    stops: Vec<&'a Stop>,
    several_gpus: bool,
    all: bool,
}

/// Groups stops in the order that each location was first reached. Steps form one group.
pub fn groups<'a>(stops: &[&'a Stop], all: bool) -> Vec<Group<'a>> {
    let several_gpus = stops.iter().any(|stop| stop.gpu != stops[0].gpu);
    let mut groups: IndexMap<(&str, Reason), Vec<&Stop>> = IndexMap::new();
    for &stop in stops {
        let title = if stop.reason == Reason::Step {
            "steps"
        } else {
            &stop.location
        };
        groups.entry((title, stop.reason)).or_default().push(stop);
    }
    groups
        .into_iter()
        .map(|((title, reason), mut stops)| {
            stops.sort_by_key(|stop| stop.order());
            Group {
                title,
                stops,
                several_gpus,
                all: all || reason == Reason::Step,
            }
        })
        .collect()
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.stops[0];
        let one_line = self.stops.iter().all(|stop| stop.source == first.source);
        write!(f, "{}", self.title)?;
        match first.reason {
            Reason::Breakpoint | Reason::Requested | Reason::Step => {}
            reason => write!(f, " ({reason})")?,
        }
        if let Some(source) = first
            .source()
            .filter(|&source| one_line && source != self.title)
        {
            write!(f, " at {source}")?;
        }
        writeln!(f, ": {}", units::count(self.stops.len(), "stop"))?;

        let listed = &self.stops[..if self.all {
            self.stops.len()
        } else {
            self.stops.len().min(MOST_LISTED)
        }];
        let names: Vec<String> = listed
            .iter()
            .map(|stop| who(stop, self.several_gpus))
            .collect();
        let width = names.iter().map(String::len).max().unwrap_or(0);
        let one_trace = listed.iter().all(|stop| stop.frames == first.frames);
        for (stop, name) in listed.iter().zip(names) {
            let fields = fields(stop, !one_line);
            if fields.iter().map(|field| field.len() + 3).sum::<usize>() <= ONE_LINE {
                writeln!(
                    f,
                    "{}",
                    format!("  {name:width$}   {}", fields.join("   ")).trim_end()
                )?;
            } else {
                writeln!(f, "  {name}")?;
                fields
                    .iter()
                    .try_for_each(|field| writeln!(f, "      {field}"))?;
            }
            if stop.show_frames && !one_trace {
                let mut trace = String::new();
                backtrace(&mut trace, &stop.frames, stop.frames_incomplete())?;
                trace
                    .lines()
                    .try_for_each(|line| writeln!(f, "    {line}"))?;
            }
        }
        if listed.len() < self.stops.len() {
            writeln!(
                f,
                "  ... and {} more: --all or --json has them",
                self.stops.len() - listed.len()
            )?;
        }
        let has_trace = if first.show_frames {
            one_trace
        } else {
            first.reason.is_fault()
        };
        if has_trace {
            backtrace(f, &first.frames, first.frames_incomplete())?;
        }
        Ok(())
    }
}

/// Names a wave.
pub fn who(stop: &Stop, with_gpu: bool) -> String {
    let gpu = if with_gpu {
        format!("GPU {} ", stop.gpu)
    } else {
        String::new()
    };
    match stop.workgroup.zip(stop.wave) {
        Some((id, wave)) => format!("{gpu}workgroup {} wave {wave}", Coordinates(id)),
        None => format!("{gpu}a wave from before the probe attached"),
    }
}

/// What was read of a wave, one item for each string.
pub fn fields(stop: &Stop, with_source: bool) -> Vec<String> {
    let mut fields = Vec::new();
    if stop.reason == Reason::Step {
        fields.push(stop.location.to_string());
    }
    if stop.reason != Reason::Breakpoint {
        fields.extend(stop.instruction().map(str::to_owned));
    }
    fields.extend(stop.source().filter(|_| with_source).map(str::to_owned));
    if !stop.exceptions.is_empty() {
        fields.push(stop.exceptions.join(", "));
    }
    fields.extend(stop.changes.iter().map(variables::change));
    if let Some(matched) = stop.matched.filter(|matched| *matched != stop.exec) {
        fields.push(format!("true in {}", lanes::of_mask(matched.0)));
    }
    fields.extend(variables::fields(&stop.values, &stop.unavailable));
    let is_partial = stop.exec.0.count_ones() as usize != stop.lanes;
    if is_partial && stop.values.is_empty() && !stop.registers.contains_key("exec") {
        fields.push(format!("exec = {}", stop.exec));
    }
    for (name, register) in &stop.registers {
        fields.push(match register {
            Some(Register::Vector(words)) => {
                format!("{name} = {}", lanes::register(words, stop.exec.0))
            }
            Some(Register::Scalar(value)) => format!("{name} = {value}"),
            None => format!("{name} is not allocated"),
        });
    }
    fields.extend(stop.lds().map(|words| match words {
        [] => "no LDS".to_owned(),
        words => {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let values = stop.lds_type.unwrap_or(ScalarType::U32).decode_all(&bytes);
            format!("lds = {}", lanes::list(&values.collect::<Vec<_>>()))
        }
    }));
    fields
}

pub fn backtrace(f: &mut impl Write, frames: &[Frame], incomplete: Option<&str>) -> fmt::Result {
    for (depth, frame) in frames.iter().enumerate() {
        let source = frame.source.as_ref().map(|source| format!(" at {source}"));
        writeln!(
            f,
            "  #{depth} {}{}",
            frame.function,
            source.unwrap_or_default()
        )?;
    }
    incomplete
        .iter()
        .try_for_each(|why| writeln!(f, "  the backtrace ends here: {why}"))
}
