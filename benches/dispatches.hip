// A healthy program of 10,000 short dispatches. It prints how many nanoseconds they took.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>

constexpr unsigned DISPATCHES = 10000, BLOCK = 64;

__global__ void advance(unsigned *counts) { counts[threadIdx.x]++; }

int main() {
  unsigned *counts, last = 0;
  if (hipMalloc(&counts, 4 * BLOCK) || hipMemset(counts, 0, 4 * BLOCK)) return 1;
  advance<<<1, BLOCK>>>(counts);
  if (hipDeviceSynchronize()) return 1;
  const auto start = std::chrono::steady_clock::now();
  for (unsigned i = 0; i < DISPATCHES; i++) {
    advance<<<1, BLOCK>>>(counts);
    if (i % 10 == 9 && hipDeviceSynchronize()) return 1;
  }
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
  std::printf("%lld\n", static_cast<long long>(took.count()));
  return hipMemcpy(&last, counts, 4, hipMemcpyDeviceToHost) || last != DISPATCHES + 1;
}
