//! Plain, serialisable data. Nothing here calls ROCm.

pub(crate) mod environment;
pub(crate) mod value;
