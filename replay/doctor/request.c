#include "replay/doctor/request.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "replay/base/alloc.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MAX_DUMP_SIZE = 65528, MAX_PRECISE = 3 };

static const struct {
    const char *name;
    uint32_t type, config;
} named_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

static bool consists_of(const char *string, const char *characters)
{
    return string[0] && !string[strspn(string, characters)];
}

static bool parse_event_name(struct ur_doctor_request *request)
{
    const char *name = request->event;
    for (size_t i = 0; i < UR_COUNT(named_events); i++) {
        if (strcmp(name, named_events[i].name) == 0) {
            request->type = named_events[i].type;
            request->config = named_events[i].config;
            return true;
        }
    }
    if (name[0] != 'r' || !consists_of(name + 1, DIGITS "abcdefABCDEF") || strlen(name + 1) > 16)
        return false;
    request->type = PERF_TYPE_RAW;
    request->config = strtoull(name + 1, NULL, 16);
    return true;
}

/* :P asks for as much precision as there is, so it never makes an event fail. */
static bool parse_modifiers(struct ur_doctor_request *request, const char *modifiers)
{
    for (const char *at = modifiers; *at; at++) {
        if ((*at == 'u' || *at == 'k') && request->scope == UR_SCOPE_ALL)
            request->scope = *at == 'u' ? UR_SCOPE_USER : UR_SCOPE_KERNEL;
        else if (*at == 'p' && request->precise < MAX_PRECISE)
            request->precise++;
        else if (*at != 'P')
            return false;
    }
    return true;
}

/* NAME[:MODIFIERS] or GROUP:NAME[:MODIFIERS]. */
static bool parse_event(struct ur_doctor_request *request, const char *event)
{
    if (strlen(event) >= sizeof request->event || !consists_of(event, LETTERS DIGITS "_-:"))
        return false;
    size_t end = strcspn(event, ":");
    memcpy(request->event, event, end);
    if (!parse_event_name(request)) {
        size_t name_size = end && event[end] ? strcspn(event + end + 1, ":") : 0;
        if (!name_size)
            return false;
        end += 1 + name_size;
        memcpy(request->event, event, end);
        request->type = PERF_TYPE_TRACEPOINT;
    }
    return !event[end] || parse_modifiers(request, event + end + 1);
}

static bool parse_call_graph(struct ur_doctor_request *request, const char *mode)
{
    static const char sized[] = "dwarf,";
    if (strcmp(mode, "fp") == 0) {
        request->payload = UR_PAYLOAD_FP;
    } else if (strcmp(mode, "lbr") == 0) {
        request->payload = UR_PAYLOAD_LBR;
    } else if (strncmp(mode, sized, strlen(sized)) == 0) {
        char *end;
        unsigned long long size = strtoull(mode + strlen(sized), &end, 0);
        if (*end || !size || size > MAX_DUMP_SIZE)
            return false;
        request->dump_size = ((uint32_t)size + 7) & ~7U;
    } else if (strcmp(mode, "dwarf") != 0) {
        return false;
    }
    return true;
}

bool ur_doctor_request_parse(struct ur_doctor_request *request, const char *event,
                             const char *call_graph, struct ur_error *error)
{
    *request = (struct ur_doctor_request){.given = event || call_graph,
                                          .payload = UR_PAYLOAD_DWARF,
                                          .dump_size = UR_DEFAULT_DUMP_SIZE};
    if (!parse_event(request, event ? event : "cycles"))
        return ur_fail(error, UR_ERROR_USAGE,
                       "doctor cannot try the event '%.200s'. It takes one generic event (cycles, "
                       "cpu-clock), raw event (r1a8), tracepoint or probe (GROUP:NAME), with the "
                       "modifiers u or k, and p",
                       event);
    if (call_graph && !parse_call_graph(request, call_graph))
        return ur_fail(error, UR_ERROR_USAGE,
                       "--call-graph takes fp, lbr, dwarf or dwarf,SIZE with a SIZE from 1 to %d, "
                       "not '%.200s'",
                       MAX_DUMP_SIZE, call_graph);
    return true;
}
