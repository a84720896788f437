// What generated programs do not reach: stacks, register pressure, and the maths library.
#include "both.h"

struct Frame {
  u32 words[5];
};

// Each lane goes to its own depth, and reads its callers' frames through pointers.
CALLED u32 descend(u32 depth, u32 seed, const Frame *parent) {
  Frame own;
  for (u32 i = 0; i < 5; i++) own.words[i] = parent->words[(i + seed) % 5] * 3 + depth;
  if (depth == 0) return own.words[seed % 5];
  const u32 first = descend(depth - 1, seed * 5 + 1, &own);
  return first ^ (seed & 8 ? descend(depth / 2, first, parent) : own.words[first % 5]);
}

PROGRAM(recursion) {
  const Frame root = {{u32(in[0]), u32(in[1]), u32(in[2]), id, u32(common[0])}};
  out[0] = descend(id % 9, u32(in[3]), &root);
}

CALLED u64 twice(u64 x) { return 2 * x; }
CALLED u64 square(u64 x) { return x * x; }
CALLED u64 invert(u64 x) { return ~x; }

PROGRAM(indirect_calls) {
  u64 (*const table[])(u64) = {twice, square, invert};
  for (u32 i = 0; i < 8; i++) out[i] = table[(in[i + 8] + id) % 3](in[i]);
}

// More live values than there are VGPRs, so that some wait in AGPRs.
PROGRAM(register_pressure) {
  constexpr u32 LIVE = 300;
  const volatile u32 *words = (const volatile u32 *)in;
  u32 values[LIVE];
#pragma unroll
  for (u32 i = 0; i < LIVE; i++) values[i] = words[i % (2 * WORDS)];
#pragma unroll
  for (u32 i = 0; i < LIVE; i++) ((volatile u32 *)out)[i % (2 * WORDS)] += values[LIVE - 1 - i] ^ i;
}

PROGRAM(brain_floats) {
  for (u32 i = 0; i < WORDS; i += 4) {
    const bf16 a = from<bf16>(in[i]), b = from<bf16>(in[i + 1]);
    out[i] = bits(bf16(a + b)), out[i + 1] = bits(bf16(a * b));
    out[i + 2] = bits(bf16(from<f32>(in[i + 2]))), out[i + 3] = bits(f32(a)) << 1 | (a < b);
  }
}

// Each function, with the error in ulps that OpenCL allows, which is what ROCm's library keeps to.
#define UNARY(X)                                                                                   \
  X(sin, 4) X(cos, 4) X(tan, 5) X(asin, 4) X(acos, 4) X(atan, 5) X(sinh, 4) X(cosh, 4) X(tanh, 5)  \
  X(asinh, 4) X(exp, 3) X(exp2, 3) X(expm1, 3) X(log, 3) X(log2, 3) X(log10, 3) X(log1p, 2)        \
  X(cbrt, 2) X(erf, 16) X(erfc, 16) X(sqrt, 0) X(round, 0) X(logb, 0)
#define BINARY(X) X(pow, 16) X(atan2, 6) X(hypot, 4) X(fmod, 0) X(remainder, 0) X(nextafter, 0)

#ifdef __HIP_DEVICE_COMPILE__
#define DECLARE(name, ...)                                                                         \
  extern "C" __attribute__((device)) f32 __ocml_##name##_f32(__VA_ARGS__(f32));                    \
  extern "C" __attribute__((device)) f64 __ocml_##name##_f64(__VA_ARGS__(f64));
#define ONE(type) type
#define TWO(type) type, type
#define DECLARE_UNARY(name, ulps) DECLARE(name, ONE)
#define DECLARE_BINARY(name, ulps) DECLARE(name, TWO)
UNARY(DECLARE_UNARY)
BINARY(DECLARE_BINARY)
#define CALL(name, ulps, type, suffix, ...) __ocml_##name##_##type(__VA_ARGS__)
#else
// The host works in extended precision, unless the result is exact.
#define CALL(name, ulps, type, suffix, ...)                                                        \
  (ulps ? type(__builtin_##name##l(__VA_ARGS__)) : __builtin_##name##suffix(__VA_ARGS__))

// The error that the comparison allows in each word of the output.
#define TOLERANCE(name, ulps) ulps, ulps,
extern "C" const u64 maths_tolerances[WORDS] = {UNARY(TOLERANCE) BINARY(TOLERANCE)};
#endif

// Counts through the numbers in order, so that a difference is in ulps even across zero. The two
// zeros are one, since ROCm's expm1 loses the sign of -0.
template <typename T> FUNCTION u64 rank(T x) {
  const u64 sign = bits(T(-0.0)), magnitude = bits(x) & ~sign;
  return bits(x) & sign ? sign - magnitude : sign + magnitude;
}

PROGRAM(maths) {
#define APPLY_UNARY(name, ulps)                                                                    \
  *out++ = rank(CALL(name, ulps, f32, f, from<f32>(in[0])));                                       \
  *out++ = rank(CALL(name, ulps, f64, , from<f64>(in[1])));                                        \
  in += 2;
#define APPLY_BINARY(name, ulps)                                                                   \
  *out++ = rank(CALL(name, ulps, f32, f, from<f32>(in[0]), from<f32>(in[2])));                     \
  *out++ = rank(CALL(name, ulps, f64, , from<f64>(in[1]), from<f64>(in[3])));                      \
  in += 2;
  UNARY(APPLY_UNARY)
  BINARY(APPLY_BINARY)
}
