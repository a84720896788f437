//! `--break LOC`: parsing a location, and finding its addresses.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::debug::RawFrame;
use super::flow::{Body, Direction};
use super::isa::Op;
use super::{CodeObject, Function, Kernel, SourceLine, names};
use crate::{Error, Result};

/// A site's name, `s_nop`, `FILE:LINE`, or a function or label with or without `+OFFSET`.
///
/// A site may have any name, so which of these it is shows only against a code object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct BreakSpec(String);

impl FromStr for BreakSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::input(
                "a breakpoint needs a site's name, FILE:LINE, KERNEL or KERNEL+OFFSET",
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for BreakSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl BreakSpec {
    /// Whether it stands for every `s_nop` that the source wrote.
    pub fn is_nops(&self) -> bool {
        self.0 == "s_nop"
    }

    fn line(&self) -> Option<(&str, u32)> {
        let (file, line) = self.0.rsplit_once(':')?;
        Some((file, line.parse().ok()?)).filter(|_| !file.is_empty())
    }

    fn offset(&self) -> Option<(&str, u64)> {
        let (name, offset) = self.0.rsplit_once('+')?;
        let offset = match offset.trim().strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16),
            None => offset.trim().parse(),
        };
        Some((name.trim(), offset.ok()?))
    }
}

impl CodeObject {
    /// The addresses to break at, ascending and never none. A site's name wins over a kernel's.
    pub fn resolve(&self, spec: &BreakSpec) -> Result<Vec<u64>> {
        let named = self.sites().iter().filter(|site| site.name == spec.0);
        let mut addresses: Vec<u64> = named.map(|site| site.address).collect();
        if addresses.is_empty() {
            addresses = match (spec.line(), spec.offset()) {
                _ if spec.is_nops() => self.resolve_nops()?,
                (Some((file, line)), _) => self.resolve_line(file, line)?,
                (None, Some((name, offset))) => self.resolve_function(name, offset)?,
                (None, None) => self.resolve_function(&spec.0, 0)?,
            };
        }
        addresses.sort_unstable();
        addresses.dedup();
        Ok(addresses)
    }

    /// A name covers all overloads, and without template arguments all instances.
    fn resolve_function(&self, name: &str, offset: u64) -> Result<Vec<u64>> {
        let kernels = self.kernels_named(name).into_iter();
        let mut functions: Vec<&Function> = kernels
            .filter_map(|kernel: &Kernel| self.function_at(kernel.entry))
            .collect();
        let mut addresses = Vec::new();
        if functions.is_empty() {
            let all = self.functions().iter();
            functions.extend(all.filter(|function| names::answers_to(&function.symbol, name)));
            for label in self.image.labels.iter().filter(|it| it.symbol == name) {
                if let Some(function) = self.function_at(label.address) {
                    let offset = offset.saturating_add(label.address - function.address);
                    addresses.push(self.offset_into(function, offset)?);
                }
            }
            let inlined = self.resolve_inlined(name);
            if offset == 0 {
                addresses.extend(inlined);
            } else if !inlined.is_empty() && functions.is_empty() {
                return Err(Error::input(format!(
                    "`{name}` is inlined, so it has no offsets; give one in its caller"
                )));
            }
        }
        for function in functions {
            addresses.push(self.offset_into(function, offset)?);
        }
        if addresses.is_empty() {
            return Err(Error::input(format!(
                "no site, function or label is called `{name}`; sites: {}; kernels: {}",
                names::listing(self.sites().iter().map(|site| &site.name)),
                names::listing(self.kernels.iter().map(|kernel| &kernel.name)),
            )));
        }
        Ok(addresses)
    }

    fn resolve_inlined(&self, name: &str) -> Vec<u64> {
        let mut answers = HashMap::new();
        self.passes_through(|frame, is_inlined| {
            let symbol = frame.symbol.as_ref().filter(|_| is_inlined);
            symbol.is_some_and(|symbol| {
                *(answers.entry(symbol.clone())).or_insert_with(|| names::answers_to(symbol, name))
            })
        })
    }

