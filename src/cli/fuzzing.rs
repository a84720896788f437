//! Each parser with what follows it, as a function of arbitrary bytes. `cargo xtask fuzz` drives them.

use std::io::Write;

use clap::Parser;

use super::saved::Saved;
use super::{Cli, show};
use crate::code::{self, CodeObject};
use crate::expr::Condition;
use crate::model::sites::Listing;
use crate::model::value::Value;

/// The function of this name.
pub fn target(name: &str) -> Option<fn(&[u8])> {
    Some(match name {
        "code-object" | "bundle" => code_object,
        "expression" => expression,
        "options" => options,
        "result" => saved,
        "capture" => capture,
        _ => return None,
    })
}

fn code_object(bytes: &[u8]) {
    let found = code::extract(bytes).into_iter().flatten();
    for object in found.filter_map(|embedded| CodeObject::parse(embedded.bytes).ok()) {
        let (file, code_objects) = (String::new(), vec![object.listing(String::new())]);
        Listing {
            environment: (),
            file,
            code_objects,
        }
        .to_string();
        for site in object.sites() {
            object.place_of(site.address + 4);
            object.frames_at(site.address);
        }
        for location in ["ring.hip:11", "ring+8"].into_iter().flat_map(str::parse) {
            let _ = object.resolve(&location);
        }
    }
}

fn expression(bytes: &[u8]) {
    if let Ok(condition) = String::from_utf8_lossy(bytes).parse::<Condition>() {
        for value in [Value::U32(0), Value::I64(i64::MIN), Value::F64(f64::NAN)] {
            let _ = condition.holds(&|_| Some(value));
        }
    }
}

/// One argument to a line.
fn options(bytes: &[u8]) {
    // `--arg u8[]=@FILE` would read whatever file the bytes happened to name.
    let text = String::from_utf8_lossy(bytes).replace('@', "");
    match Cli::try_parse_from(["waveprobe"].into_iter().chain(text.lines())) {
        Ok(cli) => drop(cli.global.options().gpu_spec()),
        Err(error) => drop(error.to_string()),
    }
}

fn saved(bytes: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(bytes).expect("room for it");
    if let Ok(saved) = Saved::load(file.path()) {
        show::text(&saved, true);
        show::html(&saved);
        if let Saved::Capture(capture) = &saved {
            let waves = capture.outcome.dump.iter().flat_map(|dump| &dump.waves);
            (0..waves.count()).for_each(|wave| drop(capture.bodies.contents(wave)));
        }
    }
}

/// Mends each record's checksum first, or nothing would get past them.
fn capture(bytes: &[u8]) {
    let mut bytes = bytes.to_vec();
    let mut rest = bytes.get_mut(16..).unwrap_or_default();
    while let Some((head, after)) = rest.split_first_chunk_mut::<12>()
        && let [tag, size, sum] = head.as_chunks_mut().0
        && let Some((payload, after)) =
            after.split_at_mut_checked(u32::from_le_bytes(*size) as usize)
    {
        *sum = crc32fast::hash(&[&tag[..], payload].concat()).to_le_bytes();
        rest = after;
    }
    saved(&bytes);
}
