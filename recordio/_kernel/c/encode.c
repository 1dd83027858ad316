/* Columns to framed Examples, in the bytes that protobuf writes for keys in the given order. */
#include "kernel.h"

static inline size_t field_size(size_t content) { return 1 + varint_size(content) + content; }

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
            to = put_padded_varint(to, entry(column->values, item));
        } else {
            size_t size = item_size(column, item);
            to = put_bytes(put_field_head(to, 1, size), column->values.data + entry(column->item_offsets, item), size);
        }
    }
    return to;
}

/* The size of a row's only value, if its whole entry is shorter than 128 bytes; else SIZE_MAX. */
static inline size_t single_size(const SourceColumn *column, size_t row) {
    size_t item = entry(column->offsets, row);
    if (entry(column->offsets, row + 1) != item + 1) return SIZE_MAX;
    size_t size = column->kind == KIND_FLOAT   ? 4
                  : column->kind == KIND_INT64 ? varint_size(entry(column->values, item))
                                               : item_size(column, item);
    return column->name.size + 8 + size < 0x80 ? size : SIZE_MAX;
}

/* put_pair for the entries that make up most tables. It may write SHORT_COPY bytes past their end. */
static inline uint8_t *put_single(uint8_t *to, const SourceColumn *column, size_t row, size_t size) {
    size_t item = entry(column->offsets, row), name_size = column->name.size;
    uint32_t head = (uint32_t)(0x0a | (name_size + 8 + size) << 8 | 0x0a << 16 | name_size << 24);
    uint64_t word = single_value_heads(column->kind, size);
    memcpy(to, &head, sizeof head);
    to = put_bytes(to + sizeof head, column->name.data, name_size);
    memcpy(to, &word, sizeof word);
    to += 6;
    if (column->kind == KIND_FLOAT) return put_bytes(to, column->values.data + 4 * item, 4);
    if (column->kind == KIND_INT64) return put_padded_varint(to, entry(column->values, item));
    size_t start = entry(column->item_offsets, item);
    if (column->values.size - start < SHORT_COPY) return put_bytes(to, column->values.data + start, size);
    copy_padded(to, column->values.data + start, size);
    return to + size;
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
static size_t measure(size_t rows, const SourceColumn *columns, size_t count, size_t *restrict sizes) {
    for (const SourceColumn *column = columns; column < columns + count; column++)
        for (size_t row = 0; row < rows; row++) {
            if (!column->present.data[row]) continue;
            size_t single = single_size(column, row);
            sizes[row] += single != SIZE_MAX ? column->name.size + 10 + single
                                             : field_size(pair_size(column, list_size(column, values_size(column, row))));
        }
    size_t total = 0;
    for (size_t row = 0; row < rows; row++) total += FRAMING_SIZE + field_size(sizes[row]);
    return total;
}

Status encode_examples(size_t rows, const SourceColumn *columns, size_t count, Buffer *out, Buffer *bounds) {
    if (rows > SIZE_MAX / 64) return BAD_ARGUMENT;
    for (size_t i = 0; i < count; i++)
        if (!column_is_sound(&columns[i], rows)) return BAD_ARGUMENT;
    size_t *sizes = calloc(rows + 1, sizeof *sizes);
    if (!sizes || !reserve(out, measure(rows, columns, count, sizes) + SHORT_COPY) ||
        !reserve(bounds, 8 * (rows + 1))) {
        free(sizes);
        return NO_MEMORY;
    }
    append64(bounds, 0);
    for (size_t row = 0; row < rows; row++) {
        uint8_t *frame = out->data + out->size;
        uint64_t length = field_size(sizes[row]);
        uint8_t *payload = put_checksum(put_bytes(frame, (const uint8_t *)&length, sizeof length), frame);
        uint8_t *to = put_field_head(payload, 1, sizes[row]);
        for (const SourceColumn *column = columns; column < columns + count; column++) {
            if (!column->present.data[row]) continue;
            size_t single = single_size(column, row);
            to = single != SIZE_MAX ? put_single(to, column, row, single)
                                    : put_pair(to, column, row, values_size(column, row));
        }
        out->size = (size_t)(put_checksum(to, payload) - out->data);
        append64(bounds, out->size);
    }
    free(sizes);
    return DONE;
}
