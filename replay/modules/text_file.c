#include "replay/modules/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "replay/base/file.h"

enum { BUFFER_SIZE = 1 << 16, MAX_FILE_SIZE = 1 << 30 };

static int open_first(const struct ur_places *places)
{
    UR_TEXT(path);
    struct stat status;
    int fd = -1;
    for (size_t i = 0; i < places->count && fd < 0; i++)
        if (ur_place_resolve(&places->items[i], &path))
            fd = ur_open_regular(path.data, &status);
    return fd;
}

bool ur_read_lines(const struct ur_places *places, void (*take)(void *context, char *line),
                   void *context)
{
    int fd = open_first(places);
    if (fd < 0)
        return false;
    UR_AUTO_FREE char *buffer = ur_alloc(BUFFER_SIZE + 1, 1);
    size_t held = 0;
    bool overlong = false;
    ssize_t got = 1;
    for (size_t total = 0; got > 0 && total < MAX_FILE_SIZE; total += (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(fd, buffer + held, BUFFER_SIZE - held));
        if (got > 0)
            held += (size_t)got;
        else
            buffer[held++] = '\n';
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', held)); line = end + 1) {
            held -= (size_t)(end + 1 - line);
            end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
            if (!overlong)
                take(context, line);
            overlong = false;
        }
        memmove(buffer, line, held);
        overlong |= held == BUFFER_SIZE;
        held %= BUFFER_SIZE;
    }
    close(fd);
    return true;
}

bool ur_take_hex(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks && errno == 0;
}
