/* The entries that make up most tables: the expected key, with one short value. Only their values are stored here. */
#include "decoder.h"

enum { LONGEST_PAIR = 0x7f, LOOKAHEAD = 2 + LONGEST_PAIR + SHORT_COPY };

SingleEntry single_entry(Span name, int kind) {
    SingleEntry single = {.heads = single_value_heads(kind, 0)};
    size_t pair = name.size + 8;
    if (pair <= LONGEST_PAIR) single.opening = (uint32_t)(TAG(1) | pair << 8 | TAG(1) << 16 | name.size << 24);
    memcpy(&single.name, name.data, name.size < 8 ? name.size : 8);
    memset(&single.name_mask, 0xff, name.size < 8 ? name.size : 8);
    return single;
}

/* Whether these bytes, one to eight, are a single varint. It has no branch on their number. */
static inline bool is_one_varint(const uint8_t *from, size_t size, uint64_t *value) {
    uint64_t mask = UINT64_MAX >> (64 - 8 * size), word = load64(from) & mask, bits = word & ~VARINT_FLAGS;
    bits = (bits & 0x007f007f007f007fu) | (bits & 0x7f007f007f007f00u) >> 1;
    bits = (bits & 0x00003fff00003fffu) | (bits & 0x3fff00003fff0000u) >> 2;
    *value = (bits & 0x0fffffffu) | (bits >> 32) << 28;
    return (word & VARINT_FLAGS) == (VARINT_FLAGS & mask >> 8);
}

/* The size of the value, or SIZE_MAX if the map does not begin with this single. */
static inline size_t single_size(Cursor map, Span name, SingleEntry single) {
    const uint64_t heads_per_byte = single_value_heads(0, 1) - single_value_heads(0, 0);
    size_t pair = map.at[1], size = pair - name.size - 8;
    if ((pair | size) > LONGEST_PAIR || 2 + pair > remaining(map)) return SIZE_MAX;
    const uint8_t *key = map.at + 4;
    if (load32(map.at) != single.opening + (size << 8) || (load64(key) & single.name_mask) != single.name) return SIZE_MAX;
    for (size_t at = 8; at < name.size; at += 8) {
        size_t word = at + 8 > name.size ? name.size - 8 : at;
        if (load64(key + word) != load64(name.data + word)) return SIZE_MAX;
    }
    return (load64(key + name.size) - size * heads_per_byte - single.heads) << 16 ? SIZE_MAX : size;
}

/* Takes the column's entry from each map, up to one that lacks it. With `kind` constant, all stays in registers. */
ATTRIBUTE(always_inline) static inline size_t take_of_kind(int kind, DecodedColumn *column, Cursor *maps, size_t rows) {
    const Span name = column->name;
    const SingleEntry single = column->single;
    const bool wanted = column->wanted;
    const size_t widest = kind == KIND_FLOAT ? 4 : kind == KIND_INT64 ? 8 : LONGEST_PAIR;
    if (wanted && !(reserve(&column->values, widest * rows) && (kind != KIND_BYTES || reserve(&column->item_offsets, 8 * rows))))
        return 0;
    uint8_t *values = column->values.data, *ends = column->item_offsets.data;
    size_t row = 0, filled = column->values.size, ended = column->item_offsets.size;
    for (uint64_t number; row < rows; row++) {
        size_t size = single_size(maps[row], name, single);
        if (kind == KIND_FLOAT ? size != 4 : kind == KIND_INT64 ? size - 1 >= 8 : size == SIZE_MAX) break;
        const uint8_t *from = maps[row].at + name.size + 10;
        if (kind == KIND_INT64 && !is_one_varint(from, size, &number)) break;
        maps[row].at = from + size;
        if (!wanted) continue;
        if (kind == KIND_BYTES) {
            copy_padded(values + filled, from, size);
            number = filled += size;
            memcpy(ends + ended, &number, 8), ended += 8;
        } else {
            memcpy(values + filled, kind == KIND_FLOAT ? (const void *)from : &number, widest), filled += widest;
        }
    }
    column->values.size = filled, column->item_offsets.size = ended;
    return row;
}

ATTRIBUTE(always_inline) static inline size_t take_singles(DecodedColumn *column, size_t first, Cursor *maps, size_t rows) {
    if (column->rows_seen != first) return 0;
    rows = column->kind == KIND_FLOAT   ? take_of_kind(KIND_FLOAT, column, maps, rows)
           : column->kind == KIND_INT64 ? take_of_kind(KIND_INT64, column, maps, rows)
           : column->kind == KIND_BYTES ? take_of_kind(KIND_BYTES, column, maps, rows)
                                        : 0;
    column->rows_seen = first + rows;
    return rows;
}

const uint8_t *read_singles(DecodedColumn *columns, Pattern *pattern, size_t row, Cursor map, const uint8_t *data_end) {
    size_t previous = pattern->previous, count = 0;
    if (columns && data_end - map.end >= LOOKAHEAD)
        for (; take_singles(&columns[columns[previous].follower], row, &map, 1); count++) previous = columns[previous].follower;
    pattern->previous = previous, pattern->singles = count;
    return map.at;
}

/* A column at a time, so that no entry waits for the one before it. It tries no more records than have just fitted,
   which bounds the work that is taken back. */
size_t read_table_rows(DecodedColumn *columns, Pattern *pattern, size_t first, Span data, Span bounds) {
    enum { MOST_ROWS = 64, CACHE_LINE = 64 };
    Cursor maps[MOST_ROWS];
    size_t tried = 0, left = bounds.size / 8 - 1 - first, whole = 0;
    for (Span payload; tried < MOST_ROWS && tried < pattern->table_rows && tried < left; tried++) {
        if (!find_payload(data, bounds, first + tried, &payload)) break;
        Cursor record = {payload.data, payload.data + payload.size};
        if (data.data + data.size - record.end < LOOKAHEAD || !take_last_field(record, TAG(1), &maps[tried])) break;
    }
    size_t ahead = entry(bounds, first + tried), share = (ahead - entry(bounds, first)) / pattern->singles, rows = tried;
    for (size_t i = 0, number = pattern->previous; i < pattern->singles; i++) {
        /* No processor foresees the next records from reads in this order. */
        for (size_t end = ahead + share; ahead < end && ahead < data.size; ahead += CACHE_LINE) PREFETCH(data.data + ahead, 0);
        number = columns[number].follower;
        rows = take_singles(&columns[number], first, maps, rows);
    }
    while (whole < rows && maps[whole].at == maps[whole].end) whole++;
    pattern->table_rows = whole && whole == tried ? pattern->table_rows + whole : 0;
    return whole;
}
