/* Saying no, and why. Every call of libibverbs that could be given one of our objects is defined in this library,
 * because the real one would crash on it. Those that mrc0 does not serve are here. */
#include <stdarg.h>
#include <stdio.h>

#include "objects.h"

static void say_list(const char *format, va_list arguments)
{
    char line[1200];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "mrc0: %s\n", line);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
}

int refuse(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    return errno = error;
}

void *refuse_to_make(int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    errno = error;
    return NULL;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define NO_DATAGRAMS "MRC has only reliable connections: no datagrams, address handles or multicast."
#define NO_SHARED_QUEUES "there are no shared receive queues, and no XRC. Post receives to each queue pair."
#define NO_EXTENDED_QPS "there are no extended queue pairs. Use ibv_create_qp and ibv_post_send."
#define NO_IMPORTS "objects cannot be shared between processes. Open the device in each."
#define NO_OTHER_MEMORY "there is no device memory, dma-buf or memory window. Use ibv_reg_mr."
#define NO_OPTIONS "there are no connection options (ECE) to agree on."
#define NO_RDMA_CM "there is no RDMA connection manager. Exchange GIDs and QPNs over TCP, as perftest does without -R."

/* For the calls that fail with -1. */
static int refuse_with_minus_one(const char *reason)
{
    refuse(EOPNOTSUPP, "%s", reason);
    return -1;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attributes)
{
    return refuse_to_make(EOPNOTSUPP, NO_DATAGRAMS);
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port)
{
    return refuse_to_make(EOPNOTSUPP, NO_DATAGRAMS);
}

int ibv_init_ah_from_wc(struct ibv_context *verbs, uint8_t port, struct ibv_wc *wc, struct ibv_grh *grh,
                        struct ibv_ah_attr *attributes)
{
    return refuse_with_minus_one(NO_DATAGRAMS);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *verbs, struct ibv_ah_attr *attributes,
                                uint8_t mac[ETHERNET_LL_SIZE], uint16_t *vlan)
{
    return -refuse(EOPNOTSUPP, NO_DATAGRAMS);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return refuse(EOPNOTSUPP, NO_DATAGRAMS);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return refuse(EOPNOTSUPP, NO_DATAGRAMS);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attributes)
{
    return refuse_to_make(EOPNOTSUPP, NO_SHARED_QUEUES);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return refuse_to_make(EOPNOTSUPP, NO_EXTENDED_QPS);
}

int ibv_resize_cq(struct ibv_cq *cq, int size)
{
    return refuse(EOPNOTSUPP, "a completion queue keeps its size. Make it large enough at first.");
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *start, size_t length, int access)
{
    refuse(EOPNOTSUPP, "a region cannot be changed. Deregister it, and register it again.");
    return IBV_REREG_MR_ERR_INPUT; /* the region is still valid */
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t address, int fd,
                                 int access)
{
    return refuse_to_make(EOPNOTSUPP, NO_OTHER_MEMORY);
}

struct ibv_context *ibv_import_device(int fd)
{
    return refuse_to_make(EOPNOTSUPP, NO_IMPORTS);
}

struct ibv_pd *ibv_import_pd(struct ibv_context *verbs, uint32_t handle)
{
    return refuse_to_make(EOPNOTSUPP, NO_IMPORTS);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
    return refuse_to_make(EOPNOTSUPP, NO_IMPORTS);
}

struct ibv_dm *ibv_import_dm(struct ibv_context *verbs, uint32_t handle)
{
    return refuse_to_make(EOPNOTSUPP, NO_IMPORTS);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
    say(NO_IMPORTS);
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
    say(NO_IMPORTS);
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *options)
{
    return refuse(EOPNOTSUPP, NO_OPTIONS);
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *options)
{
    return refuse(EOPNOTSUPP, NO_OPTIONS);
}

/* The ways into librdmacm, whose headers need not be installed */

void *rdma_create_event_channel(void)
{
    return refuse_to_make(EOPNOTSUPP, NO_RDMA_CM);
}

int rdma_create_id(void *channel, void *id, void *context, int port_space)
{
    return refuse_with_minus_one(NO_RDMA_CM);
}

int rdma_create_ep(void *id, void *address, struct ibv_pd *pd, struct ibv_qp_init_attr *attributes)
{
    return refuse_with_minus_one(NO_RDMA_CM);
}

/* Calls that <verbs.h> makes through the context. It fails the rarer ones itself, with EOPNOTSUPP but no line. */

static struct ibv_qp *create_qp_ex(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *attributes)
{
    return refuse_to_make(EOPNOTSUPP, NO_EXTENDED_QPS);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *verbs, struct ibv_cq_init_attr_ex *attributes)
{
    return refuse_to_make(EOPNOTSUPP, "there are no extended completion queues. Use ibv_create_cq.");
}

static struct ibv_srq *create_srq_ex(struct ibv_context *verbs, struct ibv_srq_init_attr_ex *attributes)
{
    return refuse_to_make(EOPNOTSUPP, NO_SHARED_QUEUES);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *verbs, struct ibv_xrcd_init_attr *attributes)
{
    return refuse_to_make(EOPNOTSUPP, NO_SHARED_QUEUES);
}

static struct ibv_dm *alloc_dm(struct ibv_context *verbs, struct ibv_alloc_dm_attr *attributes)
{
    return refuse_to_make(EOPNOTSUPP, NO_OTHER_MEMORY);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    return refuse_to_make(EOPNOTSUPP, NO_OTHER_MEMORY);
}

void refuse_extensions(struct verbs_context *verbs)
{
    verbs->create_qp_ex = create_qp_ex;
    verbs->create_cq_ex = create_cq_ex;
    verbs->create_srq_ex = create_srq_ex;
    verbs->open_xrcd = open_xrcd;
    verbs->alloc_dm = alloc_dm;
    verbs->context.ops.alloc_mw = alloc_mw;
}
