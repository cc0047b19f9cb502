/* Writes and receives, from their posting to their completion. Each kind completes in order. */
#include <arpa/inet.h>

#include "objects.h"

/* The agent keeps a copy of each write that it has. So it gets only enough to stay busy, and the rest wait here. */
enum { ENOUGH_BYTES_AT_AGENT = 4 << 20, ENOUGH_WRITES_AT_AGENT = 2 };

/* Completing */

static void complete_write(struct queue_pair *qp, enum ibv_wc_status status)
{
    struct write *write = &qp->writes[ring_pop(&qp->write_ring)];
    if (qp->writes_at_agent) {
        qp->writes_at_agent--;
        qp->bytes_at_agent -= write->size;
    }
    free(write->inline_data);
    struct ibv_wc completion = {.wr_id = write->fields.id,
                                .status = status,
                                .opcode = IBV_WC_RDMA_WRITE,
                                .byte_len = write->size,
                                .qp_num = qp->verbs.qp_num};
    if (write->is_signalled || status != IBV_WC_SUCCESS)
        add_completion(qp->verbs.send_cq, &completion);
}

static void complete_receive(struct queue_pair *qp, enum ibv_wc_status status, uint32_t size, uint32_t immediate)
{
    struct ibv_wc completion = {.wr_id = qp->receive_ids[ring_pop(&qp->receive_ring)],
                                .status = status,
                                .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
                                .byte_len = size,
                                .imm_data = htonl(immediate),
                                .qp_num = qp->verbs.qp_num,
                                .src_qp = qp->attributes.dest_qp_num,
                                .wc_flags = status == IBV_WC_SUCCESS ? IBV_WC_WITH_IMM : 0};
    add_completion(qp->verbs.recv_cq, &completion);
}

void enter_error_state(struct queue_pair *qp)
{
    qp->verbs.state = IBV_QPS_ERR;
    disconnect(qp);
    while (qp->write_ring.count)
        complete_write(qp, IBV_WC_WR_FLUSH_ERR);
    while (qp->receive_ring.count)
        complete_receive(qp, IBV_WC_WR_FLUSH_ERR, 0, 0);
}

/* With no completions. */
void drop_requests(struct queue_pair *qp)
{
    while (qp->write_ring.count)
        free(qp->writes[ring_pop(&qp->write_ring)].inline_data);
    qp->receive_ring.count = qp->writes_at_agent = qp->bytes_at_agent = 0;
}

static void say_why_once(struct queue_pair *qp, const char *cause)
{
    if (!qp->has_said_why)
        say("a request on queue pair %u failed: %s.", qp->verbs.qp_num, cause);
    qp->has_said_why = true;
}

static void fail_oldest_write(struct queue_pair *qp, enum ibv_wc_status status, const char *cause)
{
    say_why_once(qp, cause);
    complete_write(qp, status);
    enter_error_state(qp);
}

/* Handing to the agent */

/* Returns the number of parts, or -1 if a piece is not in registered memory. */
static int find_payload(struct queue_pair *qp, const struct write *write, struct iovec *parts)
{
    if (write->inline_data) {
        parts[0] = (struct iovec){write->inline_data, write->size};
        return 1;
    }
    for (int nth = 0; nth < write->piece_count; nth++) {
        parts[nth] = (struct iovec){find_registered(qp->verbs.pd, &write->pieces[nth]), write->pieces[nth].length};
        if (!parts[nth].iov_base && parts[nth].iov_len)
            return -1;
    }
    return write->piece_count;
}

static bool agent_has_enough(const struct queue_pair *qp)
{
    return qp->bytes_at_agent >= ENOUGH_BYTES_AT_AGENT && qp->writes_at_agent >= ENOUGH_WRITES_AT_AGENT;
}

static void send_writes(struct queue_pair *qp)
{
    while (qp->writes_at_agent < qp->write_ring.count && !agent_has_enough(qp)) {
        struct write *write = &qp->writes[ring_place(&qp->write_ring, qp->writes_at_agent)];
        struct iovec parts[MAX_PIECES];
        int count = find_payload(qp, write, parts);
        if (count < 0) {
            if (!qp->writes_at_agent) /* or else those before it complete first */
                fail_oldest_write(qp, IBV_WC_LOC_PROT_ERR, "its lkey is wrong, or its data is outside that region");
            return;
        }
        line_send(context_of(qp->verbs.context), KIND_WRITE, &write->fields, sizeof write->fields, parts, count);
        qp->writes_at_agent++;
        qp->bytes_at_agent += write->size;
    }
}

static void send_receive(struct queue_pair *qp, uint64_t id)
{
    struct receive_fields fields = {.qpn = qp->verbs.qp_num, .id = id};
    line_send(context_of(qp->verbs.context), KIND_RECEIVE, &fields, sizeof fields, NULL, 0);
}

/* Those that were posted before it was connected. */
void send_early_receives(struct queue_pair *qp)
{
    for (uint32_t nth = 0; nth < qp->receive_ring.count; nth++)
        send_receive(qp, qp->receive_ids[ring_place(&qp->receive_ring, nth)]);
}

/* Hearing from the agent */

static enum ibv_wc_status status_of_failed_write(enum status status)
{
    switch (status) {
    case STATUS_ACCESS_REFUSED:
        return IBV_WC_REM_ACCESS_ERR;
    case STATUS_REQUEST_REFUSED:
        return IBV_WC_REM_INV_REQ_ERR;
    case STATUS_NO_RECEIVE:
        return IBV_WC_RNR_RETRY_EXC_ERR;
    default: /* no answer came, or the peer has gone and none could */
        return IBV_WC_RETRY_EXC_ERR;
    }
}

