#include "unwinders/perf/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unwinders/client/process.h"

enum { LIFELINE, OUTPUT, ERRORS, GIVEN, PIPE_COUNT = GIVEN };
enum { SILENT_SECONDS = 300, COMPLAINT_SIZE = 300, CHUNK_SIZE = 1 << 16 };
enum { GRACE_STEPS = 200, GRACE_STEP_MS = 10 };

/* Ours, but with no server to fetch files from. */
static char **offline_environment(void)
{
    static char offline[] = "DEBUGINFOD_URLS=";
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **entries = ur_alloc(count + 2, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], offline, strlen(offline)) != 0)
            entries[kept++] = environ[i];
    entries[kept] = offline;
    return entries;
}

/* `theirs` become its first descriptors. Returns an error number. */
static int spawn(pid_t *pid, const char *const *words, const int *theirs)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= GIVEN && theirs[fd] >= 0; fd++)
        posix_spawn_file_actions_adddup2(&actions, theirs[fd], fd);
    posix_spawnattr_t attributes;
    ur_spawn_attributes_init(&attributes);
    UR_AUTO_FREE char **environment = offline_environment();
    int number = posix_spawnp(pid, words[0], &actions, &attributes, (char **)words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

static void close_all(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* Its ends are put above the numbers that they will get, so that none overwrites another. */
static bool open_channels(int *ours, int *theirs, int given_fd)
{
    for (int i = 0; i < PIPE_COUNT; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC))
            return false;
        ours[i] = ends[i == LIFELINE];
        theirs[i] = fcntl(ends[i != LIFELINE], F_DUPFD_CLOEXEC, GIVEN + 1);
        close(ends[i != LIFELINE]);
        if (theirs[i] < 0)
            return false;
    }
    return given_fd < 0 || (theirs[GIVEN] = fcntl(given_fd, F_DUPFD_CLOEXEC, GIVEN + 1)) >= 0;
}

void ur_perf_child_start(struct ur_perf_child *child, const char *const *words, int given_fd)
{
    int ours[] = {-1, -1, -1}, theirs[] = {-1, -1, -1, -1};
    pid_t pid = 0;
    int number = open_channels(ours, theirs, given_fd) ? spawn(&pid, words, theirs) : errno;
    *child = (struct ur_perf_child){0};
    if (number == ENOENT)
        ur_text_add(&child->failure, "there is no perf on the PATH (Debian: linux-perf)");
    else if (number)
        ur_text_printf(&child->failure, "perf cannot be run: %s", strerror(number));
    if (number) {
        close_all(ours, UR_COUNT(ours));
    } else {
        ur_lifeline_arm(theirs[LIFELINE], -pid); /* its group: `perf` is often a wrapper */
        *child = (struct ur_perf_child){
            .pid = pid, .lifeline = ours[LIFELINE], .output = ours[OUTPUT], .errors = ours[ERRORS]};
    }
    close_all(theirs, UR_COUNT(theirs));
}

/* Closes the descriptor at its end. */
static bool take(int *fd, struct ur_text *text)
{
    char chunk[CHUNK_SIZE];
    ssize_t size = read(*fd, chunk, sizeof chunk);
    if (size > 0) {
        ur_text_bytes(text, chunk, (size_t)size);
    } else if (size == 0 || errno != EINTR) {
        close(*fd);
        *fd = -1;
    }
    return size > 0;
}

static void take_complaint(struct ur_perf_child *child)
{
    struct ur_text *text = &child->complaint;
    if (take(&child->errors, text) && text->size > COMPLAINT_SIZE) {
        memmove(text->data, text->data + text->size - COMPLAINT_SIZE, COMPLAINT_SIZE);
        ur_text_cut(text, COMPLAINT_SIZE);
    }
}

enum heard { HEARD_NOTHING, HEARD_OUTPUT, HEARD_OTHER };

static enum heard listen_to(struct ur_perf_child *child, struct ur_text *text, int milliseconds)
{
    struct pollfd fds[] = {{.fd = child->output, .events = POLLIN},
                           {.fd = child->errors, .events = POLLIN}};
    int ready = poll(fds, UR_COUNT(fds), milliseconds);
    if (ready <= 0)
        return ready && errno == EINTR ? HEARD_OTHER : HEARD_NOTHING;
    if (fds[1].revents)
        take_complaint(child);
    return fds[0].revents && take(&child->output, text) ? HEARD_OUTPUT : HEARD_OTHER;
}

/* It is left for waitpid, so that its group's id cannot pass to another. */
static bool has_exited(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* Gives it a moment to end by itself, since it has temporary files to remove. Returns its wait
 * status. */
static int reap(struct ur_perf_child *child)
{
    UR_TEXT(rest);
    for (int step = 0; step < GRACE_STEPS && !has_exited(child->pid); step++) {
        listen_to(child, &rest, child->output < 0 && child->errors < 0 ? 1 : GRACE_STEP_MS);
        ur_text_cut(&rest, 0);
    }
    kill(-child->pid, SIGKILL);
    int status = 0;
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close_all((int[]){child->lifeline, child->output, child->errors}, PIPE_COUNT);
    child->pid = 0;
    return status;
}

static void add_complaint(struct ur_perf_child *child)
{
    const char *separator = ": ", *blanks = " \t\n";
    const char *word = ur_text_string(&child->complaint);
    for (size_t size; *(word += strspn(word, blanks)); word += size, separator = " ") {
        size = strcspn(word, blanks);
        ur_text_printf(&child->failure, "%s%.*s", separator, (int)size, word);
    }
}

/* Counts waits, not the clock, which runs on while the whole program is suspended. */
bool ur_perf_child_read(struct ur_perf_child *child, struct ur_text *text)
{
    if (!child->pid)
        return false;
    int waits = 0;
    while (waits < SILENT_SECONDS && (child->output >= 0 || child->errors >= 0)) {
        enum heard heard = listen_to(child, text, 1000);
        if (heard == HEARD_OUTPUT)
            return true;
        waits += heard == HEARD_NOTHING;
    }
    int status = reap(child);
    if (waits == SILENT_SECONDS) {
        ur_text_printf(&child->failure, "perf printed nothing for %d seconds", SILENT_SECONDS);
    } else if (status) {
        ur_text_add(&child->failure, WIFSIGNALED(status) ? "perf was " : "perf ");
        ur_describe_ending(status, &child->failure);
        add_complaint(child);
    }
    return false;
}

void ur_perf_child_deinit(struct ur_perf_child *child)
{
    if (child->pid) {
        kill(-child->pid, SIGINT);
        reap(child);
    }
    ur_text_deinit(&child->complaint);
    ur_text_deinit(&child->failure);
}
