// Plain s_nop sites, among those that the compiler adds for hazards.
#include <hip/hip_runtime.h>
#include "nops.h"

namespace marks {
template <typename T> __device__ __forceinline__ T marked(T value, T *out) {
  asm volatile("s_nop 0"); // inlined
  *out = value;
  return value;
}
} // namespace marks

extern "C" __global__ void hazards(int *out) {
  int value = out[threadIdx.x] * 3; // No asm("s_nop 0") here.
  value = __builtin_amdgcn_update_dpp(0, value, 0x111, 15, 15, false);
  if (out) TRAP_HERE(); // macro
  value = marks::marked(value + 1, out + 64 + threadIdx.x);
  value = __builtin_amdgcn_update_dpp(0, value * 5, 0x111, 15, 15, false); asm volatile("s_nop 1"); // shared
  __asm__ __volatile__( // pair
      "s_nop 0\n\t"
      "s_nop 0x3" ::: "memory");
  out[128 + threadIdx.x] = __builtin_amdgcn_readlane(value * 7, __builtin_amdgcn_readfirstlane(value) & 63);
  marks::marked(2.f, (float *)out + 192 + threadIdx.x);
}
