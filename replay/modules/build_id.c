#include "replay/modules/build_id.h"

#include <elf.h>

#include "replay/base/alloc.h"

struct ur_build_id ur_build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    struct ur_build_id id = {.size = (uint8_t)UR_MIN(size, (size_t)UR_MAX_BUILD_ID)};
    memcpy(id.bytes, bytes, id.size);
    return id;
}

struct ur_build_id ur_build_id_from_notes(struct ur_cursor notes, uint64_t alignment)
{
    enum { MAX_NOTES = 256 };
    size_t mask = alignment == 8 ? 7 : 3;
    for (int i = 0; i < MAX_NOTES && ur_cursor_left(&notes); i++) {
        uint32_t name_size = ur_cursor_u32(&notes);
        uint32_t size = ur_cursor_u32(&notes);
        uint32_t type = ur_cursor_u32(&notes);
        const uint8_t *name = ur_cursor_take(&notes, name_size);
        ur_cursor_take(&notes, -notes.at & mask);
        const uint8_t *bytes = ur_cursor_take(&notes, size);
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            return ur_build_id_from_bytes(bytes, size);
        ur_cursor_take(&notes, -notes.at & mask);
    }
    return (struct ur_build_id){0};
}

static bool may_have_size(const struct ur_build_id *id, size_t size)
{
    if (size == 0 || size > id->size || (size < id->size && !id->padded))
        return false;
    for (size_t i = size; i < id->size; i++)
        if (id->bytes[i])
            return false;
    return true;
}

bool ur_build_id_matches(const struct ur_build_id *wanted, const struct ur_build_id *actual)
{
    return may_have_size(wanted, actual->size) &&
           memcmp(wanted->bytes, actual->bytes, actual->size) == 0;
}

size_t ur_build_id_readings(const struct ur_build_id *id,
                            struct ur_build_id readings[UR_BUILD_ID_READINGS])
{
    static const size_t short_sizes[UR_BUILD_ID_READINGS - 1] = {16, 8}; /* MD5; lld's default */
    size_t count = 0;
    if (id->size)
        readings[count++] = *id;
    for (size_t i = 0; i < UR_COUNT(short_sizes); i++)
        if (short_sizes[i] < id->size && may_have_size(id, short_sizes[i]))
            readings[count++] = ur_build_id_from_bytes(id->bytes, short_sizes[i]);
    return count;
}

struct ur_build_id_hex ur_build_id_hex(const struct ur_build_id *id)
{
    static const char digits[] = "0123456789abcdef";
    struct ur_build_id_hex hex = {{0}};
    for (size_t i = 0; i < id->size && i < UR_MAX_BUILD_ID; i++) {
        hex.digits[2 * i] = digits[id->bytes[i] >> 4];
        hex.digits[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    return hex;
}
