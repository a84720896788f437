// Kernels of a user's own, for `measure` to launch, and a program that launches two of them.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

// It has no site and no stamp, and its result depends on what the buffers held before.
__global__ void ring(unsigned *slots, unsigned *out) {
  auto grid = cooperative_groups::this_grid();
  unsigned tid = grid.thread_rank();
  slots[tid] += tid * tid;
  grid.sync();  // RING
  out[tid] = slots[(tid + blockDim.x) % grid.size()];
}

__global__ void stamped(unsigned *slots, unsigned *out) {
  auto grid = cooperative_groups::this_grid();
  unsigned tid = grid.thread_rank();
  slots[tid] = tid;
  WAVEPROBE_BARRIER(grid.sync());  // STAMPED
  out[tid] = slots[(tid + blockDim.x) % grid.size()];
}

__global__ void twice(unsigned *out) {
  __shared__ unsigned tile[128];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();  // FIRST
  unsigned mirrored = tile[127 - threadIdx.x];
  __syncthreads();  // SECOND
  tile[threadIdx.x] = mirrored;
  out[blockIdx.x * 128 + threadIdx.x] = tile[threadIdx.x];
}

// The counter is never reset, so a second launch of the same code would give another result.
__device__ unsigned arrived;
__global__ void homemade(unsigned *out) {
  __syncthreads();  // HOMEMADE
  if (threadIdx.x == 0) {
    atomicAdd(&arrived, 1);
    while (atomicAdd(&arrived, 0) < gridDim.x) __builtin_amdgcn_s_sleep(8);
  }
  __syncthreads();
  out[blockIdx.x] = arrived;
}

__global__ void tells_time(unsigned long long *out) {
  __syncthreads();
  out[threadIdx.x] = wall_clock64();
}

// Its result is 1 only if it waited for this many ticks.
__global__ void impatient(unsigned *out, unsigned long long ticks) {
  unsigned long long start = wall_clock64();
  __syncthreads();
  out[threadIdx.x] = wall_clock64() - start > ticks;
}

__global__ void sleeper(unsigned *out, unsigned long long ticks) {
  for (unsigned long long start = wall_clock64(); wall_clock64() - start < ticks;)
    __builtin_amdgcn_s_sleep(64);
  out[threadIdx.x] = threadIdx.x;
}

__global__ void faults(unsigned *out) {
  __syncthreads();
  out[1ull << 40] = 1;
}

#ifndef __HIPCC_RTC__
#include <cstdio>

int main() {
  unsigned *slots, *out, last;
  if (hipMalloc(&slots, 2048) || hipMalloc(&out, 2048) || hipMemset(slots, 0, 2048)) return 1;
  sleeper<<<1, 64>>>(out, 0);
  void *arguments[] = {&slots, &out};
  for (auto kernel : {ring, ring, stamped})
    if (hipLaunchCooperativeKernel(kernel, 4, 128, arguments, 0, 0)) return 1;
  if (hipMemcpy(&last, out + 511, 4, hipMemcpyDeviceToHost)) return 1;
  printf("%u\n", last);
}
#endif
