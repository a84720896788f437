// One of a program's two translation units.
#include <hip/hip_runtime.h>

#include "waveprobe.h"

template <class T> __global__ void fill(T *data, T value) {
  WAVEPROBE_SITE("fill", value);
  data[threadIdx.x] = value;
}

// The host runs this one too.
__host__ __device__ int twice(int n) {
  int unused_elsewhere = n + 1;
  WAVEPROBE_SITE("twice", unused_elsewhere, WAVEPROBE_UNIFORM(n));
  return 2 * n;
}

__global__ void doubles(int *data) { *data = twice(*data); }

int main(int count, char **) {
  if (count > 5) fill<<<1, 1>>>(static_cast<float *>(nullptr), 1.0f);
  return twice(0);
}
