/* Fetching files by build-id from the servers in $DEBUGINFOD_URLS. Any thread may fetch.
 *
 * libdebuginfod brings in curl and some thirty other libraries, so it is loaded only here. */
#pragma once

#include "replay/base/error.h"
#include "replay/snapshot/space.h"

enum ur_fetch { UR_FETCH_EXECUTABLE, UR_FETCH_DEBUG_FILE };

struct ur_debuginfod;

/* NULL, with a warning, if nothing can be fetched. */
struct ur_debuginfod *ur_debuginfod_create(const struct ur_warner *warner);
void ur_debuginfod_destroy(struct ur_debuginfod *debuginfod);

/* The file's path in the client's cache, for the caller to free; or NULL with errno set. What a
 * server sends is not checked. */
char *ur_debuginfod_fetch(const struct ur_debuginfod *debuginfod, enum ur_fetch what,
                          const struct ur_build_id *id);
