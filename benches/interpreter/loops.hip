// Times the same loops on the host and on the GPU.
//
// Each line of input is "LOOP host|device REPEATS", and is answered with the nanoseconds of CPU
// time that all threads took.
// A loop's two results are compared before it is first timed.
#include <hip/hip_runtime.h>

#include <cstdint>
#include <cstring>
#include <ctime>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#define BOTH __host__ __device__ static inline

using Element = uint32_t (*)(uint32_t index, const uint32_t *input);

constexpr uint32_t BLOCK = 256, SIDE = 256, ELEMENTS = SIDE * SIDE, COPIED = 16 << 20;

static void require(bool holds, const std::string &what) {
  if (holds) return;
  std::cerr << what << " failed\n";
  std::_Exit(1);
}
#define HIP(call) require((call) == hipSuccess, #call)

BOTH float real(uint32_t bits) { return __builtin_bit_cast(float, bits); }
BOTH uint32_t bits(float real) { return __builtin_bit_cast(uint32_t, real); }

// One chain of dependent operations.
BOTH uint32_t hash(uint32_t index, const uint32_t *input) {
  uint32_t x = input[index];
  for (uint32_t round = 0; round < 256; round++) x = (x ^ x >> 15) * 0x2c1b3c6d + round;
  return x;
}

BOTH uint32_t hash64(uint32_t index, const uint32_t *input) {
  uint64_t x = input[index];
  for (uint32_t round = 0; round < 128; round++) x = (x ^ x >> 31) * 0x94d049bb133111eb + round;
  return x >> 32;
}

BOTH void quarter_round(uint32_t &a, uint32_t &b, uint32_t &c, uint32_t &d) {
  a += b, d = __builtin_rotateleft32(d ^ a, 16);
  c += d, b = __builtin_rotateleft32(b ^ c, 12);
  a += b, d = __builtin_rotateleft32(d ^ a, 8);
  c += d, b = __builtin_rotateleft32(b ^ c, 7);
}

// Four independent chains, which keep all of a scalar core's units busy.
BOTH uint32_t chacha(uint32_t index, const uint32_t *input) {
  uint32_t x[16], sum = 0;
  for (uint32_t i = 0; i < 16; i++) x[i] = input[index] + i;
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < 4; i++) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
    for (int i = 0; i < 4; i++)
      quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
  }
  for (uint32_t word : x) sum += word;
  return sum;
}

BOTH uint32_t polynomial(uint32_t index, const uint32_t *input) {
  float x = real(input[index]) - 1, sum = 0;
  for (int term = 0; term < 512; term++) sum = __builtin_fmaf(sum, x, real(input[term]));
  return bits(sum);
}

// Lanes leave the loop at different times.
BOTH uint32_t mandelbrot(uint32_t index, const uint32_t *) {
  const float re = index % SIDE * (2.5f / SIDE) - 2, im = index / SIDE * (2.5f / SIDE) - 1.25f;
  float x = 0, y = 0;
  uint32_t steps = 0;
  for (; steps < 256 && x * x + y * y <= 4; steps++) {
    const float next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
  }
  return steps;
}

// Two loads for each multiplication.
BOTH uint32_t matrix(uint32_t index, const uint32_t *input) {
  const uint32_t *row = input + index / SIDE * SIDE, *column = input + index % SIDE;
  float sum = 0;
  for (uint32_t k = 0; k < SIDE; k++) sum = __builtin_fmaf(real(row[k]), real(column[k * SIDE]), sum);
  return bits(sum);
}

// A correctly rounded root and quotient: two instructions on the host, and about thirty on the GPU.
BOTH uint32_t gravity(uint32_t index, const uint32_t *input) {
  float force = 0;
  for (int other = 0; other < 64; other++) {
    const float gap = real(input[other]) - real(input[index]), square = gap * gap + 0.01f;
    force += gap / (square * __builtin_sqrtf(square));
  }
  return bits(force);
}

template <Element element> __global__ void each(uint32_t *output, const uint32_t *input) {
  const uint32_t index = blockIdx.x * BLOCK + threadIdx.x;
  output[index] = element(index, input);
}

