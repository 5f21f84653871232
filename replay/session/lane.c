#include "replay/session/lane.h"

#include <stdlib.h>

#include "replay/diagnose/hazard.h"
#include "replay/diagnose/judge.h"
#include "replay/diagnose/verdict.h"

enum { MAX_LIKELY = 16 };

struct ur_lane {
    struct ur_lane_options options;
    struct ur_walker *walker;
    struct ur_crew *crew; /* NULL without workers */
};

struct ur_lane *ur_lane_create(struct ur_modules *modules, const struct ur_lane_options *options)
{
    static const struct ur_filter all;
    struct ur_lane *lane = ur_alloc(1, sizeof *lane);
    lane->options = *options;
    if (!options->filter)
        lane->options.filter = &all;
    lane->walker = ur_walker_create(modules);
    if (options->panel->workers)
        lane->crew = ur_crew_create(options->panel->workers, modules);
    return lane;
}

void ur_lane_destroy(struct ur_lane *lane)
{
    if (!lane)
        return;
    if (lane->crew)
        ur_crew_destroy(lane->crew);
    ur_walker_destroy(lane->walker);
    free(lane);
}

static struct ur_crew_job job_for(const struct ur_lane *lane, const struct ur_result *result,
                                  struct ur_arena *arena)
{
    const struct ur_mapping *likely[MAX_LIKELY];
    size_t count = 0;
    for (uint32_t i = 0; i < result->walk.count && count < MAX_LIKELY; i++) {
        const struct ur_mapping *mapping = result->walk.frames[i].mapping;
        size_t at = 0;
        while (at < count && likely[at] != mapping)
            at++;
        if (mapping && at == count)
            likely[count++] = mapping;
    }
    size_t backends = ur_backends_count(lane->options.panel->workers);
    return (struct ur_crew_job){
        .snapshot = &result->snapshot,
        .likely = ur_arena_copy(arena, likely, count * sizeof(struct ur_mapping *)),
        .likely_count = count,
        .want_log = lane->options.want_log,
        .testimonies = ur_arena_alloc(arena, backends * sizeof(struct ur_testimony)),
    };
}

/* `job` is NULL for a sample that the workers did not get. */
static struct ur_testimony testimony_at(const struct ur_panel *panel, size_t index,
                                        const struct ur_result *result,
                                        const struct ur_crew_job *job)
{
    if (!ur_result_is_unwindable(result))
        return (struct ur_testimony){.status = UR_BACKEND_SKIPPED};
    if (job && !ur_panel_is_perf(panel, index))
        return job->testimonies[ur_panel_worker_index(panel, index)];
    return result->from_perf ? *result->from_perf
                             : (struct ur_testimony){.status = UR_BACKEND_UNAVAILABLE,
                                                     .native = "perf reads only whole recordings"};
}

static void gather_rulings(const struct ur_lane *lane, struct ur_result *result,
                           const struct ur_crew_job *job, struct ur_arena *arena)
{
    const struct ur_panel *panel = lane->options.panel;
    result->ruling_count = panel->count;
    result->rulings = ur_arena_alloc(arena, panel->count * sizeof *result->rulings);
    for (size_t i = 0; i < panel->count; i++) {
        result->rulings[i] = (struct ur_ruling){
            .backend = ur_panel_info(panel, i, result->snapshot.arch),
            .testimony = testimony_at(panel, i, result, job),
        };
    }
}

/* A dump is cold in the cache, and a walk reads it word by word, each read waiting for the last.
 * The next sample is likely as deep as the one before. */
static void prefetch_stack(const struct ur_stack *stack, const struct ur_result *before)
{
    enum { CACHE_LINE = 64, MARGIN = 256 };
    const struct ur_walk *walk = &before->walk;
    uint64_t depth = walk->count ? walk->frames[walk->count - 1].sp - before->snapshot.stack.sp : 0;
    for (uint32_t at = 0; at < stack->copied && at < depth + MARGIN; at += CACHE_LINE)
        __builtin_prefetch(stack->bytes + at);
}

void ur_lane_replay(struct ur_lane *lane, struct ur_result *results, bool *taken, size_t count,
                    struct ur_arena *arena)
{
    const struct ur_filter *filter = lane->options.filter;
    struct ur_crew_job *jobs = ur_arena_alloc(arena, count * sizeof *jobs);
    size_t job_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && i + 1 < count)
            prefetch_stack(&results[i + 1].snapshot.stack, &results[i - 1]);
        ur_diagnose(lane->walker, &results[i], &lane->options.walk, arena);
        results[i].hazard = ur_hazard_find(&results[i]);
        taken[i] = ur_filter_takes_verdict(filter, &results[i]);
        if (taken[i] && lane->crew && ur_result_is_unwindable(&results[i]))
            jobs[job_count++] = job_for(lane, &results[i], arena);
    }
    if (job_count)
        ur_crew_run(lane->crew, jobs, job_count, arena);

    for (size_t i = 0, next = 0; i < count; i++) {
        if (!taken[i])
            continue;
        bool ran = next < job_count && jobs[next].snapshot == &results[i].snapshot;
        gather_rulings(lane, &results[i], ran ? &jobs[next++] : NULL, arena);
        ur_judge(lane->walker, &results[i]);
        taken[i] = ur_filter_takes_rulings(filter, &results[i]);
    }
}
