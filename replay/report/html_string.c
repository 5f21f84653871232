#include "replay/report/html.h"

/* The length of the character or escape at the start of valid JSON text. */
static size_t token_length(const char *json)
{
    if (*json == '\\')
        return json[1] == 'u' ? 6 : 2;
    size_t length = 1;
    while (((uint8_t)json[length] & 0xc0) == 0x80)
        length++;
    return length;
}

void ur_html_string(struct ur_text *out, const char *key, const char *untrusted, size_t room)
{
    ur_json_string(out, key, untrusted ? "" : NULL);
    if (!untrusted)
        return;
    ur_text_cut(out, out->size - 1);
    UR_TEXT(json);
    ur_text_json(&json, untrusted);
    const char *at = json.data + 1;
    for (size_t start = out->size; *at != '"' && out->size - start < room; at += token_length(at)) {
        /* An HTML parser looks for "</script" and "<!--" even inside a string. */
        if (*at == '<')
            ur_text_add(out, "\\u003c");
        else
            ur_text_bytes(out, at, token_length(at));
    }
    ur_text_add(out, *at == '"' ? "\"" : "\\u2026\"");
}
