/* From the kernel's answers to what stands in the way, and what to run instead.
 *
 * One errno has many causes: EOPNOTSUPP alone has six. A cause is told by the simplest trial that
 * still fails. Nothing here looks at the machine. */
#pragma once

#include "replay/doctor/probe.h"

/* In the order in which an event meets them. */
enum ur_check {
    UR_CHECK_PERMISSION,
    UR_CHECK_KERNEL_SAMPLES,
    UR_CHECK_PMU,
    UR_CHECK_MODE_EXCLUSION,
    UR_CHECK_INTERRUPT,
    UR_CHECK_CALL_CHAINS,
    UR_CHECK_REGISTERS,
    UR_CHECK_STACK_DUMPS,
    UR_CHECK_LBR,
    UR_CHECK_COUNT,
};

enum ur_obstacle {
    UR_OBSTACLE_NONE,
    UR_OBSTACLE_NO_SYSCALL,
    UR_OBSTACLE_SECCOMP,
    UR_OBSTACLE_SANDBOX,
    UR_OBSTACLE_PARANOID,
    UR_OBSTACLE_SECURITY_MODULE,
    UR_OBSTACLE_KERNEL_FORBIDDEN,
    UR_OBSTACLE_NO_PMU,
    UR_OBSTACLE_NO_MODE_EXCLUSION,
    UR_OBSTACLE_NO_INTERRUPT,
    UR_OBSTACLE_KERNEL_CHAINS_FORBIDDEN,
    UR_OBSTACLE_NO_REGISTERS,
    UR_OBSTACLE_NO_STACK_DUMPS,
    UR_OBSTACLE_SVE,
    UR_OBSTACLE_NO_LBR,
    /* These concern only the event that was asked about. */
    UR_OBSTACLE_LBR_NEEDS_HARDWARE,
    UR_OBSTACLE_LBR_NEEDS_USER,
    UR_OBSTACLE_NO_SUCH_EVENT,
    UR_OBSTACLE_NO_PRECISION,
    UR_OBSTACLE_NEVER_IN_USER_MODE,
    UR_OBSTACLE_TRACEFS_UNMOUNTED,
    UR_OBSTACLE_TRACEFS_CLOSED,
    UR_OBSTACLE_NO_SUCH_TRACEPOINT,
    UR_OBSTACLE_TRACE_DATA_FORBIDDEN,
    UR_OBSTACLE_UNEXPLAINED,
    UR_OBSTACLE_COUNT,
};

struct ur_doctor_finding {
    enum ur_obstacle obstacle;
    int answer;    /* the errno that shows it, or 0 */
    bool guessed;  /* the trial that would confirm it is not open to us */
    bool untested; /* the obstacle keeps us from finding out, and is no answer to the question */
};

enum { UR_MAX_FALLBACKS = 3 };

struct ur_doctor_report {
    struct ur_doctor_finding checks[UR_CHECK_COUNT];

    /* The request, after the retreats that perf makes by itself, and what forces each of those. */
    struct ur_trial effective;
    enum ur_obstacle fallbacks[UR_MAX_FALLBACKS];
    size_t fallback_count;
    struct ur_doctor_finding verdict;

    /* The nearest thing to the request that the kernel accepted. */
    bool has_advice;
    struct ur_trial advice;
    bool advice_is_precise; /* it keeps the request's :p */

    bool works; /* as in ur_doctor_run */
};

struct ur_doctor_report ur_doctor_reason(const struct ur_doctor_answers *answers);
