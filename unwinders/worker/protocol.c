#include "unwinders/worker/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(UR_WIRE_MAX_FDS * sizeof(int))];
};

bool ur_wire_send(int socket, const struct ur_wire_message *message, const int *fds,
                  size_t fd_count)
{
    union control control;
    struct iovec body = {(void *)message, sizeof *message};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    if (fd_count) {
        memset(&control, 0, sizeof control);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(control.room + CMSG_LEN(0), fds, fd_count * sizeof(int));
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)sizeof *message;
}

bool ur_wire_receive(int socket, struct ur_wire_message *message, int *fds)
{
    union control control;
    struct iovec body = {message, sizeof *message};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    if (fds) {
        fds[0] = fds[1] = -1;
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    ssize_t size;
    do
        size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    while (size < 0 && errno == EINTR);
    if (size != (ssize_t)sizeof *message || packet.msg_flags & MSG_TRUNC)
        return false;
    if (fds && CMSG_FIRSTHDR(&packet))
        memcpy(fds, control.room + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
    return true;
}
