/* Moving runs of bytes. */
#include "kernel.h"

bool buffer_grow(Buffer *buffer, size_t extra) {
    if (extra > SIZE_MAX / 4 - buffer->size) return false;
    size_t capacity = buffer->size + extra;
    if (capacity < 2 * buffer->capacity) capacity = 2 * buffer->capacity;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool offsets_are_sound(Span offsets, uint64_t limit) {
    if (offsets.size == 0 || offsets.size % 8) return false;
    size_t last = offsets.size / 8 - 1;
    bool rising = true;
    for (size_t i = 0; i < last; i++) rising &= entry(offsets, i) <= entry(offsets, i + 1);
    return rising && entry(offsets, last) <= limit;
}

Status gather(Span data, Span offsets, Span rows, size_t item_size, Buffer *out, Buffer *out_offsets) {
    if (item_size == 0 || offsets.size < 8) return BAD_ARGUMENT;
    size_t count = rows.size / 8, total = 0;
    if (!reserve(out_offsets, 8 * (count + 1))) return NO_MEMORY;
    append64(out_offsets, 0);
    for (size_t i = 0; i < count; i++) {
        uint64_t row = entry(rows, i);
        if (row >= offsets.size / 8 - 1) return BAD_ARGUMENT;
        uint64_t start = entry(offsets, row), end = entry(offsets, row + 1);
        if (start > end || end > data.size / item_size) return BAD_ARGUMENT;
        total += end - start;
        if (total > SIZE_MAX / 4 / item_size) return NO_MEMORY;
        append64(out_offsets, total);
    }
    if (!reserve(out, total * item_size)) return NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        uint64_t row = entry(rows, i), start = entry(offsets, row);
        append(out, data.data + start * item_size, (entry(offsets, row + 1) - start) * item_size);
    }
    return DONE;
}

Status swap_rows(uint8_t *pool, size_t pool_size, uint8_t *incoming, size_t incoming_size, Span slots) {
    size_t count = slots.size / 8;
    if (count == 0 || incoming_size == 0) return DONE;
    if (incoming_size % count) return BAD_ARGUMENT;
    size_t row_size = incoming_size / count;
    for (size_t i = 0; i < count; i++)
        if (entry(slots, i) >= pool_size / row_size) return BAD_ARGUMENT;
    for (size_t i = 0; i < count; i++) {
        uint8_t *held = pool + entry(slots, i) * row_size, *arriving = incoming + i * row_size;
        for (size_t k = 0; k < row_size; k++) {
            uint8_t byte = held[k];
            held[k] = arriving[k];
            arriving[k] = byte;
        }
    }
    return DONE;
}
