//! Each parser with what follows it, as a function of arbitrary bytes. `cargo xtask fuzz` drives them.

mod mutate;

use std::io::Write;

use clap::Parser;

pub use self::mutate::mutate;
use super::saved::Saved;
use super::{Cli, inspect, show};
use crate::capture::Comparison;
use crate::code::{self, CodeObject, WaveState};
use crate::model::sites::Listing;
use crate::model::suite;
use crate::model::value::Value;
use crate::report::measure::{csv, trace};
use crate::report::suite::{Junit, Sum, compared};
use crate::report::wave::Detail;
use crate::{Result, measure};
use waveprobe_core::expr::Condition;
use waveprobe_core::script::{Line, completions};

/// The function of this name. It returns whether the parser took the input.
pub fn target(name: &str) -> Option<fn(&[u8]) -> bool> {
    Some(match name {
        "code-object" => code_object,
        "bundle" => |bytes| code::extract(bytes).is_ok(),
        "expression" => expression,
        "location" => code::variables::fuzzing::location,
        "script" => script,
        "options" => options,
        "result" | "capture" => saved,
        _ => return None,
    })
}

/// A wave at this pc, whose registers and stack all hold it too.
struct Wave(u32);

impl WaveState for Wave {
    fn lanes(&self) -> u32 {
        64
    }

    fn pc(&self) -> u64 {
        self.0.into()
    }

    fn load_bias(&self) -> u64 {
        0
    }

    fn exec(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn sgpr(&mut self, _: u32) -> Result<u32> {
        Ok(self.0)
    }

    fn vgpr(&mut self, _: u32, _: u32) -> Result<u32> {
        Ok(self.0)
    }

    fn agpr(&mut self, _: u32, _: u32) -> Result<u32> {
        Ok(self.0)
    }

    fn private(&mut self, _: u32, _: u32) -> Result<u32> {
        Ok(self.0)
    }
}

fn code_object(bytes: &[u8]) -> bool {
    let Ok(object) = CodeObject::parse(bytes.into()) else {
        return false;
    };
    Listing {
        environment: (),
        file: String::new(),
        code_objects: vec![object.listing(String::new())],
    }
    .to_string();
    let functions = object.functions().iter();
    let middles = functions.map(|function| function.address + function.size / 8 * 4);
    let sites = object.sites().iter().map(|site| site.address);
    for address in middles.chain(sites).take(16) {
        object.frames_at(address);
        code::variables::fuzzing::read_all(&object, address);
        object.wait_at(&[address]);
        object.polling_loop_at(address);
        object.instructions_around(address, 2);
        object.unwind(&mut Wave(address.try_into().unwrap_or(0)));
    }
    let locations = ["ring.hip:12", "ring+8", "calls.hip:10"];
    for location in locations.into_iter().flat_map(str::parse) {
        let _ = object.resolve(&location);
    }
    true
}

fn expression(bytes: &[u8]) -> bool {
    let Ok(condition) = String::from_utf8_lossy(bytes).parse::<Condition>() else {
        return false;
    };
    for value in [Value::U32(0), Value::I64(i64::MIN), Value::F64(f64::NAN)] {
        let _ = condition.holds(&|_| Some(value));
    }
    true
}

fn script(bytes: &[u8]) -> bool {
    let Ok(script) = crate::script::read("fuzzed", Ok(bytes)) else {
        return false;
    };
    for line in script.header.iter().chain(&script.body) {
        // The session reads the line again, without its comment.
        let again = Line::parse(line.number, &line.text).expect("a line that was read");
        assert_eq!(again.map(|it| it.command).as_ref(), Some(&line.command));
        completions(&line.text, &[]);
    }
    true
}

/// One argument to a line.
fn options(bytes: &[u8]) -> bool {
    // `--arg u8[]=@FILE` would read whatever file the bytes happened to name.
    let text = String::from_utf8_lossy(bytes).replace('@', "");
    let cli = Cli::try_parse_from(["waveprobe"].into_iter().chain(text.lines()));
    cli.map_err(|error| error.to_string())
        .is_ok_and(|cli| cli.global.options().gpu_spec().is_ok())
}

/// Does all that `show` can do, and compares the result with itself.
fn saved(bytes: &[u8]) -> bool {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(bytes).expect("room for it");
    let Ok(saved) = Saved::load(file.path(), crate::model::stops::Excess::Spool) else {
        return false;
    };
    show::text(&saved, false);
    show::html(&saved, false);
    serde_json::to_vec(&saved).expect("what was read can be written");
    match &saved {
        Saved::Measure(result) => {
            let _ = format!("{}{}", csv::Csv(result), trace::trace(result));
            let _ = measure::compare(result, result, 0.1, &[]).map(|it| it.to_string());
        }
        Saved::Check(result) => {
            let _ = format!("{}{}", Junit(result), Sum(result));
            compared(result, result, &suite::Comparison::of(result, result));
        }
        _ => {}
    }
    if let Some(side) = inspect::side(&saved) {
        show::text(&saved, true);
        assert!(Comparison::of(side, side).is_ok_and(|it| it.is_same()));
    }
    if let Saved::Capture(capture) = &saved
        && let Some(dump) = &capture.outcome.dump
    {
        for (index, wave) in dump.waves.iter().enumerate() {
            for lane in [None, Some(63)] {
                let detail = Detail {
                    dump,
                    wave,
                    contents: capture.bodies.contents(index).expect("a checked record"),
                    lane,
                    lds_type: lane.map(|_| crate::ScalarType::F64),
                };
                detail.push_contents(&mut detail.heading(), true);
                serde_json::to_vec(&detail).expect("a wave can be written");
            }
        }
    }
    true
}
