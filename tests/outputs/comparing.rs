//! `compare` looks at every stop, and at what the JSON says rather than how it is spelt.

use std::fs;

use serde_json::{Value, json};

use crate::Desk;

#[test]
fn a_difference_in_the_last_of_many_stops_is_found() {
    let desk = Desk::new();
    // With LDS in each stop, a few hundred are more than a report keeps in memory.
    for bad in [0, 1] {
        let launch = "run late.hip --grid 20 --block 64 --lds 16384 --show lds";
        let arguments = format!("--arg 'u32[1]' --arg i32:30 --arg i32:{bad}");
        let run = desk.run(&format!(
            "{launch} {arguments} --capture {bad}.wpc --json {bad}.json"
        ));
        assert!(run.succeeds().stdout.contains("later stops"));
    }
    desk.run("compare 0.wpc 0.json").succeeds();
    let compared = desk.run("compare 0.json 1.wpc --json -").exits(1).json();
    let stops = &compared["differences"][0];
    assert_eq!(
        (&stops["kind"], &stops["count"]),
        (&json!("stops"), &json!(20))
    );
    for listed in stops["listed"].as_array().unwrap() {
        assert!(
            listed["what"].as_str().unwrap().ends_with("at iter (#30)"),
            "{listed}"
        );
        assert!(
            listed["before"].as_str().unwrap().ends_with("v = 0..63"),
            "{listed}"
        );
        assert!(
            listed["after"].as_str().unwrap().ends_with("v = 1..64"),
            "{listed}"
        );
    }
    assert_eq!(fs::read_dir(desk.path("tmp")).unwrap().count(), 0);
}

fn reverse_keys(value: &mut Value) {
    match value {
        Value::Object(map) => {
            *map = std::mem::take(map).into_iter().rev().collect();
            map.values_mut().for_each(reverse_keys);
        }
        Value::Array(list) => list.iter_mut().for_each(reverse_keys),
        _ => {}
    }
}

#[test]
fn the_order_of_keys_and_the_spelling_of_numbers_do_not_count() {
    let desk = Desk::new();
    for name in ["run.json", "check.json", "measure.json"] {
        let mut result: Value =
            serde_json::from_slice(&fs::read(desk.path(name)).unwrap()).unwrap();
        if name == "run.json" {
            // More stops than stay in memory, so that some are passed on as text.
            let mut stop = result["stops"][0].clone();
            stop["values"] = (0..200).map(|n| (format!("v{n}"), json!([n]))).collect();
            result["stops"] = vec![stop; 50].into();
            fs::write(desk.path(name), result.to_string()).unwrap();
            result["stops"][49]["values"]["v7"][0] = json!(7.0);
            result["buffers"][0][2] = json!(4.0);
        }
        reverse_keys(&mut result);
        fs::write(desk.path("other.json"), format!("{result:#}")).unwrap();
        let same = desk.run(&format!("compare {name} {name}")).succeeds();
        let other = desk
            .run(&format!("compare {name} - <other.json"))
            .succeeds();
        assert_eq!(other.stdout, same.stdout);
    }
}
