/* A backend that adds the sampled frame, and then does as its first register says. */
#pragma once

enum script {
    BEHAVE, /* adds a frame whose pc is the worker's pid */
    FAULT,  /* writes to a page that it may not */
    ABORT,
    OVERFLOW, /* its own stack */
    SPIN,
    SLEEP,
    QUIT,             /* exits */
    DIE_ONCE,         /* by the signal in register 2, if its pid is in register 1 */
    BABBLE,           /* sends a message that means nothing */
    CIRCLE,           /* between two frames, reading the stack */
    CLIMB,            /* ever new frames, reading the stack */
    HOARD,            /* takes as many megabytes as register 1 says, then behaves */
    SIGNAL_AND_SLEEP, /* sends SIGUSR1 to the pid in register 1 */
};
