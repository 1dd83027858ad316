/* Examples to columns. Only the ordinary wire form is decoded; a record in any other is DECLINED,
   taken back, and read again once protobuf has rewritten it. */
#include "decoder.h"

/* Columns times rows; portable.py has the same limit. */
enum { FREE_CELLS = 1 << 21 };
/* After so many records of nothing but singles, the next are likely to be the same. */
enum { FEWEST_TABLE_ROWS = 8 };

typedef struct {
    Decoded *out;
    Request *request;
    Buffer column_store;
    Buffer wanted;             /* the numbers of the wanted columns */
    size_t *slots, slot_count; /* an open-addressed table of column numbers, plus one */
    Pattern pattern;
    const uint8_t *data_end;
    size_t rows, row, data_size;
} Decoder;

bool is_utf8(Span text) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < text.size;) {
        uint32_t point = text.data[i++];
        if (point < 0x80) continue;
        size_t more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : 1;
        if (point < 0xc0 || point > 0xf4 || more > text.size - i) return false;
        point &= 0x3fu >> more;
        for (size_t k = 0; k < more; k++, i++) {
            if ((text.data[i] & 0xc0) != 0x80) return false;
            point = point << 6 | (text.data[i] & 0x3f);
        }
        if (point < smallest[more] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) return false;
    }
    return true;
}

static inline bool same_name(Span a, Span b) {
    if (a.size != b.size) return false;
    if (a.size > 8) return memcmp(a.data, b.data, a.size) == 0;
    for (size_t i = 0; i < a.size; i++)
        if (a.data[i] != b.data[i]) return false;
    return true;
}

static size_t *find_slot(const Decoder *decoder, Span name, bool is_list) {
    uint64_t hash = 0xcbf29ce484222325u + is_list;
    for (size_t i = 0; i < name.size; i++) hash = (hash ^ name.data[i]) * 0x100000001b3u;
    for (hash ^= hash >> 32;; hash++) {
        size_t *slot = &decoder->slots[hash & (decoder->slot_count - 1)];
        if (!*slot) return slot;
        const DecodedColumn *column = &decoder->out->columns[*slot - 1];
        if (column->is_list == is_list && same_name(column->name, name)) return slot;
    }
}

static bool resize_table(Decoder *decoder, size_t slot_count) {
    free(decoder->slots);
    decoder->slots = calloc(slot_count, sizeof *decoder->slots);
    decoder->slot_count = slot_count;
    if (!decoder->slots) return false;
    for (size_t i = 0; i < decoder->out->count; i++)
        *find_slot(decoder, decoder->out->columns[i].name, decoder->out->columns[i].is_list) = i + 1;
    return true;
}

static inline bool is_too_sparse(const Decoder *decoder, size_t columns, size_t rows) {
    return !decoder->request->names && columns * rows > FREE_CELLS + decoder->data_size;
}

/* How many rows to make room for: none if the columns are already too many to reach the last row. */
static size_t expected_rows(const Decoder *decoder) {
    return is_too_sparse(decoder, decoder->out->count, decoder->rows) ? 0 : decoder->rows;
}

static Status add_column(Decoder *decoder, Span name, bool is_list) {
    const Request *request = decoder->request;
    if (!is_utf8(name) || (request->takes_key && !request->takes_key(name, is_list))) return DECLINED;
    if (is_too_sparse(decoder, decoder->out->count + 1, decoder->row + 1)) return DECLINED;
    DecodedColumn added = {.name = name, .is_list = is_list, .wanted = !request->names};
    for (size_t i = 0; !added.wanted && i < request->name_count; i++) added.wanted = same_name(request->names[i], name);

    if (!append(&decoder->column_store, &added, sizeof added)) return NO_MEMORY;
    Decoded *out = decoder->out;
    out->columns = (DecodedColumn *)decoder->column_store.data;
    DecodedColumn *column = &out->columns[out->count++];
    *find_slot(decoder, name, is_list) = out->count;
    if (2 * out->count > decoder->slot_count && !resize_table(decoder, 4 * decoder->slot_count)) return NO_MEMORY;
    if (!column->wanted) return DONE;
    size_t rows = expected_rows(decoder);
    bool ready = reserve(&column->states, rows) && reserve(&column->offsets, 8 * (rows + 1)) &&
                 append64(&column->offsets, 0) && append64(&column->item_offsets, 0) &&
                 (!is_list || append64(&column->step_offsets, 0)) && append64(&decoder->wanted, out->count - 1);
    return ready ? DONE : NO_MEMORY;
}

