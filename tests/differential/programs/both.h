// What a program needs to be compiled both as HIP for the GPU and as C++ for the host. It includes
// no other header, which keeps compiling quick.
//
// PROGRAM(name) defines a function of `id`, `in` and `out`. Each thread has WORDS words of input and
// of output; `common` is WORDS more that all threads share.
#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f16 = _Float16;
using bf16 = __bf16;
using f32 = float;
using f64 = double;

constexpr u32 WORDS = 64, BLOCK = 100, THREADS = 2 * BLOCK;

#ifdef __HIP_DEVICE_COMPILE__
#define FUNCTION static __attribute__((device))
#define SHARED __attribute__((shared))
#define ENTRY(name)                                                                                \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 128))) void name(               \
      const u64 *__restrict__ in, u64 *__restrict__ out) {                                         \
    const u32 id = __builtin_amdgcn_workgroup_id_x() * BLOCK + __builtin_amdgcn_workitem_id_x();   \
    name##_body(id, in + id * WORDS, in + THREADS * WORDS, out + id * WORDS);                      \
  }
#else
#define FUNCTION static
#define SHARED static
#define ENTRY(name)                                                                                \
  extern "C" void name(const u64 *in, u64 *out) {                                                  \
    for (u32 id = 0; id < THREADS; id++)                                                           \
      name##_body(id, in + id * WORDS, in + THREADS * WORDS, out + id * WORDS);                    \
  }
#endif

#define PROGRAM(name)                                                                              \
  FUNCTION void name##_body(u32 id, const u64 *in, const u64 *common, u64 *out);                   \
  ENTRY(name)                                                                                      \
  FUNCTION void name##_body(u32 id, const u64 *in, const u64 *common, u64 *out)

#define CALLED FUNCTION __attribute__((noinline))

// Which NaN an operation gives is unspecified, so only one is let in or out.
template <typename T> FUNCTION T tidy(T x) { return x == x ? x : T(__builtin_nanf("")); }

template <typename T> FUNCTION u64 bits(T x) { return x; }
FUNCTION u64 bits(f16 x) { return __builtin_bit_cast(u16, tidy(x)); }
FUNCTION u64 bits(bf16 x) { return __builtin_bit_cast(u16, tidy(x)); }
FUNCTION u64 bits(f32 x) { return __builtin_bit_cast(u32, tidy(x)); }
FUNCTION u64 bits(f64 x) { return __builtin_bit_cast(u64, tidy(x)); }

template <typename T> FUNCTION T from(u64 x) {
  if constexpr (__is_integral(T)) return T(x);
  else if constexpr (sizeof(T) == 2) return tidy(__builtin_bit_cast(T, u16(x)));
  else if constexpr (sizeof(T) == 4) return tidy(__builtin_bit_cast(T, u32(x)));
  else return tidy(__builtin_bit_cast(T, x));
}
