//! Plain, serialisable data. Nothing here calls ROCm.

pub mod audit;
pub mod barrier;
pub mod compilation;
pub mod dispatch;
pub mod doctor;
pub mod dump;
pub mod elements;
pub mod environment;
pub mod fault;
pub mod hex;
pub mod launched;
pub mod measure;
pub mod outcome;
pub mod sample;
pub mod sites;
pub mod stop;
pub mod stops;
pub mod suite;
pub mod survey;
pub mod value;
pub mod variable;
pub mod wait;
