/* The calls of OCP's mrc.h that its benchmark does not make. It needs no peer. */
#include <errno.h>
#include <mrc.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(fact) ((fact) ? (void)0 : (printf("line %d: not so: %s\n", __LINE__, #fact), exit(1)))

int main(void)
{
    struct ibv_context *verbs = ibv_open_device(ibv_get_device_list(NULL)[0]);
    struct mrc_context *context = mrc_create_context(verbs, NULL);
    struct mrc_device_attr device;
    int supported, fd;
    CHECK(!mrc_query_device_ex(verbs, context, &device, &supported) && supported);
    printf("max_wimm %d, max_mpr %d\n", device.wimm_attr.max_wimm, device.mpr_attr.max_mpr);

    struct mrc_comp_channel *channel;
    CHECK(!mrc_create_comp_channel(context, &channel) && !mrc_get_comp_channel_fd(channel, &fd) && fd > 2);
    struct mrc_cq *woken, *cq = mrc_create_cq(context, 4, &fd, channel, 0);
    struct mrc_qp_init_attr made = {.send_cq = cq, .recv_cq = cq, .pd = ibv_alloc_pd(verbs), .cap.max_recv_wr = 1};
    made.send_ops_flags = IBV_QP_EX_WITH_RDMA_READ;
    CHECK(!mrc_create_qp(context, &made) && errno == EOPNOTSUPP);
    made.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE;
    struct mrc_qp *qp = mrc_create_qp(context, &made);

    struct mrc_qp_hint *hint = mrc_create_qp_hint(context, &(struct mrc_qp_hint_init_attr){.attr.num_send_peers = 2});
    struct mrc_qp_hint_attr hinted = {.num_qps_per_peer = 3};
    CHECK(!mrc_modify_qp_hint(hint, &hinted, MRC_QP_HINT_NUM_QPS_PER_PEER) && !mrc_query_qp_hint(hint, &hinted, -1));
    CHECK(hinted.num_qps_per_peer == 3 && hinted.num_send_peers == 2);

    struct ibv_qp_attr plain = {.qp_state = IBV_QPS_INIT};
    struct mrc_qp_attr got, set = {.qp_hint = hint, .timeout = 8, .cap = MRC_QP_CAP_DYNAMIC_MPR};
    set.profile.ev_profile_id = 5;
    CHECK(mrc_modify_qp(qp, &plain, IBV_QP_STATE, &set, MRC_QP_EV_PROFILE_ID) == EINVAL);
    CHECK(mrc_modify_qp(qp, &plain, IBV_QP_STATE, &set, MRC_QP_CAP) == EOPNOTSUPP);
    CHECK(!mrc_modify_qp(qp, &plain, IBV_QP_STATE, &set, MRC_QP_HINT | MRC_QP_TIMEOUT));
    CHECK(!mrc_query_qp(qp, &plain, IBV_QP_STATE, &got, MRC_QP_HINT | MRC_QP_TIMEOUT, &made));
    CHECK(plain.qp_state == IBV_QPS_INIT && got.qp_hint == hint && got.timeout == 8 && made.send_cq == cq);
    CHECK(mrc_destroy_qp_hint(hint) == -1 && errno == EBUSY && mrc_destroy_context(context) == -1);

    struct ibv_recv_wr *bad;
    CHECK(!mrc_post_recv(qp, &(struct ibv_recv_wr){.wr_id = 9}, &bad) && !mrc_req_notify_cq(cq, 0));
    CHECK(!mrc_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE, NULL, 0));
    void *cq_context;
    struct ibv_wc done;
    CHECK(!mrc_get_cq_event(channel, &woken, &cq_context) && woken == cq && cq_context == &fd);
    mrc_ack_cq_events(cq, 1);
    CHECK(mrc_poll_cq(cq, 1, &done) == 1 && done.wr_id == 9 && done.status == IBV_WC_WR_FLUSH_ERR);

    CHECK(!mrc_destroy_qp(qp) && !mrc_destroy_qp_hint(hint) && !mrc_destroy_cq(cq));
    CHECK(!mrc_destroy_comp_channel(channel) && !mrc_destroy_context(context));
    return 0;
}
