// Barriers, full GPUs and divergence, in plain HIP. Build it with -O2 -g.
#include "host.h"

#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

// Places to stop. They are real calls, because optimised code keeps no inlined function's arguments.
__device__ __attribute__((noinline)) void before(int value) { asm volatile("s_nop 0" ::"v"(value) : "memory"); }
__device__ __attribute__((noinline)) void after(int value) { asm volatile("s_nop 0 ; after" ::"v"(value) : "memory"); }

constexpr int GROUPS = 2, ITEMS = 64, SIZE = GROUPS * ITEMS;

static int gpu_count() {
  int count = 0;
  HIP(hipGetDeviceCount(&count));
  return count;
}

// Under a debugger, the driver refuses these launches on some GPUs.
static void launch_together(const void *kernel, int gpus, void **arguments) {
  if (gpu_count() < gpus) unsupported("this needs two GPUs");
  hipLaunchParams launches[2];
  for (int gpu = 0; gpu < gpus; gpu++) {
    hipDeviceProp_t is;
    HIP(hipGetDeviceProperties(&is, gpu));
    if (!(gpus == 1 ? is.cooperativeLaunch : is.cooperativeMultiDeviceLaunch) ||
        std::strncmp(is.gcnArchName, "gfx110", 6) == 0)
      unsupported("this GPU has no cooperative launch under a debugger");
    launches[gpu] = {(void *)kernel, dim3(GROUPS), dim3(ITEMS), arguments, 0, nullptr};
    HIP(hipSetDevice(gpu));
    HIP(hipStreamCreate(&launches[gpu].stream));
  }
  HIP(gpus == 1 ? hipLaunchCooperativeKernel(kernel, GROUPS, ITEMS, arguments, 0, launches[0].stream)
                : hipLaunchCooperativeKernelMultiDevice(launches, gpus, 0));
  for (int gpu = 0; gpu < gpus; gpu++) HIP(hipStreamSynchronize(launches[gpu].stream));
}

__global__ void exchange(int *slots, int *out) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  slots[id] = 3 * id;
  before(id);
  cg::this_grid().sync();
  out[id] = slots[(id + ITEMS) % SIZE];
  after(out[id]);
}

static void grid_sync() {
  int *slots = shared<int>(SIZE), *out = shared<int>(SIZE);
  void *arguments[] = {&slots, &out};
  launch_together((void *)exchange, 1, arguments);
  for (int id = 0; id < SIZE; id++) VERIFY(out[id] == 3 * ((id + ITEMS) % SIZE));
}

__global__ void sum_across(int *slots, int *partial, int *total) {
  cg::multi_grid_group all = cg::this_multi_grid();
  const int rank = all.grid_rank(), id = blockIdx.x * blockDim.x + threadIdx.x;
  slots[rank * SIZE + id] = rank * SIZE + id + 1;
  cg::this_grid().sync();
  for (int each = 0; id == 0 && each < SIZE; each++) partial[rank] += slots[rank * SIZE + each];
  before(rank);
  all.sync();
  const int sum = partial[0] + partial[1];
  if (rank == 0 && id == 0) *total = sum;
  after(sum);
}

static void multi_grid_sync() {
  int *slots = shared<int>(2 * SIZE), *partial = shared<int>(2), *total = shared<int>(1);
  void *arguments[] = {&slots, &partial, &total};
  launch_together((void *)sum_across, 2, arguments);
  VERIFY(*total == 2 * SIZE * (2 * SIZE + 1) / 2);
}

// The last workgroup of all waits until the others have raised the counter.
template <bool ACROSS> __global__ void straggle(int *counter, int *out) {
  const int group = (ACROSS ? cg::this_multi_grid().grid_rank() * GROUPS : 0) + blockIdx.x;
  const int last = (ACROSS ? 2 : 1) * GROUPS - 1;
  if (threadIdx.x == 0) {
    while (group == last && atomicAdd_system(counter, 0) < last) __builtin_amdgcn_s_sleep(4);
    before(group);
    atomicAdd_system(counter, 1);
  }
  ACROSS ? cg::this_multi_grid().sync() : cg::this_grid().sync();
  const int arrived = atomicAdd_system(counter, 0);
  out[group * ITEMS + threadIdx.x] = arrived;
  after(arrived);
}

template <bool ACROSS> static void late_workgroup() {
  const int gpus = ACROSS ? 2 : 1;
  int *counter = shared<int>(1), *out = shared<int>(gpus * SIZE);
  void *arguments[] = {&counter, &out};
  launch_together((void *)straggle<ACROSS>, gpus, arguments);
  for (int id = 0; id < gpus * SIZE; id++) VERIFY(out[id] == gpus * GROUPS);
}

__device__ __forceinline__ void rested() {
  asm volatile(".rept 6\ns_sleep 1\n.endr");
  asm volatile("s_nop 0");
  asm volatile(".rept 6\ns_sleep 1\n.endr");
}

// With no call and no loop, it needs so few registers that every wave slot fills.
__global__ void crowd(int *out) {
  rested();
  out[blockIdx.x] = blockIdx.x + 1;
}