// The product of `matrix`, by MFMA. Each wave makes N by N tiles of 32 by 32, so each load serves N of them.
template <int N> __global__ void tiles(float *output, const float *input) {
#ifdef __GFX9__
  constexpr uint32_t EDGE = 32 * N;
  const uint32_t tile = blockIdx.x, lane = threadIdx.x % 32, half = threadIdx.x / 32;
  const uint32_t row = tile / (SIDE / EDGE) * EDGE, column = tile % (SIDE / EDGE) * EDGE + lane;
  typedef float Sums __attribute__((ext_vector_type(16)));
  Sums sums[N][N] = {};
#pragma unroll 8
  for (uint32_t k = 0; k < SIDE; k += 2)
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++) {
        const float a = input[(row + 32 * i + lane) * SIDE + half + k];
        const float b = input[(half + k) * SIDE + column + 32 * j];
        sums[i][j] = __builtin_amdgcn_mfma_f32_32x32x2f32(a, b, sums[i][j], 0, 0, 0);
      }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      for (int at = 0; at < 16; at++)
        output[(row + 32 * i + at / 4 * 8 + half * 4 + at % 4) * SIDE + column + 32 * j] = sums[i][j][at];
#endif
}

template <typename T> __global__ void stream(T *output, const T *input, size_t count) {
  const size_t stride = gridDim.x * BLOCK;
  for (size_t i = blockIdx.x * BLOCK + threadIdx.x; i < count; i += stride) output[i] = input[i];
}

BOTH uint32_t same(uint32_t index, const uint32_t *input) { return input[index]; }

using Run = std::function<void(uint32_t *output, const uint32_t *input)>;

struct Loop {
  uint32_t words;
  Run host, device;
  bool checked = false;
};

template <Element element> Loop arithmetic() {
  return {ELEMENTS,
          [](uint32_t *output, const uint32_t *input) {
            for (uint32_t index = 0; index < ELEMENTS; index++) output[index] = element(index, input);
          },
          [](uint32_t *output, const uint32_t *input) {
            each<element><<<ELEMENTS / BLOCK, BLOCK>>>(output, input);
          }};
}

static Loop copy(Run device) {
  return {COPIED, [](uint32_t *output, const uint32_t *input) { memcpy(output, input, 4 * COPIED); },
          device};
}

template <typename T> void launch_stream(uint32_t *output, const uint32_t *input) {
  stream<<<64, BLOCK>>>((T *)output, (const T *)input, 4 * size_t(COPIED) / sizeof(T));
}

template <int N> void launch_tiles(uint32_t *output, const uint32_t *input) {
  tiles<N><<<ELEMENTS / (1024 * N * N), 64>>>((float *)output, (const float *)input);
}

static void launch_short_waves(uint32_t *output, const uint32_t *input) {
  each<same><<<COPIED / BLOCK, BLOCK>>>(output, input);
}

// Memory that both sides use, so that neither has better pages.
static uint32_t *allocate(uint32_t words) {
  uint32_t *pointer = nullptr;
  HIP(hipHostMalloc(&pointer, 4 * size_t(words)));
  return pointer;
}

static int64_t cpu_time() {
  timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main() {
  // Waiting must not spin.
  HIP(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  std::map<std::string, Loop> loops = {
      {"hash", arithmetic<hash>()},
      {"hash64", arithmetic<hash64>()},
      {"chacha", arithmetic<chacha>()},
      {"polynomial", arithmetic<polynomial>()},
      {"mandelbrot", arithmetic<mandelbrot>()},
      {"matrix", arithmetic<matrix>()},
      {"mfma", {ELEMENTS, arithmetic<matrix>().host, launch_tiles<2>}},
      {"mfma_one_tile", {ELEMENTS, arithmetic<matrix>().host, launch_tiles<1>}},
      {"gravity", arithmetic<gravity>()},
      {"stream16", copy(launch_stream<uint4>)},
      {"stream4", copy(launch_stream<uint32_t>)},
      {"short_waves", copy(launch_short_waves)},
  };
  uint32_t *input = allocate(COPIED), *output = allocate(COPIED);
  for (uint32_t i = 0; i < COPIED; i++) input[i] = bits(1) | i * 2654435761u >> 9;

  std::string name, side;
  for (uint64_t repeats; std::cin >> name >> side >> repeats;) {
    Loop &loop = loops.at(name);
    const auto run = [&](bool on_host) {
      (on_host ? loop.host : loop.device)(output, input);
      if (!on_host) HIP(hipDeviceSynchronize());
    };
    if (!loop.checked) {
      run(true);
      const std::vector<uint32_t> expected(output, output + loop.words);
      memset(output, 0, 4 * size_t(loop.words));
      run(false);
      require(memcmp(output, expected.data(), 4 * size_t(loop.words)) == 0, "comparing " + name);
      loop.checked = true;
    }
    const int64_t start = cpu_time();
    for (uint64_t repeat = 0; repeat < repeats; repeat++) run(side == "host");
    std::cout << cpu_time() - start << std::endl;
  }
}
