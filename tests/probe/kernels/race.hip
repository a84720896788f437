// Wrong unless workgroup 0 happens to go first. With FIXED, the grid waits for it.
#include <hip/hip_cooperative_groups.h>

extern "C" __global__ void race(volatile unsigned *ready) {
  if (blockIdx.x == 0) *ready = 1;
#ifdef FIXED
  cooperative_groups::this_grid().sync();
#endif
  if (*ready == 0) __builtin_trap();
}
