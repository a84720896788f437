//! Compiling and launching kernels.
