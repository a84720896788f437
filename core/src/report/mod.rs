//! Results as people and programs read them.

pub mod audit;
pub mod barrier;
pub mod doctor;
pub mod dump;
pub mod escape;
pub mod grid;
pub mod lanes;
pub mod measure;
pub mod outcome;
pub mod page;
pub mod sites;
pub mod stops;
pub mod suite;
pub mod units;
pub mod variables;
mod waits;
pub mod wave;
