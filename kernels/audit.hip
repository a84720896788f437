// The experiments of `waveprobe audit`, each on one assumption of the software GPU.
#include <hip/hip_cooperative_groups.h>

#include "waveprobe.h"

extern "C" __global__ void barriers() {
  WAVEPROBE_SITE("entry");
  cooperative_groups::this_grid().sync();
}

extern "C" __global__ void stray_store(unsigned *nowhere) {
  WAVEPROBE_SITE("entry");
  *nowhere = 1;
  // Room for a wave to run on, so that its pc tells how far it did.
  asm volatile(".rept 64\n s_nop 1\n .endr\n s_sleep 64" ::: "memory");
}

// No two turns of the loop leave the same registers.
extern "C" __global__ void count_turns(unsigned *quit) {
  for (unsigned turn = 0; !__hip_atomic_load(quit, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);) {
    asm volatile("" : "+v"(++turn));
  }
}

#if defined(__gfx942__) || defined(__gfx950__)
extern "C" __global__ void tell_xcc(unsigned *xcc) {
  asm volatile("s_getreg_b32 %0, hwreg(HW_REG_XCC_ID, 0, 4)" : "=s"(xcc[blockIdx.x]));
}
#endif
