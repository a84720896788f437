// Workgroup 1 never comes to the barrier.
__global__ void leaves(unsigned *arrived) {
  if (blockIdx.x == 1) return;
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) __builtin_amdgcn_s_sleep(1);
  }
}
