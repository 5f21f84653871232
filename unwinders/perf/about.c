#include "unwinders/perf/about.h"

#include <string.h>

#include "unwinders/perf/child.h"

enum { MOST_OUTPUT = 1 << 16, LONGEST_VERSION = 64 };

/* A line of the build's options is "  NAME: [ on  ]  # MACRO", or has "OFF". */
static void take_unwinder(struct ur_backend_info *info, const char *options)
{
    if (strstr(options, " libunwind: [ on")) { /* it wins where perf has both */
        info->built_on = UR_FAMILY_LIBUNWIND;
        info->limits = "unwinds with libunwind; most builds only for their own architecture";
    } else if (strstr(options, " libdw-dwarf-unwind: [ on")) {
        info->built_on = UR_FAMILY_LIBDW;
        info->limits = "unwinds with libdw; most builds only for their own architecture";
    } else if (strstr(options, " libdw-dwarf-unwind: [ OFF")) {
        info->available = false;
        info->limits = "this perf was built with neither libunwind nor libdw";
    }
}

void ur_perf_about_init(struct ur_perf_about *about)
{
    static const char prefix[] = "perf version ";
    *about = (struct ur_perf_about){
        .info = {.name = "perf", .family = UR_FAMILY_PERF, .built_on = UR_FAMILY_OTHER}};
    UR_CLEANUP(ur_perf_child_deinit) struct ur_perf_child child = {0};
    UR_TEXT(output);
    ur_perf_child_start(&child, (const char *[]){"perf", "version", "--build-options", NULL}, -1);
    while (output.size < MOST_OUTPUT && ur_perf_child_read(&child, &output))
        continue;
    if (strncmp(ur_text_string(&output), prefix, strlen(prefix)) != 0) {
        about->info.limits = child.failure.size
                                 ? ur_arena_strdup(&about->strings, child.failure.data)
                                 : "the perf on the PATH does not tell its version as perf does";
        return;
    }
    about->info.available = true;
    take_unwinder(&about->info, output.data);
    char *version = output.data + strlen(prefix);
    version[UR_MIN(strcspn(version, " \n"), (size_t)LONGEST_VERSION)] = '\0';
    about->info.version = *version ? ur_arena_strdup(&about->strings, version) : NULL;
}

void ur_perf_about_deinit(struct ur_perf_about *about)
{
    ur_arena_deinit(&about->strings);
}
