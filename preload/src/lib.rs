//! The library that waveprobe preloads: the driver tap and the software GPU.
