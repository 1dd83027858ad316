/* The hot loops. Only the files that include block.h know Python; all else runs with the GIL released. */
#ifndef RECORDIO_KERNEL_H
#define RECORDIO_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the kernel needs a little-endian processor"
#endif

/* Windows gets plain C: MSVC has none of GCC's extensions, and MinGW misaligns AVX registers on the stack. */
#if defined(__GNUC__) && !defined(_WIN32)
#define HAS_EXTENSIONS
#define ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#define PREFETCH __builtin_prefetch
#ifdef __x86_64__
#define HAS_X86_VECTORS
#endif
#else
#define ATTRIBUTE(...)
#define PREFETCH(address, writes) ((void)(address))
#endif

enum { HEADER_SIZE = 12, FOOTER_SIZE = 4, FRAMING_SIZE = HEADER_SIZE + FOOTER_SIZE };

/* A kind is also its field number in the Feature message. */
enum { KIND_NONE, KIND_BYTES, KIND_FLOAT, KIND_INT64 };
enum { CELL_ABSENT, CELL_PRESENT, CELL_KINDLESS };
enum { STOP_INCOMPLETE, STOP_BAD_LENGTH, STOP_BAD_PAYLOAD, STOP_TOO_LONG };
enum { STYLE_JSON, STYLE_CSV, STYLE_CANONICAL };
enum { FORM_SINGLE, FORM_LIST, FORM_STEPS };

#define FEATURE_LISTS_KEY "@feature_lists"

typedef enum { DONE, DECLINED, NO_MEMORY, BAD_ARGUMENT } Status;

/* Borrowed bytes. They may be unaligned, so numbers are read with the load functions. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

/* Owned, growing bytes. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

static inline uint32_t load32(const uint8_t *from) {
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint64_t load64(const uint8_t *from) {
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* A negative entry comes out huge, and so fails the caller's upper bound. */
static inline uint64_t entry(Span int64s, size_t index) { return load64(int64s.data + 8 * index); }

bool buffer_grow(Buffer *buffer, size_t extra);

static inline bool reserve(Buffer *buffer, size_t extra) {
    return buffer->capacity - buffer->size >= extra || buffer_grow(buffer, extra);
}

static inline bool append(Buffer *buffer, const void *from, size_t size) {
    if (!reserve(buffer, size)) return false;
    if (size) memcpy(buffer->data + buffer->size, from, size);
    buffer->size += size;
    return true;
}

static inline bool append64(Buffer *buffer, uint64_t value) { return append(buffer, &value, sizeof value); }

