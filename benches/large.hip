// Each wave stops `rounds` times, whatever the size of the buffer.
#include "waveprobe.h"

__global__ void repeat(float *data, int rounds) {
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    const unsigned value = threadIdx.x + round;
    WAVEPROBE_SITE("round", round, value);
  }
  if (blockIdx.x == 0) data[threadIdx.x] += 1;
}
