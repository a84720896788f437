// The host's side of the example programs. The first argument names the scenario to run.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define VERIFY(condition)                                                        \
  do {                                                                           \
    if (!(condition)) {                                                          \
      std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
      std::exit(1);                                                              \
    }                                                                            \
  } while (0)

#define HIP(call) VERIFY((call) == hipSuccess)

// A test harness takes this status for "unsupported".
[[noreturn]] inline void unsupported(const char *why) {
  std::fprintf(stderr, "error: %s\n", why);
  std::exit(77);
}

// Zeroed memory that the host and every GPU share.
template <typename T> T *shared(size_t count) {
  T *pointer = nullptr;
  HIP(hipHostMalloc(&pointer, count * sizeof(T), hipHostMallocCoherent | hipHostMallocPortable));
  std::memset((void *)pointer, 0, count * sizeof(T));
  return pointer;
}

struct Scenario {
  const char *name;
  void (*run)();
};

inline int run_scenario(int argc, char **argv, std::initializer_list<Scenario> all) {
  for (const Scenario &scenario : all) {
    if (argc == 2 && std::strcmp(argv[1], scenario.name) == 0) return scenario.run(), 0;
  }
  for (const Scenario &scenario : all) std::fprintf(stderr, "%s %s\n", argv[0], scenario.name);
  return 2;
}
