/* Build-ids: in ELF notes, against a recorded one, and as text. */
#pragma once

#include "replay/base/cursor.h"
#include "replay/snapshot/space.h"

/* Of a longer id, perf and the kernel keep the first UR_MAX_BUILD_ID bytes, and so does this. */
struct ur_build_id ur_build_id_from_bytes(const uint8_t *bytes, size_t size);
/* Its size is 0 if the notes have none. */
struct ur_build_id ur_build_id_from_notes(struct ur_cursor notes, uint64_t alignment);

/* False if either is absent. */
bool ur_build_id_matches(const struct ur_build_id *wanted, const struct ur_build_id *actual);

/* What a padded id may stand for, itself first. Returns how many: 0 if it is absent. */
enum { UR_BUILD_ID_READINGS = 3 };
size_t ur_build_id_readings(const struct ur_build_id *id,
                            struct ur_build_id readings[UR_BUILD_ID_READINGS]);

/* The result lives until the end of the enclosing statement. */
#define UR_BUILD_ID_HEX(id) (ur_build_id_hex(id).digits)
struct ur_build_id_hex {
    char digits[2 * UR_MAX_BUILD_ID + 1];
};
struct ur_build_id_hex ur_build_id_hex(const struct ur_build_id *id);
