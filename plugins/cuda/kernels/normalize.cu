// Ops that rescale each line by its own statistics. The later passes over a line come from the cache.
#include "team.cuh"

#define FOR_EACH_ELEMENT(position, team, length) \
    _Pragma("unroll 2") for (i64 position = team.member; position < (length); position += team.members)

struct Softmax {
    void *output;
    const void *input;
    Lines lines;
    i64 is_log;
};

OUTLINE f64 exponential(f64 x) { return exp(x); }
INLINE f32 exponential(f32 x) { return expf(x); }

template <class T> INLINE void softmax(const Softmax &job) {
    using W = Wide<T>;
    Team team(job.lines);
    FOR_EACH_LINE(line, team, job.lines.count) {
        bool is_real = line < job.lines.count;
        i64 length = is_real ? job.lines.length : 0, start = is_real ? start_of(job.lines, line) : 0;
        auto at = [&](i64 position) { return widen(static_cast<const T *>(job.input)[start + position * job.lines.inner]); };
        // A NaN spreads through the sum.
        W greatest = lowest<W>();
        FOR_EACH_ELEMENT(position, team, length) greatest = fmax(greatest, at(position));
        greatest = team.merged(greatest, [](W a, W b) { return fmax(a, b); });
        // The greatest's own 1 is kept apart, since beside it a small sum of the others would be lost.
        struct Sums { W ones, others; } sums = {};
        FOR_EACH_ELEMENT(position, team, length) {
            W term = exponential(at(position) - greatest);
            sums.ones += term == 1 ? term : 0;
            sums.others += term == 1 ? 0 : term;
        }
        sums = team.merged(sums, [](Sums a, Sums b) { return Sums{a.ones + b.ones, a.others + b.others}; });
        W correction = job.is_log ? log1p(sums.others + (sums.ones - 1)) : 1 / (sums.others + sums.ones);
        FOR_EACH_ELEMENT(position, team, length) {
            W shifted = at(position) - greatest;
            static_cast<T *>(job.output)[start + position * job.lines.inner] =
                narrow<T>(job.is_log ? shifted - correction : exponential(shifted) * correction);
        }
    }
}
#define SOFTMAX(T) KERNEL(softmax_##T, Softmax) { softmax<T>(arguments); }
FLOATS(SOFTMAX)

// A step is 0 if all lines share one line of values, and otherwise their length.
struct Layer {
    void *output;
    f32 *means, *inverses;
    const void *input, *scales;
    // It may be null.
    const void *biases;
    i64 scale_step, bias_step;
    Lines lines;
    f64 epsilon;
};

template <class T> INLINE void layer(const Layer &job) {
    using W = Wide<T>;
    Team team(job.lines);
    auto mean_of = [&](W part) { return team.merged(part, [](W a, W b) { return a + b; }) / W(job.lines.length); };
    auto at = [](const void *values, i64 offset) { return widen(static_cast<const T *>(values)[offset]); };
    FOR_EACH_LINE(line, team, job.lines.count) {
        i64 length = line < job.lines.count ? job.lines.length : 0, start = line * length;
        W total = 0, drift = 0, squares = 0;
        FOR_EACH_ELEMENT(position, team, length) total += at(job.input, start + position);
        // The second pass also finds the rounding error of the first, which a level line would magnify.
        W guess = mean_of(total);
        FOR_EACH_ELEMENT(position, team, length) {
            W deviation = at(job.input, start + position) - guess;
            drift += deviation;
            squares += deviation * deviation;
        }
        drift = mean_of(drift);
        W variance = mean_of(squares) - drift * drift;
        W inverse = 1 / sqrt((variance < 0 ? 0 : variance) + W(job.epsilon));
        FOR_EACH_ELEMENT(position, team, length) {
            W value = (at(job.input, start + position) - guess - drift) * inverse;
            value *= at(job.scales, line * job.scale_step + position);
            if (job.biases) value += at(job.biases, line * job.bias_step + position);
            static_cast<T *>(job.output)[start + position] = narrow<T>(value);
        }
        if (line < job.lines.count && team.member == 0) {
            job.means[line] = f32(is_nan(drift) ? guess : guess + drift);
            job.inverses[line] = f32(inverse);
        }
    }
}
#define LAYER(T) KERNEL(layer_##T, Layer) { layer<T>(arguments); }
FLOATS(LAYER)
