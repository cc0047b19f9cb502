/* The verbs device mrc0. This library is preloaded, so a program's ibv_* calls come here and not to libibverbs.
 * It hands each request to the host's agent, which runs the transport. ../../protocol.py has the messages.
 *
 * Each object begins with the struct that the program sees. One lock for each context guards all its objects.
 * The functions declared here expect it to be held, unless they say otherwise. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/uio.h>

#include "protocol.h"

enum {
    PORT = 1, /* the transport spreads it over the host's real ports */
    GIDS = 4, /* all the same: programs for RoCE often ask for index 3 */
    MAX_REQUESTS = 1 << 15,
    MAX_COMPLETIONS = 1 << 20,
    MAX_PIECES = 16, /* in a gather list */
    MAX_INLINE_BYTES = 1024,
};

/* Events that wait to be read. `fd` is readable while there are any. */
struct events {
    int fd;
    TAILQ_HEAD(, event) queue;
};

struct context {
    struct verbs_context verbs;
    pthread_mutex_t lock;
    pthread_cond_t news; /* the agent has said something, or an event was acknowledged */
    int socket;
    pthread_t reader;
    bool is_lost;      /* the agent serves it no more */
    bool is_inherited; /* through fork, so it has no socket and no reader */
    uint64_t syncs_sent, syncs_answered;
    struct welcome_fields welcome;
    struct events async_events;
    LIST_HEAD(, region) regions;
    struct queue_pair *qps[QPNS_PER_PROGRAM]; /* from the first QPN on */
    uint32_t qps_made;
    size_t unpolled; /* completions, in all its queues */
    LIST_ENTRY(context) link;
};

struct domain {
    struct ibv_pd verbs;
    int users;
};

struct region {
    struct ibv_mr verbs;
    uint64_t address; /* of its first byte, in requests */
    bool peers_may_write;
    LIST_ENTRY(region) link;
};

/* Which places of an array are in use, as a queue. */
struct ring {
    uint32_t capacity, first, count;
};

struct channel {
    struct ibv_comp_channel verbs;
    struct events events;
};

struct completion_queue {
    struct ibv_cq verbs;
    struct ibv_wc *entries;
    struct ring ring;
    int users;
    bool is_armed, has_overflowed;
    unsigned unacknowledged; /* events that the program has read */
};

struct write {
    struct write_fields fields;
    struct ibv_sge pieces[MAX_PIECES];
    int piece_count;
    char *inline_data; /* a copy of the payload, in place of the pieces */
    uint32_t size;
    bool is_signalled;
};

struct queue_pair {
    struct ibv_qp verbs;
    struct ibv_qp_init_attr made_with;
    struct ibv_qp_attr attributes;
    bool is_connected, was_connected; /* at the agent */
    bool has_said_why;                /* its requests fail */
    struct write *writes;
    struct ring write_ring;
    uint32_t writes_at_agent; /* the oldest so many */
    uint64_t bytes_at_agent;
    uint64_t *receive_ids;
    struct ring receive_ring;
};

static inline struct context *context_of(struct ibv_context *verbs)
{
    return (struct context *)verbs_get_ctx(verbs);
}

static inline uint32_t ring_place(const struct ring *ring, uint32_t nth)
{
    return (ring->first + nth) % ring->capacity;
}

/* These two return the place of the item. */
static inline uint32_t ring_push(struct ring *ring)
{
    return ring_place(ring, ring->count++);
}

static inline uint32_t ring_pop(struct ring *ring)
{
    uint32_t place = ring->first;
    ring->first = ring_place(ring, 1);
    ring->count--;
    return place;
}

#pragma GCC visibility push(hidden)

/* device.c */
struct context *lock(struct ibv_context *verbs);
void unlock(struct context *context);

/* refusals.c. Each prints one line, and needs no lock. The last two set errno, and return it or NULL. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
int refuse(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void *refuse_to_make(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void refuse_extensions(struct verbs_context *verbs);

/* line.c. The first two are called without the lock. Those that return an int return 0 or an errno. */
int line_open(struct context *context);
void line_close(struct context *context);
void line_send(struct context *context, enum kind kind, const void *fields, size_t size,
               const struct iovec *tail, int tail_count);
int line_sync(struct context *context);

/* memory.c */
void *find_registered(struct ibv_pd *pd, const struct ibv_sge *piece);

/* events.c */
int events_open(struct events *events);
void events_close(struct events *events);
void events_add(struct events *events, enum ibv_event_type type, struct completion_queue *cq);
void events_forget(struct events *events, struct completion_queue *cq);

/* completions.c. The last two are the program's, and take the lock. */
void add_completion(struct ibv_cq *cq, const struct ibv_wc *completion);
int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions);
int req_notify_cq(struct ibv_cq *cq, int solicited_only);

/* requests.c. The last two are the program's, and take the lock. */
void on_completion(struct context *context, const struct completion_fields *done, const char *error);
void send_early_receives(struct queue_pair *qp);
void drop_requests(struct queue_pair *qp);
void enter_error_state(struct queue_pair *qp);
int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad);
int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad);

/* queue_pairs.c */
void disconnect(struct queue_pair *qp);

#pragma GCC visibility pop
