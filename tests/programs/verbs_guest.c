/* A verbs program for the tests: verbs_guest SCENARIO FOLDER. Two of them meet through files in the folder. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(fact) ((fact) ? (void)0 : (printf("line %d: not so: %s\n", __LINE__, #fact), exit(1)))
#define REFUSED(call, error) (errno = 0, CHECK(!(call) && errno == (error)))

enum { DEPTH = 64, THREADS = 4, WRITES_PER_THREAD = 10, BLOCK = 5000, PIECE = 10000 };

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static unsigned char memory[1 << 18];
static const char *folder;
static int rank;
static struct card {
    union ibv_gid gid;
    uint32_t qpn, psn, key;
    uint64_t address;
} peer;

static struct ibv_qp *make_qp(enum ibv_qp_type type)
{
    struct ibv_qp_init_attr wanted = {.send_cq = cq, .recv_cq = cq, .qp_type = type, .cap = {DEPTH, DEPTH, 2, 1, 64}};
    return ibv_create_qp(pd, &wanted);
}

static int move_to(enum ibv_qp_state state)
{
    return ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE);
}

static void set_up(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK(devices[0] && (context = ibv_open_device(devices[0])));
    ibv_free_device_list(devices);
    CHECK(pd = ibv_alloc_pd(context));
    CHECK(mr = ibv_reg_mr(pd, memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
    CHECK(channel = ibv_create_comp_channel(context));
    CHECK(cq = ibv_create_cq(context, DEPTH, &rank, channel, 0));
    CHECK(qp = make_qp(IBV_QPT_RC));
    CHECK(!move_to(IBV_QPS_INIT));
}

static void tear_down(void)
{
    CHECK(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) && !ibv_destroy_comp_channel(channel));
    CHECK(!ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd) && !ibv_close_device(context));
}

static void swap(const char *topic, struct card *card)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%d", folder, topic, rank);
    int file = creat(path, 0600);
    CHECK(write(file, card, sizeof *card) == sizeof *card);
    close(file);
    snprintf(path, sizeof path, "%s/%s-%d", folder, topic, !rank);
    while ((file = open(path, O_RDONLY)) < 0 || read(file, card, sizeof *card) != sizeof *card) {
        close(file);
        usleep(10000);
    }
    close(file);
}

static void wait_for_peer(const char *topic)
{
    swap(topic, &(struct card){0});
}

static int move_to_rtr(void)
{
    struct ibv_qp_attr wanted = {.qp_state = IBV_QPS_RTR, .dest_qp_num = peer.qpn, .rq_psn = peer.psn};
    wanted.ah_attr = (struct ibv_ah_attr){.is_global = 1, .grh.dgid = peer.gid, .port_num = 1};
    return ibv_modify_qp(qp, &wanted, IBV_QP_STATE | IBV_QP_AV | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
}

static void connect_to_peer(void)
{
    struct card own = {.qpn = qp->qp_num, .psn = 0xfffff0 + rank, .key = mr->rkey, .address = (uintptr_t)memory};
    CHECK(!ibv_query_gid(context, 1, 0, &own.gid));
    peer = own;
    swap("card", &peer);
    CHECK(!move_to_rtr());
    CHECK(!ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS, .sq_psn = own.psn},
                         IBV_QP_STATE | IBV_QP_SQ_PSN));
    wait_for_peer("connected");
}

static struct ibv_sge piece(size_t offset, uint32_t size)
{
    return (struct ibv_sge){(uintptr_t)memory + offset, size, mr->lkey};
}

static int post(uint64_t id, enum ibv_wr_opcode opcode, int flags, struct ibv_sge *pieces, int count, size_t offset)
{
    struct ibv_send_wr *bad = NULL, request = {
        .wr_id = id, .opcode = opcode, .send_flags = flags, .sg_list = pieces, .num_sge = count};
    request.imm_data = htonl(0x01020304);
    request.wr.rdma.remote_addr = peer.address + offset;
    request.wr.rdma.rkey = peer.key;
    int error = ibv_post_send(qp, &request, &bad);
    CHECK(bad == (error ? &request : NULL));
    return error;
}

static void post_write(uint64_t id, int flags, struct ibv_sge from, size_t offset)
{
    CHECK(!post(id, IBV_WR_RDMA_WRITE, flags, &from, 1, offset));
}

static int post_receive(uint64_t id)
{
    struct ibv_recv_wr *bad;
    return ibv_post_recv(qp, &(struct ibv_recv_wr){.wr_id = id}, &bad);
}

static struct ibv_wc expect(uint64_t id, enum ibv_wc_status status)
{
    struct ibv_wc done;
    int count;
    while (!(count = ibv_poll_cq(cq, 1, &done)))
        continue;
    CHECK(count == 1);
    printf("%d: %s\n", (int)done.wr_id, ibv_wc_status_str(done.status));
    CHECK(done.wr_id == id && done.status == status && done.qp_num == qp->qp_num);
    return done;
}

static void *write_blocks(void *first)
{
    for (size_t nth = (size_t)first; nth < THREADS * WRITES_PER_THREAD; nth += THREADS)
        post_write(0, 0, piece(nth * BLOCK, BLOCK), nth * BLOCK);
    return NULL;
}

/* Scenarios */