    fn offset_into(&self, function: &Function, offset: u64) -> Result<u64> {
        let refuse = |why: String| {
            Err(Error::input(format!(
                "cannot break at {}+{offset:#x}: {why}",
                function.name()
            )))
        };
        if offset >= function.size {
            return refuse(format!("its code is {:#x} bytes long", function.size));
        }
        let (address, start) = (function.address + offset, self.start_of(function));
        if offset == 0 {
            return Ok(start);
        } else if address < start {
            return refuse(format!(
                "a GPU that preloads the kernel's arguments skips this header, and starts at +{:#x}",
                start - function.address
            ));
        }
        let instructions = self
            .body(function)
            .map_or(&[][..], |body| &body.instructions);
        match instructions
            .iter()
            .find(|instruction| instruction.end() > address)
        {
            Some(instruction) if instruction.address == address => Ok(address),
            Some(instruction) => refuse(format!(
                "that is inside the instruction at +{:#x}; the next starts at +{:#x}",
                instruction.address - function.address,
                instruction.end() - function.address
            )),
            None => refuse(format!(
                "waveprobe cannot decode this {} code that far",
                self.arch
            )),
        }
    }

    fn resolve_line(&self, file: &str, line: u32) -> Result<Vec<u64>> {
        // A site marks each copy of its line exactly, which no line table does for unrolled code.
        let sites = self
            .sites()
            .iter()
            .filter(|site| site.line == line && same_file(&site.file, file));
        let mut addresses: Vec<u64> = sites.map(|site| site.address).collect();
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        if self.debug().is_none() {
            return Err(Error::input(format!(
                "cannot break at {file}:{line}: the code has no line table; compile it with -g"
            )));
        }
        let (mut files, mut lines) = (BTreeSet::new(), BTreeSet::new());
        addresses = self.passes_through(|frame, _| match &frame.source {
            Some(source) if same_file(&source.file, file) => {
                lines.insert(source.line);
                source.line == line
            }
            Some(source) if !source.is_library() => {
                files.insert(SourceLine::file_name(source).to_owned());
                false
            }
            _ => false,
        });
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        Err(Error::input(if lines.is_empty() {
            format!(
                "no code comes from a file `{file}`; the files are {}",
                names::listing(files)
            )
        } else {
            let (before, after) = (
                lines.range(..line).next_back(),
                lines.iter().find(|&&other| other > line),
            );
            let nearest = before.into_iter().chain(after).map(u32::to_string);
            format!(
                "no code at {file}:{line}; the nearest lines with code: {}",
                names::listing(nearest)
            )
        }))
    }

    /// The [`passes`] through each copy of the code that `is_wanted`, which is asked of every frame
    /// of every row, and told whether the frame is inlined.
    fn passes_through(&self, mut is_wanted: impl FnMut(&RawFrame, bool) -> bool) -> Vec<u64> {
        let mut addresses = Vec::new();
        let Some(debug) = self.debug() else {
            return addresses;
        };
        // For each row: `None` without a line, else the wanted copies that it is in.
        let mut rows: BTreeMap<u64, Option<Vec<usize>>> = BTreeMap::new();
        let mut copies = BTreeSet::new();
        for row in debug.rows() {
            let Some(function) = self.function_at(row.address) else {
                continue;
            };
            let frames = debug.frames(row.address);
            let wanted = (1..)
                .zip(&frames)
                .filter(|(depth, frame)| is_wanted(frame, *depth < frames.len()));
            let inside: Vec<usize> = wanted.map(|(_, frame)| frame.instance).collect();
            copies.extend(inside.iter().map(|&instance| (function.address, instance)));
            let has_line = frames.first().is_some_and(|frame| frame.source.is_some());
            rows.insert(
                row.address,
                (has_line || !inside.is_empty()).then_some(inside),
            );
        }
        for (symbol, instance) in copies {
            let Some(function) = self.function_at(symbol) else {
                continue;
            };
            let owner = |address| {
                rows.range(symbol..=address)
                    .next_back()?
                    .1
                    .as_ref()
                    .map(|inside| inside.contains(&instance))
            };
            let start = self.start_of(function);
            let owned = |row: &u64| owner(*row) == Some(true);
            let first = |range| rows.range(range).map(|row| *row.0).find(owned);
            let mut found = match self.body(function) {
                Some(body) => passes(body, owner),
                None => Vec::from_iter(first(start..u64::MAX)),
            };
            // A preloading kernel's first line may have code in the header alone.
            if found.is_empty() && first(symbol..start).is_some() {
                found.push(start);
            }
            addresses.append(&mut found);
        }
        addresses
    }
}

