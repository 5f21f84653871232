/* The doctor's words: what each check and obstacle is called, and the command that it advises. */
#pragma once

#include "replay/doctor/reason.h"

struct ur_check_words {
    const char *name;  /* for JSON */
    const char *title; /* for text */
    const char *passed;
};

struct ur_obstacle_words {
    const char *name;
    const char *why;
    const char *fix;
};

const struct ur_check_words *ur_check_words(enum ur_check check);
/* All NULL for UR_OBSTACLE_NONE. */
struct ur_obstacle_words ur_obstacle_words(enum ur_obstacle obstacle, const struct ur_arch *arch);

/* Adds the options of the report's advice, which it must have. */
void ur_doctor_add_advice(struct ur_text *text, const struct ur_doctor_answers *answers,
                          const struct ur_doctor_report *report);
/* Adds "-e EVENT --call-graph MODE", which needs no quoting. */
void ur_doctor_add_options(struct ur_text *text, const struct ur_doctor_answers *answers,
                           struct ur_trial trial, bool precise);
