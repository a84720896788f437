//! The thread that owns dbgapi.
