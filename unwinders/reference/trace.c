#include "unwinders/reference/trace.h"

#include <stdlib.h>

void ur_trace_deinit(struct ur_trace *trace)
{
    free(trace->steps);
    *trace = (struct ur_trace){0};
}

const struct ur_trace_step *ur_trace_find(const struct ur_trace *trace, uint32_t frame)
{
    for (size_t i = frame; i < trace->count && trace->steps[i].frame <= frame; i++)
        if (trace->steps[i].frame == frame)
            return &trace->steps[i];
    return NULL;
}
