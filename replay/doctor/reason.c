#include "replay/doctor/reason.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "replay/base/alloc.h"

static int answer_to(const struct ur_doctor_answers *answers, struct ur_trial trial)
{
    return answers->opened[trial.event][trial.scope][trial.payload];
}

static struct ur_doctor_finding found(enum ur_obstacle obstacle, int answer)
{
    return (struct ur_doctor_finding){.obstacle = obstacle, .answer = answer};
}

static bool is_refusal(int answer)
{
    return answer == EACCES || answer == EPERM;
}

static bool is_absence(int answer)
{
    return answer == ENOENT || answer == ENODEV || answer == ENXIO;
}

static bool is_unsupported(int answer)
{
    return answer == EINVAL || answer == EOPNOTSUPP;
}

static bool is_asked(const struct ur_doctor_answers *answers, struct ur_trial trial, uint32_t type)
{
    return trial.event == UR_TRIAL_ASKED && answers->request.type == type;
}

static bool is_hardware(const struct ur_doctor_answers *answers, struct ur_trial trial)
{
    return trial.event == UR_TRIAL_CYCLES || is_asked(answers, trial, PERF_TYPE_HARDWARE) ||
           is_asked(answers, trial, PERF_TYPE_RAW);
}

static struct ur_doctor_finding explain_gate(const struct ur_doctor_answers *answers)
{
    if (answers->gate == ENOSYS && !answers->has_paranoid)
        return found(UR_OBSTACLE_NO_SYSCALL, ENOSYS);
    return found(answers->seccomp ? UR_OBSTACLE_SECCOMP : UR_OBSTACLE_SANDBOX, answers->gate);
}

/* What keeps even the timer from being sampled in that scope. */
static struct ur_doctor_finding explain_permission(const struct ur_doctor_answers *answers,
                                                   enum ur_scope scope)
{
    int answer = answers->opened[UR_TRIAL_CLOCK][scope][UR_PAYLOAD_IP];
    if (!answer)
        return found(UR_OBSTACLE_NONE, 0);
    if (answers->gate != EINVAL)
        return explain_gate(answers);
    if (!is_refusal(answer))
        return found(UR_OBSTACLE_UNEXPLAINED, answer);
    /* Debian's level 3 yields only to CAP_SYS_ADMIN, so `capable` does not rule it out. */
    if (answers->opened[UR_TRIAL_CLOCK][UR_SCOPE_USER][UR_PAYLOAD_IP] && answers->paranoid > 2)
        return found(UR_OBSTACLE_PARANOID, answer);
    bool privileged = answers->capable && !answers->user_namespace;
    if (scope != UR_SCOPE_USER && answers->paranoid > 1 && !privileged &&
        !answers->opened[UR_TRIAL_CLOCK][UR_SCOPE_USER][UR_PAYLOAD_IP])
        return found(UR_OBSTACLE_KERNEL_FORBIDDEN, answer);
    return (struct ur_doctor_finding){UR_OBSTACLE_SECURITY_MODULE, answer, .guessed = true};
}

static struct ur_doctor_finding explain_tracefs(enum ur_tracefs tracefs)
{
    if (tracefs == UR_TRACEFS_UNMOUNTED)
        return (struct ur_doctor_finding){UR_OBSTACLE_TRACEFS_UNMOUNTED, .untested = true};
    return found(tracefs == UR_TRACEFS_CLOSED ? UR_OBSTACLE_TRACEFS_CLOSED
                                              : UR_OBSTACLE_NO_SUCH_TRACEPOINT,
                 0);
}

/* Why the event cannot even count. */
static struct ur_doctor_finding explain_counter(const struct ur_doctor_answers *answers,
                                                struct ur_trial trial, int answer)
{
    if (is_absence(answer)) {
        int cycles = answers->opened[UR_TRIAL_CYCLES][trial.scope][UR_PAYLOAD_COUNTER];
        bool no_pmu = is_hardware(answers, trial) && is_absence(cycles);
        return found(no_pmu ? UR_OBSTACLE_NO_PMU : UR_OBSTACLE_NO_SUCH_EVENT, answer);
    }
    if (!is_hardware(answers, trial) || !is_unsupported(answer))
        return found(UR_OBSTACLE_UNEXPLAINED, answer);
    /* A PMU that cannot exclude a mode gives EINVAL now; ARM's gave EOPNOTSUPP on old kernels. */
    int unrestricted = answers->opened[trial.event][UR_SCOPE_ALL][UR_PAYLOAD_COUNTER];
    int cycles = answers->opened[UR_TRIAL_CYCLES][trial.scope][UR_PAYLOAD_COUNTER];
    if (trial.scope != UR_SCOPE_ALL && (!unrestricted || (is_refusal(unrestricted) && cycles)))
        return (struct ur_doctor_finding){UR_OBSTACLE_NO_MODE_EXCLUSION, answer,
                                          .guessed = unrestricted != 0};
    return found(cycles ? UR_OBSTACLE_UNEXPLAINED : UR_OBSTACLE_NO_SUCH_EVENT, answer);
}

