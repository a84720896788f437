// More workgroups than the GPU can hold, in so few registers that every wave slot fills. There is
// no loop and no call, and the sleeps after the site give a debugger straight code to step.
#include "waveprobe_scenario.h"

#define SIX_SLEEPS "s_sleep 1\ns_sleep 1\ns_sleep 1\ns_sleep 1\ns_sleep 1\ns_sleep 1"

extern "C" __global__ void spurious_waves(unsigned *out) {
  const unsigned tid = group_id() * group_size() + local_id();
  asm volatile(SIX_SLEEPS);
  WAVEPROBE_SITE("after-sleep", tid);
  asm volatile(SIX_SLEEPS);
  out[tid] = 3 * tid + 7;
}
