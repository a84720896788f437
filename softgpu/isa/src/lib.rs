//! An AMDGCN decoder and interpreter.
