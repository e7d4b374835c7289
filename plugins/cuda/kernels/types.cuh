// The element types, and what is computed in their place.
#pragma once

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// NVRTC comes without cuda_fp16.h, and the half types are only ever converted.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
// Any byte but 0 is true.
struct boolean { u8 byte; };
struct alignas(8) complex64 { f32 re, im; };
struct alignas(16) u128 { u64 low, high; };

#define INLINE __device__ __forceinline__
// For code that is long, and slow anyway.
#define OUTLINE static __device__ __noinline__

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T>
constexpr bool is_signed = is_same<T, i8> || is_same<T, i16> || is_same<T, i32> || is_same<T, i64>;

template <class T> struct Widened { using Type = T; };
template <> struct Widened<f16> { using Type = f32; };
template <> struct Widened<bf16> { using Type = f32; };
template <> struct Widened<boolean> { using Type = u8; };
template <class T> using Wide = typename Widened<T>::Type;

template <class T> INLINE T widen(T value) { return value; }
INLINE f32 widen(bf16 value) { return __uint_as_float(u32(value.bits) << 16); }
INLINE u8 widen(boolean value) { return value.byte != 0; }

template <class T> INLINE T narrow(Wide<T> value) { return value; }
template <> INLINE boolean narrow<boolean>(u8 value) { return {value}; }
template <> INLINE bf16 narrow<bf16>(f32 value) {
    u32 bits = __float_as_uint(value);
    return {u16(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

#ifdef __CUDA_ARCH__
INLINE f32 widen(f16 value) {
    f32 result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
    return result;
}
template <> INLINE f16 narrow<f16>(f32 value) {
    f16 result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
    return result;
}
#else
INLINE f32 widen(f16 value) { return __builtin_bit_cast(_Float16, value); }
template <> INLINE f16 narrow<f16>(f32 value) { return __builtin_bit_cast(f16, _Float16(value)); }
#endif

INLINE complex64 operator+(complex64 a, complex64 b) { return {a.re + b.re, a.im + b.im}; }
INLINE complex64 operator-(complex64 a, complex64 b) { return {a.re - b.re, a.im - b.im}; }
INLINE complex64 operator*(complex64 a, complex64 b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class T> INLINE bool is_nan(T value) {
    if constexpr (is_float<T>) return value != value;
    else return false;
}

template <class T> INLINE T highest() {
    if constexpr (is_float<T>) return __uint_as_float(0x7f800000);
    else return T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
}

template <class T> INLINE T lowest() {
    if constexpr (is_float<T>) return -highest<T>();
    else return T(~highest<T>());
}

// Lists of types, to make a kernel for each.
#define FLOATS(EACH) EACH(f64) EACH(f32) EACH(f16) EACH(bf16)
#define SIGNED(EACH) EACH(i64) EACH(i32) EACH(i16) EACH(i8)
#define UNSIGNED(EACH) EACH(u64) EACH(u32) EACH(u16) EACH(u8)
