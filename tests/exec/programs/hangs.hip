// Grids that hang, each in its own way, and their neighbours that do not.
#include "gate.h"
#include "waveprobe.h"

#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

constexpr unsigned GROUPS = 6, BLOCK = 128, NOBODY = ~0u;

__global__ void nothing() {}

// Workgroup `leaver` returns early, and `spinner` waits for the flag first.
template <typename T>
__global__ void solver(T *slots, volatile unsigned *flag, unsigned leaver, unsigned spinner) {
  const unsigned id = blockIdx.x * BLOCK + threadIdx.x;
  if (blockIdx.x == leaver) return;
  if (blockIdx.x == spinner) {
    flag[1] = 1;
    while (flag[0] == 0) {}  // spins
  }
  slots[id] = 3 * id;
  WAVEPROBE_SITE("before", id);
  cg::this_grid().sync();  // syncs
  slots[GROUPS * BLOCK + id] = slots[(id + BLOCK) % (GROUPS * BLOCK)];
}

static void start_solver(unsigned leaver, unsigned spinner, void (*meanwhile)(volatile unsigned *)) {
  const unsigned size = GROUPS * BLOCK;
  float *slots = shared_with_host<float>(2 * size);
  unsigned *flag = shared_with_host<unsigned>(2);
  void *arguments[] = {&slots, &flag, &leaver, &spinner};
  HIP(hipLaunchCooperativeKernel(solver<float>, GROUPS, BLOCK, arguments, 0, nullptr));
  if (meanwhile) meanwhile(flag);
  HIP(hipDeviceSynchronize());
  for (unsigned id = 0; id < size; id++) EXPECT(slots[size + id], 3 * ((id + BLOCK) % size));
}

static void whole() { start_solver(NOBODY, NOBODY, nullptr); }
static void middle_exits() { start_solver(2, NOBODY, nullptr); }
static void last_exits() { start_solver(GROUPS - 1, NOBODY, nullptr); }
static void one_spins() { start_solver(NOBODY, 4, nullptr); }

static void gated() {
  start_solver(NOBODY, 4, [](volatile unsigned *flag) {
    while (flag[1] == 0) usleep(1000);
    wait_at_gate();
    flag[0] = 1;
  });
}

// Workgroup 0 returns, and the others wait at two different syncs.
__global__ void two_syncs(volatile unsigned *out) {
  if (blockIdx.x == 0) return;
  if (blockIdx.x % 2) {
    cg::this_grid().sync();  // odd
    out[0] = 1;
    asm volatile("s_nop 1");
  } else {
    asm volatile("s_nop 2");
    cg::this_grid().sync();  // even
    out[1] = 2;
  }
}

static void different_syncs() {
  unsigned *out = shared_with_host<unsigned>(2);
  void *arguments[] = {&out};
  HIP(hipLaunchCooperativeKernel(two_syncs, GROUPS, BLOCK, arguments, 0, nullptr));
  HIP(hipDeviceSynchronize());
}

// With half of its LDS each, two workgroups fit on a compute unit, or on one of RDNA's pairs.
static unsigned half_of_lds() {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  return properties.sharedMemPerBlock * 32 / properties.warpSize;
}

__global__ void own_barrier(unsigned *arrived, unsigned leaver) {
  if (blockIdx.x == leaver) return;
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {}  // polls
  }
  __syncthreads();
}

__global__ void no_barrier(volatile unsigned *flag) {
  while (*flag == 0) {}  // awaits
}

static unsigned fitting() {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  return 2 * properties.multiProcessorCount;
}

static void start_own_barrier(unsigned groups, unsigned leaver, hipStream_t stream = nullptr) {
  own_barrier<<<groups, BLOCK, half_of_lds(), stream>>>(shared_with_host<unsigned>(1), leaver);
  HIP(hipDeviceSynchronize());
}

static void just_fits() { start_own_barrier(fitting(), NOBODY); }
static void too_large() { start_own_barrier(fitting() + 3, NOBODY); }
static void own_exits() { start_own_barrier(fitting(), 1); }

static void masked() {
  hipStream_t stream;
  const unsigned two_units = 3;
  HIP(hipExtStreamCreateWithCUMask(&stream, 1, &two_units));
  start_own_barrier(fitting(), NOBODY, stream);
}

