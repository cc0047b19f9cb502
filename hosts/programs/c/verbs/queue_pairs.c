/* Queue pairs and their states: RESET, INIT, RTR (ready to receive), RTS (ready to send) and ERR. */
#include <arpa/inet.h>

#include "objects.h"

static const int NEEDED_FOR_RTR = IBV_QP_AV | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
static const int UNSUPPORTED = IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_QKEY | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE |
                               IBV_QP_CAP | IBV_QP_RATE_LIMIT;

static int check_new(struct ibv_pd *pd, const struct ibv_qp_init_attr *wanted)
{
    const struct ibv_qp_cap *cap = &wanted->cap;
    if (wanted->qp_type != IBV_QPT_RC)
        return refuse(EOPNOTSUPP, "MRC has only reliable connections: no UD, UC, XRC or raw queue pairs.");
    if (!wanted->send_cq || !wanted->recv_cq || wanted->send_cq->context != pd->context ||
        wanted->recv_cq->context != pd->context)
        return refuse(EINVAL, "a queue pair needs a send_cq and a recv_cq of its own context.");
    if (cap->max_send_wr > MAX_REQUESTS || cap->max_recv_wr > MAX_REQUESTS)
        return refuse(EINVAL, "a queue holds up to %d requests.", MAX_REQUESTS);
    if (cap->max_send_sge > MAX_PIECES || cap->max_recv_sge > MAX_PIECES)
        return refuse(EINVAL, "a request has up to %d pieces.", MAX_PIECES);
    if (cap->max_inline_data > MAX_INLINE_BYTES)
        return refuse(EINVAL, "a write has up to %d bytes inline.", MAX_INLINE_BYTES);
    return 0;
}

static void count_users(struct ibv_qp *verbs, int change)
{
    ((struct domain *)verbs->pd)->users += change;
    ((struct completion_queue *)verbs->send_cq)->users += change;
    ((struct completion_queue *)verbs->recv_cq)->users += change;
}

static void free_queue_pair(struct queue_pair *qp)
{
    free(qp->writes);
    free(qp->receive_ids);
    free(qp);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wanted)
{
    struct queue_pair *qp = check_new(pd, wanted) ? NULL : calloc(1, sizeof *qp);
    if (!qp)
        return NULL;
    qp->made_with = *wanted;
    qp->write_ring.capacity = wanted->cap.max_send_wr;
    qp->receive_ring.capacity = wanted->cap.max_recv_wr;
    qp->writes = calloc(qp->write_ring.capacity + 1, sizeof *qp->writes); /* calloc may refuse zero */
    qp->receive_ids = calloc(qp->receive_ring.capacity + 1, sizeof *qp->receive_ids);
    if (!qp->writes || !qp->receive_ids) {
        free_queue_pair(qp);
        return NULL;
    }

    struct context *context = lock(pd->context);
    if (context->qps_made == QPNS_PER_PROGRAM) {
        unlock(context);
        free_queue_pair(qp);
        return refuse_to_make(ENOMEM, "a context can make %u queue pairs in all. Open another.", QPNS_PER_PROGRAM);
    }
    qp->verbs = (struct ibv_qp){
        .context = pd->context,
        .qp_context = wanted->qp_context,
        .pd = pd,
        .send_cq = wanted->send_cq,
        .recv_cq = wanted->recv_cq,
        .qp_num = context->welcome.first_qpn + context->qps_made,
        .state = IBV_QPS_RESET,
        .qp_type = IBV_QPT_RC,
    };
    context->qps[context->qps_made++] = qp;
    count_users(&qp->verbs, +1);
    unlock(context);
    return &qp->verbs;
}

void disconnect(struct queue_pair *qp)
{
    if (qp->is_connected) {
        qp->is_connected = false;
        struct close_fields fields = {.qpn = qp->verbs.qp_num};
        line_send(context_of(qp->verbs.context), KIND_CLOSE, &fields, sizeof fields, NULL, 0);
    }
}

int ibv_destroy_qp(struct ibv_qp *verbs)
{
    struct queue_pair *qp = (struct queue_pair *)verbs;
    struct context *context = lock(verbs->context);
    disconnect(qp);
    drop_requests(qp);
    context->qps[verbs->qp_num - context->welcome.first_qpn] = NULL;
    count_users(verbs, -1);
    line_sync(context); /* if the agent has gone, so has its end */
    unlock(context);
    free_queue_pair(qp);
    return 0;
}

static bool may_move(enum ibv_qp_state from, enum ibv_qp_state to)
{
    switch (to) {
    case IBV_QPS_INIT:
        return from == IBV_QPS_RESET || from == IBV_QPS_INIT;
    case IBV_QPS_RTR:
        return from == IBV_QPS_INIT;
    case IBV_QPS_RTS:
        return from == IBV_QPS_RTR || from == IBV_QPS_RTS;
    default:
        return to == IBV_QPS_RESET || to == IBV_QPS_ERR;
    }
}