static inline Status find_column(Decoder *decoder, Span name, bool is_list, DecodedColumn **found) {
    Decoded *out = decoder->out;
    /* Records mostly repeat one order of keys, which spares the hash. */
    size_t number = out->count ? out->columns[decoder->pattern.previous].follower : 0;
    if (!out->count || out->columns[number].is_list != is_list || !same_name(out->columns[number].name, name)) {
        size_t slot = *find_slot(decoder, name, is_list);
        Status status = slot ? DONE : add_column(decoder, name, is_list);
        if (status != DONE) return status;
        number = slot ? slot - 1 : out->count - 1;
        out->columns[decoder->pattern.previous].follower = number;
    }
    decoder->pattern.previous = number;
    *found = &out->columns[number];
    return DONE;
}

static inline bool end_cell(DecodedColumn *column, uint8_t state) {
    return append(&column->states, &state, 1) && append64(&column->offsets, column->items);
}

static inline bool end_list(DecodedColumn *column, uint8_t state) {
    return append(&column->listed, &state, 1) && append64(&column->step_offsets, column->states.size);
}

/* singles.c stores only values; their cells are written here, many at a time. */
static inline bool end_single_cells(DecodedColumn *column) {
    size_t count = column->is_list ? 0 : column->rows_seen - column->states.size;
    if (!count) return true;
    if (!reserve(&column->states, count) || !reserve(&column->offsets, 8 * count)) return false;
    memset(column->states.data + column->states.size, CELL_PRESENT, count);
    uint64_t *offsets = (uint64_t *)(column->offsets.data + column->offsets.size), items = column->items;
    for (size_t i = 0; i < count; i++) offsets[i] = items + i + 1;
    column->items += count;
    column->states.size += count;
    column->offsets.size += 8 * count;
    return true;
}

static inline bool mark_absent_until(DecodedColumn *column, size_t row) {
    if (!end_single_cells(column)) return false;
    for (size_t at = column->rows_seen; at < row; at++)
        if (!(column->is_list ? end_list(column, CELL_ABSENT) : end_cell(column, CELL_ABSENT))) return false;
    return true;
}

/* Each read_ function checks an unwanted feature too, so both kernels agree on what is an Example. */

static inline Status read_bytes(Cursor list, DecodedColumn *column) {
    for (Cursor item; list.at < list.end; column->items++) {
        if (!take_field(&list, TAG(1), &item)) return DECLINED;
        if (!column->wanted) continue;
        if (!append(&column->values, item.at, remaining(item))) return NO_MEMORY;
        if (!append64(&column->item_offsets, column->values.size)) return NO_MEMORY;
    }
    return DONE;
}

static inline Status read_floats(Cursor list, DecodedColumn *column) {
    Cursor packed;
    if (!take_last_field(list, TAG(1), &packed) || remaining(packed) % 4) return DECLINED;
    if (!column->wanted) return DONE;
    column->items += remaining(packed) / 4;
    /* With a constant size, the common single value is one move in place of a call. */
    if (remaining(packed) == 4) return append(&column->values, packed.at, 4) ? DONE : NO_MEMORY;
    return append(&column->values, packed.at, remaining(packed)) ? DONE : NO_MEMORY;
}

static inline Status read_int64s(Cursor list, DecodedColumn *column) {
    Cursor packed;
    if (!take_last_field(list, TAG(1), &packed)) return DECLINED;
    if (packed.at == packed.end) return DONE;
    if (packed.end[-1] >= 0x80) return DECLINED;
    size_t count = 0;
    for (const uint8_t *at = packed.at; at < packed.end; at++) count += *at < 0x80;
    if (column->wanted && !reserve(&column->values, 8 * count)) return NO_MEMORY;
    /* Sizes vary at random, so nothing branches on them: a number is stored again with each of its bytes. */
    uint8_t unwanted[8], *to = column->wanted ? column->values.data + column->values.size : unwanted;
    for (uint64_t value = 0, shift = 0, step = column->wanted ? 8 : 0; packed.at < packed.end; packed.at++) {
        uint64_t byte = *packed.at, goes_on = 0 - (byte >> 7);
        if (shift == 63 && byte > 1) return DECLINED;
        value |= (byte & 0x7f) << shift;
        memcpy(to, &value, 8);
        to += step & ~goes_on, value &= goes_on, shift = (shift + 7) & goes_on;
    }
    if (column->wanted) column->values.size += 8 * count, column->items += count;
    return DONE;
}

