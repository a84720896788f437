// Counts itself in, and runs until the host says stop.
extern "C" __global__ void spin(unsigned *flags) {
  if (threadIdx.x == 0) {
    __hip_atomic_fetch_add(&flags[1], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
  }
  while (__hip_atomic_load(&flags[0], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {
    __builtin_amdgcn_s_sleep(10);
  }
}
