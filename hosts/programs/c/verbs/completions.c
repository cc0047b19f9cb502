/* Completion queues. */
#include <time.h>

#include "objects.h"

enum {
    IDLE_POLL_NS = 1000000, /* the longest that an empty poll sleeps. A completion ends it at once */
    BUSY_POLL_NS = 20000,   /* the same, while another of the program's queues has completions */
    NS_PER_S = 1000000000,
};

struct ibv_cq *ibv_create_cq(struct ibv_context *verbs, int size, void *cq_context,
                             struct ibv_comp_channel *channel, int vector)
{
    if (size < 1 || size > MAX_COMPLETIONS)
        return refuse_to_make(EINVAL, "a completion queue holds from 1 to %d entries.", MAX_COMPLETIONS);
    if (vector != 0)
        return refuse_to_make(EINVAL, "the only completion vector is 0.");
    if (channel && channel->context != verbs)
        return refuse_to_make(EINVAL, "that channel belongs to another context.");
    struct completion_queue *cq = calloc(1, sizeof *cq);
    if (!cq || !(cq->entries = calloc(size, sizeof *cq->entries))) {
        free(cq);
        return NULL;
    }
    cq->verbs = (struct ibv_cq){.context = verbs, .channel = channel, .cq_context = cq_context, .cqe = size};
    cq->ring.capacity = size;
    struct context *context = lock(verbs);
    if (channel)
        channel->refcnt++;
    unlock(context);
    return &cq->verbs;
}

int ibv_destroy_cq(struct ibv_cq *verbs)
{
    struct completion_queue *cq = (struct completion_queue *)verbs;
    struct context *context = lock(verbs->context);
    if (cq->users) {
        unlock(context);
        return refuse(EBUSY, "a queue pair still uses that completion queue.");
    }
    if (!context->is_inherited) { /* or else the descriptors count the parent's events */
        events_forget(&context->async_events, cq);
        if (verbs->channel)
            events_forget(&((struct channel *)verbs->channel)->events, cq);
        while (cq->unacknowledged)
            pthread_cond_wait(&context->news, &context->lock);
    }
    if (verbs->channel)
        verbs->channel->refcnt--;
    context->unpolled -= cq->ring.count;
    unlock(context);
    free(cq->entries);
    free(cq);
    return 0;
}

void add_completion(struct ibv_cq *verbs, const struct ibv_wc *completion)
{
    struct completion_queue *cq = (struct completion_queue *)verbs;
    struct context *context = context_of(verbs->context);
    if (cq->has_overflowed)
        return;
    if (cq->ring.count < cq->ring.capacity) {
        cq->entries[ring_push(&cq->ring)] = *completion;
        context->unpolled++;
    } else {
        cq->has_overflowed = true;
        say("a completion queue of %d entries has overflowed. Poll it sooner, or make it larger.", verbs->cqe);
        events_add(&context->async_events, IBV_EVENT_CQ_ERR, cq);
    }
    if (cq->is_armed && verbs->channel) {
        cq->is_armed = false;
        events_add(&((struct channel *)verbs->channel)->events, 0, cq);
    }
}

/* A program that spun here would take the CPU from the switches that carry its packets. */
static void await_news(struct context *context)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += context->unpolled ? BUSY_POLL_NS : IDLE_POLL_NS;
    until.tv_sec += until.tv_nsec / NS_PER_S;
    until.tv_nsec %= NS_PER_S;
    pthread_cond_timedwait(&context->news, &context->lock, &until);
}

int poll_cq(struct ibv_cq *verbs, int most, struct ibv_wc *completions)
{
    struct completion_queue *cq = (struct completion_queue *)verbs;
    struct context *context = lock(verbs->context);
    if (!cq->ring.count && !context->is_lost)
        await_news(context);
    int taken = 0;
    while (taken < most && cq->ring.count)
        completions[taken++] = cq->entries[ring_pop(&cq->ring)];
    context->unpolled -= taken;
    bool is_dead = !taken && !cq->ring.count && (cq->has_overflowed || context->is_lost);
    unlock(context);
    return is_dead ? -EIO : taken;
}

int req_notify_cq(struct ibv_cq *verbs, int solicited_only)
{
    if (solicited_only)
        return refuse(EOPNOTSUPP, "no write is marked as solicited. Ask for an event at any completion.");
    struct context *context = lock(verbs->context);
    ((struct completion_queue *)verbs)->is_armed = true;
    unlock(context);
    return 0;
}
