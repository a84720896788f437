// Each work-item ends with the square that the next workgroup computed.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

__global__ void ring(unsigned *slots, unsigned *out) {
  auto grid = cooperative_groups::this_grid();
  unsigned tid = grid.thread_rank(), square = tid * tid;
  slots[tid] = square;
  WAVEPROBE_SITE("written", tid, square);
  grid.sync();
  out[tid] = slots[(tid + blockDim.x) % grid.size()];
}
