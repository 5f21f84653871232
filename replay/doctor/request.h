/* The event and the call-graph mode that the user asks about, in perf record's syntax. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "replay/base/error.h"

/* Where an event counts: everywhere, or as with :u or :k. */
enum ur_scope { UR_SCOPE_ALL, UR_SCOPE_USER, UR_SCOPE_KERNEL, UR_SCOPE_COUNT };

/* What is asked of an event. */
enum ur_payload {
    UR_PAYLOAD_COUNTER, /* no samples at all, as in perf stat */
    UR_PAYLOAD_IP,
    UR_PAYLOAD_FP,
    UR_PAYLOAD_REGISTERS,
    UR_PAYLOAD_STACK, /* the general registers and a dump: dwarf with --user-regs */
    UR_PAYLOAD_DWARF, /* the same, with any register that perf adds by itself */
    UR_PAYLOAD_LBR,
    UR_PAYLOAD_COUNT,
};

enum { UR_DEFAULT_DUMP_SIZE = 8192 };

struct ur_doctor_request {
    bool given;      /* false: the rest is perf's default event, with dwarf */
    char event[80];  /* without modifiers; only letters, digits and _-: */
    uint32_t type;   /* a PERF_TYPE_; uprobes and kprobes made by perf probe are tracepoints */
    uint64_t config; /* but for a tracepoint, whose number only tracefs knows */
    enum ur_scope scope;
    uint8_t precise;
    enum ur_payload payload; /* FP, DWARF or LBR */
    uint32_t dump_size;
};

/* Either string may be NULL. */
bool ur_doctor_request_parse(struct ur_doctor_request *request, const char *event,
                             const char *call_graph, struct ur_error *error);