/// Whether one path ends with the other. hiprtc records a source under a folder of its own, so a
/// path that the user really has may agree in its last part alone.
fn same_file(recorded: &str, asked: &str) -> bool {
    let (recorded, asked) = (
        Path::new(recorded),
        Path::new(asked.trim_start_matches("./")),
    );
    let temporary = recorded
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"comgr-"));
    recorded.ends_with(asked)
        || asked.ends_with(recorded)
        || (temporary && recorded.file_name() == asked.file_name())
}

/// The fewest addresses of which a wave meets one each time that it runs through a line.
///
/// `owner` says whether an address belongs to the line, or `None` if it belongs to no line.
/// Scheduling interleaves lines, so control enters one several times in a pass. An entry is dropped
/// when every way to it, from the function's start or round a loop, passes another. Where some
/// pieces of a line have an effect, the others do not count: the compiler moves mere computation
/// far ahead, out of loops and over barriers.
fn passes(body: &Body, owner: impl Fn(u64) -> Option<bool>) -> Vec<u64> {
    let owners: Vec<Option<bool>> = body
        .instructions
        .iter()
        .map(|instruction| owner(instruction.address))
        .collect();
    let mut entries = body.depth_first().0;
    entries.retain(|&index| {
        owners[index] == Some(true) && {
            let before = body.reach([index], Direction::Backward, |other| {
                owners[other].is_some()
            });
            before.escaped
                || before
                    .stops
                    .iter()
                    .any(|&other| owners[other] == Some(false))
        }
    });
    let does = |entry: usize, what: fn(Op) -> bool| {
        let run = body
            .reach([entry], Direction::Forward, |other| {
                owners[other] == Some(false)
            })
            .passed;
        run.into_iter()
            .chain([entry])
            .any(|index| owners[index] == Some(true) && what(body.op(index)))
    };
    let acts = |&entry: &usize| does(entry, has_effect);
    if entries.iter().any(acts) {
        entries.retain(acts);
    }
    // Loads are hoisted too: they lead into a loop that has the rest of the line.
    let all = entries.clone();
    entries.retain(|&entry| {
        let next = body
            .reach([entry], Direction::Forward, |other| all.contains(&other))
            .stops;
        let loops = |&rest: &usize| {
            let round = body.reach([rest], Direction::Forward, |other| {
                other == rest || other == entry
            });
            let mut pieces = all
                .iter()
                .filter(|&piece| *piece == rest || round.passed.contains(piece));
            rest != entry
                && round.stops.contains(&rest)
                && pieces.any(|&piece| does(piece, does_more_than_load))
        };
        does(entry, does_more_than_load) || !next.iter().any(loops)
    });
    let mut kept: BTreeSet<usize> = entries.iter().copied().collect();
    for &entry in entries.iter().rev() {
        let before = body.reach([entry], Direction::Backward, |other| kept.contains(&other));
        if !before.escaped && !before.stops.contains(&entry) {
            kept.remove(&entry);
        }
    }
    kept.into_iter()
        .map(|index| body.instructions[index].address)
        .collect()
}

fn does_more_than_load(op: Op) -> bool {
    has_effect(op) && !matches!(op, Op::Load { .. } | Op::Branch(_))
}

fn has_effect(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Load { .. }
            | Store
            | Atomic
            | Spill { .. }
            | Branch(_)
            | Call { .. }
            | CallTo(_)
            | Barrier
            | Gws
            | Sleep(_)
    )
}
