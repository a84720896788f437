#include "waveprobe.h"

extern "C" __global__ void stray(unsigned *nowhere) {
  if (blockIdx.x == 1) {
    nowhere[threadIdx.x] = 1;  // stores
  }
}

extern "C" __global__ void trap() {
  __builtin_trap();  // traps
}

extern "C" __global__ void illegal() {
  asm volatile(".long 0xffffffff");  // is no instruction
}

extern "C" __global__ void debug_trap(unsigned *out) {
  __builtin_debugtrap();
  out[threadIdx.x] = 1;
}

extern "C" __global__ void forever() {
  asm volatile("s_branch -1");  // stays
}
