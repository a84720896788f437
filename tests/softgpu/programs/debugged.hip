// Kernels for the debugger's tests.
#include "waveprobe.h"

// Keeps a word of its own on the stack and one in LDS, waits for the host, and adds the two.
extern "C" __global__ void keep(unsigned *flags, unsigned *out) {
  __shared__ volatile unsigned tile[128];
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  volatile unsigned words[2] = {0, 1000 + tid};
  volatile unsigned *const stack = words;
  tile[threadIdx.x] = 5 * tid;
  WAVEPROBE_SITE("kept", tid, stack);
  __hip_atomic_fetch_add(&flags[1], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  while (__hip_atomic_load(&flags[0], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {
    __builtin_amdgcn_s_sleep(1);
  }
  out[tid] = stack[1] + tile[threadIdx.x];
}

extern "C" __global__ void go_wrong(unsigned how, unsigned long long address) {
  if (blockIdx.x != 2) return;
  if (how == 0) *(unsigned *)address = 1;
  if (how == 1) __builtin_trap();
  if (how == 2) asm volatile(".long 0xffffffff");
}
