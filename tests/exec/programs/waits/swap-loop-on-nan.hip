// Each workgroup adds to its own sum, through a compare-and-swap loop that compares floats.
// Truth: workgroup 1 makes its sum a NaN, which never equals itself. It waits for nobody.
#include <hip/hip_runtime.h>

__device__ void add(float *sum, float term) {
  float seen = *sum, assumed;
  do {
    assumed = seen;
    seen = __int_as_float(atomicCAS((int *)sum, __float_as_int(assumed), __float_as_int(assumed + term)));
  } while (seen != assumed);
}

__global__ void total(float *sums, float odd, int terms) {
  for (int i = 0; i < terms; i++) add(&sums[blockIdx.x], blockIdx.x == 1 ? odd : 1);
}

int main() {
  float *sums;
  if (hipMalloc(&sums, 16) || hipMemset(sums, 0, 16)) return 1;
  total<<<4, 1>>>(sums, __builtin_nanf(""), 3);
  return hipDeviceSynchronize();
}
