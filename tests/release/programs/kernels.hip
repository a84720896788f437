#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

#ifndef SCALE
#define SCALE 3
#endif

__device__ unsigned long long counters[4];

struct Pair {
  unsigned low, high;
};

extern "C" __global__ void scale(unsigned *out, const unsigned *in, Pair pair, bool add) {
  extern __shared__ unsigned tile[];
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x, scaled = SCALE * in[tid];
  tile[threadIdx.x] = 500 + tid;
  __syncthreads();
  WAVEPROBE_SITE("scaled", tid, scaled);
  __syncthreads();
  out[tid] = scaled + tile[threadIdx.x] + (add ? pair.low + pair.high : 0);
  counters[1] = 1;
}

extern "C" __global__ void gate(volatile unsigned *flags) {
  flags[1 + blockIdx.x] = 1;
  while (flags[0] == 0) __builtin_amdgcn_s_sleep(8);
  flags[16 + blockIdx.x] = 1;
}

extern "C" __global__ void together(unsigned *out) {
  auto grids = cooperative_groups::this_multi_grid();
  grids.sync();
  *out = 10 * grids.num_grids() + grids.grid_rank();
}

extern "C" __global__ void meet(unsigned *out) {
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  WAVEPROBE_SITE("arriving", tid);
  cooperative_groups::this_grid().sync();
  out[tid] = tid;
}
