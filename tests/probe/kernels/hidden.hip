// Records what a kernel learns through its hidden arguments and its dispatch packet.
#include <hip/hip_cooperative_groups.h>

__device__ __attribute__((noinline)) unsigned triangle(unsigned n) {
  volatile unsigned kept = n;
  return n == 0 ? 0 : triangle(n - 1) + kept;
}

extern "C" __global__ void hidden(unsigned *out, unsigned depth) {
  extern __shared__ unsigned slots[];
  auto grid = cooperative_groups::this_grid();
  unsigned own = cooperative_groups::this_thread_block().thread_rank();
  slots[own] = grid.thread_rank();
  grid.sync();
  if (slots[own] + 1 != grid.size()) return;
  unsigned values[] = {gridDim.x,  gridDim.y,  gridDim.z,   blockDim.x,      blockDim.y,
                       blockDim.z, slots[own], grid.size(), grid.is_valid(), triangle(depth)};
  for (unsigned i = 0; i < 10; i++) out[i] = values[i];
#ifdef PRINT
  printf("%u\n", own);
#endif
}
