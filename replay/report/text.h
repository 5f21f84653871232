/* The parts of the text format. */
#pragma once

#include "replay/report/page.h"
#include "unwinders/reference/trace.h"

void ur_print_summary(struct ur_report *page, const struct ur_summary *summary);
void ur_print_sample(struct ur_report *page, const struct ur_result *result);

/* `trace` has the result's steps, or none. */
void ur_print_frames(struct ur_report *page, const struct ur_result *result,
                     const struct ur_trace *trace);
void ur_print_trace(struct ur_report *page, const struct ur_result *result,
                    const struct ur_trace *trace);
/* The instructions and stack words around the place where the tables ended. */
void ur_print_scene(struct ur_report *page, const struct ur_result *result);

/* "sp+8,192" for an address near the sample's sp, else the address. */
struct ur_near {
    char text[32];
};
struct ur_near ur_near_sp(const struct ur_result *result, uint64_t address);
