/* OCP's MRC API, as a thin layer over the verbs of mrc0. `mrclab libmrc` builds it with the user's own mrc.h.
 * An mrc_cq is an ibv_cq, and an mrc_comp_channel is an ibv_comp_channel. */
#include <errno.h>
#include <mrc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_IMMEDIATES = 32, /* as in hosts/verbs.py */
    MAX_MPR = 32,        /* as in hosts/mrc/settings.py */
    MAX_TIMEOUT = 24,
    MAX_LINEAR_RETRIES = 7,
    MAX_BACKOFF_RETRIES = 25,
};

/* A program may set these, but the experiment's transport decides them. */
static const int OVERRIDDEN = MRC_QP_MAX_WIMM | MRC_QP_MAX_WIMM_DEST | MRC_QP_MPR | MRC_QP_MPR_DEST |
                              MRC_QP_TIMEOUT | MRC_QP_RETRY_CNT;

struct mrc_context {
    struct ibv_context *verbs;
    atomic_int users; /* queue pairs and hints */
};

struct mrc_qp_hint {
    struct mrc_context *context;
    struct mrc_qp_hint_attr attributes;
    atomic_int users;
};

struct mrc_qp {
    struct mrc_context *context;
    struct ibv_qp *verbs;
    struct mrc_qp_init_attr made_with;
    struct mrc_qp_attr attributes;
};

static int refuse(int error, const char *reason)
{
    fprintf(stderr, "lib_mrc: %s\n", reason);
    return errno = error;
}

static void *refuse_to_make(int error, const char *reason)
{
    refuse(error, reason);
    return NULL;
}

