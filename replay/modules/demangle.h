/* C++ and Rust names as their authors wrote them. */
#pragma once

#include "replay/base/text.h"

/* Adds `raw_name` to `text`: demangled, without parameters or hash, and with any "@plt" kept.
 * False, adding nothing, if it is not mangled or is beyond the limits. */
bool ur_demangle(struct ur_text *text, const char *raw_name);
