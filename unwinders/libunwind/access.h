/* The accessors through which libunwind sees a job, and what they notice of each step. */
#pragma once

#include "unwinders/libunwind/tables.h"
#include "unwinders/libunwind/target.h"

/* What a lookup may do. A refused one ends the step with no effect, and with no guess. */
enum ur_unw_mode {
    UR_UNW_PLAIN,
    UR_UNW_ALIAS, /* the pc is an alias in `tables`; refuse if there is no entry */
    UR_UNW_GUESS, /* refuse if there is an entry */
    UR_UNW_PEEK,  /* no step: the glue itself is reading registers */
};

/* The accessors' argument. */
struct ur_unw_access {
    struct ur_job *job;
    enum ur_unw_mode mode;
    unw_word_t pc; /* the real one of the frame that is being left */
    struct ur_unw_tables tables;
    struct ur_unw_step step;
    bool searching;
    bool refused;
    unw_word_t looked_up_at;
    unw_word_t stray_address; /* the step's last read outside the dump and the tables, or 0 */
    uint32_t calls;           /* in this step */
};

unw_addr_space_t ur_unw_create_space(void);
/* Whether the step went on for so long that the accessors broke it off. */
bool ur_unw_has_hung(const struct ur_unw_access *access);
