#include "replay/perfdata/writer.h"

enum {
    ATTR_SIZE = 112, /* perf refuses an attr that is newer than itself */
    EVENT_ID = 1,
    LARGEST_RECORD = UR_PERF_MAX_RECORD & ~7,
    LARGEST_FIXED_FIELDS = 1024, /* of a sample, with all registers */
    SECTION_COUNT = 6,
};

struct pen {
    struct ur_text *text;
    bool big_endian;
};

static void set(struct pen pen, size_t at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        pen.text->data[at + (pen.big_endian ? size - 1 - i : i)] = (char)(value >> 8 * i);
}

static void put(struct pen pen, uint64_t value, size_t size)
{
    ur_text_repeat(pen.text, '\0', size);
    set(pen, pen.text->size - size, value, size);
}

static void put_pair(struct pen pen, int32_t first, int32_t second)
{
    put(pen, (uint32_t)first, 4);
    put(pen, (uint32_t)second, 4);
}

static void put_words(struct pen pen, struct ur_cursor words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put(pen, ur_cursor_u64(&words), 8);
}

static size_t name_size(const char *name)
{
    return (strnlen(name, sizeof(struct ur_perf_name) - 1) + 8) & ~(size_t)7;
}

static void put_name(struct pen pen, const char *name)
{
    size_t size = name_size(name), length = strnlen(name, size - 1);
    ur_text_bytes(pen.text, name, length);
    ur_text_repeat(pen.text, '\0', size - length);
}

static void put_string(struct pen pen, const char *string)
{
    put(pen, name_size(string), 4);
    put_name(pen, string);
}

static size_t begin_record(struct pen pen, uint32_t type, uint16_t misc)
{
    put(pen, type, 4);
    put(pen, misc, 2);
    put(pen, 0, 2);
    return pen.text->size - UR_PERF_RECORD_HEADER_SIZE;
}

static void end_record(struct pen pen, size_t start)
{
    set(pen, start + 6, pen.text->size - start, 2);
}

static void put_task_fields(struct pen pen, uint64_t type, int32_t pid, int32_t tid, uint64_t time,
                            int32_t cpu)
{
    if (type & UR_PERF_HAS_TID)
        put_pair(pen, pid, tid);
    if (type & UR_PERF_HAS_TIME)
        put(pen, time, 8);
    if (type & UR_PERF_HAS_CPU)
        put_pair(pen, cpu, 0);
}

static void put_mapping(struct pen pen, const struct ur_perf_change *change)
{
    put(pen, change->start, 8);
    put(pen, change->end - change->start, 8);
    put(pen, change->file_offset, 8);
    if (change->type == UR_PERF_MMAP)
        return;
    if (change->misc & UR_PERF_MISC_MMAP_BUILD_ID) {
        put(pen, change->build_id.size, 1);
        put(pen, 0, 3);
        ur_text_bytes(pen.text, change->build_id.bytes, UR_MAX_BUILD_ID);
    } else {
        put(pen, change->major, 4);
        put(pen, change->minor, 4);
        put(pen, change->inode, 8);
        put(pen, change->inode_generation, 8);
    }
    put(pen, change->prot, 4);
    put(pen, change->flags, 4);
}

void ur_perf_write_change(struct ur_perf_writer *writer, const struct ur_perf_change *change)
{
    struct pen pen = {&writer->records, writer->big_endian};
    size_t start = begin_record(pen, change->type, change->misc);
    if (change->type == UR_PERF_FORK || change->type == UR_PERF_EXIT) {
        put_pair(pen, change->pid, change->parent_pid);
        put_pair(pen, change->tid, change->parent_tid);
        /* A real fork must not look made up where there is no clock. */
        put(pen, change->time ? change->time : !(change->misc & UR_PERF_MISC_FORK_SYNTHESIZED), 8);
    } else {
        put_pair(pen, change->pid, change->tid);
        if (change->type != UR_PERF_COMM)
            put_mapping(pen, change);
        put_name(pen, change->name);
    }
    put_task_fields(pen, writer->attr.sample_type, change->pid, change->tid, change->time, 0);
    end_record(pen, start);
}

