#include "replay/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "replay/base/file.h"
#include "replay/base/text.h"

static bool fail(const struct ur_output *output, struct ur_error *error)
{
    return ur_fail(error, UR_ERROR_SYSTEM, "cannot write %s: %s",
                   output->path ? output->path : "to standard output", strerror(errno));
}

static bool refuse_existing(const char *path, struct ur_error *error)
{
    return ur_fail(error, UR_ERROR_USAGE, "%s exists; give --force to replace it", path);
}

static bool same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool belongs_to_input(const char *path, const struct stat *target, const char *input)
{
    struct stat source, parent;
    if (!input || (strcmp(input, "-") ? stat(input, &source) : fstat(STDIN_FILENO, &source)) != 0)
        return false;
    UR_AUTO_FREE char *copy = ur_strdup(path);
    return same_file(target, &source) ||
           (stat(dirname(copy), &parent) == 0 && same_file(&parent, &source));
}

static char *temporary_name(const char *path)
{
    struct ur_text name = {0};
    ur_text_printf(&name, "%s.%ld.part", path, (long)getpid());
    return name.data;
}

static bool open_temporary(struct ur_output *output)
{
    /* A file without a name leaves nothing behind, however the program ends. */
    UR_AUTO_FREE char *copy = ur_strdup(output->path);
    if (access("/proc/self/fd", X_OK) == 0)
        output->fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (output->fd >= 0)
        return true;
    char *name = temporary_name(output->path);
    output->fd = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (output->fd >= 0)
        output->temporary = name;
    else
        free(name);
    return output->fd >= 0;
}

bool ur_output_init(struct ur_output *output, const char *path, bool replace, const char *input,
                    struct ur_error *error)
{
    if (!path || strcmp(path, "-") == 0) {
        *output = (struct ur_output){.fd = STDOUT_FILENO, .direct = true};
        return true;
    }
    *output = (struct ur_output){.path = path, .fd = -1, .replace = replace};
    struct stat target;
    if (stat(path, &target) == 0) {
        if (belongs_to_input(path, &target, input))
            return ur_fail(error, UR_ERROR_USAGE, "%s is the input, and is never replaced", path);
        output->direct = !S_ISREG(target.st_mode) && !S_ISBLK(target.st_mode);
        if (!output->direct && !replace)
            return refuse_existing(path, error);
        /* A rename would replace a link, such as /dev/stdout, and not the file that it names. */
        if (!output->direct && (output->resolved = realpath(path, NULL)))
            output->path = output->resolved;
    }
    if (output->direct)
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return (output->direct ? output->fd >= 0 : open_temporary(output)) || fail(output, error);
}

bool ur_output_write(struct ur_output *output, const void *bytes, size_t size,
                     struct ur_error *error)
{
    return ur_write_all(output->fd, bytes, size) || fail(output, error);
}

static bool give_name(int fd, const char *path)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool move_into_place(struct ur_output *output)
{
    if (!output->temporary) {
        if (give_name(output->fd, output->path))
            return true;
        if (errno != EEXIST || !output->replace)
            return false;
        UR_AUTO_FREE char *name = temporary_name(output->path);
        if (!give_name(output->fd, name))
            return false;
        output->temporary = ur_strdup(name);
    }
    /* Not every file system can refuse to replace in the rename itself. */
    if (!output->replace && access(output->path, F_OK) == 0) {
        errno = EEXIST;
        return false;
    }
    if (rename(output->temporary, output->path) != 0)
        return false;
    free(output->temporary);
    output->temporary = NULL;
    return true;
}

bool ur_output_commit(struct ur_output *output, struct ur_error *error)
{
    if (output->direct || move_into_place(output))
        return true;
    return errno == EEXIST && !output->replace ? refuse_existing(output->path, error)
                                               : fail(output, error);
}

void ur_output_deinit(struct ur_output *output)
{
    if (output->path && output->fd >= 0)
        close(output->fd);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->resolved);
    *output = (struct ur_output){.fd = -1};
}

bool ur_output_file(const char *path, bool replace, const char *input, const void *bytes,
                    size_t size, struct ur_error *error)
{
    UR_CLEANUP(ur_output_deinit) struct ur_output output = {.fd = -1};
    return ur_output_init(&output, path, replace, input, error) &&
           ur_output_write(&output, bytes, size, error) && ur_output_commit(&output, error);
}