void on_completion(struct context *context, const struct completion_fields *done, const char *error)
{
    struct queue_pair *qp = context->qps[done->qpn - context->welcome.first_qpn];
    if (!qp || !qp->is_connected) /* it crossed our CLOSE */
        return;
    if (done->is_receive && done->status == STATUS_DONE) {
        complete_receive(qp, IBV_WC_SUCCESS, done->size, done->immediate);
    } else if (done->is_receive) { /* the peer has gone, but our last writes may yet be acknowledged */
        say_why_once(qp, error);
        complete_receive(qp, IBV_WC_WR_FLUSH_ERR, 0, 0);
    } else if (done->status == STATUS_DONE) {
        complete_write(qp, IBV_WC_SUCCESS);
        send_writes(qp);
    } else {
        fail_oldest_write(qp, status_of_failed_write(done->status), error);
    }
}

/* Posting */

static const char *name_of_operation(enum ibv_wr_opcode opcode)
{
    switch (opcode) {
    case IBV_WR_RDMA_READ:
        return "RDMA Read";
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV:
        return "Send";
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return "atomics";
    default:
        return "such operation";
    }
}

static char *copy_of_pieces(const struct ibv_send_wr *request, size_t size)
{
    char *copy = malloc(size + 1), *end = copy;
    for (int nth = 0; copy && nth < request->num_sge; nth++)
        end = mempcpy(end, (void *)(uintptr_t)request->sg_list[nth].addr, request->sg_list[nth].length);
    return copy;
}

static int queue_write(struct queue_pair *qp, const struct ibv_send_wr *request)
{
    const struct ibv_qp_cap *cap = &qp->made_with.cap;
    bool has_immediate = request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    if (request->opcode != IBV_WR_RDMA_WRITE && !has_immediate)
        return refuse(EOPNOTSUPP, "MRC has no %s: only RDMA Write, with or without an immediate value.",
                      name_of_operation(request->opcode));
    if (qp->verbs.state != IBV_QPS_RTS && qp->verbs.state != IBV_QPS_ERR)
        return refuse(EINVAL, "move the queue pair to RTS before posting a write.");
    if ((uint32_t)request->num_sge > cap->max_send_sge)
        return refuse(EINVAL, "the write has %d pieces, and max_send_sge is %u.", request->num_sge, cap->max_send_sge);
    if (qp->write_ring.count == qp->write_ring.capacity)
        return errno = ENOMEM; /* with no line, since a program may well post until its queue is full */

    struct write write = {
        .fields = {.qpn = qp->verbs.qp_num,
                   .id = request->wr_id,
                   .address = request->wr.rdma.remote_addr,
                   .key = request->wr.rdma.rkey,
                   .has_immediate = has_immediate,
                   .immediate = has_immediate ? ntohl(request->imm_data) : 0},
        .piece_count = request->num_sge,
        .is_signalled = qp->made_with.sq_sig_all || (request->send_flags & IBV_SEND_SIGNALED),
    };
    uint64_t size = 0;
    for (int nth = 0; nth < request->num_sge; nth++) {
        write.pieces[nth] = request->sg_list[nth];
        size += request->sg_list[nth].length;
    }
    bool is_inline = request->send_flags & IBV_SEND_INLINE;
    uint32_t most_bytes = is_inline ? cap->max_inline_data : MAX_WRITE_BYTES;
    if (size > most_bytes)
        return refuse(EINVAL, "%s write is at most %u bytes.", is_inline ? "an inline" : "a", most_bytes);
    if (is_inline && !(write.inline_data = copy_of_pieces(request, size)))
        return ENOMEM;
    write.size = size;
    qp->writes[ring_push(&qp->write_ring)] = write;
    return 0;
}

int post_send(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
    struct queue_pair *qp = (struct queue_pair *)verbs;
    struct context *context = lock(verbs->context);
    int error = 0;
    while (request && !(error = queue_write(qp, request)))
        request = request->next;
    if (error)
        *bad = request;
    if (verbs->state == IBV_QPS_ERR || context->is_lost)
        enter_error_state(qp);
    else
        send_writes(qp);
    unlock(context);
    return error;
}

/* A receive takes only an immediate value, so its buffers are never used. */
static int queue_receive(struct queue_pair *qp, const struct ibv_recv_wr *request)
{
    if (qp->verbs.state == IBV_QPS_RESET)
        return refuse(EINVAL, "move the queue pair to INIT before posting a receive.");
    if (qp->receive_ring.count == qp->receive_ring.capacity)
        return errno = ENOMEM;
    qp->receive_ids[ring_push(&qp->receive_ring)] = request->wr_id;
    if (qp->is_connected)
        send_receive(qp, request->wr_id);
    return 0;
}

int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
    struct queue_pair *qp = (struct queue_pair *)verbs;
    struct context *context = lock(verbs->context);
    int error = 0;
    while (request && !(error = queue_receive(qp, request)))
        request = request->next;
    if (error)
        *bad = request;
    if (verbs->state == IBV_QPS_ERR || context->is_lost)
        enter_error_state(qp);
    else if (qp->is_connected)
        line_sync(context); /* if the agent has gone, the receives are flushed */
    unlock(context);
    return error;
}
