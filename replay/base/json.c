#include "replay/base/json.h"

#include <inttypes.h>
#include <string.h>

static void begin_value(struct ur_text *out, const char *key)
{
    if (out->size && !strchr("{[\n", out->data[out->size - 1]))
        ur_text_add(out, ", ");
    if (key) {
        ur_text_add(out, "\"");
        ur_text_add(out, key);
        ur_text_add(out, "\": ");
    }
}

/* Writes null unless the value is known, and returns whether the caller is to write it. */
static bool begin_optional(struct ur_text *out, const char *key, bool known)
{
    begin_value(out, key);
    if (!known)
        ur_text_add(out, "null");
    return known;
}

void ur_json_open(struct ur_text *out, const char *key, char bracket)
{
    begin_value(out, key);
    ur_text_bytes(out, &bracket, 1);
}

void ur_json_close(struct ur_text *out, char bracket)
{
    ur_text_bytes(out, &bracket, 1);
}

void ur_json_null(struct ur_text *out, const char *key)
{
    ur_json_string(out, key, NULL);
}

void ur_json_bool(struct ur_text *out, const char *key, bool value)
{
    begin_value(out, key);
    ur_text_add(out, value ? "true" : "false");
}

void ur_json_number(struct ur_text *out, const char *key, uint64_t value)
{
    ur_json_optional(out, key, true, value);
}

void ur_json_optional(struct ur_text *out, const char *key, bool known, uint64_t value)
{
    if (begin_optional(out, key, known))
        ur_text_printf(out, "%" PRIu64, value);
}

void ur_json_signed(struct ur_text *out, const char *key, bool known, int64_t value)
{
    if (begin_optional(out, key, known))
        ur_text_printf(out, "%" PRId64, value);
}

void ur_json_address(struct ur_text *out, const char *key, bool known, uint64_t address)
{
    if (begin_optional(out, key, known))
        ur_text_printf(out, "\"0x%" PRIx64 "\"", address);
}

void ur_json_string(struct ur_text *out, const char *key, const char *untrusted)
{
    begin_value(out, key);
    ur_text_json(out, untrusted);
}
