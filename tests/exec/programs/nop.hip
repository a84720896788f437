#include <hip/hip_runtime.h>

__global__ void marked() { asm volatile("s_nop 0"); }

int main() {
  marked<<<1, 1>>>();
  return hipDeviceSynchronize();
}
