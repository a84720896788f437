// The other of a program's two translation units.
#include <hip/hip_runtime.h>

#include "waveprobe.h"

__global__ void second(long n) { WAVEPROBE_SITE("second", n); }
