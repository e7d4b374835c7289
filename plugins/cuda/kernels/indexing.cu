// Ops that are told by a tensor which elements to take or to set. No bad index is ever followed.
#include "layout.cuh"

struct Indices {
    const void *values;
    i64 count, has_64_bits;
    Fault *fault;
};

INLINE i64 index_at(const Indices &indices, i64 position) {
    return indices.has_64_bits ? static_cast<const i64 *>(indices.values)[position]
                               : static_cast<const i32 *>(indices.values)[position];
}

// Counted from the start, or negative if it is out of range.
INLINE i64 resolved(i64 index, i64 size) { return index >= size ? -1 : index < 0 ? index + size : index; }

// Apart from the copying, since the output may be empty.
INLINE void check(const Indices &indices, i64 position, i64 size, i64 axis) {
    i64 index = index_at(indices, position);
    if (resolved(index, size) < 0) report(indices.fault, Fault::INDEX, index, size, axis);
}

struct Gather {
    void *output;
    const void *input;
    Indices indices;
    i64 count, slice, size, axis;
};

template <class Unit> INLINE void gather(const Gather &job) {
    FOR_EACH(position, 0, job.indices.count) check(job.indices, position, job.size, job.axis);
    FOR_EACH(position, 0, job.count) {
        i64 slice = position / job.slice, outer = slice / job.indices.count;
        i64 index = resolved(index_at(job.indices, slice - outer * job.indices.count), job.size);
        Unit value = {};
        if (index >= 0) {
            value = static_cast<const Unit *>(job.input)[(outer * job.size + index - slice) * job.slice + position];
        }
        static_cast<Unit *>(job.output)[position] = value;
    }
}
#define GATHER(Unit) KERNEL(gather_##Unit, Gather) { gather<Unit>(arguments); }
UNSIGNED(GATHER) GATHER(u128)

struct Scatter {
    void *output;
    const void *updates;
    Indices indices;
    i64 count, slice, depth;
    // Only the sizes count, and the outermost is first.
    Layout axes;
};

template <class Unit, class Store> INLINE void scatter(const Scatter &job, Store store) {
    FOR_EACH(position, 0, job.indices.count) {
        check(job.indices, position, axis_of(job.axes, position % job.depth).size, position % job.depth);
    }
    FOR_EACH(position, 0, job.count) {
        i64 slice = position / job.slice, place = 0;
        ROLLED for (i64 axis = 0; axis < job.depth && place >= 0; axis++) {
            i64 size = axis_of(job.axes, axis).size;
            i64 index = resolved(index_at(job.indices, slice * job.depth + axis), size);
            place = index < 0 ? -1 : place * size + index;
        }
        if (place >= 0) {
            store(static_cast<Unit *>(job.output) + (place - slice) * job.slice + position,
                  static_cast<const Unit *>(job.updates)[position]);
        }
    }
}
#define REPLACE(Unit) \
    KERNEL(replace_##Unit, Scatter) { scatter<Unit>(arguments, [](Unit *place, Unit value) { *place = value; }); }
UNSIGNED(REPLACE) REPLACE(u128)
#define ACCUMULATE(T) \
    KERNEL(accumulate_##T, Scatter) { scatter<T>(arguments, [](T *place, T value) { atomicAdd(place, value); }); }
ACCUMULATE(f64) ACCUMULATE(f32) ACCUMULATE(u64) ACCUMULATE(u32)

// Gives the loss and the weight of each label.
struct Losses {
    void *losses, *weights;
    const void *log_prob;
    // Null if they are all 1.
    const void *class_weights;
    Indices labels;
    i64 classes, inner, ignored;
};

template <class T> INLINE void losses(const Losses &job) {
    FOR_EACH(position, 0, job.labels.count) {
        i64 label = index_at(job.labels, position);
        T loss = 0, weight = 0;
        if (label != job.ignored && (label < 0 || label >= job.classes)) {
            report(job.labels.fault, Fault::LABEL, label, job.classes);
        } else if (label != job.ignored) {
            i64 place = (position / job.inner * job.classes + label) * job.inner + position % job.inner;
            weight = job.class_weights ? static_cast<const T *>(job.class_weights)[label] : 1;
            loss = -static_cast<const T *>(job.log_prob)[place] * weight;
        }
        static_cast<T *>(job.losses)[position] = loss;
        static_cast<T *>(job.weights)[position] = weight;
    }
}
#define LOSSES(T) KERNEL(losses_##T, Losses) { losses<T>(arguments); }
LOSSES(f64) LOSSES(f32)
