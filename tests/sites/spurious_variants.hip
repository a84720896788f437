// The built-in kernel `spurious-waves`, and the same job with a loop of sleeps and a call.
#include "../../kernels/spurious_waves.hip"

static __device__ __attribute__((noinline)) void site() { asm volatile("s_nop 0"); }
static __device__ __attribute__((noinline)) void greedy_site() { asm volatile("s_nop 0" ::: "v119"); }

#define VARIANT(name, call)                                        \
  extern "C" __global__ __launch_bounds__(256) void name(unsigned *out) { \
    const unsigned tid = group_id() * group_size() + local_id();   \
    for (unsigned i = 0; i < 1000; ++i) __builtin_amdgcn_s_sleep(1); \
    call();                                                        \
    out[tid] = 3 * tid + 7;                                        \
  }

VARIANT(with_call_and_loop, site)
VARIANT(with_greedy_call, greedy_site)