/* Why an event that can count cannot give samples with that payload. */
static enum ur_obstacle explain_samples(const struct ur_doctor_answers *answers,
                                        struct ur_trial trial)
{
    const int *to = answers->opened[trial.event][trial.scope];
    if (to[UR_PAYLOAD_IP] == EOPNOTSUPP && is_hardware(answers, trial))
        return UR_OBSTACLE_NO_INTERRUPT;
    if (is_refusal(to[UR_PAYLOAD_IP]) && is_asked(answers, trial, PERF_TYPE_TRACEPOINT))
        return UR_OBSTACLE_TRACE_DATA_FORBIDDEN;
    if (to[UR_PAYLOAD_IP] || trial.payload == UR_PAYLOAD_FP)
        return UR_OBSTACLE_UNEXPLAINED;
    if (trial.payload == UR_PAYLOAD_LBR)
        return is_unsupported(to[UR_PAYLOAD_LBR]) ? UR_OBSTACLE_NO_LBR : UR_OBSTACLE_UNEXPLAINED;

    const int *clock = answers->opened[UR_TRIAL_CLOCK][trial.scope];
    if (clock[UR_PAYLOAD_REGISTERS] == ENOSYS || clock[UR_PAYLOAD_REGISTERS] == EINVAL)
        return UR_OBSTACLE_NO_REGISTERS;
    if (to[UR_PAYLOAD_STACK] == ENOSYS)
        return UR_OBSTACLE_NO_STACK_DUMPS;
    if (!to[UR_PAYLOAD_STACK] && to[UR_PAYLOAD_DWARF] == EOPNOTSUPP)
        return UR_OBSTACLE_SVE;
    return UR_OBSTACLE_UNEXPLAINED;
}

