//! Reads the preloaded library's driver tap.