static void spurious_waves() {
  hipDeviceProp_t is;
  HIP(hipGetDeviceProperties(&is, 0));
  const int groups = 2 * is.multiProcessorCount * is.maxThreadsPerMultiProcessor / is.warpSize;
  int *out = shared<int>(groups);
  crowd<<<groups, is.warpSize>>>(out);
  HIP(hipDeviceSynchronize());
  for (int group = 0; group < groups; group++) VERIFY(out[group] == group + 1);
}

__device__ __attribute__((noinline)) void counted(int none, int one, int minus_one, int odd, int nonzero, int sum) {
  asm volatile("s_nop 0" ::"v"(none), "v"(one), "v"(minus_one), "v"(odd), "v"(nonzero), "v"(sum));
}

__global__ void count_votes(int *out) {
  __shared__ int ballots[513];
  const int id = threadIdx.x;
  ballots[id] = id + 1;
#ifdef BAD_CALL
  __syncthreads_count();
#endif
  const int none = __syncthreads_count(0), one = __syncthreads_count(1);
  const int minus_one = __syncthreads_count(-1), odd = __syncthreads_count(id % 2);
  const int nonzero = __syncthreads_count(id);
  int sum = 0;
  for (int each = 0; each < blockDim.x; each++) sum += ballots[each];
  counted(none, one, minus_one, odd, nonzero, sum);
  out[blockIdx.x * blockDim.x + id] = none + one + minus_one + odd + nonzero + sum;
}

static void syncthreads_count() {
  int *out = shared<int>(2 * 513);
  for (int n : {13, 32, 64, 513}) {
    count_votes<<<2, n>>>(out);
    HIP(hipDeviceSynchronize());
    for (int id = 0; id < 2 * n; id++) VERIFY(out[id] == 2 * n + n / 2 + n - 1 + n * (n + 1) / 2);
  }
}

// The rest run 4 workgroups of 256, on `data[id] = id`.
constexpr int WIDE = 256, ALL = 4 * WIDE;

static int *launch_wide(void (*kernel)(int *)) {
  hipDeviceProp_t is;
  size_t free, total;
  int resident;
  HIP(hipGetDeviceProperties(&is, 0));
  HIP(hipMemGetInfo(&free, &total));
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, WIDE, 0));
  VERIFY(is.maxThreadsPerBlock >= WIDE && free <= total && resident > 0);

  int *data = shared<int>(ALL);
  for (int id = 0; id < ALL; id++) data[id] = id;
  hipEvent_t start, end;
  float milliseconds;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&end));
  HIP(hipEventRecord(start));
  hipLaunchKernelGGL(kernel, 4, WIDE, 0, nullptr, data);
  HIP(hipEventRecord(end));
  HIP(hipEventSynchronize(end));
  HIP(hipEventElapsedTime(&milliseconds, start, end));
  std::printf("%s took %g ms\n", is.gcnArchName, milliseconds);
  return data;
}

__global__ void diverge(int *data) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (id % 2 == 0) {
    before(data[id]);
    data[id] *= 2;
  } else {
    data[id] += 100;
    after(data[id]);
  }
  if (id == 0) printf("work-item 0 has %d\n", data[id]);
}

static void divergence() {
  const int *data = launch_wide(diverge);
  for (int id = 0; id < ALL; id++) VERIFY(data[id] == (id % 2 ? id + 100 : 2 * id));
}

__global__ void double_tile(int *data) {
  __shared__ int tile[WIDE];
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = data[id];
  __syncthreads();
  before(id);
  tile[threadIdx.x] *= 2;
  __syncthreads();
  after(id);
  data[id] = tile[WIDE - 1 - threadIdx.x];
}

static void shared_memory() {
  const int *data = launch_wide(double_tile);
  for (int id = 0; id < ALL; id++) VERIFY(data[id] == 2 * (id ^ (WIDE - 1)));
}

__global__ void reduce(int *data) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = data[id];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down(sum, distance, 32);
  after(sum);
  data[id] = sum;
}

static void shuffle() {
  const int *data = launch_wide(reduce);
  for (int id = 0; id < ALL; id += 32) VERIFY(data[id] == 32 * id + 31 * 32 / 2);
}

__global__ void overrun(int *data) {
  const size_t id = blockIdx.x * blockDim.x + threadIdx.x;
  data[id == ALL - 1 ? id << 26 : id] = 1;
}

int main(int argc, char **argv) {
  return run_scenario(argc, argv, {
    {"grid-sync", grid_sync},
    {"multi-grid-sync", multi_grid_sync},
    {"late-workgroup", late_workgroup<false>},
    {"late-workgroup-multi-grid", late_workgroup<true>},
    {"spurious-waves", spurious_waves},
    {"syncthreads-count", syncthreads_count},
    {"divergence", divergence},
    {"shared-memory", shared_memory},
    {"shuffle", shuffle},
    {"out-of-bounds", [] { launch_wide(overrun); }},
  });
}