/* Sizes the values as if every row were like this one, so that they are seldom moved. */
static bool expect_values(const Decoder *decoder, DecodedColumn *column, size_t list_size) {
    size_t rows = expected_rows(decoder) ? decoder->rows - decoder->row : 0;
    if (column->kind != KIND_BYTES) return reserve(&column->values, rows * (column->kind == KIND_FLOAT ? 4 : 8));
    size_t expected = rows * list_size, share = decoder->data_size / (decoder->row + 1);
    return reserve(&column->values, expected < share ? expected : share) && reserve(&column->item_offsets, 8 * rows);
}

static inline Status read_feature(const Decoder *decoder, Cursor feature, DecodedColumn *column) {
    if (feature.at == feature.end) return !column->wanted || end_cell(column, CELL_KINDLESS) ? DONE : NO_MEMORY;
    int kind = feature.at[0] >> 3;
    Cursor list;
    if (kind < KIND_BYTES || kind > KIND_INT64 || !take_last_field(feature, TAG(kind), &list)) return DECLINED;
    if (kind != column->kind) {
        if (column->wanted && column->kind != KIND_NONE) return DECLINED;
        column->kind = kind;
        column->kind_row = decoder->row;
        if (!column->is_list) column->single = single_entry(column->name, kind);
        if (column->wanted && !expect_values(decoder, column, remaining(list))) return NO_MEMORY;
    }
    Status status = list.at == list.end  ? DONE
                    : kind == KIND_BYTES ? read_bytes(list, column)
                    : kind == KIND_FLOAT ? read_floats(list, column)
                                         : read_int64s(list, column);
    if (status != DONE || !column->wanted) return status;
    return end_cell(column, CELL_PRESENT) ? DONE : NO_MEMORY;
}

static Status read_feature_list(const Decoder *decoder, Cursor steps, DecodedColumn *column) {
    for (Cursor step; steps.at < steps.end;) {
        if (!take_field(&steps, TAG(1), &step)) return DECLINED;
        Status status = read_feature(decoder, step, column);
        if (status != DONE) return status;
    }
    return !column->wanted || end_list(column, CELL_PRESENT) ? DONE : NO_MEMORY;
}

static Status read_map(Decoder *decoder, Cursor map, bool is_list) {
    for (Cursor pair, key, value; map.at < map.end; decoder->pattern.table_rows = 0) {
        if (!is_list) map.at = read_singles(decoder->out->columns, &decoder->pattern, decoder->row, map, decoder->data_end);
        if (map.at == map.end) break;
        if (!take_field(&map, TAG(1), &pair) || !take_field(&pair, TAG(1), &key)) return DECLINED;
        if (!take_last_field(pair, TAG(2), &value)) return DECLINED;
        DecodedColumn *column;
        Status status = find_column(decoder, (Span){key.at, remaining(key)}, is_list, &column);
        if (status != DONE) return status;
        if (column->wanted && column->rows_seen > decoder->row) return DECLINED; /* a duplicate key */
        if (column->wanted && !mark_absent_until(column, decoder->row)) return NO_MEMORY;
        column->rows_seen = decoder->row + 1;
        status = is_list ? read_feature_list(decoder, value, column) : read_feature(decoder, value, column);
        if (status != DONE) return status;
    }
    return DONE;
}

static inline Status read_record(Decoder *decoder, Cursor payload) {
    bool is_sequence = false;
    decoder->pattern.table_rows++;
    for (int field = 1; field <= 2; field++) {
        if (payload.at == payload.end || payload.at[0] != TAG(field)) continue;
        Cursor map;
        if (!take_field(&payload, TAG(field), &map)) return DECLINED;
        Status status = read_map(decoder, map, is_sequence = field == 2);
        if (status != DONE) return status;
    }
    if (payload.at != payload.end) return DECLINED;
    return !is_sequence || append64(&decoder->out->sequence_rows, decoder->row) ? DONE : NO_MEMORY;
}

