//! Built-in kernels with their expected results.
