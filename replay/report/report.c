#include "replay/report/report.h"

const struct ur_format *ur_format_by_name(const char *name)
{
    static const struct ur_format *const formats[] = {
        &ur_format_text,   &ur_format_json, &ur_format_folded,
        &ur_format_script, &ur_format_html, &ur_format_markdown,
    };
    for (size_t i = 0; i < UR_COUNT(formats); i++)
        if (strcmp(name, formats[i]->name) == 0)
            return formats[i];
    return NULL;
}
