// Passes values round the grid, through one barrier after another, until the host says stop.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

// control[0] is the host's request to stop, and control[1] the number of rounds that it got.
extern "C" __global__ void rounds(unsigned *control, unsigned *slots, unsigned *out) {
  auto grid = cooperative_groups::this_grid();
  unsigned tid = grid.thread_rank(), size = grid.size(), value = tid;
  for (unsigned round = 1;; round++) {
    // Uneven work, so that a stop finds waves on both sides of a barrier and in it.
    for (unsigned i = 0; i < (round + 3 * blockIdx.x) % 8; i++) __builtin_amdgcn_s_sleep(1);
    if (round % 64 == 0) WAVEPROBE_SITE("now-and-then", round);
    unsigned *half = slots + round % 2 * size;
    half[tid] = value;
    if (tid == 0 && __hip_atomic_load(control, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)) {
      atomicCAS(control + 1, 0, round);
    }
    grid.sync();
    value = 3 * half[(tid + blockDim.x) % size] + round;
    if (atomicAdd(control + 1, 0) == round) break;
  }
  out[tid] = value;
}