/* For the calls that fail with -1. */
static int minus_one_if(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

/* The device and the context */

static bool is_ours(struct ibv_context *verbs)
{
    return strcmp(ibv_get_device_name(verbs->device), "mrc0") == 0;
}

int mrc_query_device(struct ibv_context *verbs, struct mrc_device_attr *attributes, int *supported)
{
    memset(attributes, 0, sizeof *attributes);
    *supported = is_ours(verbs);
    if (*supported) {
        attributes->mrc_protocol_version = MRC_PROTOCOL_VERSION_1;
        attributes->wimm_attr.max_wimm = attributes->wimm_attr.max_wimm_dest = MAX_IMMEDIATES;
        attributes->mpr_attr.max_mpr = MAX_MPR;
        attributes->mpr_attr.mpr_resolution = 1;
        attributes->qp_attr.max_qp_hint = INT32_MAX;
        attributes->cap = MRC_DEVICE_CAP_TRIM_NACK;
    }
    return 0;
}

int mrc_query_device_ex(struct ibv_context *verbs, struct mrc_context *context, struct mrc_device_attr *attributes,
                        int *supported)
{
    (void)context; /* the answer is the same in every version of the API */
    return mrc_query_device(verbs, attributes, supported);
}

void mrc_query_version(uint32_t *newest, uint32_t *oldest, uint32_t *vendors_newest, uint32_t *vendors_oldest)
{
    *newest = MRC_API_CURRENT_VERSION;
    *oldest = MRC_API_LAST_SUPPORTED_VERSION;
    *vendors_newest = MRC_VENDOR_API_CURRENT_VERSION;
    *vendors_oldest = MRC_VENDOR_API_LAST_SUPPORTED_VERSION;
}

struct mrc_context *mrc_create_context(struct ibv_context *verbs, struct mrc_context_attr *wanted)
{
    if (!is_ours(verbs))
        return refuse_to_make(EOPNOTSUPP, "this library serves only mrc0, on a host of a lab.");
    uint32_t version = wanted ? wanted->mrc_api_version_used : 0;
    if (version > MRC_API_CURRENT_VERSION && version != (uint32_t)MRC_API_VER(0xffu, 0xffu, 0xffffu))
        return refuse_to_make(EINVAL, "the program's mrc.h is newer than this library's. Run `mrclab libmrc` again.");
    struct mrc_context *context = calloc(1, sizeof *context);
    if (context)
        context->verbs = verbs;
    return context;
}

int mrc_destroy_context(struct mrc_context *context)
{
    if (context->users)
        return minus_one_if(refuse(EBUSY, "the context still has queue pairs or hints."));
    free(context);
    return 0;
}

/* Completions and events */

int mrc_create_comp_channel(struct mrc_context *context, struct mrc_comp_channel **channel)
{
    *channel = (struct mrc_comp_channel *)ibv_create_comp_channel(context->verbs);
    return *channel ? 0 : errno;
}

int mrc_get_comp_channel_fd(struct mrc_comp_channel *channel, int *fd)
{
    *fd = ((struct ibv_comp_channel *)channel)->fd;
    return 0;
}

int mrc_destroy_comp_channel(struct mrc_comp_channel *channel)
{
    return ibv_destroy_comp_channel((struct ibv_comp_channel *)channel);
}

struct mrc_cq *mrc_create_cq(struct mrc_context *context, int size, void *cq_context,
                             struct mrc_comp_channel *channel, int vector)
{
    return (struct mrc_cq *)ibv_create_cq(context->verbs, size, cq_context, (struct ibv_comp_channel *)channel, vector);
}

int mrc_poll_cq(struct mrc_cq *cq, int most, struct ibv_wc *completions)
{
    int taken = ibv_poll_cq((struct ibv_cq *)cq, most, completions);
    return taken < 0 ? minus_one_if(-taken) : taken;
}

int mrc_destroy_cq(struct mrc_cq *cq)
{
    return ibv_destroy_cq((struct ibv_cq *)cq);
}

int mrc_req_notify_cq(struct mrc_cq *cq, int solicited_only)
{
    return ibv_req_notify_cq((struct ibv_cq *)cq, solicited_only);
}

int mrc_get_cq_event(struct mrc_comp_channel *channel, struct mrc_cq **cq, void **cq_context)
{
    struct ibv_cq *verbs;
    if (ibv_get_cq_event((struct ibv_comp_channel *)channel, &verbs, cq_context))
        return -1;
    *cq = (struct mrc_cq *)verbs;
    return 0;
}

void mrc_ack_cq_events(struct mrc_cq *cq, unsigned count)
{
    ibv_ack_cq_events((struct ibv_cq *)cq, count);
}

/* mrc0's events are about a completion queue or the whole device, and never about a queue pair. */
int mrc_get_async_event(struct mrc_context *context, struct mrc_async_event *event)
{
    struct ibv_async_event verbs;
    if (ibv_get_async_event(context->verbs, &verbs))
        return -1;
    event->element.cq = (struct mrc_cq *)verbs.element.cq;
    event->event_type = verbs.event_type;
    return 0;
}

void mrc_ack_async_event(struct mrc_async_event *event)
{
    struct ibv_async_event verbs = {.element.cq = (struct ibv_cq *)event->element.cq, .event_type = event->event_type};
    ibv_ack_async_event(&verbs);
}

/* Hints. They are kept, but the transport has no use for them. */

struct mrc_qp_hint *mrc_create_qp_hint(struct mrc_context *context, struct mrc_qp_hint_init_attr *wanted)
{
    struct mrc_qp_hint *hint = calloc(1, sizeof *hint);
    if (hint) {
        hint->context = context;
        hint->attributes = wanted->attr;
        context->users++;
    }
    return hint;
}

int mrc_destroy_qp_hint(struct mrc_qp_hint *hint)
{
    if (hint->users)
        return minus_one_if(refuse(EBUSY, "a queue pair still has that hint."));
    hint->context->users--;
    free(hint);
    return 0;
}

int mrc_query_qp_hint(struct mrc_qp_hint *hint, struct mrc_qp_hint_attr *attributes, int mask)
{
    (void)mask; /* it names the least that the program wants */
    *attributes = hint->attributes;
    return 0;
}

#define KEEP(bit, field) \
    if (mask & (bit))    \
    memcpy(&kept->field, &wanted->field, sizeof kept->field)

int mrc_modify_qp_hint(struct mrc_qp_hint *hint, struct mrc_qp_hint_attr *wanted, int mask)
{
    struct mrc_qp_hint_attr *kept = &hint->attributes;
    KEEP(MRC_QP_HINT_NUM_QPS_PER_PEER, num_qps_per_peer);
    KEEP(MRC_QP_HINT_NUM_SEND_PEERS, num_send_peers);
    KEEP(MRC_QP_HINT_NUM_REMOTE_RECV_PEERS, num_remote_recv_peers);
    KEEP(MRC_QP_HINT_VENDOR_CFG, vendor_cfg);
    return 0;
}

/* Queue pairs */

struct mrc_qp *mrc_create_qp(struct mrc_context *context, struct mrc_qp_init_attr *wanted)
{
    if (wanted->protocol_version & ~MRC_PROTOCOL_VERSION_1)
        return refuse_to_make(EOPNOTSUPP, "the wire protocol is version 1.");
    if (wanted->send_ops_flags & ~(uint64_t)(IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM))
        return refuse_to_make(EOPNOTSUPP, "MRC has only RDMA Write, with or without an immediate value.");
    if (!wanted->pd)
        return refuse_to_make(EINVAL, "a queue pair needs a protection domain.");
    struct ibv_qp_init_attr plain = {.qp_context = wanted->qp_context,
                                     .send_cq = (struct ibv_cq *)wanted->send_cq,
                                     .recv_cq = (struct ibv_cq *)wanted->recv_cq,
                                     .cap = wanted->cap,
                                     .qp_type = IBV_QPT_RC,
                                     .sq_sig_all = wanted->sq_sig_all};
    struct mrc_qp *qp = calloc(1, sizeof *qp);
    if (!qp || !(qp->verbs = ibv_create_qp(wanted->pd, &plain))) {
        free(qp);
        return NULL;
    }
    qp->context = context;
    qp->made_with = *wanted;
    context->users++;
    return qp;
}

static void set_hint(struct mrc_qp *qp, struct mrc_qp_hint *hint)
{
    if (hint)
        hint->users++;
    if (qp->attributes.qp_hint)
        qp->attributes.qp_hint->users--;
    qp->attributes.qp_hint = hint;
}

int mrc_destroy_qp(struct mrc_qp *qp)
{
    int error = ibv_destroy_qp(qp->verbs);
    if (!error) {
        set_hint(qp, NULL);
        qp->context->users--;
        free(qp);
    }
    return error;
}

static int check_attributes(const struct mrc_qp_attr *wanted, int mask)
{
    static const uint8_t no_configuration[sizeof wanted->vendor_cfg];
    if (((mask & MRC_QP_EV_PROFILE_ID) && wanted->profile.ev_profile_id) ||
        ((mask & MRC_QP_CC_PROFILE_ID) && wanted->profile.cc_profile_id))
        return refuse(EINVAL, "the only profile is 0, which the experiment's `transport` sets.");
    if ((mask & MRC_QP_CAP) && (wanted->cap & MRC_QP_CAP_DYNAMIC_MPR))
        return refuse(EOPNOTSUPP, "there is no dynamic MPR.");
    if ((mask & MRC_QP_CAP) && (wanted->cap & MRC_QP_CAP_TRIM_NACK_DEST_UNSUPPORTED))
        return refuse(EOPNOTSUPP, "trimming is for the whole fabric. Turn it off in the transport's `params`.");
    if ((mask & MRC_QP_VENDOR_CFG) && memcmp(wanted->vendor_cfg, no_configuration, sizeof no_configuration))
        return refuse(EOPNOTSUPP, "there is no vendor configuration.");
    if (((mask & MRC_QP_MAX_WIMM) && wanted->wimm.max_wimm > MAX_IMMEDIATES) ||
        ((mask & MRC_QP_MAX_WIMM_DEST) && wanted->wimm.max_wimm_dest > MAX_IMMEDIATES) ||
        ((mask & MRC_QP_MPR) && wanted->mpr.mpr > MAX_MPR) ||
        ((mask & MRC_QP_MPR_DEST) && wanted->mpr.mpr_dest > MAX_MPR))
        return refuse(EINVAL, "max_wimm or mpr is over the limit that mrc_query_device gives.");
    if (((mask & MRC_QP_TIMEOUT) && wanted->timeout > MAX_TIMEOUT) ||
        ((mask & MRC_QP_RETRY_CNT) &&
         (wanted->retry.linear_cnt > MAX_LINEAR_RETRIES || wanted->retry.exp_cnt > MAX_BACKOFF_RETRIES)))
        return refuse(EINVAL, "timeout is at most 24, linear_cnt 7 and exp_cnt 25.");
    return 0;
}

static void remember(struct mrc_qp_attr *kept, const struct mrc_qp_attr *wanted, int mask)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if ((mask & OVERRIDDEN) && !atomic_flag_test_and_set(&has_warned))
        fputs("lib_mrc: mpr, max_wimm, timeout and retry have no effect. The experiment's `transport` sets them.\n",
              stderr);
    KEEP(MRC_QP_MAX_WIMM, wimm.max_wimm);
    KEEP(MRC_QP_MAX_WIMM_DEST, wimm.max_wimm_dest);
    KEEP(MRC_QP_MPR, mpr.mpr);
    KEEP(MRC_QP_MPR_DEST, mpr.mpr_dest);
    KEEP(MRC_QP_TIMEOUT, timeout);
    KEEP(MRC_QP_RETRY_CNT, retry);
    KEEP(MRC_QP_CAP, cap);
}

