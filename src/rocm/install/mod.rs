//! Installing ROCm's libraries into a private prefix.
