// A cooperative job that needs no C++ library, so that any linker line will do for it.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <stdio.h>

constexpr unsigned GROUPS = 3, BLOCK = 64, SIZE = GROUPS * BLOCK;

__global__ void ring(unsigned *slots, unsigned leaver) {
  const unsigned id = blockIdx.x * BLOCK + threadIdx.x;
  if (blockIdx.x == leaver) return;
  slots[id] = 3 * id;  // stores
  cooperative_groups::this_grid().sync();
  slots[SIZE + id] = slots[(id + BLOCK) % SIZE];
}

// Prints the process's mappings, and returns 0 if the result is right. Workgroup `leaver` never
// reaches the barrier.
extern "C" int job(unsigned leaver) {
  unsigned *slots;
  void *arguments[] = {&slots, &leaver};
  if (hipHostMalloc(&slots, 2 * SIZE * sizeof *slots) ||
      hipLaunchCooperativeKernel(ring, GROUPS, BLOCK, arguments, 0, nullptr) ||
      hipDeviceSynchronize())
    return 20;
  for (unsigned id = 0; id < SIZE; id++)
    if (slots[SIZE + id] != 3 * ((id + BLOCK) % SIZE)) return 21;

  FILE *maps = fopen("/proc/self/maps", "r");
  for (int byte; (byte = getc(maps)) != EOF;) putchar(byte);
  return fflush(stdout);
}
