#include "replay/base/cursor.h"

/* Bits past the 64th are dropped: assemblers may pad a number with empty bytes. */
static uint64_t read_leb(struct ur_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    uint32_t shift = 0;
    uint8_t byte;
    do {
        byte = ur_cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40))
        value |= UINT64_MAX << shift;
    return cursor->failed ? 0 : value;
}

uint64_t ur_cursor_uleb(struct ur_cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t ur_cursor_sleb(struct ur_cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

const char *ur_cursor_string(struct ur_cursor *cursor)
{
    size_t left = ur_cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->bytes + cursor->at, left) : 0;
    const uint8_t *string = ur_cursor_take(cursor, (uint64_t)length + 1);
    return string ? (const char *)string : "";
}

struct ur_cursor ur_cursor_slice(struct ur_cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = ur_cursor_take(cursor, size);
    return (struct ur_cursor){
        .bytes = bytes, .size = bytes ? (size_t)size : 0, .swap = cursor->swap, .failed = !bytes};
}
