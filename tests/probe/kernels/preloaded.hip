// A kernel to be built with its arguments preloaded. It needs no headers.
#define DEVICE __attribute__((device))

DEVICE __attribute__((noinline)) unsigned scaled(unsigned value, unsigned factor) {
  return value * factor;  // in the callee
}

extern "C" __attribute__((global)) void scale(unsigned *out, unsigned factor, unsigned count) {
  const unsigned id = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  if (id < count) out[id] = scaled(id, factor);  // the call
  __builtin_amdgcn_s_barrier();
}
