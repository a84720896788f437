//! Conditions on a stopped wave.
