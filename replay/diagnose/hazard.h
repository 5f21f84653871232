/* What breaks perf's own unwinding of a recording that is sound. */
#pragma once

#include "replay/diagnose/result.h"

/* The first hazard on a sample's way, and the frame that perf could not leave. */
enum ur_reason ur_hazard_find(const struct ur_result *result, uint32_t *frame);

/* Whether a hazard lies where perf fell short. If so, sets the ruling's cause, reason and frame. */
bool ur_hazard_explains(const struct ur_result *result, struct ur_ruling *ruling);