static inline uint8_t *put_varint(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

#define VARINT_FLAGS 0x8080808080808080u

static inline size_t varint_size(uint64_t value) {
#ifdef HAS_EXTENSIONS
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
#else
    size_t size = 1;
    while (value >>= 7) size++;
    return size;
#endif
}

/* For values whose sizes vary at random: it has no branch on a size up to eight, and may write eight bytes. */
static inline uint8_t *put_padded_varint(uint8_t *to, uint64_t bits) {
    size_t size = varint_size(bits);
    if (size > 8) return put_varint(to, bits);
    bits = (bits & 0x0fffffffu) | (bits >> 28) << 32;
    bits = (bits & 0x00003fff00003fffu) | (bits & 0x0fffc0000fffc000u) << 2;
    bits = (bits & 0x007f007f007f007fu) | (bits & 0x3f803f803f803f80u) << 1;
    bits |= VARINT_FLAGS & (((uint64_t)1 << 8 * (size - 1)) - 1);
    memcpy(to, &bits, sizeof bits);
    return to + size;
}

/* For UTF-8, this is also the order of Python's strings. */
static inline int compare_names(Span a, Span b) {
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* For sizes that vary, one fixed move beats a call and its branches. Both sides must have SHORT_COPY bytes. */
enum { SHORT_COPY = 32 };

static inline void copy_padded(uint8_t *to, const uint8_t *from, size_t size) {
    if (size <= SHORT_COPY) memcpy(to, from, SHORT_COPY);
    else memcpy(to, from, size);
}

/* The six bytes between a map entry's key and its only value, when the entry is shorter than 128 bytes. */
static inline uint64_t single_value_heads(int kind, uint64_t size) {
    return 0x12 | (size + 4) << 8 | (uint64_t)(kind << 3 | 2) << 16 | (size + 2) << 24 | 0x0aull << 32 | size << 40;
}

/* spans.c */
bool offsets_are_sound(Span offsets, uint64_t limit);
Status gather(Span data, Span offsets, Span rows, size_t item_size, Buffer *out, Buffer *out_offsets);
Status swap_rows(uint8_t *pool, size_t pool_size, uint8_t *incoming, size_t incoming_size, Span slots);

/* A hash table of short strings, which starts as zeros. They are numbered as they come. */
typedef struct {
    uint8_t *table;
    size_t size, count;
} Vocabulary;

/* Each item's number, or UINT32_MAX. It adds new ones while there is room, and gives up early if few are known. */
void number_words(Span data, Span offsets, Vocabulary *known, uint32_t *numbers);

/* crc32c.c */
void crc32c_init(void);
extern uint32_t (*crc32c_extend)(uint32_t crc, const uint8_t *data, size_t size);
uint32_t crc32c_by_table(uint32_t crc, const uint8_t *data, size_t size);

static inline uint32_t masked_crc(const uint8_t *data, size_t size) {
    uint32_t crc = crc32c_extend(0, data, size);
    return ((crc >> 15) | (crc << 17)) + 0xa282ead8u;
}

/* files.c: stops at the file's end, or at an error of the system's. */
Status read_spans(int file, Span map, Span spans, uint8_t *out, size_t out_size, size_t *complete, int *error);
/* `map` must be empty outside a guard. Only one thread at a time may call these; if the first fails, there is none. */
bool guard_maps(void);
void unguard_maps(void);

/* frames.c */
Status scan_frames(Span data, uint64_t max_length, Buffer *bounds, int *stop);
int64_t find_header(Span data, size_t start);
bool append_frame(Buffer *out, Span payload);

/* decode.c */
typedef struct {
    uint32_t opening;         /* the four bytes before the key; 0 matches no entry */
    uint64_t name, name_mask; /* the key's first eight bytes */
    uint64_t heads;           /* what follows the key */
} SingleEntry;                /* as it would be with a value of no bytes */

typedef struct {
    Span name;
    bool is_list, wanted;
    int kind;
    size_t rows_seen; /* one more than the last row that held this key */
    size_t kind_row;  /* the row that gave it its kind */
    size_t follower;  /* the column that came next last time */
    SingleEntry single;
    size_t items;
    /* A cell is a record's feature, or one step of its feature list. */
    Buffer states, offsets, item_offsets, values;
    Buffer listed, step_offsets;
} DecodedColumn;

typedef struct {
    DecodedColumn *columns;
    size_t count, rows;
    Buffer sequence_rows; /* the rows that are SequenceExamples */
} Decoded;

typedef struct Request {
    const Span *names; /* NULL to decode every feature */
    size_t name_count;
    /* Unless NULL, a record with a key that this refuses is not decoded. */
    bool (*takes_key)(Span name, bool is_list);
    /* Unless NULL, this may replace a payload by its ordinary form, which must last as long as the result. */
    bool (*rewrite)(struct Request *request, size_t row, Span *payload);
} Request;

/* Decodes the leading records, and stops where portable.py does or at one that stays unusual. */
Status decode_examples(Span data, Span bounds, Request *request, Decoded *out);
void decoded_free(Decoded *decoded);
bool is_utf8(Span text);

/* numbers.c: each writes at most NUMBER_SIZE characters, and returns their end. */
enum { NUMBER_SIZE = 24, FLOAT_MAGNITUDE = 0x7fffffff, FLOAT_INFINITY = 0x7f800000, FLOAT_NAN = 0x7fc00000 };
char *put_int64(char *to, uint64_t bits);
char *put_float(char *to, uint32_t bits);
Status parse_numbers(Span data, Span offsets, bool whole, Buffer *values, Buffer *parsed);

/* render.c: sorts the columns. `names` are those that were decoded; `forms` has a byte for each, or none. */
Status render_examples(Decoded *decoded, const Span *names, int style, Span forms, Buffer *out, Buffer *offsets);
bool is_plain_json_key(Span name, bool is_list);

/* encode.c */
typedef struct {
    Span name, present, offsets, item_offsets, values;
    int kind;
} SourceColumn;

Status encode_examples(size_t rows, const SourceColumn *columns, size_t count, Buffer *out, Buffer *bounds);

/* pixels.c */
typedef struct {
    size_t height, width;
} Size;

Status interleave(Span data, size_t stride, size_t skip, size_t channels, size_t pixels, Buffer *out);
Status resample(Span pixels, Size from, size_t step, Span row_taps, Span column_taps, Size to, size_t channels,
                uint8_t *out, size_t out_size);

/* warp.c and taps.c */
enum { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_SYMMETRIC };
enum { FILTER_NEAREST, FILTER_BILINEAR, FILTER_ANTIALIASED };

typedef struct {
    int64_t start[2], length[2], size[2], mirror, padding; /* rows, then columns */
} Step;

typedef struct {
    Size from, to;
    size_t stride, channels; /* a source pixel has `stride` items, of which the first `channels` count */
    size_t shrink;
    int filter, channels_first;
    Span levels;
    size_t step_count; /* `warp` works this out */
} Warp;

/* For each new pixel: its first source, the number of the step whose fill it shows or 0, and the weights of the
 * `span` - 1 sources that follow the first. */
typedef struct {
    uint32_t *firsts, *fills; /* freeing `firsts` frees all */
    float *weights;
    size_t span;
} AxisTaps;

bool find_taps(const Warp *job, const Step *steps, int axis, AxisTaps *taps);
Status warp(Warp job, Span pixels, Span steps, uint8_t *out, size_t out_size);

#endif
