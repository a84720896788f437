// What programs do beside launching kernels: fault, fork, take signals, load code and end abruptly.
#include "gate.h"
#include "waveprobe.h"

#include <cassert>
#include <csignal>
#include <fstream>
#include <iterator>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>

__device__ unsigned total;

namespace work {
__device__ inline unsigned tripled(unsigned value) {
  WAVEPROBE_SITE("inner", value);  // inlined
  return 3 * value;
}

template <int N> __global__ void fill(unsigned *out) {
  const unsigned id = blockIdx.x * N + threadIdx.x;
  out[id] = tripled(id);  // calls
  if (id == 70) total = 9;  // totals
}
}  // namespace work

static void fill() {
  unsigned *out = shared_with_host<unsigned>(128);
  work::fill<64><<<2, 64>>>(out);
  HIP(hipDeviceSynchronize());
  for (unsigned id = 0; id < 128; id++) EXPECT(out[id], 3 * id);
}

// Each of 256 waves passes the site as many times as ROUNDS says.
__global__ void many(unsigned rounds) {
  for (unsigned round = 0; round < rounds; round++) WAVEPROBE_SITE("often", round);
}

static void many_hits() {
  many<<<64, 256>>>(std::atoi(std::getenv("ROUNDS")));
  HIP(hipDeviceSynchronize());
}

// Fills the GPU with waves that have known values in v31 and LDS. Once all are there, the last
// traps if `traps`, and the others wait for the flag.
__global__ void __launch_bounds__(256) crowd(unsigned *words, unsigned seed, bool traps) {
  __shared__ volatile unsigned lds[256];
  const unsigned id = blockIdx.x * 256 + threadIdx.x;
  lds[threadIdx.x] = id * id;
  asm volatile("v_mov_b32 v31, %0" ::"v"(seed + 5 * id) : "v31");
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(words, 1);
  if (traps && id / 64 == gridDim.x * 4 - 1) {
    while (atomicAdd(words, 0) < gridDim.x) __builtin_amdgcn_s_sleep(127);
    __builtin_trap();  // traps
  }
  while (atomicAdd(words + 1, 0) == 0) __builtin_amdgcn_s_sleep(127);
}

// Prints the most memory that this process has had so far, in KiB.
static void peak() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> word) std::printf("peak %s\n", word.c_str());
  }
}

static void start_crowd(bool traps) {
  hipDeviceProp_t properties;
  HIP(hipGetDeviceProperties(&properties, 0));
  const unsigned groups = 8 * properties.multiProcessorCount;
  volatile unsigned *words = shared_with_host<unsigned>(2);
  const char *seed = std::getenv("SEED");
  crowd<<<groups, 256>>>((unsigned *)words, seed ? std::atoi(seed) : 0, traps);
  if (!traps) {
    while (words[0] < groups) usleep(1000);
    wait_at_gate();
    words[1] = 1;
  }
  HIP(hipDeviceSynchronize());
}

static void crowd_traps() {
  signal(SIGABRT, [](int) { peak(), std::fflush(stdout); });
  start_crowd(true);
}

static void crowd_waits() { start_crowd(false); }

__global__ void asserting() {
  assert(blockIdx.x != 1 || threadIdx.x != 5);  // asserts
}

__global__ void illegal() {
  asm volatile(".long 0xbfff0000");  // is no instruction
}

static void fails_assert() {
  asserting<<<2, 64>>>();
  HIP(hipDeviceSynchronize());
}

static void runs_illegal() {
  illegal<<<1, 64>>>();
  HIP(hipDeviceSynchronize());
}

// Loads MODULE from its file and then from memory that is freed, and unloads it each time.
static void load_module(unsigned rounds) {
  unsigned *out = shared_with_host<unsigned>(64);
  for (unsigned round = 0; round < rounds; round++) {
    hipModule_t module;
    std::ifstream file(std::getenv("MODULE"), std::ios::binary);
    std::vector<char> image(std::istreambuf_iterator<char>(file), {});
    HIP(round == 0 ? hipModuleLoad(&module, std::getenv("MODULE"))
                   : hipModuleLoadData(&module, image.data()));
    hipFunction_t function;
    HIP(hipModuleGetFunction(&function, module, "doubled"));
    void *arguments[] = {&out, &round};
    HIP(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    HIP(hipDeviceSynchronize());
    EXPECT(out[63], 2 * (63 + round));
    HIP(hipModuleUnload(module));
    // This takes the module's place, so that the next has other addresses.
    void *filler;
    HIP(hipMalloc(&filler, 2 << 20));
  }
}

static void modules() { load_module(2); }
static void many_modules() { load_module(6); }

static int status_of(void (*body)()) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) body();
  int status = 0;
  EXPECT(waitpid(child, &status, 0), child);
  return status;
}

// One child is ended by SIGQUIT, and one runs this program anew.
static void forks() {
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  EXPECT(WTERMSIG(status_of([] { raise(SIGQUIT), _exit(0); })), SIGQUIT);
  EXPECT(status_of([] { execl("/proc/self/exe", "again", "fill", nullptr), _exit(9); }), 0);
}

// A child that leaves through `exit` runs every exit handler, the probe's too. This one is older,
// and keeps it from the runtime's, which do not survive a fork.
static pid_t first_process = getpid();
static void leave_if_forked() {
  if (getpid() != first_process) _exit(5);
}
static void child_exits() { EXPECT(WEXITSTATUS(status_of([] { std::exit(0); })), 5); }

static void execs() {
  std::fflush(stdout);
  execl("/proc/self/exe", "again", "fill", "exits_7", nullptr);
}

static volatile sig_atomic_t caught;

static void catches_usr1() {
  signal(SIGUSR1, [](int) { caught = 1; });
  std::fprintf(stderr, "waiting %d\n", getpid());
  while (!caught) usleep(1000);
}

static void exits_7() { std::exit(7); }
static void is_killed() { raise(SIGKILL); }
static void moves() { EXPECT(chdir("/"), 0); }

int main(int argc, char **argv) {
  std::atexit(leave_if_forked);
  return run_cases(argc, argv,
                   {CASE(fill), CASE(many_hits), CASE(crowd_traps), CASE(crowd_waits), CASE(peak),
                    CASE(fails_assert), CASE(runs_illegal), CASE(modules), CASE(forks),
                    CASE(child_exits), CASE(execs), CASE(catches_usr1), CASE(exits_7),
                    CASE(is_killed), CASE(moves), CASE(wait_at_gate), CASE(many_modules)});
}
