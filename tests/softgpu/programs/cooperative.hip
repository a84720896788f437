// Grid barriers, on one GPU and across two.
#include "check.h"

#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

constexpr unsigned ROUNDS = 3;

// In each round, every work-item takes the value of its twin in the next workgroup and adds one.
__global__ void pass_along(unsigned *slots) {
  cg::grid_group grid = cg::this_grid();
  const unsigned size = gridDim.x * blockDim.x, id = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned value = 7 * id;
  for (unsigned round = 0; round < ROUNDS; round++) {
    slots[id] = value;
    grid.sync();
    value = slots[(id + blockDim.x) % size] + 1;
    grid.sync();
  }
  slots[id] = value;
}

static void launch_and_verify(unsigned groups, unsigned block) {
  const unsigned size = groups * block;
  unsigned *slots = on_device<unsigned>(size);
  void *arguments[] = {&slots};
  HIP(hipLaunchCooperativeKernel(pass_along, groups, block, arguments, 0, nullptr));
  const std::vector<unsigned> result = fetch(slots, size);
  for (unsigned id = 0; id < size; id++) {
    EXPECT(result[id], 7 * ((id + ROUNDS * block) % size) + ROUNDS);
  }
  HIP(hipFree(slots));
}

static void geometries() {
  for (unsigned block : {1u, 64u, 100u, 513u, 1024u}) launch_and_verify(5, block);
}

// Every grid that HIP accepts must be resident at once, or its barrier never opens.
static void largest_grid() {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  for (int block : {64, 128, 192}) {
    int per_cu = 0;
    HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_cu, pass_along, block, 0));
    const unsigned groups = per_cu * properties.multiProcessorCount;
    launch_and_verify(groups, block);
    unsigned *slots = nullptr;
    void *arguments[] = {&slots};
    EXPECT(hipLaunchCooperativeKernel(pass_along, groups + 1, block, arguments, 0, nullptr),
           hipErrorCooperativeLaunchTooLarge);
  }
}

__global__ void sum_across_gpus(unsigned *partial, unsigned *totals) {
  cg::multi_grid_group all = cg::this_multi_grid();
  atomicAdd_system(&partial[all.grid_rank()], all.thread_rank());
  all.sync();
  if (blockIdx.x == 0 && threadIdx.x == 0) totals[all.grid_rank()] = partial[0] + partial[1];
}

static void two_gpus() {
  unsigned *partial = shared_with_host<unsigned>(2), *totals = shared_with_host<unsigned>(2);
  void *arguments[] = {&partial, &totals};
  hipLaunchParams launches[2];
  for (int gpu = 0; gpu < 2; gpu++) {
    hipStream_t stream;
    HIP(hipSetDevice(gpu));
    HIP(hipStreamCreate(&stream));
    launches[gpu] = {(void *)sum_across_gpus, dim3(3), dim3(128), arguments, 0, stream};
  }
  HIP(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  const unsigned items = 2 * 3 * 128;
  for (int gpu = 0; gpu < 2; gpu++) {
    HIP(hipStreamSynchronize(launches[gpu].stream));
    EXPECT(totals[gpu], items * (items - 1) / 2);
    HIP(hipStreamDestroy(launches[gpu].stream));
  }
}

int main(int argc, char **argv) {
  return run_cases(argc, argv, {CASE(geometries), CASE(largest_grid), CASE(two_gpus)});
}
