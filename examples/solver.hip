// A barrier of its own making, in a grid that is too large for the GPU: it hangs.
#include <hip/hip_runtime.h>

__global__ void solver(unsigned *arrived) {
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) __builtin_amdgcn_s_sleep(8);
  }
  __syncthreads();
}

int main() {
  hipDeviceProp_t gpu;
  unsigned *arrived;
  if (hipGetDeviceProperties(&gpu, 0) || hipMalloc(&arrived, 4) || hipMemset(arrived, 0, 4)) return 1;
  // With 20 KiB of LDS each, three workgroups fit on a compute unit.
  solver<<<4 * gpu.multiProcessorCount, 128, 20 << 10>>>(arrived);
  return hipDeviceSynchronize();
}
