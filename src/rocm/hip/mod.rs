//! A safe interface to HIP.
