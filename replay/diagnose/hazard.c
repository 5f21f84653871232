#include "replay/diagnose/hazard.h"

enum { PERF_MAX_FRAMES = 127 };

static enum ur_reason hazard_at(const struct ur_result *result, uint32_t index)
{
    const struct ur_frame *frame = &result->walk.frames[index];
    const struct ur_stack *stack = &result->snapshot.stack;
    if (index + 1 == PERF_MAX_FRAMES)
        return UR_REASON_PERF_FRAME_CAP;
    if (frame[1].sp == stack->sp + stack->copied)
        return UR_REASON_PERF_LAST_WORD;
    if (!frame->located)
        return UR_REASON_NONE;
    if (frame->mapping->stale)
        return UR_REASON_PERF_STALE_MAPS;
    if (frame->module->eh_frame.bytes && !frame->module->eh_frame_hdr.bytes)
        return UR_REASON_PERF_NO_EH_FRAME_HDR;
    return UR_REASON_NONE;
}

enum ur_reason ur_hazard_find(const struct ur_result *result, uint32_t *frame)
{
    for (*frame = 0; *frame + 1 < ur_result_table_frames(result); ++*frame) {
        enum ur_reason reason = hazard_at(result, *frame);
        if (reason)
            return reason;
    }
    return UR_REASON_NONE;
}

bool ur_hazard_explains(const struct ur_result *result, struct ur_ruling *ruling)
{
    uint32_t frame;
    enum ur_reason reason = ur_hazard_find(result, &frame);
    if (!reason || frame > ruling->right)
        return false;
    ruling->cause = UR_CAUSE_BACKEND_BUG;
    ruling->reason = reason;
    ruling->frame = frame;
    return true;
}
