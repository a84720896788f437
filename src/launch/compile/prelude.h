// What every <hip/...> and standard header resolves to when waveprobe compiles device code.
//
// hiprtc declares HIP's device API before it reads a source, and the host's C and C++ headers
// clash with those declarations. This file adds the parts of them that kernels commonly use.
#ifndef WAVEPROBE_PRELUDE_H
#define WAVEPROBE_PRELUDE_H
#pragma clang system_header

// The 64-bit types are `long long`, as in hiprtc's own declarations.
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __SIZE_TYPE__ size_t;
typedef unsigned int uint;

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0U)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0UL)
#define LLONG_MAX __LONG_LONG_MAX__
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX (~0ULL)
#define INT8_MAX SCHAR_MAX
#define INT8_MIN SCHAR_MIN
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LLONG_MAX
#define INT64_MIN LLONG_MIN
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX __SIZE_MAX__
#define INT32_C(n) n
#define UINT32_C(n) n##U
#define INT64_C(n) n##LL
#define UINT64_C(n) n##ULL
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define HUGE_VAL (__builtin_huge_val())
#define HUGE_VALF (__builtin_huge_valf())
#define M_E 2.71828182845904523536
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.44269504088896340736
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 (M_SQRT2 / 2)
#define offsetof(type, member) __builtin_offsetof(type, member)
#ifndef NULL
#define NULL __null
#endif

// A trap stops the wave at the failed line. HIP's own assert first prints through the host.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __builtin_trap())
#endif

namespace std {
using ::int8_t, ::uint8_t, ::int16_t, ::uint16_t, ::int32_t, ::uint32_t, ::int64_t, ::uint64_t;
using ::intptr_t, ::uintptr_t, ::ptrdiff_t, ::size_t;
using nullptr_t = decltype(nullptr);
using ::memcpy, ::memset, ::printf;
using ::abs, ::fabs, ::fmin, ::fmax, ::fmod, ::fma, ::copysign, ::ldexp, ::frexp;
using ::floor, ::ceil, ::round, ::trunc, ::rint, ::isnan, ::isinf, ::isfinite, ::signbit;
using ::sqrt, ::cbrt, ::hypot, ::pow, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::erf;

template <class T> constexpr const T &min(const T &a, const T &b) { return b < a ? b : a; }
template <class T> constexpr const T &max(const T &a, const T &b) { return a < b ? b : a; }
template <class T> constexpr const T &clamp(const T &v, const T &low, const T &high) {
  return v < low ? low : high < v ? high : v;
}
template <class T> constexpr void swap(T &a, T &b) {
  T old = static_cast<T &&>(a);
  a = static_cast<T &&>(b);
  b = static_cast<T &&>(old);
}

template <class A, class B> inline constexpr bool is_same_v = __is_same(A, B);
template <class T> inline constexpr bool is_integral_v = __is_integral(T);
template <class T> inline constexpr bool is_floating_point_v = __is_floating_point(T);
template <class T> inline constexpr bool is_signed_v = __is_signed(T);
template <class T> inline constexpr bool is_unsigned_v = __is_unsigned(T);

template <class T> struct numeric_limits {
  static_assert(__is_integral(T), "numeric_limits knows integers, float and double");
  static constexpr bool is_signed = __is_signed(T);
  static constexpr int digits = __is_same(T, bool) ? 1 : int(sizeof(T)) * 8 - is_signed;
  static constexpr T max() { return T(~0ULL >> (64 - digits)); }
  static constexpr T min() { return is_signed ? T(-max() - 1) : T(0); }
  static constexpr T lowest() { return min(); }
};
#define WAVEPROBE_LIMITS_(T, P)                                    \
  template <> struct numeric_limits<T> {                           \
    static constexpr bool is_signed = true;                        \
    static constexpr int digits = __##P##_MANT_DIG__;              \
    static constexpr T max() { return __##P##_MAX__; }             \
    static constexpr T min() { return __##P##_MIN__; }             \
    static constexpr T lowest() { return -max(); }                 \
    static constexpr T epsilon() { return __##P##_EPSILON__; }     \
    static constexpr T infinity() { return T(INFINITY); }          \
    static constexpr T quiet_NaN() { return T(NAN); }              \
  };
WAVEPROBE_LIMITS_(float, FLT)
WAVEPROBE_LIMITS_(double, DBL)
#undef WAVEPROBE_LIMITS_
}  // namespace std

#endif  // WAVEPROBE_PRELUDE_H
