// With no argument it meets a site and succeeds. With one it hangs.
#include <hip/hip_runtime.h>

#include "waveprobe.h"

__global__ void work(volatile unsigned *flag, bool hang) {
  const unsigned tid = threadIdx.x;
  WAVEPROBE_SITE("working", tid, 7);
  __syncthreads();
  while (hang && *flag == 0) __builtin_amdgcn_s_sleep(8);
}

int main(int count, char **) {
  unsigned *flag;
  if (hipMalloc(&flag, 4) || hipMemset(flag, 0, 4)) return 1;
  work<<<2, 128>>>(flag, count > 1);
  return hipDeviceSynchronize();
}
