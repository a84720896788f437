// Each work-item publishes a value, and after the barrier takes the next workgroup's.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

extern "C" __global__ void ring(unsigned *slots, unsigned *out) {
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned mine = 3 * tid + 1;
  WAVEPROBE_SITE("before", tid, mine);
  slots[tid] = mine;
#ifndef NO_SYNC
  cooperative_groups::this_grid().sync();
#endif
  const unsigned theirs = slots[(tid + blockDim.x) % (gridDim.x * blockDim.x)];
  WAVEPROBE_SITE("after", tid, theirs);
  out[tid] = theirs;
}
