// Every wave waits for a word that nobody writes.
#include <hip/hip_runtime.h>

extern "C" __global__ void waits(unsigned *word) {
  while (__atomic_load_n(word, __ATOMIC_ACQUIRE) != 7) __builtin_amdgcn_s_sleep(1);
}
