#include "replay/process/excerpt.h"

static uint64_t sample_type_of(const struct ur_snapshot *snapshot)
{
    const struct ur_event *event = snapshot->event;
    bool is_dwarf = event->call_graph == UR_CALL_GRAPH_DWARF;
    uint64_t type = 0;
    type |= snapshot->has_ip ? UR_PERF_HAS_IP : 0;
    type |= snapshot->pid != -1 || snapshot->tid != -1 ? UR_PERF_HAS_TID : 0;
    type |= snapshot->has_time ? UR_PERF_HAS_TIME : 0;
    type |= snapshot->cpu != -1 ? UR_PERF_HAS_CPU : 0;
    type |= snapshot->period != (event->by_frequency ? 0 : event->rate) ? UR_PERF_HAS_PERIOD : 0;
    type |= event->call_graph != UR_CALL_GRAPH_NONE ? UR_PERF_HAS_CHAIN : 0;
    type |= event->call_graph == UR_CALL_GRAPH_LBR ? UR_PERF_HAS_BRANCHES : 0;
    type |= is_dwarf || snapshot->has_regs ? UR_PERF_HAS_REGS : 0;
    type |= is_dwarf || snapshot->stack.requested ? UR_PERF_HAS_STACK : 0;
    return type;
}

static void write_kernel_image(struct ur_perf_writer *writer, const struct ur_kernel_image *image)
{
    UR_TEXT(name);
    ur_text_printf(&name, "%s%s", image->name, image->anchor ? image->anchor : "");
    struct ur_perf_change change = {
        .type = UR_PERF_MMAP,
        .misc = UR_PERF_MODE_KERNEL,
        .pid = -1,
        .name = ur_text_string(&name),
        .start = image->start,
        .end = image->end,
        .file_offset = image->anchor_address,
    };
    ur_perf_write_change(writer, &change);
    ur_perf_write_build_id(writer, UR_PERF_MODE_KERNEL, image->name, &image->build_id);
}

/* Leaves out the modules that the sample is not in. */
static bool is_needed(const struct ur_kernel_image *image, const struct ur_snapshot *snapshot)
{
    uint64_t size = image->end - image->start;
    bool needed = image->anchor || snapshot->ip - image->start < size;
    for (uint32_t i = 0; !needed && i < snapshot->kernel_chain.count; i++)
        needed = snapshot->kernel_chain.pcs[i] - image->start < size;
    return needed;
}

void ur_excerpt_begin(struct ur_perf_writer *writer, const struct ur_snapshot *snapshot,
                      const struct ur_source_info *info)
{
    const struct ur_event *event = snapshot->event;
    bool is_lbr = event->call_graph == UR_CALL_GRAPH_LBR;
    /* Only the name tells which event it was: perf would refuse a tracepoint without its format. */
    *writer = (struct ur_perf_writer){
        .attr = {.name = event->name,
                 .type = event->hardware ? UR_PERF_TYPE_HARDWARE : UR_PERF_TYPE_SOFTWARE,
                 .rate = event->rate,
                 .sample_type = sample_type_of(snapshot),
                 .branch_type = is_lbr ? UR_PERF_BRANCH_USER | UR_PERF_BRANCH_CALL_STACK : 0,
                 .stack_size = event->dump_size,
                 .precise = event->precise,
                 .by_frequency = event->by_frequency,
                 .mmap_data = info->has_data_mappings},
        .arch = info->arch_name,
        .perf_version = info->perf_version,
        .kernel_release = info->kernel_release,
    };
    for (size_t i = 0; i < info->kernel_image_count; i++)
        if (is_needed(&info->kernel_images[i], snapshot))
            write_kernel_image(writer, &info->kernel_images[i]);
}

static void add_chain(struct ur_text *words, uint64_t context, const uint64_t *pcs, size_t count)
{
    if (count) {
        ur_text_bytes(words, &context, sizeof context);
        ur_text_bytes(words, pcs, count * sizeof *pcs);
    }
}

void ur_excerpt_finish(struct ur_perf_writer *writer, const struct ur_snapshot *snapshot,
                       uint64_t regs_abi, struct ur_cursor regs, struct ur_text *perf_data)
{
    const struct ur_chain *kernel = &snapshot->kernel_chain, *user = &snapshot->user_chain;
    bool is_lbr = snapshot->event->call_graph == UR_CALL_GRAPH_LBR;
    UR_TEXT(chain);
    add_chain(&chain, UR_PERF_CONTEXT_KERNEL, kernel->pcs, kernel->count);
    add_chain(&chain, UR_PERF_CONTEXT_USER, user->pcs, is_lbr ? user->count != 0 : user->count);
    UR_TEXT(branches);
    for (uint32_t i = 1; is_lbr && i < user->count; i++) {
        /* A call's target is not kept; the frame before it is at least in that function. */
        const uint64_t branch[] = {user->pcs[i], user->pcs[i - 1], 0};
        ur_text_bytes(&branches, branch, sizeof branch);
    }

    struct ur_perf_sample sample = {
        .ip = snapshot->ip,
        .period = snapshot->period,
        .pid = snapshot->pid,
        .tid = snapshot->tid,
        .cpu = snapshot->cpu,
        .chain = ur_cursor_over(chain.data, chain.size, UR_HOST_BIG_ENDIAN),
        .branches = ur_cursor_over(branches.data, branches.size, UR_HOST_BIG_ENDIAN),
        .regs_abi = regs_abi,
        .regs = regs,
        .stack_requested = snapshot->stack.requested,
        .stack_copied = snapshot->stack.copied,
        .stack = snapshot->stack.bytes,
    };
    ur_perf_write_sample(writer, snapshot->in_kernel ? UR_PERF_MODE_KERNEL : UR_PERF_MODE_USER,
                         snapshot->time, &sample);
    ur_perf_writer_finish(writer, perf_data);
}
