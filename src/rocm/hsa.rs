//! A safe interface to the HSA runtime.
