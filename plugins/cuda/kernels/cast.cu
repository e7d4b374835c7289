// Conversions. Those to and from the half types have kernels of their own, and one does the other 152.
#include "map.cuh"

template <class From, class To> INLINE void convert(const Map &map) {
    map_all<4, To, From>(map, [](From x) { return narrow<To>(widen(x)); });
}
#define CONVERT(From, To) KERNEL(cast_##From##_##To, Map) { convert<From, To>(arguments); }
CONVERT(f32, f16) CONVERT(f16, f32) CONVERT(f32, bf16) CONVERT(bf16, f32)

#define REALS(EACH) FLOATS(EACH) SIGNED(EACH) UNSIGNED(EACH) EACH(boolean)
#define NAME(T) TYPE_##T,
enum Type { REALS(NAME) };

struct Cast {
    void *output;
    const void *input;
    i64 count, from, to;
};

// Narrows so that a second, coarser rounding gives what a single one would have.
INLINE f32 round_to_odd(f64 value) {
    f32 nearest = f32(value);
    if (nearest == value || !(fabs(nearest) < highest<f32>())) return nearest;
    return __uint_as_float((__float_as_uint(nearest) - (fabs(f64(nearest)) > fabs(value))) | 1);
}

// Any element, both as an integer and as a float.
struct Number {
    u64 integer;
    f64 nearest;
    // With more bits than an f64 has, it is rounded to odd.
    f64 odd;
};

template <class T> INLINE Number number_of(T value) {
    if constexpr (is_float<T>) {
        return {value < 0 ? u64(i64(value)) : u64(value), value, value};
    } else if constexpr (sizeof(T) < 8) {
        return {u64(value), f64(value), f64(value)};
    } else {
        bool is_negative = is_signed<T> && i64(value) < 0;
        u64 size = is_negative ? 0 - u64(value) : value, lost = size >> 53 ? size & 0x7ff : 0;
        f64 odd = f64((size - lost) | (lost ? 0x800 : 0));
        return {u64(value), f64(value), is_negative ? -odd : odd};
    }
}

template <class T> INLINE T element_of(Number number) {
    if constexpr (is_same<T, f64>) return number.nearest;
    else if constexpr (is_same<T, f32>) return f32(number.odd);
    else if constexpr (is_same<T, boolean>) return {number.nearest != 0};
    else if constexpr (is_float<Wide<T>>) return narrow<T>(round_to_odd(number.odd));
    else return T(number.integer);
}

KERNEL(cast_any, Cast) {
    FOR_EACH(index, 0, arguments.count) {
        Number number = {};
#define READ(T) \
    case TYPE_##T: number = number_of(widen(static_cast<const T *>(arguments.input)[index])); break;
        switch (arguments.from) { REALS(READ) }
#define WRITE(T) \
    case TYPE_##T: static_cast<T *>(arguments.output)[index] = element_of<T>(number); break;
        switch (arguments.to) { REALS(WRITE) }
    }
}
