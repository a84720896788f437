// Keeps known words in LDS and on the stack across a site, then adds them into the result.
#include "waveprobe.h"

__device__ unsigned total;

__device__ __attribute__((noinline)) unsigned leaf(volatile unsigned *stack, volatile unsigned *shared) {
  const unsigned tid = threadIdx.x;
  WAVEPROBE_SITE("leaf", tid, stack, shared);
  return stack[1] + shared[tid];
}

__device__ __attribute__((noinline)) unsigned middle(volatile unsigned *shared) {
  volatile unsigned stack[2] = {11, 100 + threadIdx.x};
  return leaf(stack, shared) + stack[0];  // calls leaf
}

extern "C" __global__ void spaces(unsigned *out) {
  __shared__ unsigned shared[64];
  shared[threadIdx.x] = 5000 + threadIdx.x;
  __syncthreads();
  out[threadIdx.x] += middle(shared);  // calls middle
  if (threadIdx.x == 9) {
    total = 9;
  }
}

extern "C" __global__ void pinned(unsigned *out) {
  unsigned word;
  asm volatile("v_mov_b32 v9, %0" ::"v"(threadIdx.x) : "v9");
  WAVEPROBE_SITE("pinned");
  asm volatile("v_mov_b32 %0, v9" : "=v"(word)::"v9");
  out[threadIdx.x] = word;
}
