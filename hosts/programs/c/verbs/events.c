/* What a program can sleep on: completion channels, and a context's asynchronous events. */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "objects.h"

struct event {
    enum ibv_event_type type; /* only of an asynchronous one */
    struct completion_queue *cq;
    TAILQ_ENTRY(event) link;
};

/* The descriptor counts the events in the queue. */
int events_open(struct events *events)
{
    TAILQ_INIT(&events->queue);
    events->fd = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
    return events->fd < 0 ? errno : 0;
}

void events_close(struct events *events)
{
    for (struct event *event; (event = TAILQ_FIRST(&events->queue)); free(event))
        TAILQ_REMOVE(&events->queue, event, link);
    close(events->fd);
}

void events_add(struct events *events, enum ibv_event_type type, struct completion_queue *cq)
{
    struct event *event = malloc(sizeof *event);
    if (!event) {
        say("an event is lost: there is no memory for it.");
        return;
    }
    *event = (struct event){.type = type, .cq = cq};
    TAILQ_INSERT_TAIL(&events->queue, event, link);
    eventfd_write(events->fd, 1);
}

static void remove_event(struct events *events, struct event *event)
{
    eventfd_t one;
    eventfd_read(events->fd, &one);
    TAILQ_REMOVE(&events->queue, event, link);
    free(event);
}

void events_forget(struct events *events, struct completion_queue *cq)
{
    for (struct event *event = TAILQ_FIRST(&events->queue), *next; event; event = next) {
        next = TAILQ_NEXT(event, link);
        if (event->cq == cq)
            remove_event(events, event);
    }
}

/* It waits for one, unless the program has made the descriptor non-blocking. Returns 0, or -1 with errno. */
static int take_event(struct ibv_context *verbs, struct events *events, struct event *taken)
{
    for (;;) {
        struct context *context = lock(verbs);
        struct event *event = TAILQ_FIRST(&events->queue);
        if (event) {
            *taken = *event;
            if (taken->cq)
                taken->cq->unacknowledged++;
            remove_event(events, event);
            unlock(context);
            return 0;
        }
        unlock(context);
        if (fcntl(events->fd, F_GETFL) & O_NONBLOCK) {
            errno = EAGAIN;
            return -1;
        }
        /* A signal does not end the wait: programs expect a read that restarts. */
        if (poll(&(struct pollfd){.fd = events->fd, .events = POLLIN}, 1, -1) < 0 && errno != EINTR)
            return -1;
    }
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *verbs)
{
    struct channel *channel = calloc(1, sizeof *channel);
    if (!channel || events_open(&channel->events)) {
        free(channel);
        return NULL;
    }
    channel->verbs = (struct ibv_comp_channel){.context = verbs, .fd = channel->events.fd};
    return &channel->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *verbs)
{
    struct context *context = lock(verbs->context);
    int users = verbs->refcnt;
    unlock(context);
    if (users)
        return refuse(EBUSY, "that channel still has completion queues.");
    events_close(&((struct channel *)verbs)->events);
    free(verbs);
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *verbs, struct ibv_cq **cq, void **cq_context)
{
    struct event event;
    if (take_event(verbs->context, &((struct channel *)verbs)->events, &event))
        return -1;
    *cq = &event.cq->verbs;
    *cq_context = event.cq->verbs.cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *verbs, unsigned count)
{
    struct completion_queue *cq = (struct completion_queue *)verbs;
    struct context *context = lock(verbs->context);
    cq->unacknowledged -= count < cq->unacknowledged ? count : cq->unacknowledged;
    pthread_cond_broadcast(&context->news);
    unlock(context);
}

int ibv_get_async_event(struct ibv_context *verbs, struct ibv_async_event *out)
{
    struct event event;
    if (take_event(verbs, &context_of(verbs)->async_events, &event))
        return -1;
    *out = (struct ibv_async_event){.element.cq = (struct ibv_cq *)event.cq, .event_type = event.type};
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    if (event->event_type == IBV_EVENT_CQ_ERR)
        ibv_ack_cq_events(event->element.cq, 1);
}
