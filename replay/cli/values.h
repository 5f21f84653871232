/* Parsers for the values of options. Each returns false if the text is not such a value. */
#pragma once

#include "replay/session/filter.h"

bool ur_parse_number(const char *text, uint64_t *number);
/* "7", "3-9", or several with commas between. */
bool ur_parse_spans(const char *text, struct ur_spans *spans);
/* "508.441047", with or without perf script's colon, or two with a dash between. A time stands for
 * all that would print like it. */
bool ur_parse_times(const char *text, struct ur_spans *spans);
bool ur_parse_percent(const char *text, double *percent);
