//! Code objects: kernels, sites, lines and barrier regions.
