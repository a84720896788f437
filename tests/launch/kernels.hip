// Small kernels for the launch tests.
#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

struct Pair {
  short a;
  double b;
};

__device__ int counter = 41;

namespace demo {
__global__ void mix(double *out, signed char c, unsigned long long u, float f, bool b, Pair p) {
  const double values[] = {double(c), double(u), f, double(b), double(p.a), p.b};
  for (int i = 0; i < 6; ++i) out[i] = values[i];
}
}  // namespace demo

template <int Factor> __global__ void scale(int *data) {
  data[blockIdx.x * blockDim.x + threadIdx.x] *= Factor;
}
template __global__ void scale<3>(int *);

__global__ void __launch_bounds__(128) reverse(int *data) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void copy(int *to, const int *from) { *to = *from; }

// Each workgroup reads what the next one wrote before the sync.
__global__ void rotate(unsigned *slots, unsigned *out) {
  slots[blockIdx.x] = 100 + blockIdx.x;
  cg::this_grid().sync();
  out[blockIdx.x] = slots[(blockIdx.x + 1) % gridDim.x];
}

// Sets flags[0], waits for the host to set flags[1], and copies that to flags[2].
__global__ void handshake(unsigned *flags) {
  __hip_atomic_store(&flags[0], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  unsigned reply;
  while (!(reply = __hip_atomic_load(&flags[1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM))) {
    __builtin_amdgcn_s_sleep(127);
  }
  flags[2] = reply;
}

// Rank 0 waits for the host to set shared[0]; after the sync each GPU reads the other's slot.
__global__ void exchange(unsigned *shared, unsigned value) {
  auto grids = cg::this_multi_grid();
  const unsigned rank = grids.grid_rank();
  while (rank == 0 && !__hip_atomic_load(shared, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {
    __builtin_amdgcn_s_sleep(127);
  }
  shared[1 + rank] = value;
  grids.sync();
  shared[3 + rank] = shared[2 - rank];
}
