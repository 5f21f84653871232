/* What goes to standard error: messages, and the progress of a long run. */
#pragma once

#include <stdint.h>

#include "replay/base/error.h"

/* Prints one line, escaped. From any thread. */
void ur_console_say(const char *format, ...) UR_PRINTF(1);
/* Prints each message as a warning. */
extern const struct ur_warner ur_console_warner;

/* Shows nothing unless standard error is a terminal, and the run has taken a while. */
void ur_console_progress(const char *what, uint64_t done, uint64_t total);
void ur_console_end_progress(void);

bool ur_console_wants_colour(int fd);
