// Kernels that go wrong. A case that stores prints the address first.
#include "check.h"

#include <cassert>
#include <sys/mman.h>
#include <sys/resource.h>

__global__ void store(unsigned *address) { *address = 1; }

static void store_at(void *address) {
  std::printf("%p\n", address);
  std::fflush(stdout);
  store<<<1, 1>>>((unsigned *)address);
  HIP(hipDeviceSynchronize());
}

static char *host_pages(size_t count, int rights) {
  return (char *)mmap(nullptr, count * 4096, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void unregistered() { store_at(host_pages(1, PROT_READ | PROT_WRITE)); }

static void freed() {
  char *buffer = on_device<char>(4 << 20);
  store<<<1, 1>>>((unsigned *)buffer);
  HIP(hipFree(buffer));
  store_at(buffer);
}

// The host unmaps the middle one of three pages that stay registered.
static void unmapped_by_host() {
  char *pages = host_pages(3, PROT_READ | PROT_WRITE), *alias = nullptr;
  HIP(hipHostRegister(pages, 3 * 4096, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void **)&alias, pages, 0));
  store<<<1, 1>>>((unsigned *)(alias + 4096));
  HIP(hipDeviceSynchronize());
  EXPECT(munmap(pages + 4096, 4096), 0);
  store<<<1, 1>>>((unsigned *)alias);
  HIP(hipDeviceSynchronize());
  EXPECT(pages[0], 1);
  store_at(alias + 4096);
}

static void read_only_is_refused() {
  for (int rights : {PROT_READ, PROT_NONE}) {
    EXPECT(hipHostRegister(host_pages(2, rights), 2 * 4096, hipHostRegisterMapped) != hipSuccess, 1);
  }
}

static void beyond_the_apertures() { store_at((void *)0x1234000000000000); }

#define KERNEL_CASE(name, ...)                                                                 \
  __global__ void name##_kernel(unsigned long long zero) { __VA_ARGS__; }                      \
  static void name() {                                                                         \
    name##_kernel<<<2, 64>>>(0);                                                               \
    HIP(hipDeviceSynchronize());                                                               \
  }

KERNEL_CASE(jump, asm volatile("s_setpc_b64 %0" ::"s"(zero + 0x20000)))
KERNEL_CASE(trap, __builtin_trap())
KERNEL_CASE(debug_trap, __builtin_debugtrap())
KERNEL_CASE(assertion, assert(blockIdx.x + threadIdx.x != zero + 64))
KERNEL_CASE(illegal, asm volatile(".long 0xffffffff"))
KERNEL_CASE(matrix, asm volatile("v_mfma_f32_4x4x1f32 v[0:3], v0, v1, v[0:3]" ::: "v0", "v1", "v2", "v3"))

int main(int argc, char **argv) {
  // The runtime aborts, and would leave core files behind.
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  return run_cases(argc, argv,
                   {CASE(unregistered), CASE(freed), CASE(unmapped_by_host),
                    CASE(read_only_is_refused), CASE(beyond_the_apertures), CASE(jump), CASE(trap),
                    CASE(debug_trap), CASE(assertion), CASE(illegal), CASE(matrix)});
}