/* Leaves the column as if the rows from this one, which may be half read, had not been met. */
static bool take_back_cells(DecodedColumn *column, size_t row) {
    if (column->rows_seen <= row) return true;
    if (!column->wanted) return column->rows_seen = row, true;
    if (!end_single_cells(column)) return false;
    size_t cells = column->is_list ? load64(column->step_offsets.data + 8 * row) : row;
    size_t items = load64(column->offsets.data + 8 * cells);
    if (column->is_list) column->listed.size = row, column->step_offsets.size = 8 * (row + 1);
    column->rows_seen = row;
    column->items = items;
    column->states.size = cells;
    column->offsets.size = 8 * (cells + 1);
    if (column->kind == KIND_BYTES) {
        column->item_offsets.size = 8 * (items + 1);
        column->values.size = load64(column->item_offsets.data + 8 * items);
    } else {
        column->values.size = items * (column->kind == KIND_FLOAT ? 4 : 8);
    }
    if (column->kind_row == row) column->kind = KIND_NONE, column->single = (SingleEntry){0};
    return true;
}

/* Reads a record whole or, but for the empty columns of its new keys, not at all. */
static Status try_record(Decoder *decoder, Span payload, const uint8_t *data_end) {
    decoder->data_end = data_end;
    Status status = read_record(decoder, (Cursor){payload.data, payload.data + payload.size});
    for (size_t at = 0; status == DECLINED && at < decoder->wanted.size; at += 8)
        if (!take_back_cells(&decoder->out->columns[load64(decoder->wanted.data + at)], decoder->row)) return NO_MEMORY;
    return status;
}

static Status try_table_rows(Decoder *decoder, Span data, Span bounds) {
    DecodedColumn *columns = decoder->out->columns;
    decoder->row += read_table_rows(columns, &decoder->pattern, decoder->row, data, bounds);
    for (size_t i = 0, number = decoder->pattern.previous; i < decoder->pattern.singles; i++)
        if (!take_back_cells(&columns[number = columns[number].follower], decoder->row)) return NO_MEMORY;
    return DONE;
}

static void each_buffer(DecodedColumn *column, void (*visit)(Buffer *)) {
    visit(&column->states), visit(&column->offsets), visit(&column->item_offsets);
    visit(&column->values), visit(&column->listed), visit(&column->step_offsets);
}

static void discard(Buffer *buffer) { free(buffer->data); }

static void trim(Buffer *buffer) {
    uint8_t *data = buffer->capacity > buffer->size ? realloc(buffer->data, buffer->size + 1) : NULL;
    if (data) *buffer = (Buffer){data, buffer->size, buffer->size + 1};
}

static Status read_records(Decoder *decoder, Span data, Span bounds) {
    Decoded *out = decoder->out;
    Request *request = decoder->request;
    size_t columns = 0; /* those of the whole records */
    while (decoder->row < decoder->rows && !is_too_sparse(decoder, columns, decoder->row + 1)) {
        if (decoder->pattern.table_rows >= FEWEST_TABLE_ROWS && decoder->pattern.singles && expected_rows(decoder)) {
            if (try_table_rows(decoder, data, bounds) != DONE) return NO_MEMORY;
            continue;
        }
        Span payload;
        if (!find_payload(data, bounds, decoder->row, &payload)) return BAD_ARGUMENT;
        Status status = try_record(decoder, payload, data.data + data.size);
        if (status == DECLINED && request->rewrite && request->rewrite(request, decoder->row, &payload))
            status = try_record(decoder, payload, payload.data + payload.size);
        if (status == DECLINED) break;
        if (status != DONE) return status;
        columns = out->count;
        decoder->row++;
    }
    while (out->count > columns) each_buffer(&out->columns[--out->count], discard);
    out->rows = decoder->row;
    for (size_t i = 0; i < out->count; i++) {
        DecodedColumn *column = &out->columns[i];
        if (column->wanted && !mark_absent_until(column, out->rows)) return NO_MEMORY;
        /* Or each short run of a chunk would hold room for all the rest. */
        if (out->rows < decoder->rows) each_buffer(column, trim);
    }
    return DONE;
}

Status decode_examples(Span data, Span bounds, Request *request, Decoded *out) {
    *out = (Decoded){0};
    if (bounds.size < 8) return BAD_ARGUMENT;
    Decoder decoder = {.out = out, .request = request, .rows = bounds.size / 8 - 1};
    uint64_t first = entry(bounds, 0), last = entry(bounds, decoder.rows);
    if (first > last || last > data.size) return BAD_ARGUMENT;
    decoder.data_size = last - first;
    Status status = resize_table(&decoder, 64) ? read_records(&decoder, data, bounds) : NO_MEMORY;
    free(decoder.slots);
    free(decoder.wanted.data);
    return status;
}

void decoded_free(Decoded *decoded) {
    for (size_t i = 0; i < decoded->count; i++) each_buffer(&decoded->columns[i], discard);
    free(decoded->columns);
    free(decoded->sequence_rows.data);
}