static void data(void)
{
    const size_t gathered = THREADS * WRITES_PER_THREAD * BLOCK, text = gathered + 2 * PIECE;
    if (rank == 0) {
        for (size_t at = 0; at < sizeof memory; at++)
            memory[at] = at % 251;
        connect_to_peer();
        pthread_t threads[THREADS];
        for (size_t nth = 0; nth < THREADS; nth++)
            pthread_create(&threads[nth], NULL, write_blocks, (void *)nth);
        for (size_t nth = 0; nth < THREADS; nth++)
            pthread_join(threads[nth], NULL);
        char unregistered[] = "inline";
        post_write(1, IBV_SEND_INLINE, (struct ibv_sge){(uintptr_t)unregistered, sizeof unregistered, 0}, text);
        CHECK(!post(2, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED, NULL, 0, 0));
        struct ibv_sge pieces[] = {piece(PIECE, PIECE), piece(0, PIECE)};
        CHECK(!post(3, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_SEND_SIGNALED, pieces, 2, gathered));
        expect(2, IBV_WC_SUCCESS);
        CHECK(expect(3, IBV_WC_SUCCESS).opcode == IBV_WC_RDMA_WRITE);
        return;
    }
    CHECK(!post_receive(7) && !ibv_req_notify_cq(cq, 0));
    connect_to_peer();
    struct ibv_cq *woken;
    void *cq_context;
    CHECK(!ibv_get_cq_event(channel, &woken, &cq_context) && woken == cq && cq_context == &rank);
    ibv_ack_cq_events(cq, 1);
    struct ibv_wc done = expect(7, IBV_WC_SUCCESS);
    CHECK(done.opcode == IBV_WC_RECV_RDMA_WITH_IMM && (done.wc_flags & IBV_WC_WITH_IMM));
    CHECK(ntohl(done.imm_data) == 0x01020304 && done.byte_len == 2 * PIECE);
    for (size_t at = 0; at < gathered; at++)
        CHECK(memory[at] == at % 251);
    for (size_t at = 0; at < 2 * PIECE; at++)
        CHECK(memory[gathered + at] == (at + PIECE) % (2 * PIECE) % 251);
    CHECK(!strcmp((char *)memory + text, "inline"));
}

/* The second write fails although it is unsignalled, and takes all later ones with it. */
static void fail_second_write(uint32_t rkey_change, uint32_t lkey_change, enum ibv_wc_status status)
{
    connect_to_peer();
    if (rank == 0) {
        post_write(1, IBV_SEND_SIGNALED, piece(0, 100), 0);
        expect(1, IBV_WC_SUCCESS);
        memory[0] = 1;
        struct ibv_sge from = piece(0, 100);
        from.lkey ^= lkey_change;
        peer.key ^= rkey_change;
        post_write(2, 0, from, 0);
        post_write(3, 0, from, 0);
        expect(2, status);
        expect(3, IBV_WC_WR_FLUSH_ERR);
        post_write(4, 0, from, 0);
        expect(4, IBV_WC_WR_FLUSH_ERR);
        struct ibv_qp_attr now;
        CHECK(!ibv_query_qp(qp, &now, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}) && now.qp_state == IBV_QPS_ERR);
    }
    wait_for_peer("failed");
    CHECK(rank == 0 || memory[0] == 0);
}

static void wrong_rkey(void)
{
    fail_second_write(1, 0, IBV_WC_REM_ACCESS_ERR);
}

static void wrong_lkey(void)
{
    fail_second_write(0, 1, IBV_WC_LOC_PROT_ERR);
}

static void no_receive(void)
{
    connect_to_peer();
    if (rank == 0) {
        CHECK(!post(1, IBV_WR_RDMA_WRITE_WITH_IMM, 0, NULL, 0, 0));
        expect(1, IBV_WC_RNR_RETRY_EXC_ERR);
    }
    wait_for_peer("failed");
}

