/* The doctor's report as text of at most 100 columns, or as one line of JSON. */
#pragma once

#include "replay/doctor/reason.h"

void ur_doctor_print_text(const struct ur_doctor_answers *answers,
                          const struct ur_doctor_report *report, struct ur_text *out);
void ur_doctor_print_json(const struct ur_doctor_answers *answers,
                          const struct ur_doctor_report *report, struct ur_text *out);
