//! The text of `sites`.
