//! `show` and `compare` for the results of `run` and `exec`, and for captures.

use std::fmt::Write;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::Global;
use super::saved::Saved;
use crate::agent::options::coordinates;
use crate::capture::{Capture, Comparison, Side};
use crate::model::dispatch::Coordinates;
use crate::model::outcome::Outcome;
use crate::model::stop::Stop;
use crate::model::stops::Excess;
use crate::observe::print_waves;
use crate::report::wave::Detail;
use crate::report::{dump, grid, outcome, stops, units};
use crate::{Error, ErrorKind, Result};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "For captures, and results of run and exec")]
pub(super) struct Selection {
    /// Show only this workgroup's waves and stops
    #[arg(long, value_name = "X,Y,Z", value_parser = coordinates)]
    workgroup: Option<[u32; 3]>,
    /// Show only this wave of it, with its registers and LDS
    #[arg(long, value_name = "N", requires = "workgroup")]
    wave: Option<u32>,
    /// Show only this lane of the wave's vector registers
    #[arg(long, value_name = "N", requires = "wave")]
    lane: Option<usize>,
    /// Read the wave's LDS as this type, such as f32
    #[arg(long, value_name = "TYPE", requires = "wave")]
    lds: Option<crate::ScalarType>,
    /// Write a capture's code objects and memory into this folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

fn unreadable(error: io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => ErrorKind::Input,
        _ => ErrorKind::Environment,
    };
    Error::new(kind, format!("cannot go through the result: {error}"))
}

pub(super) fn side(saved: &Saved) -> Option<Side<'_>> {
    match saved {
        Saved::Run(outcome) => Some(Side {
            outcome,
            bodies: None,
        }),
        Saved::Capture(capture) => Some(Side {
            outcome: &capture.outcome,
            bodies: Some(&capture.bodies),
        }),
        _ => None,
    }
}

/// The dump's text, and then the result's.
pub(super) fn text(outcome: &Outcome, capture: Option<&Capture>, all: bool) -> String {
    let dump = outcome.dump.as_ref().map(|dump| {
        format!(
            "{}\n",
            dump::Text {
                dump,
                warnings: &[],
                all
            }
        )
    });
    let origin = capture
        .map(|capture| provenance(capture, all))
        .unwrap_or_default();
    format!(
        "{}{}{origin}",
        dump.unwrap_or_default(),
        outcome::Text { outcome, all }
    )
}

/// Who wrote a capture, and what it holds beside the waves.
fn provenance(capture: &Capture, all: bool) -> String {
    let origin = &capture.origin;
    let command = shlex::try_join(origin.command.iter().map(String::as_str));
    let mut text = format!(
        "\ncaptured by waveprobe {} at {}, in process {} on {}\ncommand: {}\n",
        origin.waveprobe,
        origin.time,
        origin.pid,
        origin.host,
        command.unwrap_or_else(|_| origin.command.join(" "))
    );
    if !origin.cores.is_empty() {
        text = format!("\nread from {}\n", origin.cores.join(" and "));
        let command = Some(origin.command.join(" ")).filter(|it| !it.is_empty());
        text.extend(command.map(|it| format!("process {}: {it}\n", origin.pid)));
    }
    for (kind, blobs) in [("code object", &capture.code), ("memory", &capture.memory)] {
        for blob in blobs {
            let size = units::count(blob.size(), "byte");
            let _ = writeln!(text, "{kind} at {:#x}, {size}: {}", blob.address, blob.name);
        }
    }
    let calls = origin.dbgapi_calls.iter().filter(|_| all);
    text.extend(calls.map(|call| format!("dbgapi call: {call}\n")));
    text.extend(
        origin
            .dbgapi_log
            .iter()
            .map(|line| format!("dbgapi log: {line}\n")),
    );
    text
}

pub(super) fn html(outcome: &Outcome, capture: Option<&Capture>, all: bool) -> String {
    let mut rest = outcome::Text { outcome, all }.to_string();
    rest.extend(capture.map(|capture| provenance(capture, all)));
    grid::page(outcome, &rest)
}

/// With `--all`, follows a capture's text with every wave's registers.
pub(super) fn print_registers(saved: &Saved, all: bool, global: &Global) -> Result<()> {
    let Some(Side { outcome, bodies }) = side(saved).filter(|_| all) else {
        return Ok(());
    };
    match outcome
        .dump
        .as_ref()
        .map(|dump| print_waves(&mut global.out(), dump, bodies, true))
    {
        Some(Err(error)) => Err(unreadable(error)),
        _ => Ok(()),
    }
}

impl Selection {
    /// What the output needs of the stops that a report does not list.
    pub(super) fn excess(&self, all: bool, global: &Global) -> Excess {
        match global.json.is_some() || self.workgroup.is_some() {
            _ if all => Excess::Keep,
            true => Excess::Spool,
            false => Excess::Count,
        }
    }

