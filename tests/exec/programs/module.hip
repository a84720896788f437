// Device code for a program to load while it runs.
#include <hip/hip_runtime.h>

#include "waveprobe.h"

__device__ unsigned last_round;

extern "C" __global__ void doubled(unsigned *out, unsigned round) {
  const unsigned twice = 2 * (threadIdx.x + round);
  WAVEPROBE_SITE("loaded", twice);
  out[threadIdx.x] = twice;
  if (threadIdx.x == 0) last_round = round;
}
