//! Results as people and programs read them.

pub(crate) mod sites;