static void peer_killed(void)
{
    CHECK(!post_receive(1));
    connect_to_peer();
    if (rank == 0) {
        if (!fork()) { /* a child that outlives it must not keep its queue pair open */
            alarm(40);
            pause();
        }
        raise(SIGKILL);
    }
    expect(1, IBV_WC_WR_FLUSH_ERR);
    post_write(2, 0, piece(0, 100), 0);
    expect(2, IBV_WC_RETRY_EXC_ERR);
}

static void refusals(void)
{
    CHECK(post(1, IBV_WR_RDMA_WRITE, 0, NULL, 0, 0) == EINVAL && move_to(IBV_QPS_RTS) == EINVAL);
    CHECK(!ibv_query_gid(context, 1, 3, &peer.gid) && move_to_rtr() == EINVAL);
    connect_to_peer();
    CHECK(post(1, IBV_WR_RDMA_READ, 0, NULL, 0, 0) == EOPNOTSUPP);
    CHECK(post(1, IBV_WR_SEND, 0, NULL, 0, 0) == EOPNOTSUPP);
    CHECK(post(1, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, NULL, 0, 0) == EOPNOTSUPP);
    struct ibv_sge pieces[] = {piece(0, 65), piece(0, 1), piece(0, 1)};
    CHECK(post(1, IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, pieces, 1, 0) == EINVAL);
    CHECK(post(1, IBV_WR_RDMA_WRITE, 0, pieces, 3, 0) == EINVAL);
    REFUSED(make_qp(IBV_QPT_UD), EOPNOTSUPP);
    REFUSED(ibv_create_srq(pd, &(struct ibv_srq_init_attr){0}), EOPNOTSUPP);
    REFUSED(ibv_create_ah(pd, &(struct ibv_ah_attr){0}), EOPNOTSUPP);
    REFUSED(ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){.cqe = 1}), EOPNOTSUPP);
    REFUSED(ibv_alloc_mw(pd, IBV_MW_TYPE_1), EOPNOTSUPP);
    REFUSED(ibv_reg_mr(pd, (void *)4096, 4096, 0), EFAULT);
    CHECK(ibv_dealloc_pd(pd) == EBUSY && ibv_destroy_cq(cq) == EBUSY && ibv_destroy_comp_channel(channel) == EBUSY);
    post_write(2, IBV_SEND_SIGNALED, piece(0, 100), 0); /* none of that did any harm */
    expect(2, IBV_WC_SUCCESS);
    wait_for_peer("written");
    CHECK(!move_to(IBV_QPS_RESET) && !move_to(IBV_QPS_INIT) && move_to_rtr() == EOPNOTSUPP);
}

static void overflow(void)
{
    for (int nth = 0; nth < DEPTH; nth++)
        CHECK(!post_receive(nth));
    CHECK(post_receive(DEPTH) == ENOMEM && !move_to(IBV_QPS_ERR) && !post_receive(DEPTH));
    struct ibv_async_event event;
    CHECK(!ibv_get_async_event(context, &event) && event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == cq);
    ibv_ack_async_event(&event);
    struct ibv_wc done[DEPTH];
    CHECK(ibv_poll_cq(cq, DEPTH, done) == DEPTH && ibv_poll_cq(cq, 1, done) < 0);
}

static void *poll_for_ever(void *unused)
{
    for (struct ibv_wc done; !ibv_poll_cq(cq, 1, &done);)
        pthread_testcancel();
    return unused;
}

static void cancelled(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, poll_for_ever, NULL));
    usleep(20000);
    CHECK(!pthread_cancel(thread) && !pthread_join(thread, NULL));
}

static void no_such_host(void)
{
    CHECK(!post_receive(1) && move_to_rtr() == EIO);
    expect(1, IBV_WC_WR_FLUSH_ERR);
    struct ibv_async_event event;
    CHECK(!ibv_get_async_event(context, &event) && event.event_type == IBV_EVENT_DEVICE_FATAL);
    fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
    CHECK(ibv_get_async_event(context, &event) == -1 && errno == EAGAIN);
}

int main(int count, char **words)
{
#define SCENARIO(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {SCENARIO(data),        SCENARIO(wrong_rkey), SCENARIO(wrong_lkey), SCENARIO(no_receive),
                     SCENARIO(peer_killed), SCENARIO(refusals),   SCENARIO(overflow),   SCENARIO(no_such_host),
                     SCENARIO(cancelled)};
    CHECK(count == 3);
    alarm(40);
    folder = words[2];
    rank = atoi(getenv("RANK"));
    for (size_t nth = 0; nth < sizeof scenarios / sizeof *scenarios; nth++) {
        if (!strcmp(words[1], scenarios[nth].name)) {
            set_up();
            scenarios[nth].run();
            tear_down();
            return 0;
        }
    }
    return 2;
}
