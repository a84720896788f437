// A correct cooperative program. Built at -O0, it meets the defects of ROCm 6.3's host code.
#include "gate.h"

#include <hip/hip_cooperative_groups.h>

__global__ void meet(unsigned *out) {
  out[blockIdx.x] = 1;
  cooperative_groups::this_grid().sync();
  out[2 + blockIdx.x] = out[0] + out[1];
}

static void meets() {
  unsigned *out = shared_with_host<unsigned>(4);
  void *arguments[] = {&out};
  HIP(hipLaunchCooperativeKernel(meet, 2, 1, arguments, 0, nullptr));
  HIP(hipDeviceSynchronize());
  EXPECT(out[2] + out[3], 4);
}

// After this, HIP leaves a cooperative queue for ROCr to destroy as it shuts down.
static void meets_on_two() {
  unsigned *out = shared_with_host<unsigned>(4);
  void *arguments[] = {&out};
  hipLaunchParams launches[2];
  for (int gpu = 0; gpu < 2; gpu++) {
    launches[gpu] = {(void *)meet, dim3(2), dim3(1), arguments, 0, nullptr};
    HIP(hipSetDevice(gpu));
    HIP(hipStreamCreate(&launches[gpu].stream));
  }
  HIP(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  for (const hipLaunchParams &launch : launches) HIP(hipStreamSynchronize(launch.stream));
}

static void aborts_at_exit() { std::atexit(std::abort); }

int main(int argc, char **argv) {
  return run_cases(argc, argv, {CASE(meets), CASE(meets_on_two), CASE(aborts_at_exit)});
}
