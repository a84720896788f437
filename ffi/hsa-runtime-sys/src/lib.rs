//! Bindings for the HSA runtime, loaded at run time.
