// From a position in a dense shape to an offset in each of up to three strided tensors.
#pragma once
#include "launch.cuh"

struct Axis {
    i64 size;
    i64 strides[3];
};

constexpr int NEAR_AXES = 4;

// The innermost axis is first, and there is always one.
struct Layout {
    i64 rank;
    Axis near[NEAR_AXES];
    // The rest are in device memory, so that the usual launch is small.
    const Axis *far;
};

INLINE Axis axis_of(const Layout &layout, i64 index) {
    if (index < NEAR_AXES) return layout.near[index];
    return layout.far[index - NEAR_AXES];
}

struct Offsets {
    i64 of[3];
};

INLINE Offsets locate(const Layout &layout, i64 position) {
    Offsets offsets = {};
    ROLLED for (i64 index = 0; index < layout.rank; index++) {
        Axis axis = axis_of(layout, index);
        i64 outer = index + 1 < layout.rank ? i64(u64(position) / u64(axis.size)) : 0;
        i64 here = position - outer * axis.size;
        UNROLLED for (int which = 0; which < 3; which++) offsets.of[which] += here * axis.strides[which];
        position = outer;
    }
    return offsets;
}
