// Every kind of barrier, and loops that only look like one. Tests find lines by their comments.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>

#include "waveprobe.h"

namespace cg = cooperative_groups;

extern "C" __global__ void plain(int *data) {
  data[threadIdx.x] = 1;
  __syncthreads();  // plain-sync
  data[threadIdx.x + 1] += 1;
}

extern "C" __global__ void grid(int *data, int rounds) {
  data[threadIdx.x] = 1;
  __syncthreads();  // before-grid
  data[threadIdx.x + 1] += 1;
  cg::this_grid().sync();  // first-grid
#pragma nounroll
  for (int round = 0; round < rounds; round++) {  // loop-head
    data[threadIdx.x + 2] += round * data[round];  // loop-body
    cg::this_grid().sync();  // second-grid
  }
  WAVEPROBE_SITE("done", rounds);
}

extern "C" __global__ void multi(int *data) {
  cg::this_multi_grid().sync();  // multi-grid
  data[threadIdx.x] += 1;
}

// The compiler drops s_barrier where a workgroup is a single wave.
extern "C" __global__ __launch_bounds__(32) void one_wave(int *data) {
  cg::this_grid().sync();  // one-wave
  data[threadIdx.x] += 1;
}

__device__ __noinline__ void inner(int *data) {
  cg::this_grid().sync();  // in-callee
  data[threadIdx.x] += 1;
}

__device__ __noinline__ void outer(int *data) {
  if (data[threadIdx.x] > 0) data[1] = 0;
  inner(data);  // outer-call
  data[threadIdx.x] += 2;
}

template <class T> __global__ void nested(T *data, const unsigned int *__restrict__ size, size_t n) {
  outer((int *)data + *size + n);  // kernel-call
}
template __global__ void nested<float>(float *, const unsigned int *, size_t);
template __global__ void nested<int>(int *, const unsigned int *, size_t);

__device__ void (*volatile chosen)(int *) = inner;
extern "C" __global__ void indirect(int *data) { chosen(data); }

// The library's algorithm on a counter of the user's: no cooperative launch is needed.
extern "C" __global__ void hand_written(unsigned *counter) {
  __syncthreads();  // hand-entry
  if (threadIdx.x == 0) {
    unsigned goal = (atomicAdd(counter, 1) / gridDim.x + 1) * gridDim.x;
    while (__hip_atomic_load(counter, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) < goal)
      __builtin_amdgcn_s_sleep(1);  // hand-sleep
  }
  __syncthreads();  // hand-exit
}

extern "C" __global__ void spins(volatile int *flag) {
  while (*flag == 0) {}  // spin
}

extern "C" __global__ void locks(int *lock) {
  while (atomicCAS(lock, 0, 1) != 0) __builtin_amdgcn_s_sleep(8);
}

extern "C" __global__ void sums(volatile int *data, int *out, int n) {
  int sum = 0;
#pragma nounroll
  for (int i = 0; i < n; i++)
    sum += data[i];  // sum
  *out = sum;
}
