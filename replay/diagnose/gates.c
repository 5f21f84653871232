#include "replay/diagnose/gates.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "replay/base/file.h"
#include "replay/base/json.h"
#include "replay/diagnose/naming.h"

enum { LARGEST_BASELINE = 64 << 20 };

struct ur_baseline {
    uint64_t samples, complete;
    struct ur_dict groups; /* a set */
};

/* Where a stop lies by chance, the cause alone is the group. A module goes by its file name, since
 * CI builds in another folder each time. */
static void group_key(struct ur_text *key, enum ur_cause cause, const char *module,
                      const char *function)
{
    enum ur_blame blame = ur_cause_blame(cause);
    ur_text_add(key, ur_cause_name(cause));
    if (blame >= UR_BLAME_MODULE && module)
        ur_text_printf(key, " in %s", ur_base_name(module));
    if (blame == UR_BLAME_FUNCTION && function)
        ur_text_printf(key, ", function %s", function);
}

static bool add_group(struct ur_baseline *baseline, const json_t *row)
{
    const char *name = json_string_value(json_object_get(row, "cause"));
    enum ur_cause cause;
    if (!name)
        return false;
    if (!ur_cause_parse(name, &cause)) /* from a later release */
        return true;
    UR_TEXT(key);
    group_key(&key, cause, json_string_value(json_object_get(row, "module")),
              json_string_value(json_object_get(row, "function")));
    ur_dict_put(&baseline->groups, key.data, key.size, baseline);
    return true;
}

static bool read_baseline(struct ur_baseline *baseline, json_t *root, const char *path,
                          struct ur_error *error)
{
    json_int_t schema = 0, samples = 0, complete = 0;
    json_t *causes = NULL;
    json_error_t problem;
    if (json_unpack_ex(root, &problem, 0, "{s:I, s:I, s:I, s:o}", "schema", &schema, "samples",
                       &samples, "complete", &complete, "causes", &causes) != 0)
        return ur_fail(error, UR_ERROR_INPUT, "%s: not a summary written with --json: %s", path,
                       problem.text);
    if (schema != UR_JSON_SCHEMA)
        return ur_fail(error, UR_ERROR_INPUT, "%s: schema %lld is from a later release", path,
                       (long long)schema);
    if (complete < 0 || complete > samples || !json_is_array(causes))
        return ur_fail(error, UR_ERROR_INPUT, "%s: samples, complete or causes is out of range",
                       path);
    baseline->samples = (uint64_t)samples;
    baseline->complete = (uint64_t)complete;
    for (size_t i = 0; i < json_array_size(causes); i++)
        if (!add_group(baseline, json_array_get(causes, i)))
            return ur_fail(error, UR_ERROR_INPUT, "%s: causes[%zu] has no cause", path, i);
    return true;
}

struct ur_baseline *ur_baseline_load(const char *path, struct ur_error *error)
{
    struct stat status;
    int fd = ur_open_regular(path, &status);
    struct ur_view view = {0};
    bool mapped = fd >= 0 && ur_view_init(&view, fd, (uint64_t)status.st_size);
    int number = errno;
    if (fd >= 0)
        close(fd);
    if (!mapped) {
        ur_fail(error, UR_ERROR_INPUT, "%s: %s", path, ur_open_failure(number));
        return NULL;
    }
    json_error_t problem = {.text = "larger than 64 MB"};
    json_t *root =
        view.size > LARGEST_BASELINE
            ? NULL
            : json_loadb(view.size ? (const char *)view.bytes : "", view.size, 0, &problem);
    ur_view_deinit(&view);
    struct ur_baseline *baseline = ur_alloc(1, sizeof *baseline);
    bool read =
        root ? read_baseline(baseline, root, path, error)
             : ur_fail(error, UR_ERROR_INPUT, "%s: line %d: %s", path, problem.line, problem.text);
    json_decref(root);
    if (read)
        return baseline;
    ur_baseline_destroy(baseline);
    return NULL;
}