/* The scheduler's events open with :u, and then never fire. */
static bool never_fires(const struct ur_doctor_answers *answers, struct ur_trial trial)
{
    return is_asked(answers, trial, PERF_TYPE_SOFTWARE) && trial.scope == UR_SCOPE_USER &&
           (answers->request.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
            answers->request.config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static struct ur_doctor_finding explain(const struct ur_doctor_answers *answers,
                                        struct ur_trial trial)
{
    int answer = answer_to(answers, trial);
    if (!answer)
        return found(
            never_fires(answers, trial) ? UR_OBSTACLE_NEVER_IN_USER_MODE : UR_OBSTACLE_NONE, 0);
    struct ur_doctor_finding permission = explain_permission(answers, trial.scope);
    if (permission.obstacle)
        return permission;
    bool unfound = trial.event == UR_TRIAL_ASKED && answers->tracefs != UR_TRACEFS_FOUND;
    if (trial.payload == UR_PAYLOAD_LBR && !is_hardware(answers, trial))
        return found(UR_OBSTACLE_LBR_NEEDS_HARDWARE, unfound ? 0 : answer);
    if (unfound)
        return explain_tracefs(answers->tracefs);
    int counter = answers->opened[trial.event][trial.scope][UR_PAYLOAD_COUNTER];
    if (counter)
        return explain_counter(answers, trial, counter);
    return found(explain_samples(answers, trial), answer);
}

/* The same for a command that lacks --user-callchains. */
static struct ur_doctor_finding explain_as_typed(const struct ur_doctor_answers *answers,
                                                 struct ur_trial trial)
{
    struct ur_doctor_finding finding = explain(answers, trial);
    if (!finding.obstacle && trial.scope == UR_SCOPE_USER && answers->kernel_chains)
        return found(UR_OBSTACLE_KERNEL_CHAINS_FORBIDDEN, answers->kernel_chains);
    return finding;
}

static void run_checks(const struct ur_doctor_answers *answers, struct ur_doctor_finding *checks)
{
    enum ur_scope widest =
        explain_permission(answers, UR_SCOPE_ALL).obstacle ? UR_SCOPE_USER : UR_SCOPE_ALL;
    const struct ur_trial trials[UR_CHECK_COUNT] = {
        [UR_CHECK_PERMISSION] = {UR_TRIAL_CLOCK, UR_SCOPE_USER, UR_PAYLOAD_IP},
        [UR_CHECK_KERNEL_SAMPLES] = {UR_TRIAL_CLOCK, UR_SCOPE_ALL, UR_PAYLOAD_IP},
        [UR_CHECK_PMU] = {UR_TRIAL_CYCLES, widest, UR_PAYLOAD_COUNTER},
        [UR_CHECK_MODE_EXCLUSION] = {UR_TRIAL_CYCLES, UR_SCOPE_USER, UR_PAYLOAD_COUNTER},
        [UR_CHECK_INTERRUPT] = {UR_TRIAL_CYCLES, widest, UR_PAYLOAD_IP},
        [UR_CHECK_CALL_CHAINS] = {UR_TRIAL_CLOCK, UR_SCOPE_USER, UR_PAYLOAD_FP},
        [UR_CHECK_REGISTERS] = {UR_TRIAL_CLOCK, UR_SCOPE_USER, UR_PAYLOAD_REGISTERS},
        [UR_CHECK_STACK_DUMPS] = {UR_TRIAL_CLOCK, UR_SCOPE_USER, UR_PAYLOAD_DWARF},
        [UR_CHECK_LBR] = {UR_TRIAL_CYCLES, widest, UR_PAYLOAD_LBR},
    };
    for (enum ur_check check = 0; check < UR_CHECK_COUNT; check++) {
        checks[check] = check == UR_CHECK_CALL_CHAINS ? explain_as_typed(answers, trials[check])
                                                      : explain(answers, trials[check]);
        /* Only a PMU that is there can object to :u. */
        if (check == UR_CHECK_PMU && checks[check].obstacle == UR_OBSTACLE_NO_MODE_EXCLUSION)
            checks[check] = found(UR_OBSTACLE_NONE, 0);
        for (enum ur_check earlier = 0; earlier < check && checks[check].obstacle; earlier++)
            checks[check].untested |= checks[earlier].obstacle == checks[check].obstacle;
    }
}

/* Takes the step back that perf record takes by itself on meeting this obstacle, if any. */
static bool fall_back(const struct ur_doctor_answers *answers, enum ur_obstacle obstacle,
                      struct ur_trial *trial)
{
    if (obstacle == UR_OBSTACLE_KERNEL_FORBIDDEN && trial->scope == UR_SCOPE_ALL) {
        trial->scope = UR_SCOPE_USER;
        return true;
    }
    if (obstacle == UR_OBSTACLE_NO_PMU && is_asked(answers, *trial, PERF_TYPE_HARDWARE) &&
        answers->request.config == PERF_COUNT_HW_CPU_CYCLES) {
        trial->event = UR_TRIAL_CLOCK;
        return true;
    }
    return false;
}

static void judge_request(const struct ur_doctor_answers *answers, struct ur_doctor_report *report)
{
    struct ur_trial trial = {UR_TRIAL_ASKED, answers->request.scope, answers->request.payload};
    if (trial.payload == UR_PAYLOAD_LBR && trial.scope == UR_SCOPE_KERNEL) {
        trial.payload = UR_PAYLOAD_FP;
        report->fallbacks[report->fallback_count++] = UR_OBSTACLE_LBR_NEEDS_USER;
    }
    report->verdict = explain_as_typed(answers, trial);
    while (fall_back(answers, report->verdict.obstacle, &trial)) {
        report->fallbacks[report->fallback_count++] = report->verdict.obstacle;
        report->verdict = explain_as_typed(answers, trial);
    }
    report->effective = trial;
    int precise = trial.event == UR_TRIAL_ASKED ? answers->opened_precise[trial.scope] : 0;
    if (!report->verdict.obstacle && precise)
        report->verdict = found(
            is_unsupported(precise) ? UR_OBSTACLE_NO_PRECISION : UR_OBSTACLE_UNEXPLAINED, precise);
}

/* Gives up the event before the scope, and stack dumps last of all. */
static bool find_alternative(const struct ur_doctor_answers *answers, enum ur_payload payload,
                             struct ur_trial *trial)
{
    const enum ur_scope scopes[] = {answers->request.scope, UR_SCOPE_ALL, UR_SCOPE_USER};
    for (size_t i = 0; i < UR_COUNT(scopes); i++) {
        for (enum ur_trial_event event = 0; event < UR_TRIAL_EVENT_COUNT; event++) {
            *trial = (struct ur_trial){event, scopes[i], payload};
            if (explain(answers, *trial).obstacle == UR_OBSTACLE_SVE)
                trial->payload = UR_PAYLOAD_STACK;
            if (!explain(answers, *trial).obstacle)
                return true;
        }
    }
    return false;
}

struct ur_doctor_report ur_doctor_reason(const struct ur_doctor_answers *answers)
{
    struct ur_doctor_report report = {0};
    run_checks(answers, report.checks);
    judge_request(answers, &report);
    if (!report.verdict.obstacle) {
        report.works = report.has_advice = true;
        report.advice = report.effective;
        report.advice_is_precise = report.advice.event == UR_TRIAL_ASKED;
        return report;
    }
    bool with_dumps = find_alternative(answers, UR_PAYLOAD_DWARF, &report.advice);
    report.has_advice = with_dumps || find_alternative(answers, UR_PAYLOAD_FP, &report.advice);
    report.works = with_dumps && !answers->request.given;
    return report;
}