static void too_large_spins() {
  no_barrier<<<fitting() + 3, BLOCK, half_of_lds()>>>(shared_with_host<unsigned>(1));
  HIP(hipDeviceSynchronize());
}

// The grid of rank 1 returns early, or has a workgroup that spins, or neither.
enum Second { JOINS, LEAVES, SPINS };

__global__ void across(Second second, volatile unsigned *flag) {
  cg::multi_grid_group all = cg::this_multi_grid();
  if (all.grid_rank() == 1 && second == LEAVES) return;
  if (all.grid_rank() == 1 && second == SPINS && blockIdx.x == 1) {
    while (*flag == 0) {}  // lags
  }
  all.sync();  // joins
}

static void start_across(Second second) {
  unsigned *flag = shared_with_host<unsigned>(1);
  void *arguments[] = {&second, &flag};
  hipLaunchParams launches[2];
  for (int gpu = 0; gpu < 2; gpu++) {
    hipStream_t stream;
    HIP(hipSetDevice(gpu));
    nothing<<<1, 1>>>();
    HIP(hipDeviceSynchronize());
    HIP(hipStreamCreate(&stream));
    launches[gpu] = {(void *)across, dim3(3), dim3(BLOCK), arguments, 0, stream};
  }
  HIP(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  for (const hipLaunchParams &launch : launches) HIP(hipStreamSynchronize(launch.stream));
}

static void grid_joins() { start_across(JOINS); }
static void grid_leaves() { start_across(LEAVES); }
static void grid_spins() { start_across(SPINS); }

// Three ways to be slow. Each goes on until the host sets the flag, which it does after the
// milliseconds in SLOW, or else at the gate.
enum Work { COMPUTES, COUNTS_AND_SLEEPS, ONLY_SYNCS };

__global__ void slow(Work work, volatile unsigned *flag, unsigned *words) {
  cg::grid_group grid = cg::this_grid();
  unsigned value = 1;
  flag[1] = 1;
  if (work == ONLY_SYNCS) {
    for (; words[value % 2] == 0; value++) {
      if (blockIdx.x + threadIdx.x == 0) words[(value + 1) % 2] = *flag;
      grid.sync();
    }
  } else if (blockIdx.x == 3 && threadIdx.x >= 64) {
    while (work == COMPUTES && *flag == 0) value = value * 5 + 1;
    while (work == COUNTS_AND_SLEEPS && *flag == 0) {
      value = atomicAdd(words, 1);
      __builtin_amdgcn_s_sleep(127);
    }
  }
  grid.sync();
  words[2] = value;
}

static void sleep_slowly() {
  const char *milliseconds = std::getenv("SLOW");
  if (!milliseconds) return wait_at_gate();
  usleep(1000 * std::atoi(milliseconds));
}

static void slow_kernels() {
  for (Work work : {COMPUTES, COUNTS_AND_SLEEPS, ONLY_SYNCS}) {
    volatile unsigned *flag = shared_with_host<unsigned>(2);
    unsigned *words = shared_with_host<unsigned>(3);
    void *arguments[] = {&work, &flag, &words};
    HIP(hipLaunchCooperativeKernel(slow, GROUPS, BLOCK, arguments, 0, nullptr));
    while (flag[1] == 0) usleep(1000);
    sleep_slowly();
    *flag = 1;
    HIP(hipDeviceSynchronize());
  }
}

int main(int argc, char **argv) {
  // HIP 6.3 corrupts a cooperative launch that is the first to need the device's heap.
  nothing<<<1, 1>>>();
  HIP(hipDeviceSynchronize());
  std::printf("started\n");
#ifndef __OPTIMIZE__
  // ROCr 6.3 frees a cooperative queue's scratch memory twice when it shuts down.
  std::atexit([] { std::fflush(stdout), std::_Exit(0); });
#endif
  return run_cases(argc, argv,
                   {CASE(whole), CASE(middle_exits), CASE(last_exits), CASE(one_spins), CASE(gated),
                    CASE(different_syncs), CASE(just_fits), CASE(too_large), CASE(own_exits),
                    CASE(masked), CASE(too_large_spins), CASE(grid_joins), CASE(grid_leaves),
                    CASE(grid_spins), CASE(slow_kernels), CASE(sleep_slowly), CASE(wait_at_gate)});
}