int mrc_modify_qp(struct mrc_qp *qp, struct ibv_qp_attr *plain, int plain_mask, struct mrc_qp_attr *wanted, int mask)
{
    int error = check_attributes(wanted, mask);
    if (!error && plain_mask)
        error = ibv_modify_qp(qp->verbs, plain, plain_mask);
    if (error)
        return error;
    remember(&qp->attributes, wanted, mask);
    if (mask & MRC_QP_HINT)
        set_hint(qp, wanted->qp_hint);
    return 0;
}

int mrc_query_qp(struct mrc_qp *qp, struct ibv_qp_attr *plain, int plain_mask, struct mrc_qp_attr *attributes,
                 int mask, struct mrc_qp_init_attr *made_with)
{
    if (mask)
        *attributes = qp->attributes;
    if (made_with)
        *made_with = qp->made_with;
    struct ibv_qp_init_attr unwanted;
    return plain_mask ? ibv_query_qp(qp->verbs, plain, plain_mask, &unwanted) : 0;
}

int mrc_get_qpn(struct mrc_qp *qp, uint32_t *qpn)
{
    *qpn = qp->verbs->qp_num;
    return 0;
}

int mrc_post_recv(struct mrc_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
    return minus_one_if(ibv_post_recv(qp->verbs, request, bad));
}

int mrc_post_send(struct mrc_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
    return ibv_post_send(qp->verbs, request, bad);
}