    /// Does what was selected. Returns whether that has taken the place of the whole result's text
    /// and JSON.
    pub(super) fn apply(&self, saved: &Saved, all: bool, global: &Global) -> Result<bool> {
        if let Some(folder) = &self.extract {
            let Saved::Capture(capture) = saved else {
                return Err(Error::input(
                    "--extract needs a capture; save one with --capture FILE",
                ));
            };
            for path in capture.extract(folder)? {
                global.print(format_args!("extracted {}", path.display()));
            }
        }
        let Some(id) = self.workgroup else {
            return Ok(false);
        };
        let no_waves = || {
            Error::input(format!(
                "a result of `{}` has no workgroups",
                saved.command()
            ))
        };
        self.drill(side(saved).ok_or_else(no_waves)?, id, all, global)?;
        Ok(true)
    }

    fn drill(&self, side: Side, id: [u32; 3], all: bool, global: &Global) -> Result<()> {
        #[derive(Serialize)]
        struct Selected<'a> {
            waves: &'a [Detail<'a>],
            wave_stops: &'a [Stop],
        }

        let is_selected =
            |workgroup, wave| workgroup == Some(id) && (self.wave.is_none() || wave == self.wave);
        let mut waves = Vec::new();
        if let Some(dump) = &side.outcome.dump {
            let selected = dump.waves.iter().enumerate();
            for (index, wave) in selected.filter(|(_, wave)| is_selected(wave.workgroup, wave.wave))
            {
                let contents = side
                    .bodies
                    .map_or(Ok(None), |bodies| bodies.contents(index));
                let (contents, lane) = (contents.map_err(unreadable)?, self.lane);
                waves.push(Detail {
                    dump,
                    wave,
                    contents,
                    lane,
                    lds_type: self.lds,
                });
            }
        }
        let mut found = Vec::new();
        let stops = side.outcome.stops.each_json(|line| {
            let stop: Stop = serde_json::from_slice(line)?;
            found.extend(is_selected(stop.workgroup, stop.wave).then_some(stop));
            Ok(())
        });
        stops.map_err(unreadable)?;
        self.check(side, id, &waves, &found)?;

        let mut text = String::new();
        for (index, detail) in waves.iter().enumerate() {
            text += &detail.heading();
            if self.wave.is_some() || all {
                let spot = detail.dump.spot_of(detail.wave);
                text.extend(spot.map(|spot| dump::Code(spot).to_string()));
                // A dump keeps the variables of the first wave at each place.
                let first = detail
                    .dump
                    .waves
                    .iter()
                    .find(|wave| wave.spot == detail.wave.spot);
                if let Some(spot) = spot.filter(|_| first == Some(detail.wave)) {
                    let fields = crate::report::variables::fields(&spot.values, &spot.unavailable);
                    text.extend(fields.iter().map(|field| format!("  {field}\n")));
                }
                detail.push_contents(
                    &mut text,
                    self.lane.is_none() && (self.wave.is_some() || index == 0),
                );
            }
        }
        let is_news = |stop: &&Stop| waves.is_empty() || stop.reason != crate::Reason::Requested;
        for group in stops::groups(&found.iter().filter(is_news).collect::<Vec<_>>(), true) {
            let _ = write!(text, "\n{group}");
        }
        global.print(text.trim_start_matches('\n'));
        global.write_json(&Selected {
            waves: &waves,
            wave_stops: &found,
        })
    }

    /// Refuses a selection that names nothing.
    fn check(&self, side: Side, id: [u32; 3], waves: &[Detail], stops: &[Stop]) -> Result<()> {
        if waves.is_empty() && stops.is_empty() {
            let mut views = side.outcome.barrier.workgroups.iter();
            let what = match (views.find(|view| view.id == id), self.wave) {
                (Some(view), _) if view.waves.is_empty() => {
                    format!("has no waves: its state is {}", view.state)
                }
                (_, Some(wave)) => format!("has no wave {wave} in this result"),
                _ => "is not in this result".into(),
            };
            return Err(Error::input(format!(
                "workgroup {} {what}",
                Coordinates(id)
            )));
        }
        match (self.lane, waves.iter().find_map(Detail::lanes)) {
            (Some(lane), Some(lanes)) if lane >= lanes => Err(Error::input(format!(
                "there is no lane {lane}: the wave has {lanes}"
            ))),
            (Some(_), None) => Err(Error::input(
                "--lane needs the registers of a dump in a capture",
            )),
            _ => Ok(()),
        }
    }
}

/// Exits 1 if they differ, as `diff` does.
pub(super) fn compare(before: Side, after: Side, global: &Global) -> Result<ExitCode> {
    let comparison = Comparison::of(before, after).map_err(unreadable)?;
    global.print(&comparison);
    global.write_json(&comparison)?;
    Ok(u8::from(!comparison.is_same()).into())
}
