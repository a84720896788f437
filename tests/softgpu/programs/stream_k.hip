// A stream-K product of one 16 x 16 tile of ones, with matrix instructions. Workgroup 0 hands its half of
// K to workgroup 1. Every element is 32.
#include <hip/hip_runtime.h>
#include <cstdio>

using Four = float __attribute__((ext_vector_type(4)));

__global__ void stream_k(Four *partial, unsigned *flag, Four *c, float a, float b) {
  Four sum = 0;
  for (int k = 0; k < 4; k++) sum = __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, sum, 0, 0, 0);
  if (blockIdx.x == 0) {
    partial[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x == 0) __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  } else {
    while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) __builtin_amdgcn_s_sleep(1);
    c[threadIdx.x] = sum + partial[threadIdx.x];
  }
}

int main() {
  Four *memory;
  unsigned *flag;
  float c[256];
  if (hipMalloc(&memory, 2048) || hipMalloc(&flag, 4) || hipMemset(flag, 0, 4)) return 1;
  stream_k<<<2, 64>>>(memory, flag, memory + 64, 1, 1);
  if (hipMemcpy(c, memory + 64, sizeof c, hipMemcpyDeviceToHost)) return 1;
  for (float element : c)
    if (element != 32) return 1;
  puts("right");
}