void ur_baseline_destroy(struct ur_baseline *baseline)
{
    if (baseline)
        ur_dict_deinit(&baseline->groups);
    free(baseline);
}

/* Two recordings of one program differ by chance, so a fall counts only past one point and three
 * standard errors. */
static bool fell_beyond_chance(const struct ur_baseline *baseline, const struct ur_summary *summary)
{
    double before = (double)baseline->samples, now = (double)summary->samples;
    if (!baseline->samples || !summary->samples)
        return baseline->complete != 0;
    double fall = (double)baseline->complete / before - (double)summary->complete / now;
    double pooled = (double)(baseline->complete + summary->complete) / (before + now);
    return fall > 0.01 && fall * fall > 9 * pooled * (1 - pooled) * (1 / before + 1 / now);
}

static bool meets_baseline(const struct ur_baseline *baseline, const struct ur_summary *summary,
                           const struct ur_warner *failures)
{
    bool met = !fell_beyond_chance(baseline, summary);
    if (!met)
        ur_warn(failures, "--baseline: complete stacks fell from %.1f%% to %.1f%%",
                ur_percent(baseline->complete, baseline->samples),
                ur_percent(summary->complete, summary->samples));
    UR_CLEANUP(ur_dict_deinit) struct ur_dict told = {0};
    for (size_t i = 0; i < summary->cause_count; i++) {
        const struct ur_cause_row *row = summary->causes[i];
        UR_TEXT(key);
        group_key(&key, row->cause, row->module, row->function);
        if (row->expected || ur_dict_get(&baseline->groups, key.data, key.size) ||
            ur_dict_get(&told, key.data, key.size))
            continue;
        ur_dict_put(&told, key.data, key.size, &told);
        ur_warn(failures, "--baseline: %s is new, as in sample %" PRIu64, key.data, row->example);
        met = false;
    }
    return met;
}

static uint64_t count_forbidden(const struct ur_forbidden *forbidden,
                                const struct ur_summary *summary, uint64_t *example)
{
    uint64_t count = 0;
    for (size_t i = summary->cause_count; i--;) {
        const struct ur_cause_row *row = summary->causes[i];
        if (row->cause == forbidden->cause &&
            (!forbidden->module || ur_module_matches(forbidden->module, row->module))) {
            count += row->samples;
            *example = row->example;
        }
    }
    /* For a backend's own causes, the name after the colon is the backend's. */
    for (size_t i = summary->fault_count; ur_cause_is_backends(forbidden->cause) && i--;) {
        const struct ur_fault_row *row = summary->faults[i];
        if (row->cause == forbidden->cause &&
            (!forbidden->module || strcmp(forbidden->module, row->backend) == 0)) {
            count += row->samples;
            *example = row->example;
        }
    }
    return count;
}

bool ur_gates_pass(const struct ur_gates *gates, const struct ur_summary *summary,
                   const struct ur_warner *failures)
{
    bool passed = true;
    double complete = ur_percent(summary->complete, summary->samples);
    if (gates->has_min_complete && complete < gates->min_complete) {
        ur_warn(failures, "--min-complete %g: only %s of %s stacks are complete (%.2f%%)",
                gates->min_complete, UR_GROUPED(summary->complete), UR_GROUPED(summary->samples),
                complete);
        passed = false;
    }
    for (size_t i = 0; i < gates->forbidden_count; i++) {
        const struct ur_forbidden *forbidden = &gates->forbidden[i];
        uint64_t example = 0, count = count_forbidden(forbidden, summary, &example);
        if (count)
            ur_warn(failures, "--fail-on %s%s%s: found in %s of %s samples, as in sample %" PRIu64,
                    ur_cause_name(forbidden->cause), forbidden->module ? ":" : "",
                    forbidden->module ? forbidden->module : "", UR_GROUPED(count),
                    UR_GROUPED(summary->samples), example);
        passed &= !count;
    }
    return (!gates->baseline || meets_baseline(gates->baseline, summary, failures)) && passed;
}
