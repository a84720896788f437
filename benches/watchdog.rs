//! What `--hang-after` costs a healthy program: `cargo bench --bench watchdog`.
//!
//! Runs with and without it take turns, so that a machine whose speed drifts treats both alike.

#[path = "../tests/common/mod.rs"]
mod common;

const PAIRS: usize = 81;

fn main() {
    let program = common::build_hip("benches/dispatches.hip", &["-O2"]);
    let seconds = |patience: &str| {
        let mut command = common::command();
        command.args(["exec", "--hang-after", patience, "--"]);
        let finished = common::finish(command.arg(&program)).succeeds();
        let nanoseconds: f64 = finished.stdout.trim().parse().expect("the program's time");
        nanoseconds / 1e9
    };
    let pairs: Vec<_> = (0..PAIRS)
        .map(|_| (seconds("0"), seconds("500ms")))
        .collect();
    let quartiles = |of: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<_> = pairs.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| values[quarter * (PAIRS - 1) / 4])
    };
    println!("quartiles of {PAIRS} pairs of runs");
    println!("without, s: {:.3?}", quartiles(|pair| pair.0));
    println!("with, s:    {:.3?}", quartiles(|pair| pair.1));
    println!(
        "added, %:   {:.1?}",
        quartiles(|pair| 100.0 * (pair.1 / pair.0 - 1.0))
    );
}
