//! A safe interface to hiprtc.
