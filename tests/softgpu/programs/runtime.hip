// The features of the HIP runtime that reach the driver or the packet processor.
#include "check.h"

#include <algorithm>
#include <chrono>
#include <sys/mman.h>

__device__ unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void affine(unsigned *values, unsigned factor, unsigned addend) {
  values[item()] = values[item()] * factor + addend;
}

__global__ void number(unsigned *values) { values[item()] = item(); }

// With no `s_sleep`, so that only fair scheduling lets the other side run.
__global__ void await_then_set(volatile unsigned *flag, unsigned awaited, unsigned next) {
  while (*flag != awaited) {
  }
  *flag = next;
}

static hipStream_t new_stream() {
  hipStream_t stream;
  HIP(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static void streams() {
  hipStream_t first = new_stream(), second = new_stream();
  unsigned *flag = shared_with_host<unsigned>(1), *values = shared_with_host<unsigned>(64);
  await_then_set<<<1, 1, 0, first>>>(flag, 1, 2);
  EXPECT(hipStreamQuery(first), hipErrorNotReady);

  // The second stream starts the first one, and is then ordered behind it by an event.
  hipEvent_t event;
  HIP(hipEventCreateWithFlags(&event, hipEventDisableTiming));
  affine<<<1, 64, 0, first>>>(values, 1, 5);
  HIP(hipEventRecord(event, first));
  await_then_set<<<1, 1, 0, second>>>(flag, 0, 1);
  HIP(hipStreamWaitEvent(second, event, 0));
  affine<<<1, 64, 0, second>>>(values, 3, 0);
  HIP(hipLaunchHostFunc(second, [](void *values) { *(unsigned *)values += 1; }, values));
  affine<<<1, 64, 0, second>>>(values, 2, 0);
  HIP(hipStreamSynchronize(second));
  EXPECT(values[0], (5 * 3 + 1) * 2);
  EXPECT(values[63], 5 * 3 * 2);

  HIP(hipStreamWaitValue32(first, flag, 7, hipStreamWaitValueEq, ~0u));
  affine<<<1, 64, 0, first>>>(values, 0, 9);
  EXPECT(hipStreamQuery(first), hipErrorNotReady);
  HIP(hipStreamWriteValue32(second, flag, 7, 0));
  HIP(hipStreamSynchronize(first));
  EXPECT(values[1], 9);
  for (hipStream_t stream : {first, second}) HIP(hipStreamDestroy(stream));
}

__global__ void linger(long long ticks) {
  for (const long long start = wall_clock64(); wall_clock64() - start < ticks;) {
    __builtin_amdgcn_s_sleep(1);
  }
}

// The kernel's clock, the events' clock and the host's clock must tell one time.
static void events() {
  int khz = 0;
  HIP(hipDeviceGetAttribute(&khz, hipDeviceAttributeWallClockRate, 0));
  hipEvent_t start, stop;
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&stop));
  const auto before = std::chrono::steady_clock::now();
  HIP(hipEventRecord(start));
  linger<<<1, 1>>>(20ll * khz);
  HIP(hipEventRecord(stop));
  HIP(hipEventSynchronize(stop));
  const std::chrono::duration<float, std::milli> outer = std::chrono::steady_clock::now() - before;
  float inner = 0;
  HIP(hipEventElapsedTime(&inner, start, stop));
  // The runtime converts ticks by two samples of both clocks, which a busy host takes unevenly.
  EXPECT(inner > 20 / 2 && inner < outer.count() * 2, true);
}

