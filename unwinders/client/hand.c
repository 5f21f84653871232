#include "unwinders/client/hand.h"

#include <signal.h>

#include "unwinders/client/answer.h"
#include "unwinders/client/collect.h"

enum {
    MAX_MISHAPS = 3,
    MAX_IMAGES = 2048,
    MAX_QUESTIONS = 16 * UR_MAX_FRAMES,
    /* A worker minds its own CPU time. The clock is for one that sleeps, or has been stopped. */
    CLOCK_PER_CPU_TIME = 20,
    LEAST_CLOCK_MS = 2000,
};

/* Why a run is over. */
enum ending { DONE, GONE, SILENT, GARBLED, STARVED };

static struct ur_wire_output *output_of(const struct ur_hand *hand)
{
    return hand->process.output.memory;
}

static uint32_t load(const uint32_t *shared)
{
    return *(const volatile uint32_t *)shared;
}

static struct ur_testimony *next_testimony(const struct ur_hand *hand)
{
    return &hand->batch->jobs[hand->next]->testimonies[hand->backend];
}

bool ur_hand_is_busy(const struct ur_hand *hand)
{
    return hand->next < hand->batch->count;
}

void ur_hand_wake(struct ur_hand *hand)
{
    if (hand->process.pid || hand->starting)
        return;
    ur_post_spawn(hand->post, &hand->process, hand->batch_memory);
    hand->starting = true;
    hand->images = 0;
}

/* On the rest of this batch. */
static void give_up(struct ur_hand *hand, const char *reason)
{
    for (; ur_hand_is_busy(hand); hand->next++)
        *next_testimony(hand) =
            (struct ur_testimony){.status = UR_BACKEND_UNAVAILABLE, .native = reason};
}

static void begin_run(struct ur_hand *hand)
{
    UR_TEXT(problem);
    ur_hand_wake(hand);
    bool ready =
        !hand->starting || ur_post_await(hand->post, &hand->process, hand->batch_memory, &problem);
    hand->starting = false;
    if (!ready) {
        give_up(hand, ur_arena_strdup(hand->arena, ur_text_string(&problem)));
        return;
    }
    output_of(hand)->begun = output_of(hand)->finished = 0;
    hand->progress = hand->idle_ms = hand->questions = 0;
    struct ur_wire_message run = {.type = UR_WIRE_RUN,
                                  .number = hand->next,
                                  .value = ur_post_patience_ms(hand->post) / UR_WIRE_TICK_MS};
    /* If the worker has gone, its socket will say so. */
    ur_wire_send(hand->process.socket, &run, NULL, 0);
}

void ur_hand_begin(struct ur_hand *hand, struct ur_arena *arena)
{
    hand->arena = arena;
    hand->next = hand->mishaps = 0;
    begin_run(hand);
}

/* Returns false if the worker's claims do not hold. */
static bool collect_finished(struct ur_hand *hand, struct ur_collector *collector)
{
    uint32_t finished = load(&output_of(hand)->finished);
    if (finished > hand->batch->count - hand->next)
        return false;
    for (; collector->results < finished; hand->next++, hand->mishaps = 0)
        if (!ur_collect(collector, hand->batch->jobs[hand->next], next_testimony(hand)))
            return false;
    return true;
}

/* Ends the worker, and either blames the job that it was at or leaves that to be tried again. */
static void handle_loss(struct ur_hand *hand, struct ur_collector *collector, enum ending ending,
                        struct ur_text *words)
{
    const struct ur_wire_output *output = output_of(hand);
    bool in_job = ending != GARBLED && load(&output->begun) == collector->results + 1;
    uint32_t signal = in_job ? load(&output->last_signal) : 0;
    bool timed_out = ending == SILENT || signal == SIGPROF;
    /* A silent worker may only have been stopped from outside. */
    hand->mishaps += ending == SILENT ? MAX_MISHAPS - 1 : 1;
    if (!signal && hand->mishaps < MAX_MISHAPS)
        return;
    if (ending != GONE || signal)
        ur_text_cut(words, 0);
    if (timed_out) {
        ur_text_add(words, "did not return");
        ur_post_count_time_out(hand->post);
    } else if (signal) {
        ur_signal_name(signal, words);
    } else if (ending == GARBLED) {
        ur_text_add(words, "broke the protocol");
    }
    struct ur_testimony *testimony = next_testimony(hand);
    if (!in_job || !ur_collect(collector, hand->batch->jobs[hand->next], testimony))
        *testimony = (struct ur_testimony){0};
    testimony->status = timed_out ? UR_BACKEND_TIMED_OUT : UR_BACKEND_CRASHED;
    testimony->native = ur_arena_strdup(hand->arena, ur_text_string(words));
    testimony->claims_success = false;
    hand->next++;
    hand->mishaps = 0;
}

static void end_run(struct ur_hand *hand, enum ending ending)
{
    UR_TEXT(words);
    if (ending != DONE)
        ur_worker_stop(&hand->process, &words);
    struct ur_collector collector = {.output = output_of(hand), .arena = hand->arena};
    if (!collect_finished(hand, &collector) || (ending == DONE && !collector.results)) {
        ending = GARBLED;
        ur_worker_stop(&hand->process, NULL);
    }
    if (ending == STARVED && ur_hand_is_busy(hand))
        give_up(hand, "its files cannot be passed to it: out of descriptors or memory");
    if (ending != DONE && ur_hand_is_busy(hand))
        handle_loss(hand, &collector, ending, &words);
    if (ur_hand_is_busy(hand))
        begin_run(hand);
}

static void note_progress(struct ur_hand *hand)
{
    uint32_t finished = load(&output_of(hand)->finished);
    if (finished > hand->progress && finished <= hand->batch->count) {
        hand->progress = finished;
        hand->idle_ms = hand->questions = 0;
    }
}

static void answer(struct ur_hand *hand, const struct ur_wire_message *question)
{
    enum ur_answered outcome = ur_answer(hand->batch, hand->process.socket, question);
    hand->images += question->type == UR_WIRE_IMAGE;
    if (outcome != UR_ANSWERED)
        end_run(hand, outcome == UR_NO_DESCRIPTOR ? STARVED : GARBLED);
}

void ur_hand_listen(struct ur_hand *hand)
{
    struct ur_wire_message message;
    note_progress(hand);
    if (!ur_wire_receive(hand->process.socket, &message, NULL))
        end_run(hand, GONE);
    else if (message.type == UR_WIRE_DONE)
        end_run(hand, DONE);
    else if (++hand->questions > MAX_QUESTIONS)
        end_run(hand, GARBLED);
    else
        answer(hand, &message);
}

void ur_hand_note_silence(struct ur_hand *hand, uint32_t ms)
{
    hand->idle_ms += ms;
    note_progress(hand);
    uint32_t limit = CLOCK_PER_CPU_TIME * ur_post_patience_ms(hand->post);
    if (hand->idle_ms >= UR_MAX(limit, LEAST_CLOCK_MS))
        end_run(hand, SILENT);
}

void ur_hand_rest(struct ur_hand *hand, uint64_t memory_share)
{
    if (hand->process.pid &&
        (hand->images > MAX_IMAGES || ur_worker_growth(&hand->process) > memory_share))
        ur_worker_deinit(&hand->process);
}
