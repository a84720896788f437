// Memory that the driver maps in other ways than hipMalloc's: the virtual-memory API, the pools and
// graphs that are built on it, and managed memory.
#include "check.h"

#include <unistd.h>

constexpr size_t CHUNK = 2 << 20, WORDS = CHUNK / 4;

__global__ void number(unsigned *values, unsigned first) {
  const unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
  values[item] = first + item;
}

__global__ void add(unsigned *to, const unsigned *from) { to[threadIdx.x] += from[threadIdx.x]; }

static size_t free_bytes() {
  size_t free = 0, total = 0;
  HIP(hipMemGetInfo(&free, &total));
  return free;
}

static hipMemGenericAllocationHandle_t physical(size_t bytes) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
  hipMemGenericAllocationHandle_t handle;
  HIP(hipMemCreate(&handle, bytes, &properties, 0));
  return handle;
}

static unsigned *reserved(size_t bytes) {
  void *range = nullptr;
  HIP(hipMemAddressReserve(&range, bytes, 0, nullptr, 0));
  return (unsigned *)range;
}

static void allow(unsigned *at, int gpu) {
  const hipMemAccessDesc access = {{hipMemLocationTypeDevice, gpu}, hipMemAccessFlagsProtReadWrite};
  HIP(hipMemSetAccess(at, CHUNK, &access, 1));
}

static void map(unsigned *at, hipMemGenericAllocationHandle_t handle) {
  HIP(hipMemMap(at, CHUNK, 0, handle, 0));
  allow(at, 0);
}

// A kernel writes across two chunks, which then change places.
static void remapping() {
  int supported = 0;
  HIP(hipDeviceGetAttribute(&supported, hipDeviceAttributeVirtualMemoryManagementSupported, 0));
  EXPECT(supported, 1);
  unsigned *range = reserved(2 * CHUNK), *copy = shared_with_host<unsigned>(64);
  const auto first = physical(CHUNK), second = physical(CHUNK);
  map(range, first);
  map(range + WORDS, second);
  number<<<1, 64>>>(range + WORDS - 32, 100);
  HIP(hipDeviceSynchronize());
  HIP(hipMemUnmap(range, CHUNK));
  HIP(hipMemUnmap(range + WORDS, CHUNK));

  map(range, second);
  map(range + WORDS, first);
  add<<<1, 32>>>(copy, range + 2 * WORDS - 32);
  add<<<1, 32>>>(copy + 32, range);
  HIP(hipDeviceSynchronize());
  for (unsigned at = 0; at < 64; at++) EXPECT(copy[at], 100 + at);
  HIP(hipMemUnmap(range, CHUNK));
  HIP(hipMemUnmap(range + WORDS, CHUNK));
  for (auto handle : {first, second}) HIP(hipMemRelease(handle));
  HIP(hipMemAddressFree(range, 2 * CHUNK));
}

// Memory lasts as long as a handle, a mapping or a descriptor has it, and no longer.
static void sharing() {
  unsigned *range = reserved(CHUNK);
  HIP(hipFree(on_device<char>(1)));
  auto handle = physical(CHUNK);
  map(range, handle);
  number<<<1, 64>>>(range, 7);
  EXPECT(fetch(range, 64)[0], 7);
  const size_t while_held = free_bytes();
  int descriptor = -1;
  HIP(hipMemExportToShareableHandle(&descriptor, handle, hipMemHandleTypePosixFileDescriptor, 0));
  HIP(hipMemUnmap(range, CHUNK));
  HIP(hipMemRelease(handle));
  EXPECT(free_bytes(), while_held);

  // HIP 7 takes the descriptor itself, where HIP 6 takes its address.
  void *shared = HIP_VERSION_MAJOR >= 7 ? (void *)(size_t)descriptor : &descriptor;
  HIP(hipMemImportFromShareableHandle(&handle, shared, hipMemHandleTypePosixFileDescriptor));
  close(descriptor);
  map(range, handle);
  EXPECT(fetch(range, 64)[63], 7 + 63);
  HIP(hipMemUnmap(range, CHUNK));
  HIP(hipMemRelease(handle));
  // HIP 6 never frees what it has imported.
  if (HIP_VERSION_MAJOR >= 7) EXPECT(free_bytes(), while_held + CHUNK);
}

// Prints an address, and then faults there.
static void unmapped() {
  unsigned *range = reserved(CHUNK);
  std::printf("%p\n", (void *)range);
  std::fflush(stdout);
  map(range, physical(CHUNK));
  number<<<1, 1>>>(range, 0);
  HIP(hipDeviceSynchronize());
  HIP(hipMemUnmap(range, CHUNK));
  number<<<1, 1>>>(range, 0);
  HIP(hipDeviceSynchronize());
}

static void peer_mapping() {
  unsigned *range = reserved(CHUNK);
  map(range, physical(CHUNK));
  allow(range, 1);
  HIP(hipSetDevice(1));
  number<<<1, 64>>>(range, 9);
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(0));
  EXPECT(fetch(range, 64)[63], 9 + 63);
}

