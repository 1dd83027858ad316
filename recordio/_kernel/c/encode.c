/* Columns to framed Examples, in the bytes that protobuf writes for keys in the given order. */
#include "kernel.h"

static inline size_t varint_size(uint64_t value) { return (size_t)(70 - __builtin_clzll(value | 1)) / 7; }

static inline size_t field_size(size_t content) { return 1 + varint_size(content) + content; }

static inline uint8_t *put_varint(uint8_t *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

static inline uint8_t *put_field_head(uint8_t *to, int field, size_t content) {
    *to++ = (uint8_t)(field << 3 | 2);
    return put_varint(to, content);
}

static inline uint8_t *put_bytes(uint8_t *to, const uint8_t *from, size_t size) {
    if (size) memcpy(to, from, size);
    return to + size;
}

static inline size_t item_size(const SourceColumn *column, size_t item) {
    return entry(column->item_offsets, item + 1) - entry(column->item_offsets, item);
}

/* The size of a cell's values: packed numbers, or bytes fields with their heads. */
static inline size_t values_size(const SourceColumn *column, size_t row) {
    size_t first = entry(column->offsets, row), last = entry(column->offsets, row + 1), size = 0;
    if (column->kind == KIND_FLOAT) return 4 * (last - first);
    for (size_t item = first; item < last; item++)
        size += column->kind == KIND_INT64 ? varint_size(entry(column->values, item))
                                           : field_size(item_size(column, item));
    return size;
}

static inline size_t list_size(const SourceColumn *column, size_t values) {
    return column->kind == KIND_BYTES || values == 0 ? values : field_size(values);
}

static inline size_t pair_size(const SourceColumn *column, size_t list) {
    return field_size(column->name.size) + field_size(field_size(list));
}

static inline uint8_t *put_pair(uint8_t *to, const SourceColumn *column, size_t row, size_t values) {
    size_t list = list_size(column, values);
    to = put_field_head(to, 1, pair_size(column, list));
    to = put_bytes(put_field_head(to, 1, column->name.size), column->name.data, column->name.size);
    to = put_field_head(put_field_head(to, 2, field_size(list)), column->kind, list);
    if (values == 0) return to;

    size_t first = entry(column->offsets, row), last = entry(column->offsets, row + 1);
    if (column->kind != KIND_BYTES) to = put_field_head(to, 1, values);
    if (column->kind == KIND_FLOAT) return put_bytes(to, column->values.data + 4 * first, values);
    for (size_t item = first; item < last; item++) {
        if (column->kind == KIND_INT64) {
            to = put_varint(to, entry(column->values, item));
        } else {
            size_t size = item_size(column, item);
            to = put_bytes(put_field_head(to, 1, size), column->values.data + entry(column->item_offsets, item), size);
        }
    }
    return to;
}

static uint8_t *put_checksum(uint8_t *to, const uint8_t *from) {
    uint32_t crc = masked_crc(from, (size_t)(to - from));
    return put_bytes(to, (const uint8_t *)&crc, sizeof crc);
}

static bool column_is_sound(const SourceColumn *column, size_t rows) {
    if (column->present.size != rows || column->offsets.size != 8 * (rows + 1)) return false;
    if (column->kind == KIND_FLOAT) return offsets_are_sound(column->offsets, column->values.size / 4);
    if (column->kind == KIND_INT64) return offsets_are_sound(column->offsets, column->values.size / 8);
    return column->kind == KIND_BYTES && offsets_are_sound(column->item_offsets, column->values.size) &&
           offsets_are_sound(column->offsets, column->item_offsets.size / 8 - 1);
}

/* Fills in each row's Features size, and returns the size of all the frames. */
static size_t measure(size_t rows, const SourceColumn *columns, size_t count, size_t *sizes) {
    for (const SourceColumn *column = columns; column < columns + count; column++)
        for (size_t row = 0; row < rows; row++)
            if (column->present.data[row])
                sizes[row] += field_size(pair_size(column, list_size(column, values_size(column, row))));
    size_t total = 0;
    for (size_t row = 0; row < rows; row++) total += FRAMING_SIZE + field_size(sizes[row]);
    return total;
}

Status encode_examples(size_t rows, const SourceColumn *columns, size_t count, Buffer *out, Buffer *bounds) {
    if (rows > SIZE_MAX / 64) return BAD_ARGUMENT;
    for (size_t i = 0; i < count; i++)
        if (!column_is_sound(&columns[i], rows)) return BAD_ARGUMENT;
    size_t *sizes = calloc(rows + 1, sizeof *sizes);
    if (!sizes || !reserve(out, measure(rows, columns, count, sizes)) || !reserve(bounds, 8 * (rows + 1))) {
        free(sizes);
        return NO_MEMORY;
    }
    append64(bounds, 0);
    for (size_t row = 0; row < rows; row++) {
        uint8_t *frame = out->data + out->size;
        uint64_t length = field_size(sizes[row]);
        uint8_t *payload = put_checksum(put_bytes(frame, (const uint8_t *)&length, sizeof length), frame);
        uint8_t *to = put_field_head(payload, 1, sizes[row]);
        for (const SourceColumn *column = columns; column < columns + count; column++)
            if (column->present.data[row]) to = put_pair(to, column, row, values_size(column, row));
        out->size = (size_t)(put_checksum(to, payload) - out->data);
        append64(bounds, out->size);
    }
    free(sizes);
    return DONE;
}
