#include "replay/modules/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* The demanglers recurse and keep their work on the stack, both in proportion to the name. Back
 * references let a short name stand for an exponentially long one. */
enum { MAX_MANGLED = 1024, MAX_DEMANGLED = 16384 };

#define DIGITS "0123456789"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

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

/* libiberty searches the pattern of a pack expansion without printing, so the limit on output does
 * not stop it, and its time is exponential in the back references. */
static bool may_stall_cplus(const char *name)
{
    enum { MAX_REFERENCES = 40 };
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ") && !strstr(name, "sP"))
        return false;
    size_t references = 0;
    for (const char *at = name; (at = strchr(at, 'S'));) {
        at += 1 + strspn(at + 1, DIGITS UPPER_CASE);
        references += *at == '_';
    }
    return references > MAX_REFERENCES;
}

/* It also counts through the lifetimes of a Rust binder, "G<base 62>_", where it prints nothing. */
static bool may_stall_rust(const char *name)
{
    for (const char *at = name; (at = strchr(at + 1, 'G'));) {
        size_t digits = strspn(at + 1, DIGITS UPPER_CASE LOWER_CASE);
        if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[1 + digits] == '_')
            return true;
    }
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
    if (name[1] == 'R' ? may_stall_rust(name) : may_stall_cplus(name))
        return false;
    /* Rust's older names are valid C++ names too, so it goes first. */
    if (!run(rust_demangle_callback, name, text) && !run(cplus_demangle_v3_callback, name, text))
        return false;
    ur_text_add(text, raw_name + size);
    return true;
}
