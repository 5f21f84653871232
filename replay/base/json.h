/* Writes JSON on one line. A key is NULL inside a list, and at the top. */
#pragma once

#include "replay/base/text.h"

/* The "schema" of every object that the program prints. */
enum { UR_JSON_SCHEMA = 1 };

void ur_json_open(struct ur_text *out, const char *key, char bracket);
void ur_json_close(struct ur_text *out, char bracket);

void ur_json_null(struct ur_text *out, const char *key);
void ur_json_bool(struct ur_text *out, const char *key, bool value);
void ur_json_number(struct ur_text *out, const char *key, uint64_t value);
/* Null unless `known`. */
void ur_json_optional(struct ur_text *out, const char *key, bool known, uint64_t value);
void ur_json_signed(struct ur_text *out, const char *key, bool known, int64_t value);
void ur_json_address(struct ur_text *out, const char *key, bool known, uint64_t address);
/* Null for NULL. */
void ur_json_string(struct ur_text *out, const char *key, const char *untrusted);