static void graphs() {
  hipStream_t stream = new_stream(), branch = new_stream();
  unsigned *values = on_device<unsigned>(128), *result = shared_with_host<unsigned>(128);
  HIP(hipDeviceSynchronize());
  hipEvent_t fork, join;
  HIP(hipEventCreate(&fork));
  HIP(hipEventCreate(&join));

  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  affine<<<2, 64, 0, stream>>>(values, 1, 1);
  HIP(hipEventRecord(fork, stream));
  HIP(hipStreamWaitEvent(branch, fork, 0));
  affine<<<1, 64, 0, stream>>>(values, 2, 0);
  affine<<<1, 64, 0, branch>>>(values + 64, 3, 0);
  HIP(hipEventRecord(join, branch));
  HIP(hipStreamWaitEvent(stream, join, 0));
  HIP(hipMemsetAsync(values + 127, 1, 4, stream));
  HIP(hipMemcpyAsync(result, values, 128 * 4, hipMemcpyDeviceToHost, stream));
  hipGraph_t graph;
  HIP(hipStreamEndCapture(stream, &graph));

  hipGraphExec_t executable;
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) HIP(hipGraphLaunch(executable, stream));
  HIP(hipStreamSynchronize(stream));
  EXPECT(result[0], 2 + 4 + 8);
  EXPECT(result[64], 3 + 9 + 27);
  EXPECT(result[127], 0x01010101);
  HIP(hipGraphExecDestroy(executable));
  HIP(hipGraphDestroy(graph));
}

__managed__ unsigned managed_variable[64];

static void host_memory() {
  constexpr unsigned COUNT = 3 * 1024;
  std::vector<unsigned> pageable(COUNT + 1);
  unsigned *registered = nullptr, *managed = nullptr, *pinned = shared_with_host<unsigned>(COUNT);
  HIP(hipHostRegister(&pageable[1], COUNT * 4, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void **)&registered, &pageable[1], 0));
  HIP(hipMallocManaged(&managed, COUNT * 4));
  HIP(hipMemPrefetchAsync(managed, COUNT * 4, 0));
  for (unsigned *values : {registered, managed, pinned}) number<<<COUNT / 256, 256>>>(values);
  managed_variable[63] = 4;
  affine<<<1, 64>>>(managed_variable, 5, 1);
  HIP(hipDeviceSynchronize());
  for (unsigned *values : {&pageable[1], managed, pinned}) {
    for (unsigned index = 0; index < COUNT; index++) EXPECT(values[index], index);
  }
  EXPECT(managed_variable[63], 4 * 5 + 1);
  HIP(hipHostUnregister(&pageable[1]));
  HIP(hipFree(managed));
  HIP(hipHostFree(pinned));
}

// The runtime stages, pins or copies directly, by size and alignment.
static void copies() {
  constexpr size_t MOST = 9 << 20;
  auto *source = (unsigned char *)mmap(nullptr, MOST + 8, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t index = 0; index < MOST + 8; index++) source[index] = index % 251;
  unsigned char *first = on_device<unsigned char>(MOST + 8);
  unsigned char *second = on_device<unsigned char>(MOST + 8);
  for (size_t size : {size_t{1}, size_t{4099}, size_t{300001}, MOST}) {
    const size_t skew = size == MOST ? 0 : 1;
    HIP(hipMemset(second, 0xee, size + 8));
    HIP(hipMemcpy(first + skew, source + 2 * skew, size, hipMemcpyHostToDevice));
    HIP(hipMemcpy(second + 3 * skew, first + skew, size, hipMemcpyDeviceToDevice));
    const std::vector<unsigned char> back = fetch(second + 3 * skew, size + 1);
    EXPECT(std::memcmp(back.data(), source + 2 * skew, size), 0);
    EXPECT(back[size], 0xee);
  }

  // A GPU can only read these pages.
  EXPECT(mprotect(source, MOST, PROT_READ), 0);
  HIP(hipMemcpy(first, source + 4, MOST - 4, hipMemcpyHostToDevice));
  EXPECT(std::memcmp(fetch(first, MOST - 4).data(), source + 4, MOST - 4), 0);

  HIP(hipMemcpy2D(second, 10, first, 100, 7, 30, hipMemcpyDeviceToDevice));
  EXPECT(fetch(second, 300)[29 * 10 + 6], (4 + 29 * 100 + 6) % 251);
}