/* Writes a count and as many items as `*room` allows. */
static void put_array(struct pen pen, struct ur_cursor items, size_t item_size, size_t *room)
{
    size_t count = UR_MIN(ur_cursor_left(&items), *room) / item_size;
    *room -= count * item_size;
    put(pen, count, 8);
    put_words(pen, items, count * item_size / 8);
}

static void put_stack(struct pen pen, const struct ur_perf_sample *sample, size_t record_start)
{
    size_t room = LARGEST_RECORD - (pen.text->size - record_start) - 16;
    size_t requested = UR_MIN(sample->stack_requested, room);
    size_t copied = UR_MIN(sample->stack_copied, requested);
    put(pen, requested, 8);
    if (!requested)
        return;
    if (copied)
        ur_text_bytes(pen.text, sample->stack, copied);
    ur_text_repeat(pen.text, '\0', requested - copied);
    put(pen, copied, 8);
}

void ur_perf_write_sample(struct ur_perf_writer *writer, uint16_t misc, uint64_t time,
                          const struct ur_perf_sample *sample)
{
    struct pen pen = {&writer->records, writer->big_endian};
    uint64_t type = writer->attr.sample_type;
    size_t start = begin_record(pen, UR_PERF_SAMPLE, misc);
    size_t room = LARGEST_RECORD - LARGEST_FIXED_FIELDS;
    if (type & UR_PERF_HAS_IP)
        put(pen, sample->ip, 8);
    put_task_fields(pen, type, sample->pid, sample->tid, time, sample->cpu);
    if (type & UR_PERF_HAS_PERIOD)
        put(pen, sample->period, 8);
    if (type & UR_PERF_HAS_CHAIN)
        put_array(pen, sample->chain, 8, &room);
    if (type & UR_PERF_HAS_BRANCHES)
        put_array(pen, sample->branches, UR_PERF_BRANCH_SIZE, &room);
    if (type & UR_PERF_HAS_REGS) {
        put(pen, sample->regs_abi, 8);
        if (sample->regs_abi)
            put_words(pen, sample->regs, (size_t)__builtin_popcountll(writer->attr.regs_mask));
    }
    if (type & UR_PERF_HAS_STACK)
        put_stack(pen, sample, start);
    end_record(pen, start);
}

void ur_perf_write_build_id(struct ur_perf_writer *writer, uint16_t mode, const char *path,
                            const struct ur_build_id *id)
{
    if (!id->size || ur_dict_get(&writer->listed_paths, path, strlen(path)))
        return;
    ur_dict_put(&writer->listed_paths, path, strlen(path), writer);
    struct pen pen = {&writer->build_ids, writer->big_endian};
    size_t start = begin_record(pen, 0, id->padded ? mode : mode | UR_PERF_MISC_BUILD_ID_SIZE);
    put(pen, UINT32_MAX, 4); /* the host, not a guest */
    ur_text_bytes(pen.text, id->bytes, UR_MAX_BUILD_ID);
    put(pen, id->padded ? 0 : id->size, 1);
    put(pen, 0, 3);
    put_name(pen, path);
    end_record(pen, start);
}

static uint64_t flags_of(const struct ur_perf_attr *attr, bool big_endian)
{
    uint64_t has_dump = (attr->sample_type & UR_PERF_HAS_STACK) != 0;
    return (uint64_t)attr->by_frequency
               << ur_perf_flag_shift(UR_PERF_FLAG_FREQUENCY, 1, big_endian) |
           (uint64_t)(attr->precise & 3)
               << ur_perf_flag_shift(UR_PERF_FLAG_PRECISE, 2, big_endian) |
           (uint64_t)attr->mmap_data << ur_perf_flag_shift(UR_PERF_FLAG_MMAP_DATA, 1, big_endian) |
           UR_BIT(ur_perf_flag_shift(UR_PERF_FLAG_SAMPLE_ID_ALL, 1, big_endian)) |
           has_dump << ur_perf_flag_shift(UR_PERF_FLAG_NO_USER_CHAIN, 1, big_endian);
}

