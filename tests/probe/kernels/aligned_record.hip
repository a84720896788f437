// Two grid barriers that use the launch's record as device libraries after ROCm 7.2 do: the number
// of workgroups is at byte 32, and the counter at byte 256.
#include <hip/hip_runtime.h>

typedef __attribute__((address_space(1))) unsigned *Words;
typedef __attribute__((address_space(4))) unsigned long *Hidden;

__device__ __forceinline__ void meet() {
  __syncthreads();
  if (threadIdx.x == 0) {
    const Words record = (Words)((Hidden)__builtin_amdgcn_implicitarg_ptr())[88 / 8];
    const Words counter = record + 256 / 4;
    const unsigned groups = record[32 / 4], seen = __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    if (seen % 0x10000 + 1 == groups) __atomic_fetch_add(counter, 0x10000 - groups, __ATOMIC_RELAXED);
    while (__atomic_load_n(counter, __ATOMIC_RELAXED) / 0x10000 == seen / 0x10000)
      __builtin_amdgcn_s_sleep(1);
  }
  __syncthreads();
}

extern "C" __global__ void twice(volatile unsigned *slots) {
  const unsigned own = blockIdx.x, next = (own + 1) % gridDim.x;
  slots[own] = 10 * own;
  meet();
  const unsigned taken = slots[next];
  meet();
  slots[own] = taken + 1;
}
