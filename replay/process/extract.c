/* Cuts one sample out of a recording, with the records that made its address space. */
#include <stdlib.h>

#include "replay/process/excerpt.h"
#include "replay/process/recording.h"
#include "replay/process/state.h"

/* Steps through the changes that came before the sample. */
struct history {
    struct ur_perf_merge merge;
    uint64_t position, end; /* in records */
    struct ur_perf_change change;
    struct ur_perf_name name;
};

struct birth {
    uint64_t position;
    int32_t pid, parent_pid;
};

/* From `position` on, and until the next one's, the records of `pid` are the ones that count. */
struct lineage {
    struct birth *births; /* oldest first */
    size_t count, capacity;
};

static bool next_change(struct history *history)
{
    struct ur_perf_record record;
    while (history->position < history->end && ur_perf_merge_next(&history->merge, &record)) {
        history->position++;
        if (record.type != UR_PERF_SAMPLE &&
            ur_perf_read_change(&record, &history->change, &history->name))
            return true;
    }
    ur_perf_merge_deinit(&history->merge);
    return false;
}

static struct history history_of(const struct ur_recording *recording)
{
    /* The records of a process that ended long ago must not bring it back. */
    bool is_known = ur_tasks_process(&recording->tasks, recording->snapshot.pid) != NULL;
    return (struct history){.merge = {.reader = recording->reader},
                            .end = is_known ? recording->records_read : 0};
}

static void add_birth(struct lineage *lineage, struct birth birth)
{
    lineage->births =
        ur_reserve(lineage->births, &lineage->capacity, lineage->count + 1, sizeof birth);
    lineage->births[lineage->count++] = birth;
}

/* Returns the oldest ancestor, whose birth was not recorded. */
static int32_t trace_lineage(const struct ur_recording *recording, struct lineage *lineage)
{
    for (struct history history = history_of(recording); next_change(&history);) {
        const struct ur_perf_change *change = &history.change;
        if (change->type == UR_PERF_FORK && change->pid != change->parent_pid &&
            !(change->misc & UR_PERF_MISC_FORK_SYNTHESIZED))
            add_birth(lineage, (struct birth){history.position, change->pid, change->parent_pid});
    }
    /* Going backwards finds the right holder of a pid that was used twice. */
    int32_t pid = recording->snapshot.pid;
    size_t kept = lineage->count;
    for (size_t i = lineage->count; i-- > 0;) {
        if (lineage->births[i].pid == pid) {
            lineage->births[--kept] = lineage->births[i];
            pid = lineage->births[kept].parent_pid;
        }
    }
    lineage->count -= kept;
    if (kept)
        memmove(lineage->births, lineage->births + kept, lineage->count * sizeof *lineage->births);
    return pid;
}

static void write_build_id(struct ur_perf_writer *writer, const struct ur_recording *recording,
                           const struct ur_perf_change *change)
{
    struct ur_build_id id = ur_files_listed_build_id(&recording->tasks.files, change);
    ur_perf_write_build_id(writer, UR_PERF_MODE_USER,
                           ur_build_id_name(recording->kernel_arch, change->name, change->start),
                           &id);
}

static void write_change(struct ur_perf_writer *writer, const struct ur_recording *recording,
                         struct ur_perf_change change, bool is_own)
{
    bool is_mapping = change.type == UR_PERF_MMAP || change.type == UR_PERF_MMAP2;
    if (change.type == UR_PERF_EXIT || (is_mapping && !ur_perf_is_user_mode(change.misc)))
        return;
    ur_perf_write_change(writer, &change);
    if (is_mapping)
        write_build_id(writer, recording, &change);

    /* It may be that only an earlier sample showed the new image to be running. A change of name,
     * to the same one, shows that too. */
    const struct ur_snapshot *snapshot = &recording->snapshot;
    if (is_own && change.type == UR_PERF_COMM && change.misc & UR_PERF_MISC_COMM_EXEC &&
        snapshot->in_kernel && !snapshot->fresh_exec) {
        change.misc ^= UR_PERF_MISC_COMM_EXEC;
        ur_perf_write_change(writer, &change);
    }
}

bool ur_recording_extract(struct ur_source *source, struct ur_text *perf_data,
                          struct ur_error *error)
{
    const struct ur_recording *recording = (const struct ur_recording *)source;
    if (!recording->has_sample)
        return ur_fail(error, UR_ERROR_USAGE, "%s: no sample was read to extract",
                       source->info.name);
    struct ur_perf_writer writer;
    ur_excerpt_begin(&writer, &recording->snapshot, &source->info);
    writer.attr.regs_mask = recording->attr->regs_mask;
    writer.big_endian = recording->reader->big_endian; /* as the stack's bytes are */
    if (recording->reader->features.arch)
        writer.arch = recording->reader->features.arch;

    struct lineage lineage = {0};
    int32_t pid = trace_lineage(recording, &lineage);
    size_t born = 0;
    struct history history = history_of(recording);
    while (next_change(&history)) {
        if (born < lineage.count && lineage.births[born].position == history.position)
            pid = lineage.births[born++].pid;
        if (history.change.pid == pid)
            write_change(&writer, recording, history.change, born == lineage.count);
    }
    free(lineage.births);

    ur_excerpt_finish(&writer, &recording->snapshot, recording->sample.regs_abi,
                      recording->sample.regs, perf_data);
    return history.position == history.end ||
           ur_fail(error, UR_ERROR_INPUT, "%s: the file changed while it was read",
                   recording->reader->name);
}