static void pools() {
  hipStream_t stream = new_stream();
  unsigned *result = shared_with_host<unsigned>(256);
  for (unsigned round = 0; round < 3; round++) {
    unsigned *values = nullptr;
    HIP(hipMallocAsync((void **)&values, 256 * 4, stream));
    number<<<1, 256, 0, stream>>>(values);
    affine<<<1, 256, 0, stream>>>(values, 1, round);
    HIP(hipMemcpyAsync(result, values, 256 * 4, hipMemcpyDeviceToHost, stream));
    HIP(hipFreeAsync(values, stream));
    HIP(hipStreamSynchronize(stream));
    EXPECT(result[255], 255 + round);
  }
  void *too_much = nullptr;
  EXPECT(hipMalloc(&too_much, size_t{5} << 30), hipErrorOutOfMemory);
}

static void peer_copies() {
  constexpr unsigned COUNT = 1 << 16;
  unsigned *near = on_device<unsigned>(COUNT);
  number<<<COUNT / 256, 256>>>(near);
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(1));
  unsigned *far = on_device<unsigned>(COUNT);
  HIP(hipMemcpyPeer(far, 1, near, 0, COUNT * 4));
  affine<<<COUNT / 256, 256>>>(far, 2, 1);
  const std::vector<unsigned> result = fetch(far, COUNT);
  for (unsigned index = 0; index < COUNT; index++) EXPECT(result[index], 2 * index + 1);
  HIP(hipSetDevice(0));
}

static void peer_access() {
  unsigned *near = on_device<unsigned>(64);
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(1));
  HIP(hipDeviceEnablePeerAccess(0, 0));
  number<<<1, 64>>>(near);
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(0));
  EXPECT(fetch(near, 64)[63], 63);
}

__global__ void greet() { printf("item %03u of %s\n", item(), "the grid"); }

static void printing() {
  greet<<<3, 100>>>();
  HIP(hipDeviceSynchronize());
}

__global__ void build_lists(unsigned **lists) {
  const unsigned length = 1 + item() * item() % 700;
  unsigned *list = lists[item()] = (unsigned *)malloc(length * 4);
  for (unsigned index = 0; index < length; index++) list[index] = item();
}

__global__ void sum_lists(unsigned **lists, unsigned *sums) {
  for (unsigned index = 0; index <= item() * item() % 700; index++) {
    sums[item()] += lists[item()][index];
  }
  free(lists[item()]);
}

static void device_heap() {
  unsigned **lists = on_device<unsigned *>(192), *sums = on_device<unsigned>(192);
  build_lists<<<2, 96>>>(lists);
  sum_lists<<<3, 64>>>(lists, sums);
  const std::vector<unsigned> result = fetch(sums, 192);
  for (unsigned id = 0; id < 192; id++) EXPECT(result[id], id * (1 + id * id % 700));
}

__global__ void reverse(unsigned *values, unsigned count) {
  extern __shared__ unsigned tile[];
  values += blockIdx.x * count;
  for (unsigned at = threadIdx.x; at < count; at += blockDim.x) tile[at] = values[at];
  __syncthreads();
  for (unsigned at = threadIdx.x; at < count; at += blockDim.x) values[at] = tile[count - 1 - at];
}

static void dynamic_lds() {
  int most = 0;
  HIP(hipDeviceGetAttribute(&most, hipDeviceAttributeMaxSharedMemoryPerBlock, 0));
  for (unsigned count : {256u, most / 4u}) {
    unsigned *values = on_device<unsigned>(20 * count);
    number<<<20 * count / 256, 256>>>(values);
    reverse<<<20, 200, count * 4>>>(values, count);
    const std::vector<unsigned> result = fetch(values, 20 * count);
    for (unsigned at = 0; at < 20 * count; at++) EXPECT(result[at], at / count * count + count - 1 - at % count);
  }
}

template <unsigned WORDS> __global__ void use_stack(unsigned *values) {
  volatile unsigned stack[WORDS];
  for (unsigned at = 0; at < WORDS; at += WORDS / 16) stack[at] = item() + at;
  __syncthreads();
  values[item()] = stack[item() % 16 * (WORDS / 16)];
}

template <unsigned WORDS> void verify_stack(unsigned groups) {
  unsigned *values = on_device<unsigned>(groups * 128);
  use_stack<WORDS><<<groups, 128>>>(values);
  const std::vector<unsigned> result = fetch(values, groups * 128);
  for (unsigned id = 0; id < groups * 128; id++) EXPECT(result[id], id + id % 16 * (WORDS / 16));
}

