// Ops that combine the elements of two inputs, and Where.
#include "map.cuh"

enum Arithmetic { ADD, SUBTRACT, MULTIPLY };
enum Comparison { LESS, EQUAL };

// Integers come as unsigned ones, which wrap and give the same bits.
template <class T> INLINE void arithmetic(const Map &map) {
    map_all<PACKED<T>, T, T, T>(map, [function = i32(map.function)](T left, T right) {
        // Small integers would be promoted to `int`, whose product can overflow.
        auto promote = [](T value) {
            if constexpr (is_same<T, u8> || is_same<T, u16>) return u32(value);
            else return widen(value);
        };
        auto a = promote(left), b = promote(right);
        return narrow<T>(function == ADD ? a + b : function == SUBTRACT ? a - b : a * b);
    });
}
#define ARITHMETIC(T) KERNEL(arithmetic_##T, Map) { arithmetic<T>(arguments); }
FLOATS(ARITHMETIC) UNSIGNED(ARITHMETIC) ARITHMETIC(complex64)

// In double precision, where the divisor's square cannot overflow.
INLINE complex64 operator/(complex64 a, complex64 b) {
    f64 re = b.re, im = b.im, square = re * re + im * im;
    return {f32((a.re * re + a.im * im) / square), f32((a.im * re - a.re * im) / square)};
}

template <class T> INLINE void divide(const Map &map) {
    map_all<PACKED<T>, T, T, T>(map, [](T a, T b) { return narrow<T>(widen(a) / widen(b)); });
}
#define DIVIDE(T) KERNEL(divide_##T, Map) { divide<T>(arguments); }
FLOATS(DIVIDE) DIVIDE(complex64)

template <class T> INLINE void divide_integers(const Map &map) {
    map_all<1, T, T, T>(map, [fault = map.fault](T a, T b) {
        if (b == 0) {
            report(fault, Fault::DIVISION);
            return T(0);
        }
        // The lowest value over -1 wraps.
        return is_signed<T> && b == T(-1) ? T(0 - u64(a)) : T(a / b);
    });
}
#define DIVIDE_INTEGERS(T) KERNEL(divide_##T, Map) { divide_integers<T>(arguments); }
SIGNED(DIVIDE_INTEGERS) UNSIGNED(DIVIDE_INTEGERS)

template <class T> INLINE void compare(const Map &map) {
    map_all<PACKED<T>, boolean, T, T>(map, [function = i32(map.function)](T a, T b) {
        return boolean{function == LESS ? widen(a) < widen(b) : widen(a) == widen(b)};
    });
}
#define COMPARE(T) KERNEL(compare_##T, Map) { compare<T>(arguments); }
FLOATS(COMPARE) SIGNED(COMPARE) UNSIGNED(COMPARE) COMPARE(boolean)

OUTLINE f32 power_of(f32 base, f32 exponent) { return powf(base, exponent); }
OUTLINE f64 power_of(f64 base, f64 exponent) { return pow(base, exponent); }

template <class T> INLINE void power(const Map &map) {
    map_all<PACKED<T>, T, T, T>(map, [is_for_integers = map.function != 0](T base, T exponent) {
        Wide<T> x = widen(base), y = widen(exponent), result = y == 2 ? x * x : power_of(x, y);
        // The GPU's 3¹ is a little below 3, and would be rounded down to 2.
        if (is_same<T, f64> && is_for_integers && fabs(result - rint(result)) <= 5e-16 * fabs(result)) {
            result = rint(result);
        }
        return narrow<T>(result);
    });
}
#define POWER(T) KERNEL(power_##T, Map) { power<T>(arguments); }
FLOATS(POWER)

// `function` tells whether the exponent is signed.
KERNEL(power_i64, Map) {
    map_all<1, u64, i64, u64>(arguments, [&](i64 base, u64 exponent) {
        if (arguments.function && i64(exponent) < 0 && base != 1 && base != -1) {
            if (base == 0) report(arguments.fault, Fault::DIVISION);
            return u64(0);
        }
        // For 1 and -1 only the last bit counts, so a negative exponent's bits do as well.
        u64 result = 1;
        ROLLED for (u64 square = base; exponent != 0; exponent >>= 1, square *= square) {
            if (exponent & 1) result *= square;
        }
        return result;
    });
}

template <class T> INLINE void choose(const Map &map) {
    map_all<PACKED<T>, T, u8, T, T>(map, [](u8 condition, T x, T y) { return condition ? x : y; });
}
#define CHOOSE(T) KERNEL(choose_##T, Map) { choose<T>(arguments); }
UNSIGNED(CHOOSE)
