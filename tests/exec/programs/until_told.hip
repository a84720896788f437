// A kernel that runs until a debugger writes its flag.
#include <hip/hip_runtime.h>

__global__ void until_told(volatile int *told) {
  while (*told == 0) __builtin_amdgcn_s_sleep(8);
  told[0] = 2;
}

#ifndef __HIPCC_RTC__
int main() {
  int *told;
  if (hipMalloc(&told, 4) || hipMemset(told, 0, 4)) return 1;
  until_told<<<1, 64>>>(told);
  return hipDeviceSynchronize();
}
#endif
