/* Output formats. A format puts results into text, and decides nothing. */
#pragma once

#include "replay/diagnose/summary.h"

enum ur_report_view { UR_VIEW_SUMMARY, UR_VIEW_LIST, UR_VIEW_SAMPLE };

struct ur_report {
    enum ur_report_view view;
    bool colour;
    bool trace;  /* show each step */
    bool all;    /* fold nothing away */
    bool kernel; /* show the kernel's frames */
    /* For formats that print stacks: those of the only backend, instead of our best. */
    bool backend_stacks;
    /* The input and the options that find its files, quoted, for commands to paste. */
    const char *arguments;

    struct ur_text out; /* the caller writes it out, and empties it, when it likes */
    uint64_t added;     /* how many results came before this one */
    void *state;        /* the format's own */
};

struct ur_format {
    const char *name;
    bool only_stacks;    /* it shows no backend but the one whose stacks it prints */
    bool always_summary; /* it needs the summary in every view */
    void (*add)(struct ur_report *report, const struct ur_result *result);
    /* `summary` is NULL if the view has none. May itself be NULL. */
    void (*finish)(struct ur_report *report, const struct ur_summary *summary);
    /* Frees `state`, finished or not. May be NULL. */
    void (*release)(void *state);
};

extern const struct ur_format ur_format_text, ur_format_json, ur_format_markdown;
extern const struct ur_format ur_format_folded, ur_format_script, ur_format_html;

/* NULL if there is none. */
const struct ur_format *ur_format_by_name(const char *name);
