// The operations of generated programs. None has undefined or unspecified behaviour.
#pragma once

#include "both.h"

template <typename T> using pair = T __attribute__((ext_vector_type(2)));

template <typename T> constexpr bool is_signed = T(-1) < T(0);
template <typename T> constexpr u32 width = 8 * sizeof(T);

template <typename T> FUNCTION bool divides(T a, T b) { return b != 0 && !(is_signed<T> && b == T(-1)); }
template <typename T> FUNCTION T quotient(T a, T b) { return divides(a, b) ? T(a / b) : a; }
template <typename T> FUNCTION T modulo(T a, T b) { return divides(a, b) ? T(a % b) : b; }
template <typename T> FUNCTION T left(T a, u32 by) { return T(u64(a) << by % width<T>); }
template <typename T> FUNCTION T right(T a, u32 by) { return T(a >> by % width<T>); }
template <typename T> FUNCTION T least(T a, T b) { return a < b ? a : b; }
template <typename T> FUNCTION T most(T a, T b) { return a > b ? a : b; }

template <typename T> FUNCTION T high(T a, T b) {
  if constexpr (is_signed<T>) return T(__int128(a) * b >> width<T>);
  else return T((unsigned __int128)(a)*b >> width<T>);
}

template <typename T> FUNCTION T saturating_add(T a, T b) {
  return __builtin_elementwise_add_sat(pair<T>(a), pair<T>(b)).x;
}

template <typename T> FUNCTION T saturating_sub(T a, T b) {
  return __builtin_elementwise_sub_sat(pair<T>(a), pair<T>(b)).x;
}

template <typename T> FUNCTION bool overflows(T a, T b) { return __builtin_mul_overflow(a, b, &a); }

// Adding zero hides which of two zeros was chosen.
template <typename T> FUNCTION T lesser(T a, T b) { return T(T(__builtin_elementwise_min(a, b)) + T(0)); }
template <typename T> FUNCTION T greater(T a, T b) { return T(T(__builtin_elementwise_max(a, b)) + T(0)); }

template <typename T> FUNCTION T whole(f64 x) {
  const f64 limit = f64(u64(1) << (width<T> - 1)) * (is_signed<T> ? 1 : 2);
  return x < limit && x > (is_signed<T> ? -limit : -1) ? T(x) : T(7);
}

template <typename T> FUNCTION T whole(f32 x) {
  const f32 limit = f32(u64(1) << (width<T> - 1)) * (is_signed<T> ? 1 : 2);
  return x < limit && x > (is_signed<T> ? -limit : -1) ? T(x) : T(7);
}

FUNCTION void mix(u64 &sum, u64 value) { sum = (sum << 7 | sum >> 57) + value; }

// Passes values in registers, and reaches its caller's stack through pointers.
template <typename T> CALLED u64 callee(T value, u32 index, u32 *array, u64 &sum) {
  mix(sum, array[index % 8]++);
  return bits(value) + index;
}
