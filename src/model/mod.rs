//! Plain, serialisable data. Nothing here calls ROCm.

pub(crate) mod environment;
pub(crate) mod sites;
pub(crate) mod value;