static void put_attr(struct pen pen, const struct ur_perf_attr *attr)
{
    size_t end = pen.text->size + ATTR_SIZE;
    put(pen, attr->type, 4);
    put(pen, ATTR_SIZE, 4);
    put(pen, attr->config, 8);
    put(pen, attr->rate, 8);
    put(pen, attr->sample_type, 8);
    put(pen, 0, 8); /* read_format */
    put(pen, flags_of(attr, pen.big_endian), 8);
    ur_text_repeat(pen.text, '\0', 24);
    put(pen, attr->branch_type, 8);
    put(pen, attr->regs_mask, 8);
    put(pen, attr->stack_size, 4);
    ur_text_repeat(pen.text, '\0', end - pen.text->size);
}

static void put_event_description(struct pen pen, const struct ur_perf_attr *attr)
{
    put_pair(pen, 1, ATTR_SIZE);
    put_attr(pen, attr);
    put(pen, 1, 4);
    put_string(pen, attr->name);
    put(pen, EVENT_ID, 8);
}

/* Adds the table and the sections to a file that is whole up to there; returns their bits. */
static uint64_t put_features(struct pen pen, const struct ur_perf_writer *writer)
{
    const struct {
        unsigned bit;
        const char *content;
    } sections[SECTION_COUNT] = {
        {UR_PERF_FEATURE_BUILD_ID, writer->build_ids.data},
        {UR_PERF_FEATURE_HOSTNAME, ""}, /* perf knows a swapped bitmap by this bit */
        {UR_PERF_FEATURE_RELEASE, writer->kernel_release},
        {UR_PERF_FEATURE_VERSION, writer->perf_version},
        {UR_PERF_FEATURE_ARCH, writer->arch},
        {UR_PERF_FEATURE_EVENT_DESC, writer->attr.name},
    };
    size_t entry = pen.text->size;
    uint64_t bits = 0;
    ur_text_repeat(pen.text, '\0', SECTION_COUNT * (size_t)UR_PERF_SECTION_SIZE);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (!sections[i].content)
            continue;
        size_t start = pen.text->size;
        if (sections[i].bit == UR_PERF_FEATURE_BUILD_ID)
            ur_text_bytes(pen.text, writer->build_ids.data, writer->build_ids.size);
        else if (sections[i].bit == UR_PERF_FEATURE_EVENT_DESC)
            put_event_description(pen, &writer->attr);
        else
            put_string(pen, sections[i].content);
        set(pen, entry, start, 8);
        set(pen, entry + 8, pen.text->size - start, 8);
        entry += UR_PERF_SECTION_SIZE;
        bits |= UR_BIT(sections[i].bit);
    }
    return bits;
}

void ur_perf_writer_finish(struct ur_perf_writer *writer, struct ur_text *file)
{
    const uint64_t ids_at = UR_PERF_HEADER_SIZE, attr_at = ids_at + 8;
    const uint64_t stride = ATTR_SIZE + UR_PERF_SECTION_SIZE;
    const uint64_t header[UR_PERF_HEADER_SIZE / 8] = {
        UR_PERF_MAGIC,    UR_PERF_HEADER_SIZE, stride, attr_at, stride,
        attr_at + stride, writer->records.size};
    UR_TEXT(text);
    struct pen pen = {&text, writer->big_endian};
    for (size_t i = 0; i < UR_COUNT(header); i++)
        put(pen, header[i], 8);
    put(pen, EVENT_ID, 8);
    put_attr(pen, &writer->attr);
    put(pen, ids_at, 8);
    put(pen, 8, 8);
    ur_text_bytes(&text, ur_text_string(&writer->records), writer->records.size);
    set(pen, UR_PERF_OLD_HEADER_SIZE, put_features(pen, writer), 8);
    ur_text_bytes(file, text.data, text.size);

    ur_text_deinit(&writer->records);
    ur_text_deinit(&writer->build_ids);
    ur_dict_deinit(&writer->listed_paths);
}
