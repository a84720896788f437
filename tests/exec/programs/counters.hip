// Grid barriers of three kinds of counter. Workgroup 2 of 6 leaves before each.
#include <hip/hip_runtime.h>

#include <cstring>

#define LOAD(word) __hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)
typedef unsigned long long Wide;

__global__ void wrapping(unsigned *words) {
  if (blockIdx.x == 2) return;
  const unsigned round = LOAD(words + 1);
  if (atomicInc(words, gridDim.x - 1) == gridDim.x - 1) atomicAdd(words + 1, 1);
  else while (LOAD(words + 1) == round) {}
}

__global__ void high_half(Wide *count) {
  if (blockIdx.x == 2) return;
  atomicAdd(count, 1ull << 32);
  while (LOAD(count) < (Wide)gridDim.x << 32) {}
}

__global__ void below_zero(int *words) {
  if (blockIdx.x == 2) return;
  if (atomicSub(words, 1) == 1 - (int)gridDim.x) atomicExch(words + 1, 1);
  else while (LOAD(words + 1) != 1) {}
}

__device__ int latest;
__global__ void stores() { latest = blockIdx.x; }

int main(int, char **words) {
  void *memory;
  if (hipMalloc(&memory, 8) || hipMemset(memory, 0, 8)) return 1;
  if (!strcmp(words[1], "wrapping")) wrapping<<<6, 1>>>((unsigned *)memory);
  if (!strcmp(words[1], "high_half")) high_half<<<6, 1>>>((Wide *)memory);
  if (!strcmp(words[1], "below_zero")) below_zero<<<6, 1>>>((int *)memory);
  if (!strcmp(words[1], "stores")) stores<<<6, 1>>>();
  return hipDeviceSynchronize();
}