// Twelve rounds of 512 MiB fit the GPU's 4 GiB only if each is given back.
static void own_pool() {
  hipMemPoolProps properties = {};
  properties.allocType = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipStream_t stream;
  HIP(hipStreamCreate(&stream));
  for (unsigned round = 0; round < 12; round++) {
    constexpr size_t BYTES = 512 << 20;
    hipMemPool_t pool;
    unsigned *values = nullptr;
    HIP(hipMemPoolCreate(&pool, &properties));
    HIP(hipMallocFromPoolAsync((void **)&values, BYTES, pool, stream));
    number<<<1, 64, 0, stream>>>(values + BYTES / 4 - 64, round);
    EXPECT(fetch(values + BYTES / 4 - 64, 64)[63], round + 63);
    HIP(hipFreeAsync(values, stream));
    HIP(hipStreamSynchronize(stream));
    HIP(hipMemPoolTrimTo(pool, 0));
    HIP(hipMemPoolDestroy(pool));
  }
}

static void graph_allocation() {
  hipStream_t stream;
  HIP(hipStreamCreate(&stream));
  unsigned *sums = shared_with_host<unsigned>(64), *values = nullptr;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  HIP(hipMallocAsync((void **)&values, 64 * 4, stream));
  number<<<1, 64, 0, stream>>>(values, 1);
  add<<<1, 64, 0, stream>>>(sums, values);
  HIP(hipFreeAsync(values, stream));
  hipGraph_t graph;
  hipGraphExec_t executable;
  HIP(hipStreamEndCapture(stream, &graph));
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) {
    HIP(hipGraphLaunch(executable, stream));
    HIP(hipStreamSynchronize(stream));
  }
  EXPECT(sums[63], 3 * 64);
}

__managed__ unsigned table[64] = {5, 6};

static void managed_variable() {
  number<<<1, 32>>>(table + 32, 10);
  add<<<1, 32>>>(table, table + 32);
  HIP(hipDeviceSynchronize());
  EXPECT(table[1], 6 + 11);
}

static int attribute(hipMemRangeAttribute which, const void *at, size_t bytes) {
  int value = -9;
  HIP(hipMemRangeGetAttribute(&value, sizeof value, which, at, bytes));
  return value;
}

// A range has an attribute only if all its pages do. The second round reuses the first's addresses.
static void advice() {
  int supported = 0;
  HIP(hipDeviceGetAttribute(&supported, hipDeviceAttributeConcurrentManagedAccess, 0));
  EXPECT(supported, 1);
  for (unsigned round = 0; round < 2; round++) {
    constexpr size_t PAGE = 4096;
    unsigned *values = nullptr;
    HIP(hipMallocManaged(&values, 2 * PAGE));
    EXPECT(attribute(hipMemRangeAttributeReadMostly, values, PAGE), 0);
    EXPECT(attribute(hipMemRangeAttributePreferredLocation, values, PAGE), hipInvalidDeviceId);
    EXPECT(attribute(hipMemRangeAttributeAccessedBy, values, PAGE), hipInvalidDeviceId);

    HIP(hipMemAdvise(values, PAGE, hipMemAdviseSetReadMostly, 0));
    HIP(hipMemAdvise(values, PAGE, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
    HIP(hipMemAdvise(values, 2 * PAGE, hipMemAdviseSetAccessedBy, 0));
    HIP(hipMemPrefetchAsync(values, 2 * PAGE, 0));
    number<<<2 * PAGE / 4 / 256, 256>>>(values, round);
    HIP(hipMemPrefetchAsync(values, PAGE, hipCpuDeviceId));
    HIP(hipDeviceSynchronize());
    for (unsigned at = 0; at < 2 * PAGE / 4; at++) EXPECT(values[at], round + at);

    EXPECT(attribute(hipMemRangeAttributeReadMostly, values, PAGE), 1);
    EXPECT(attribute(hipMemRangeAttributeReadMostly, values, 2 * PAGE), 0);
    EXPECT(attribute(hipMemRangeAttributePreferredLocation, values, PAGE), hipCpuDeviceId);
    EXPECT(attribute(hipMemRangeAttributePreferredLocation, values, 2 * PAGE), hipInvalidDeviceId);
    EXPECT(attribute(hipMemRangeAttributeAccessedBy, values, 2 * PAGE), 0);
    EXPECT(attribute(hipMemRangeAttributeLastPrefetchLocation, values, PAGE), hipCpuDeviceId);
    EXPECT(attribute(hipMemRangeAttributeLastPrefetchLocation, values + PAGE / 4, PAGE), 0);
    HIP(hipFree(values));
  }
}

int main(int argc, char **argv) {
  return run_cases(argc, argv,
                   {CASE(remapping), CASE(sharing), CASE(unmapped), CASE(peer_mapping),
                    CASE(own_pool), CASE(graph_allocation), CASE(managed_variable), CASE(advice)});
}