// A queue's scratch grows on demand, and the runtime lends a large one for a single dispatch.
static void scratch() {
  verify_stack<16>(600);
  verify_stack<256>(9);
  for (int round = 0; round < 2; round++) verify_stack<16384>(9);
  verify_stack<16>(9);
  // The program ends as soon as this is done, which must not be before the scratch is back.
  verify_stack<16384>(1);
}

__global__ void note_place(unsigned *places) {
  const unsigned size = blockDim.x * blockDim.y * blockDim.z;
  places[blockIdx.x * size + threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)] =
      __lane_id() | threadIdx.x << 6 | threadIdx.y << 16 | threadIdx.z << 26;
}

// More workgroups than fit, so that later waves take the places of earlier ones.
static void work_item_ids() {
  for (dim3 block : {dim3(1000), dim3(1, 70, 3), dim3(65, 3, 2), dim3(3, 5, 7)}) {
    const unsigned size = block.x * block.y * block.z;
    unsigned *places = on_device<unsigned>(300 * size);
    note_place<<<300, block>>>(places);
    const std::vector<unsigned> result = fetch(places, 300 * size);
    for (unsigned at = 0; at < 300 * size; at++) {
      const unsigned id = at % size, row = id / block.x;
      EXPECT(result[at], id % 64 | id % block.x << 6 | row % block.y << 16 | row / block.y << 26);
    }
  }
}

__global__ void note_unit(unsigned *units) { units[blockIdx.x] = __smid(); }

static void cu_mask() {
  const uint32_t mask = 0b10110;
  hipStream_t stream;
  HIP(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
  unsigned *units = shared_with_host<unsigned>(64);
  note_unit<<<64, 64, 0, stream>>>(units);
  HIP(hipStreamSynchronize(stream));
  std::sort(units, units + 64);
  EXPECT(std::unique(units, units + 64) - units, 3);
}

// Each wave draws tickets, so the list of who drew them is the schedule.
__global__ void draw(unsigned *next, unsigned *drawn) {
  for (int round = 0; round < 4; round++) drawn[atomicAdd(next, 1)] = blockIdx.x;
}

__global__ void count_unsafely(volatile unsigned *count) {
  for (int round = 0; round < 500; round++) *count = *count + 1;
}

static void race() {
  unsigned *words = on_device<unsigned>(2 + 8 * 4);
  count_unsafely<<<8, 1>>>(words);
  draw<<<8, 1>>>(words + 1, words + 2);
  const std::vector<unsigned> result = fetch(words, 2 + 8 * 4);
  std::printf("count %u\norder ", result[0]);
  for (unsigned ticket = 0; ticket < 8 * 4; ticket++) std::printf("%u", result[2 + ticket]);
  std::puts("");
}

static void describe() {
  int count = 0;
  HIP(hipGetDeviceCount(&count));
  for (int gpu = 0; gpu < count; gpu++) {
    hipDeviceProp_t it;
    int khz = 0;
    HIP(hipGetDeviceProperties(&it, gpu));
    HIP(hipDeviceGetAttribute(&khz, hipDeviceAttributeWallClockRate, gpu));
    std::printf("%s, %s, bus %d, %d lanes, %d kHz\n", it.name, it.gcnArchName, it.pciBusID,
                it.warpSize, khz);
  }
  // HIP aborts at exit if a program with managed variables has no code for one of the GPUs.
  std::fflush(stdout);
  std::_Exit(0);
}

int main(int argc, char **argv) {
  return run_cases(argc, argv,
                   {CASE(streams), CASE(events), CASE(graphs), CASE(host_memory), CASE(copies),
                    CASE(pools), CASE(peer_copies), CASE(peer_access), CASE(printing),
                    CASE(device_heap), CASE(dynamic_lds), CASE(scratch), CASE(cu_mask), CASE(race),
                    CASE(work_item_ids), CASE(describe)});
}
