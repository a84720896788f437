// Prints the sum of the ids of 100 work-items.
#include <hip/hip_runtime.h>

#include <iostream>

#include "waveprobe.h"

__global__ void sum(unsigned *total) {
  unsigned id = threadIdx.x;
  WAVEPROBE_SITE("adding", id);
  atomicAdd(total, id);
}

int main() {
  unsigned *total = nullptr;
  if (hipHostMalloc(&total, sizeof *total) != hipSuccess) return 1;
  *total = 0;
  sum<<<1, 100>>>(total);
  if (hipDeviceSynchronize() != hipSuccess) return 1;
  std::cout << *total << "\n";
}
