// Checks for the test programs. A failed one prints what it saw, and ends the program.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <vector>

#define EXPECT(actual, expected)                                                              \
  do {                                                                                        \
    const long long is = (long long)(actual), wanted = (long long)(expected);                 \
    if (is != wanted) {                                                                       \
      std::fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, is,  \
                   wanted);                                                                   \
      std::_Exit(1);                                                                          \
    }                                                                                         \
  } while (0)

#define HIP(call) EXPECT(call, hipSuccess)

// Zeroed device memory.
template <typename T> T *on_device(size_t count) {
  T *pointer = nullptr;
  HIP(hipMalloc(&pointer, count * sizeof(T)));
  HIP(hipMemset(pointer, 0, count * sizeof(T)));
  return pointer;
}

// Zeroed host memory that running kernels share.
template <typename T> T *shared_with_host(size_t count) {
  T *pointer = nullptr;
  HIP(hipHostMalloc(&pointer, count * sizeof(T), hipHostMallocCoherent | hipHostMallocPortable));
  std::memset((void *)pointer, 0, count * sizeof(T));
  return pointer;
}

template <typename T> std::vector<T> fetch(const T *pointer, size_t count) {
  std::vector<T> copy(count);
  HIP(hipMemcpy(copy.data(), pointer, count * sizeof(T), hipMemcpyDeviceToHost));
  return copy;
}

struct Case {
  const char *name;
  void (*run)();
};

#define CASE(function) Case{#function, function}

// Runs the cases that the arguments name, and prints "ok NAME" after each.
inline int run_cases(int argc, char **argv, std::initializer_list<Case> cases) {
  for (int index = 1; index < argc; index++) {
    for (const Case &each : cases) {
      if (std::strcmp(each.name, argv[index]) != 0) continue;
      each.run();
      std::printf("ok %s\n", each.name);
      std::fflush(stdout);
    }
  }
  return 0;
}
