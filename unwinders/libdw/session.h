/* A Dwfl for each of the latest processes, so that libdw keeps the FDEs that it has parsed.
 *
 * A session is only a cache. Before each step it is made to agree with the job about the one
 * address that libdw will look up, so it does not matter what it was used for before. */
#pragma once

#include <elfutils/libdwfl.h>

#include "unwinders/worker/unwind-replay-backend.h"

struct ur_libdw_session;

/* A new session is attached with `callbacks` and `arg`, which must always be the same. */
struct ur_libdw_session *ur_libdw_session_for(struct ur_job *job, uint16_t elf_machine,
                                              const Dwfl_Thread_Callbacks *callbacks, void *arg);
Dwfl *ur_libdw_session_dwfl(const struct ur_libdw_session *session);
/* Returns the module that libdw will find at `address`, whose mapping is `code`; or NULL. */
Dwfl_Module *ur_libdw_session_prepare(struct ur_libdw_session *session, uint64_t address,
                                      const struct ur_code_mapping *code);
