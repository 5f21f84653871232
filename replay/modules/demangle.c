#include "replay/modules/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* The demanglers recurse and keep their work on the stack, both in proportion to the name. Back
 * references let a short name stand for an exponentially long one. */
enum { MAX_MANGLED = 1024, MAX_DEMANGLED = 16384 };

struct output {
    struct ur_text *text;
    size_t limit;
    jmp_buf too_long;
};

typedef int demangler(const char *name, int options, demangle_callbackref emit, void *context);

static void emit(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    /* There is no other way to stop a demangler. Those with callbacks hold nothing to free. */
    if (size > output->limit - output->text->size)
        longjmp(output->too_long, 1);
    ur_text_bytes(output->text, piece, size);
}

static bool run(demangler *demangle, const char *name, struct ur_text *text)
{
    struct output output = {.text = text, .limit = text->size + MAX_DEMANGLED};
    if (setjmp(output.too_long) == 0) {
        if (demangle(name, DMGL_NO_OPTS, emit, &output))
            return true;
    }
    ur_text_cut(output.text, output.limit - MAX_DEMANGLED);
    return false;
}

bool ur_demangle(struct ur_text *text, const char *raw_name)
{
    if (raw_name[0] != '_' || (raw_name[1] != 'Z' && raw_name[1] != 'R'))
        return false;
    size_t size = strcspn(raw_name, "@");
    if (size > MAX_MANGLED)
        return false;
    char name[MAX_MANGLED + 1];
    memcpy(name, raw_name, size);
    name[size] = '\0';
    /* Rust's older names are valid C++ names too, so it goes first. */
    if (!run(rust_demangle_callback, name, text) && !run(cplus_demangle_v3_callback, name, text))
        return false;
    ur_text_add(text, raw_name + size);
    return true;
}
