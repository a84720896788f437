// Kernels that go wrong. A case that stores prints the address first.
#include "check.h"

#include <cassert>
#include <csetjmp>
#include <csignal>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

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

template <typename T> static T *registered(T *pages, size_t count) {
  T *alias = nullptr;
  HIP(hipHostRegister(pages, count * 4096, hipHostRegisterMapped));
  HIP(hipHostGetDevicePointer((void **)&alias, pages, 0));
  return alias;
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
  char *pages = host_pages(3, PROT_READ | PROT_WRITE), *alias = registered(pages, 3);
  store<<<1, 1>>>((unsigned *)(alias + 4096));
  HIP(hipDeviceSynchronize());
  EXPECT(munmap(pages + 4096, 4096), 0);
  store<<<1, 1>>>((unsigned *)alias);
  HIP(hipDeviceSynchronize());
  EXPECT(pages[0], 1);
  store_at(alias + 4096);
}

// Uses `target` until it faults, and counts its rounds in `rounds`.
template <int how> __global__ void keep_using(volatile unsigned *target, volatile unsigned *rounds) {
  for (;; *rounds = *rounds + 1) {
    if (how == 0) (void)*target;
    if (how == 1) *target = 1;
    if (how == 2) atomicAdd((unsigned *)target, 1);
  }
}

static void await_rounds(const char *pages, unsigned more) {
  const volatile unsigned &rounds = *(const volatile unsigned *)pages;
  for (const unsigned start = rounds; rounds - start < more;) usleep(100);
}

// The host takes the second of two registered pages away from under a running kernel. A handler of
// the program's own, installed after the GPU has started, must not get the signal.
template <int how, typename Withdraw> static void withdrawn(char *pages, Withdraw withdraw) {
  char *alias = registered(pages, 2);
  signal(SIGSEGV, [](int) { _exit(77); });
  __sysv_signal(SIGBUS, [](int) { _exit(77); });
  std::printf("%p\n", alias + 4096);
  std::fflush(stdout);
  keep_using<how><<<1, 1>>>((unsigned *)(alias + 4096), (unsigned *)alias);
  await_rounds(pages, 2);
  EXPECT(withdraw(pages + 4096), 0);
  HIP(hipDeviceSynchronize());
}

static void unmapped_in_use() {
  withdrawn<0>(host_pages(2, PROT_READ | PROT_WRITE), [](char *page) { return munmap(page, 4096); });
}

static void protected_in_use() {
  withdrawn<1>(host_pages(2, PROT_READ | PROT_WRITE),
               [](char *page) { return mprotect(page, 4096, PROT_READ); });
}

static void closed_in_use() {
  withdrawn<0>(host_pages(2, PROT_READ | PROT_WRITE),
               [](char *page) { return mprotect(page, 4096, PROT_NONE); });
}

static void truncated_in_use() {
  const int file = memfd_create("pages", 0);
  EXPECT(ftruncate(file, 2 * 4096), 0);
  withdrawn<2>((char *)mmap(nullptr, 2 * 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0),
               [=](char *) { return ftruncate(file, 4096); });
}

__global__ void load_in_half(const unsigned *from, unsigned *to) {
  if (threadIdx.x < 32) to[threadIdx.x] = from[threadIdx.x];
}

// Inactive lanes point into a page that the host has closed.
static void guard_page_is_not_touched() {
  char *pages = host_pages(2, PROT_READ | PROT_WRITE), *alias = registered(pages, 2);
  EXPECT(mprotect(pages + 4096, 4096, PROT_NONE), 0);
  pages[4092] = 9;
  load_in_half<<<1, 64>>>((unsigned *)(alias + 4096 - 128), (unsigned *)alias);
  HIP(hipDeviceSynchronize());
  EXPECT(pages[124], 9);
}

static sigjmp_buf after_fault;
static void *volatile fault_address;

static void on_host_fault(int, siginfo_t *info, void *) {
  fault_address = info->si_addr;
  siglongjmp(after_fault, 1);
}

// The host's own faults stay its own: the first reaches a one-shot handler, and the second kills.
static void host_fault() {
  HIP(hipDeviceSynchronize());
  volatile char *page = host_pages(1, PROT_NONE);
  struct sigaction wanted = {}, seen;
  EXPECT(sigaction(SIGSEGV, nullptr, &seen) == 0 && seen.sa_handler == SIG_DFL, 1);
  wanted.sa_sigaction = on_host_fault, wanted.sa_flags = SA_SIGINFO | SA_RESETHAND;
  EXPECT(sigaction(SIGSEGV, &wanted, nullptr), 0);
  EXPECT(sigaction(SIGSEGV, nullptr, &seen) == 0 && seen.sa_sigaction == on_host_fault, 1);
  EXPECT((seen.sa_flags & wanted.sa_flags) == wanted.sa_flags, 1);
  // As Python does before it runs a program.
  if (vfork() == 0) _exit(signal(SIGSEGV, SIG_DFL) == SIG_ERR);
  if (!sigsetjmp(after_fault, 1)) page[5] = 1;
  EXPECT(fault_address == page + 5, 1);
  std::printf("handled\n");
  std::fflush(stdout);
  page[6] = 1;
}

static void sent_by_kill() {
  HIP(hipDeviceSynchronize());
  signal(SIGBUS, SIG_IGN);
  raise(SIGBUS);
  std::printf("handled\n");
  std::fflush(stdout);
  raise(SIGSEGV);
}

// Shared virtual memory takes such pages, and the GPU gets no more rights than the host has.
static void read_only() { store_at(registered(host_pages(1, PROT_READ), 1)); }

// Other memory has taken the place of what was registered.
static void replaced_by_host() {
  char *page = registered(host_pages(1, PROT_READ | PROT_WRITE), 1);
  EXPECT(munmap(page, 4096), 0);
  store_at(mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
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
KERNEL_CASE(graphics, asm volatile("v_exp_legacy_f32 v0, v0" ::: "v0"))

int main(int argc, char **argv) {
  // The runtime aborts, and would leave core files behind.
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  return run_cases(argc, argv,
                   {CASE(unregistered), CASE(freed), CASE(unmapped_by_host), CASE(unmapped_in_use),
                    CASE(protected_in_use), CASE(truncated_in_use), CASE(guard_page_is_not_touched),
                    CASE(closed_in_use), CASE(host_fault), CASE(sent_by_kill), CASE(read_only),
                    CASE(replaced_by_host), CASE(read_only_is_refused), CASE(beyond_the_apertures),
                    CASE(jump), CASE(trap), CASE(debug_trap), CASE(assertion), CASE(illegal),
                    CASE(graphics)});
}
