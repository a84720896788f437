//! A software AMD GPU below /dev/kfd.
