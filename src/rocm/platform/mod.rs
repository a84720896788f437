//! Which ROCm and which GPU a process runs on.
