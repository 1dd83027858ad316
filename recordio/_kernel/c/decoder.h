/* What decode.c shares with singles.c. */
#ifndef RECORDIO_DECODER_H
#define RECORDIO_DECODER_H

#include "kernel.h"

/* Every field of these messages is length-delimited. */
#define TAG(field) ((field) << 3 | 2)

typedef struct {
    const uint8_t *at, *end;
} Cursor;

static inline size_t remaining(Cursor cursor) { return (size_t)(cursor.end - cursor.at); }

static inline bool take_field(Cursor *from, int tag, Cursor *field) {
    if (remaining(*from) < 2 || from->at[0] != tag) return false;
    size_t length = from->at[1];
    from->at += 2;
    if (length & 0x80) {
        length &= 0x7f;
        for (int shift = 7;; shift += 7) {
            if (from->at == from->end || shift > 28) return false;
            uint8_t byte = *from->at++;
            length |= (size_t)(byte & 0x7f) << shift;
            if (byte < 0x80) break;
        }
        if (length >= INT32_MAX) return false;
    }
    if (length > remaining(*from)) return false;
    *field = (Cursor){from->at, from->at + length};
    from->at += length;
    return true;
}

static inline bool take_last_field(Cursor from, int tag, Cursor *field) {
    return take_field(&from, tag, field) && from.at == from.end;
}

static inline bool find_payload(Span data, Span bounds, size_t row, Span *payload) {
    uint64_t start = entry(bounds, row), end = entry(bounds, row + 1);
    if (start > end || end > data.size || end - start < FRAMING_SIZE) return false;
    *payload = (Span){data.data + start + HEADER_SIZE, end - start - FRAMING_SIZE};
    return true;
}

/* What the latest records lead the decoder to expect. */
typedef struct {
    size_t previous;   /* the column last met */
    size_t singles;    /* how many entries `read_singles` last took */
    size_t table_rows; /* how many of the latest records held nothing else */
} Pattern;

SingleEntry single_entry(Span name, int kind);
/* Returns the first entry that is no single. */
const uint8_t *read_singles(DecodedColumn *columns, Pattern *pattern, size_t row, Cursor map, const uint8_t *data_end);
/* Returns how many records from `first` were the same singles as the last. Its columns may have gone further. */
size_t read_table_rows(DecodedColumn *columns, Pattern *pattern, size_t first, Span data, Span bounds);

#endif
