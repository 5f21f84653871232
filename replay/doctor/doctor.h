/* Can this machine record samples that unwind, and with which command?
 *
 * The work has three steps: probe.h asks the kernel, reason.h draws conclusions from the answers
 * alone, and print.h words them. No setting is changed, and no other process is looked at. */
#pragma once

#include <stdbool.h>

#include "replay/base/error.h"
#include "replay/base/text.h"

/* Adds the report to `out`. `event` and `call_graph` are as `perf record` takes them. If either is
 * given, `works` says whether that combination records; if both are NULL, whether any with stack
 * dumps does. Fails only on a request that it does not understand. */
bool ur_doctor_run(const char *event, const char *call_graph, bool json, struct ur_text *out,
                   bool *works, struct ur_error *error);
