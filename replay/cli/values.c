#include "replay/cli/values.h"

#include <stdlib.h>

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool take_number(const char **text, uint64_t *number)
{
    if (!is_digit(**text))
        return false;
    for (*number = 0; is_digit(**text); ++*text)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return true;
}

static bool take(const char **text, char character)
{
    bool matches = **text == character;
    *text += matches;
    return matches;
}

bool ur_parse_number(const char *text, uint64_t *number)
{
    return take_number(&text, number) && !*text;
}

static bool take_whole(const char **text, struct ur_span *span)
{
    bool taken = take_number(text, &span->first);
    span->last = span->first;
    return taken;
}

static bool take_time(const char **text, struct ur_span *span)
{
    uint64_t unit = 1000000000;
    if (!take_number(text, &span->first) || span->first >= UINT64_MAX / unit)
        return false;
    span->first *= unit;
    if (take(text, '.')) {
        for (; is_digit(**text) && unit > 1; ++*text) {
            unit /= 10;
            span->first += unit * (uint64_t)(**text - '0');
        }
    }
    take(text, ':');
    span->last = span->first + unit - 1;
    return true;
}

static bool parse_list(const char *text, struct ur_spans *spans,
                       bool (*take_one)(const char **text, struct ur_span *span))
{
    do {
        struct ur_span from = {0}, to;
        if (!take_one(&text, &from))
            return false;
        to = from;
        if ((take(&text, '-') && !take_one(&text, &to)) || to.last < from.first)
            return false;
        ur_spans_add(spans, from.first, to.last);
    } while (take(&text, ','));
    return !*text;
}

bool ur_parse_spans(const char *text, struct ur_spans *spans)
{
    return parse_list(text, spans, take_whole);
}

bool ur_parse_times(const char *text, struct ur_spans *spans)
{
    return parse_list(text, spans, take_time);
}

bool ur_parse_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return is_digit(*text) && (!*end || strcmp(end, "%") == 0) && *percent <= 100;
}
