//! Bindings for amd-dbgapi, loaded at run time.
