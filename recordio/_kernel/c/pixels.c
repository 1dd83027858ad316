/* Pixel loops that NumPy runs too slowly. */
#include "kernel.h"

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2")))
#define HAS_AVX2() __builtin_cpu_supports("avx2")
#else
#define WITH_AVX2
#define HAS_AVX2() false
#endif

enum { MAX_SIDE = 1 << 20, MAX_CHANNELS = 4 };

static inline void weave(const uint8_t *restrict planes, size_t channels, size_t pixels, uint8_t *restrict to) {
    for (size_t pixel = 0; pixel < pixels; pixel++)
        for (size_t channel = 0; channel < channels; channel++)
            to[pixel * channels + channel] = planes[channel * pixels + pixel];
}

/* Baseline x86-64 has no byte shuffle, so the compiler vectorises this loop only with AVX2. */
WITH_AVX2 static void weave_rgb_avx2(const uint8_t *restrict planes, size_t pixels, uint8_t *restrict to) {
    weave(planes, 3, pixels, to);
}

Status interleave(Span data, size_t stride, size_t skip, size_t channels, size_t pixels, Buffer *out) {
    if (stride == 0 || channels == 0 || skip > stride || pixels > (stride - skip) / channels) return BAD_ARGUMENT;
    size_t rows = data.size / stride, picture = channels * pixels;
    if (!reserve(out, rows * picture)) return NO_MEMORY;
    for (size_t row = 0; row < rows && picture; row++, out->size += picture) {
        const uint8_t *planes = data.data + row * stride + skip;
        if (channels != 3) weave(planes, channels, pixels, out->data + out->size);
        else if (HAS_AVX2()) weave_rgb_avx2(planes, pixels, out->data + out->size);
        else weave(planes, 3, pixels, out->data + out->size);
    }
    return DONE;
}

typedef struct {
    size_t low, high;
    float weight;
} Tap;

/* tf.image.resize's half-pixel centres, in its float32 arithmetic. */
static Tap tap_at(size_t index, size_t from, size_t to) {
    float centre = ((float)index + 0.5f) * ((float)from / (float)to) - 0.5f;
    if (centre <= 0) return (Tap){0, 0, 0};
    size_t low = (size_t)centre < from ? (size_t)centre : from - 1;
    return (Tap){low, low + 1 < from ? low + 1 : low, centre - (float)low};
}

static inline void stretch_row(const uint8_t *row, const Tap *taps, size_t width, size_t step, size_t channels,
                               float *restrict to) {
    for (size_t x = 0; x < width; x++)
        for (size_t channel = 0; channel < channels; channel++) {
            float left = row[taps[x].low * step + channel], right = row[taps[x].high * step + channel];
            *to++ = left + (right - left) * taps[x].weight;
        }
}

typedef float Floats __attribute__((vector_size(16)));

WITH_AVX2 static inline Floats floats_of(const uint8_t *pixel) {
    typedef int32_t Ints __attribute__((vector_size(16)));
    uint32_t packed;
    memcpy(&packed, pixel, 4);
    return __builtin_convertvector(((Ints){0} + (int32_t)packed) >> (Ints){0, 8, 16, 24} & 255, Floats);
}

/* A whole pixel at a time. It writes one float past the row. */
WITH_AVX2 static void stretch_rgbx(const uint8_t *row, const Tap *taps, size_t width, float *to) {
    for (size_t x = 0; x < width; x++) {
        Floats left = floats_of(row + 4 * taps[x].low), right = floats_of(row + 4 * taps[x].high);
        Floats mixed = left + (right - left) * taps[x].weight;
        memcpy(to + 3 * x, &mixed, sizeof mixed);
    }
}

/* Source pixels are `step` bytes apart, of which the first `channels` count. `out` takes float32s. */
Status resize_bilinear(Span pixels, Size from, size_t step, Size to, size_t channels, uint8_t *out,
                       size_t out_size) {
    size_t sides[] = {from.height, from.width, to.height, to.width};
    for (int i = 0; i < 4; i++)
        if (sides[i] == 0 || sides[i] > MAX_SIDE) return BAD_ARGUMENT;
    if (channels == 0 || channels > step || step > MAX_CHANNELS) return BAD_ARGUMENT;
    size_t line = to.width * channels;
    if (pixels.size != from.height * from.width * step || out_size != to.height * line * sizeof(float))
        return BAD_ARGUMENT;

    Tap *taps = malloc(to.width * sizeof *taps + 2 * (line + 1) * sizeof(float));
    if (!taps) return NO_MEMORY;
    float *upper = (float *)(taps + to.width), *lower = upper + line + 1;
    for (size_t x = 0; x < to.width; x++) taps[x] = tap_at(x, from.width, to.width);
    for (size_t y = 0; y < to.height; y++) {
        Tap tap = tap_at(y, from.height, to.height);
        for (int side = 0; side < 2; side++) {
            const uint8_t *row = pixels.data + (side ? tap.high : tap.low) * from.width * step;
            if (channels == 3 && step == 4 && HAS_AVX2()) stretch_rgbx(row, taps, to.width, side ? lower : upper);
            else if (channels == 3) stretch_row(row, taps, to.width, step, 3, side ? lower : upper);
            else stretch_row(row, taps, to.width, step, channels, side ? lower : upper);
        }
        for (size_t i = 0; i < line; i++) upper[i] += (lower[i] - upper[i]) * tap.weight;
        memcpy(out + y * line * sizeof(float), upper, line * sizeof(float));
    }
    free(taps);
    return DONE;
}
