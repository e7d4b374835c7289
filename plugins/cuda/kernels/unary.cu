// Ops that turn each element of one input into one element of the output.
#include "map.cuh"

enum Sign { NEGATE, ABSOLUTE, RECTIFY, CONJUGATE };
enum Function { EXP, LOG, SQRT, TANH, ERF, SIGMOID, GELU, GELU_TANH };
// These are bits.
enum Class { IS_NAN = 1, IS_LOWEST = 2, IS_HIGHEST = 4 };

template <class T> INLINE T signed_as(i32 function, T x) {
    if constexpr (is_same<T, complex64>) return {function == NEGATE ? -x.re : x.re, -x.im};
    else if (function == RECTIFY) return x > 0 || is_nan(x) ? x : T(0);
    else if constexpr (is_float<T>) return function == NEGATE ? -x : fabs(x);
    else return function == NEGATE || x < 0 ? T(0 - u64(x)) : x;
}

template <class T> INLINE void sign(const Map &map) {
    map_all<PACKED<T>, T, T>(map, [function = i32(map.function)](T x) {
        return narrow<T>(signed_as(function, widen(x)));
    });
}
#define SIGN(T) KERNEL(sign_##T, Map) { sign<T>(arguments); }
FLOATS(SIGN) SIGNED(SIGN) SIGN(complex64)

// The exponent is never positive, so nothing overflows.
template <class T> INLINE T logistic(T x) {
    T small = exp(-fabs(x));
    return (x < 0 ? small : T(1)) / (1 + small);
}

// Both forms of Gelu avoid 1 + erf and 1 + tanh, which cancel for a negative x.
template <class T> INLINE T evaluate(i32 function, T x) {
    switch (function) {
    case EXP: return exp(x);
    case LOG: return log(x);
    case SQRT: return sqrt(x);
    case TANH: return tanh(x);
    case ERF: return erf(x);
    case SIGMOID: return logistic(x);
    case GELU: return T(0.5) * x * erfc(x * T(-0.70710678118654752440));
    default: return x * logistic(T(1.59576912160573071176) * (x + T(0.044715) * x * x * x));
    }
}

OUTLINE f32 evaluate_single(i32 function, f32 x) { return evaluate(function, x); }
OUTLINE f64 evaluate_double(i32 function, f64 x) { return evaluate(function, x); }

// Only f32 has the functions in line: a copy for each lane of each type would double the PTX.
template <class T> INLINE void function_of(const Map &map) {
    map_all<PACKED<T>, T, T>(map, [function = i32(map.function)](T x) {
        if constexpr (is_same<T, f32>) return evaluate(function, x);
        else if constexpr (is_same<T, f64>) return evaluate_double(function, x);
        else return narrow<T>(evaluate_single(function, widen(x)));
    });
}
#define FUNCTION(T) KERNEL(function_##T, Map) { function_of<T>(arguments); }
FLOATS(FUNCTION)

template <class T> INLINE void classify(const Map &map) {
    map_all<PACKED<T>, boolean, T>(map, [wanted = i32(map.function)](T value) {
        Wide<T> x = widen(value), infinity = highest<Wide<T>>();
        i32 found = is_nan(x) ? IS_NAN : x == -infinity ? IS_LOWEST : x == infinity ? IS_HIGHEST : 0;
        return boolean{(found & wanted) != 0};
    });
}
#define CLASSIFY(T) KERNEL(classify_##T, Map) { classify<T>(arguments); }
FLOATS(CLASSIFY)
