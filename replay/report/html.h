/* The parts of the HTML format. They write one JSON object, which the scripts in html/ draw.
 *
 * Every part has a limit, so that the page stays under 5 MB whatever the recording holds. */
#pragma once

#include "replay/report/call_tree.h"
#include "replay/report/json.h"

/* A JSON string that is safe inside a script element. A text that would take more than about
 * `room` bytes is cut, and ends in an ellipsis. Null for NULL. */
void ur_html_string(struct ur_text *out, const char *key, const char *untrusted, size_t room);

enum { UR_HTML_NAME_ROOM = 400, UR_HTML_SENTENCE_ROOM = 2000 };

/* Adds the fields of the summary to an open object. */
void ur_html_summary(struct ur_text *out, const struct ur_summary *summary);
/* Adds the heaviest calls of a sorted tree, in at most `room` bytes. */
void ur_html_calls(struct ur_text *out, const struct ur_call_tree *tree, uint32_t name_count,
                   size_t room);

/* The samples that the page shows in full. A result is gone once it has been added, so each is
 * chosen as it passes. Zeroed, it is empty. */
struct ur_examples {
    struct ur_text json; /* the items of a list */
    struct ur_dict groups;
    struct ur_arena counters;
    struct ur_allowance {
        size_t count, size;
    } for_causes, for_places, for_calls;
};

void ur_examples_deinit(struct ur_examples *examples);
/* `leaf` is where the result's stack ends in the tree. */
void ur_examples_offer(struct ur_examples *examples, const struct ur_report *report,
                       const struct ur_result *result, struct ur_branch *leaf);
/* Adds the field "examples" to an open object. */
void ur_examples_put(const struct ur_examples *examples, struct ur_text *out);
