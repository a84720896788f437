//! A safe, typed interface to amd-dbgapi.