static int check_change(struct queue_pair *qp, enum ibv_qp_state to, const struct ibv_qp_attr *wanted, int mask)
{
    enum ibv_qp_state from = qp->verbs.state;
    bool starts_sending = from == IBV_QPS_RTR && to == IBV_QPS_RTS;
    if (mask & UNSUPPORTED)
        return refuse(EOPNOTSUPP, "the attributes %#x of a queue pair are not supported.", mask & UNSUPPORTED);
    if (!may_move(from, to))
        return refuse(EINVAL, "a queue pair goes from RESET to INIT, RTR and RTS, or from any to ERR or RESET.");
    if ((mask & IBV_QP_CUR_STATE) && wanted->cur_qp_state != from)
        return refuse(EINVAL, "the queue pair is not in cur_qp_state.");
    if (((mask & IBV_QP_PORT) && wanted->port_num != PORT) || ((mask & IBV_QP_PKEY_INDEX) && wanted->pkey_index))
        return refuse(EINVAL, "there is only port %d, and partition index 0.", PORT);
    if ((mask & NEEDED_FOR_RTR) != (to == IBV_QPS_RTR ? NEEDED_FOR_RTR : 0))
        return refuse(EINVAL, "the move to RTR, and no other, takes IBV_QP_AV, IBV_QP_DEST_QPN and IBV_QP_RQ_PSN.");
    if (((mask & IBV_QP_SQ_PSN) != 0) != starts_sending)
        return refuse(EINVAL, "the move to RTS, and no other, takes IBV_QP_SQ_PSN.");
    return 0;
}

static int connect_to_peer(struct queue_pair *qp, const struct ibv_qp_attr *wanted)
{
    struct context *context = context_of(qp->verbs.context);
    const union ibv_gid *gid = &wanted->ah_attr.grh.dgid;
    if (!wanted->ah_attr.is_global)
        return refuse(EINVAL, "a peer is known by its GID, and not by a LID. Set is_global, or give a GID index.");
    if (!memcmp(gid->raw, context->welcome.address, sizeof gid->raw))
        return refuse(EINVAL, "a host cannot connect to itself. Run the peer on another host.");
    if (qp->was_connected)
        return refuse(EOPNOTSUPP, "a queue pair connects only once. Make another.");

    char peer[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, gid->raw, peer, sizeof peer);
    struct connect_fields fields = {
        .qpn = qp->verbs.qp_num, .peer_qpn = wanted->dest_qp_num, .peer_psn = wanted->rq_psn};
    line_send(context, KIND_CONNECT, &fields, sizeof fields, &(struct iovec){peer, strlen(peer)}, 1);
    qp->is_connected = qp->was_connected = true;
    send_early_receives(qp);
    return 0;
}

/* For ibv_query_qp. The transport has its own timers and limits, and the topology gives the MTU. */
static void remember(struct ibv_qp_attr *kept, const struct ibv_qp_attr *wanted, int mask)
{
#define KEEP(bit, field) kept->field = (mask & (bit)) ? wanted->field : kept->field
    KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags);
    KEEP(IBV_QP_PORT, port_num);
    KEEP(IBV_QP_AV, ah_attr);
    KEEP(IBV_QP_PATH_MTU, path_mtu);
    KEEP(IBV_QP_DEST_QPN, dest_qp_num);
    KEEP(IBV_QP_RQ_PSN, rq_psn);
    KEEP(IBV_QP_SQ_PSN, sq_psn);
    KEEP(IBV_QP_TIMEOUT, timeout);
    KEEP(IBV_QP_RETRY_CNT, retry_cnt);
    KEEP(IBV_QP_RNR_RETRY, rnr_retry);
    KEEP(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
    KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
    KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
#undef KEEP
}

static int modify(struct queue_pair *qp, const struct ibv_qp_attr *wanted, int mask)
{
    struct context *context = context_of(qp->verbs.context);
    enum ibv_qp_state to = (mask & IBV_QP_STATE) ? wanted->qp_state : qp->verbs.state;
    int error = check_change(qp, to, wanted, mask);
    if (!error && to == IBV_QPS_RTR)
        error = connect_to_peer(qp, wanted);
    if (error)
        return error;

    if (mask & IBV_QP_SQ_PSN) {
        struct set_psn_fields fields = {.qpn = qp->verbs.qp_num, .psn = wanted->sq_psn};
        line_send(context, KIND_SET_PSN, &fields, sizeof fields, NULL, 0);
    }
    if (to == IBV_QPS_ERR)
        enter_error_state(qp);
    if (to == IBV_QPS_RESET) {
        disconnect(qp);
        drop_requests(qp);
    }
    remember(&qp->attributes, wanted, mask);
    qp->verbs.state = to;
    return line_sync(context);
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *wanted, int mask)
{
    struct context *context = lock(verbs->context);
    int error = modify((struct queue_pair *)verbs, wanted, mask);
    unlock(context);
    return error;
}

int ibv_query_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attributes, int mask, struct ibv_qp_init_attr *made_with)
{
    (void)mask; /* it names the least that the program wants */
    struct queue_pair *qp = (struct queue_pair *)verbs;
    struct context *context = lock(verbs->context);
    *attributes = qp->attributes;
    attributes->qp_state = attributes->cur_qp_state = verbs->state;
    attributes->cap = qp->made_with.cap;
    *made_with = qp->made_with;
    unlock(context);
    return 0;
}

/* It does not: each packet is placed as it arrives. */
int ibv_query_qp_data_in_order(struct ibv_qp *verbs, enum ibv_wr_opcode opcode, uint32_t flags)
{
    (void)verbs, (void)opcode, (void)flags;
    return 0;
}
