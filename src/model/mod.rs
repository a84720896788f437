//! Plain, serialisable data. Nothing here calls ROCm.

pub(crate) mod audit;
pub(crate) mod barrier;
pub(crate) mod dispatch;
pub(crate) mod doctor;
pub(crate) mod dump;
pub(crate) mod environment;
pub(crate) mod hex;
pub(crate) mod measure;
pub(crate) mod outcome;
pub(crate) mod sample;
pub(crate) mod sites;
pub(crate) mod stop;
pub(crate) mod stops;
pub(crate) mod suite;
pub(crate) mod survey;
pub(crate) mod value;
