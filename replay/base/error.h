/* Errors and warnings.
 *
 * A fallible function returns false or NULL and fills the caller's error. The message names the
 * file, the place and the cause. It may hold untrusted text, so whoever prints it escapes it.
 * An unwind that stops is a result, never an error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UR_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum ur_error_code {
    UR_ERROR_NONE,
    UR_ERROR_USAGE,  /* the request makes no sense */
    UR_ERROR_INPUT,  /* an input cannot be read */
    UR_ERROR_SYSTEM, /* an output cannot be written, or a resource ran out */
};

struct ur_error {
    enum ur_error_code code;
    char message[1024];
};

/* Always returns false, so that a caller can `return ur_fail(...)`. */
bool ur_fail(struct ur_error *error, enum ur_error_code code, const char *format, ...) UR_PRINTF(3);

/* Where to report trouble that the work survives. A zeroed one drops all warnings. */
struct ur_warner {
    void (*warn)(void *context, const char *message);
    void *context;
    /* May be NULL. Told now and then how far a long task is; `total` is 0 if it is not known. */
    void (*progress)(const char *what, uint64_t done, uint64_t total);
};

static inline void ur_tell_progress(const struct ur_warner *warner, const char *what, uint64_t done,
                                    uint64_t total)
{
    if (warner && warner->progress)
        warner->progress(what, done, total);
}

void ur_warn(const struct ur_warner *warner, const char *format, ...) UR_PRINTF(2);
