/* Markdown. Untrusted text goes only into code spans and fenced blocks, where a tracker makes no
 * link, mention or markup of it. */
#pragma once

#include "replay/report/report.h"

/* A file that goes with a bug report. */
struct ur_attachment {
    const char *name;
    const char *what;     /* a phrase of our own */
    const char *commands; /* a line each, safe to print */
};

/* One sample as a bug report. `attachment` may be NULL. */
void ur_markdown_sample(struct ur_report *report, const struct ur_result *result,
                        const struct ur_attachment *attachment);
