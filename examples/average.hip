// Each work-item averages its value with its mirror image's. The kernel has no site.
#include <hip/hip_runtime.h>

struct Pair { float own, other; };

__device__ float mean(const Pair &pair) {
  float sum = pair.own + pair.other;
  return sum / 2;
}

__global__ void average(float *data, int n) {
  __shared__ float tile[64];
  int tid = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = data[tid];
  __syncthreads();
  Pair pair = {tile[threadIdx.x], tile[63 - threadIdx.x]};
  float result = mean(pair);
  if (tid < n) data[tid] = result;
}
