// Two launches with buffers of their own. With an argument, the second never ends.
#include <hip/hip_runtime.h>

extern __shared__ float halves[];

__global__ void reverse(float *out, int n) {
  int tid = blockIdx.x * blockDim.x + threadIdx.x;
  halves[threadIdx.x] = tid * 0.5f;
  __syncthreads();
  out[tid] = halves[63 - threadIdx.x] + n;
  while (n == 99) __builtin_amdgcn_s_sleep(1);
}

int main(int count, char **) {
  for (int n : {1, count > 1 ? 99 : 2}) {
    float *out;
    if (hipMalloc(&out, 4096) != hipSuccess) return 1;
    reverse<<<2, 64, 256>>>(out, n);
    if (hipDeviceSynchronize() != hipSuccess) return 1;
  }
}
