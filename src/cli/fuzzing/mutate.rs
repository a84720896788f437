//! Changes to results and captures that keep their syntax and checksums, and so reach the reports.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::capture::records;

/// The next input for `target`, or `None` to have its bytes changed blindly. `blindly` does that
/// to a record's payload.
pub fn mutate(target: &str, bytes: &[u8], seed: u32, blindly: fn(&mut Vec<u8>)) -> Option<Vec<u8>> {
    let random = &mut Rng::with_seed(seed.into());
    match target {
        _ if random.u8(..8) == 0 => None,
        "result" => spoil_json(bytes, random),
        "capture" => spoil_capture(bytes, random, blindly),
        _ => None,
    }
}

fn spoil_capture(bytes: &[u8], random: &mut Rng, blindly: fn(&mut Vec<u8>)) -> Option<Vec<u8>> {
    let mut records = records::split(bytes)?;
    let index = random.choice(0..records.len())?;
    let (tag, payload) = &mut records[index];
    match random.u8(..8) {
        0 => drop(records.remove(index)),
        1 => records.insert(index, records[index].clone()),
        4.. if records::is_json(*tag) => *payload = spoil_json(payload, random)?,
        _ => blindly(payload),
    }
    Some(records::join(&records))
}

/// Changes one value of one line, at any depth.
fn spoil_json(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let lines = serde_json::Deserializer::from_slice(bytes).into_iter();
    let mut lines: Vec<Value> = lines.collect::<Result<_, _>>().ok()?;
    let index = random.choice(0..lines.len())?;
    spoil(&mut lines[index], random);
    let lines = lines.iter().map(|line| format!("{line}\n"));
    Some(lines.collect::<String>().into_bytes())
}

fn spoil(value: &mut Value, random: &mut Rng) {
    match value {
        _ if random.u8(..24) == 0 => *value = Value::Null,
        Value::Array(items) if !items.is_empty() => {
            let index = random.usize(..items.len());
            match random.u8(..12) {
                0 => items.truncate(index),
                1 => drop(items.remove(index)),
                2 => items.push(items[index].clone()),
                _ => spoil(&mut items[index], random),
            }
        }
        Value::Object(map) if !map.is_empty() => {
            let index = random.usize(..map.len());
            let chosen = map.values_mut().skip(index).take(1);
            chosen.for_each(|value| spoil(value, random));
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::String(_) => {
            let long = "é".repeat(100);
            let texts = ["", "0x0", "0xffffffffffffffff", "NaN", "\u{1b}\n<&", &long];
            *value = json!(random.choice(texts));
        }
        _ => {
            *value = match random.u8(..4) {
                0 => json!(random.choice([-1.0, -0.0, 5e-324, 0.5, 1e308, -1e308])),
                1 => json!(random.u8(..3)),
                _ => json!(u64::MAX >> random.choice([0, 1, 32, 33, 48, 54, 58]).unwrap_or(0)),
            }
        }
    }
}
