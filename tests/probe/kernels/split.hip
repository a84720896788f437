// A grid sync in two halves, from ROCm 7.2's device library. Workgroup 1 leaves early if `leaves`.
#include <hip/hip_runtime.h>

extern "C" __device__ unsigned __ockl_grid_bar_arrive();
extern "C" __device__ void __ockl_grid_bar_wait(unsigned token);

extern "C" __global__ void split(unsigned *slots, unsigned *out, unsigned leaves) {
  const unsigned id = blockIdx.x * 128 + threadIdx.x;
  if (leaves && blockIdx.x == 1) return;
  slots[id] = 3 * id + 1;  // before
  const unsigned token = __ockl_grid_bar_arrive();  // arrives
  out[id] = 1000;  // between
#ifdef SYNCTHREADS
  __syncthreads();
#endif
  __ockl_grid_bar_wait(token);  // waits
  out[id] += slots[(id + 128) % 256];
}
