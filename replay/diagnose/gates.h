/* Conditions on a summary, for CI. */
#pragma once

#include "replay/diagnose/summary.h"

struct ur_forbidden {
    enum ur_cause cause;
    const char *module; /* a pattern, or NULL for any */
};

struct ur_baseline;

struct ur_gates {
    bool has_min_complete;
    double min_complete; /* percent */
    const struct ur_forbidden *forbidden;
    size_t forbidden_count;
    const struct ur_baseline *baseline; /* may be NULL */
};

/* Reads a summary that was written as JSON. */
struct ur_baseline *ur_baseline_load(const char *path, struct ur_error *error);
void ur_baseline_destroy(struct ur_baseline *baseline);

/* Tells `failures` of each gate that fails, and returns whether all passed. */
bool ur_gates_pass(const struct ur_gates *gates, const struct ur_summary *summary,
                   const struct ur_warner *failures);
