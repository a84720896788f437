// A whole program of the kind that a debugging tutorial uses: divergent branches, LDS, a shuffle
// and device printf, on 4 workgroups of 256. Its output is the same on every run.
//
// With the argument `fault`, it then stores past the end of a buffer.
#include "check.h"

constexpr unsigned GROUPS = 4, BLOCK = 256, ITEMS = GROUPS * BLOCK, WAVE = 64;

// Large enough to have pages of its own, so that nothing is mapped right behind it.
constexpr size_t BIG = 1 << 20;

__global__ void divergence(const int *in, int *out) {
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  if (tid % 2 == 0) {
    out[tid] = in[tid] * 2; // even
  } else {
    out[tid] = in[tid] + 1000; // odd
  }
}

__global__ void shared_memory(const int *in, int *out) {
  __shared__ int tile[BLOCK];
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = in[tid];
  __syncthreads();
  tile[(threadIdx.x + WAVE) % BLOCK] *= 2; // doubles
  __syncthreads();
  out[tid] = tile[threadIdx.x];
}

__global__ void shuffle(const int *in, int *sums) {
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = in[tid];
  for (unsigned distance = WAVE / 2; distance > 0; distance /= 2) {
    sum += __shfl_down(sum, distance, WAVE);
  }
  if (tid % WAVE == 0) sums[tid / WAVE] = sum; // reduced
}

// One work-item prints, because the order of several is not defined.
__global__ void report(const int *sums) {
  if (blockIdx.x != 0 || threadIdx.x != 0) return;
  for (unsigned wave = 0; wave < ITEMS / WAVE; wave += BLOCK / WAVE) {
    printf("%s %2u: sum %d, mean %.1f\n", "wave", wave, sums[wave], sums[wave] / double(WAVE));
  }
}

__global__ void unguarded(int *out, size_t first) {
  const unsigned tid = blockIdx.x * blockDim.x + threadIdx.x;
  out[first + tid] = tid; // overruns
}

static void describe_device() {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  std::printf("%s: %d compute units, waves of %d, %zu KiB of LDS\n", properties.name,
              properties.multiProcessorCount, properties.warpSize,
              properties.sharedMemPerBlock / 1024);
  int resident = 0;
  HIP(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, shared_memory, BLOCK, 15 << 10));
  std::printf("%d workgroups with 16 KiB of LDS fit a compute unit\n", resident);
}

static int *allocate_and_account() {
  size_t before = 0, after = 0, total = 0;
  int *big = nullptr;
  HIP(hipMemGetInfo(&before, &total));
  HIP(hipMalloc(&big, BIG * sizeof(int)));
  HIP(hipMemGetInfo(&after, &total));
  std::printf("%zu MiB of memory, of which a buffer took %zu\n", total >> 20,
              (before - after) >> 20);
  return big;
}

int main(int argc, char **argv) {
  describe_device();
  std::vector<int> values(ITEMS);
  for (unsigned tid = 0; tid < ITEMS; tid++) values[tid] = tid;
  int *in = on_device<int>(ITEMS), *out = on_device<int>(ITEMS), *big = allocate_and_account();
  HIP(hipMemcpy(in, values.data(), ITEMS * sizeof(int), hipMemcpyHostToDevice));

  hipEvent_t start, stop;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  HIP(hipEventRecord(start));

  divergence<<<GROUPS, BLOCK>>>(in, out);
  values = fetch(out, ITEMS);
  for (unsigned tid = 0; tid < ITEMS; tid++) EXPECT(values[tid], tid % 2 ? tid + 1000 : 2 * tid);
  std::puts("divergence is right");

  shared_memory<<<GROUPS, BLOCK>>>(in, out);
  values = fetch(out, ITEMS);
  for (unsigned tid = 0; tid < ITEMS; tid++) EXPECT(values[tid], 2 * tid);
  std::puts("shared memory is right");

  shuffle<<<GROUPS, BLOCK>>>(in, out);
  values = fetch(out, ITEMS / WAVE);
  for (unsigned wave = 0; wave < ITEMS / WAVE; wave++) {
    EXPECT(values[wave], wave * WAVE * WAVE + WAVE * (WAVE - 1) / 2);
  }
  std::puts("shuffle is right");

  report<<<GROUPS, BLOCK>>>(out);
  HIP(hipEventRecord(stop));
  HIP(hipEventSynchronize(stop));
  float milliseconds = 0;
  HIP(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(milliseconds > 0, true);
  std::puts("the events are in order");
  std::fflush(stdout);

  if (argc > 1 && std::strcmp(argv[1], "fault") == 0) {
    unguarded<<<GROUPS, BLOCK>>>(big, BIG - ITEMS + 1);
    HIP(hipDeviceSynchronize());
  }
  for (int *buffer : {in, out, big}) HIP(hipFree(buffer));
  return 0;
}
