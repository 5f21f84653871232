#include "replay/base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool ur_fail(struct ur_error *error, enum ur_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->code = code;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

void ur_warn(const struct ur_warner *warner, const char *format, ...)
{
    if (!warner || !warner->warn)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    warner->warn(warner->context, message);
}
