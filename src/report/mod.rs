//! Results as people and programs read them.

pub(crate) mod audit;
pub(crate) mod barrier;
pub(crate) mod doctor;
pub(crate) mod dump;
pub(crate) mod escape;
pub(crate) mod grid;
pub(crate) mod lanes;
pub(crate) mod measure;
pub(crate) mod outcome;
pub(crate) mod page;
pub(crate) mod sites;
pub(crate) mod stops;
pub(crate) mod suite;
pub(crate) mod units;
pub(crate) mod wave;
