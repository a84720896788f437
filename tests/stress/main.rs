//! Stress. `cargo test` runs a short form, and `cargo xtask stress` the long one.

#[path = "../common/mod.rs"]
mod common;

mod attaching;
mod cycles;
mod interruptions;
mod rounds;
mod surroundings;

/// `short` in the short form, and `long` in the long one.
fn scale<T>(short: T, long: T) -> T {
    if std::env::var_os("WAVEPROBE_STRESS").is_some() {
        long
    } else {
        short
    }
}
