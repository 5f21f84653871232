/* What kind of code a `no-cfi` stop is in. Each kind needs other advice. */
#pragma once

#include "replay/diagnose/result.h"

enum ur_gap {
    UR_GAP_FUNCTION, /* one among others that have tables: assembly, as a rule */
    UR_GAP_MODULE,   /* most of the file */
    UR_GAP_V8,
    UR_GAP_PLT,
    UR_GAP_VDSO,
    UR_GAP_STARTUP,      /* _init, _fini and the like, from the compiler's crt files */
    UR_GAP_CLONE,        /* between the parent's and the child's FDE */
    UR_GAP_START_THREAD, /* ARM's, which hides only clone */
};

enum ur_gap ur_gap_of(const struct ur_result *result);

/* Whether the stop is of a kind that every recording has, and nobody can fix. */
bool ur_result_is_expected(const struct ur_result *result);
