/* Finding, opening and describing the device. */
#include <endian.h>
#include <limits.h>
#include <sys/resource.h>

#include "objects.h"

#undef ibv_query_port

enum {
    DEFAULT_PKEY = 0xffff,
    LINK_UP = 5,       /* of a port's physical states */
    SYSFS_ROCE_V2 = 1, /* of the GID types that ibv_devinfo knows */
    NICENESS = 10,
};

/* A vendor's library, such as libmlx5, looks just past the struct to see whether the device is one of its own. */
static struct {
    struct ibv_device verbs;
    char zeros[256];
} mrc0 = {.verbs = {.node_type = IBV_NODE_CA,
                    .transport_type = IBV_TRANSPORT_IB,
                    .name = "mrc0",
                    .dev_name = "mrc0",
                    .dev_path = "/sys/class/infiniband_verbs/mrc0",
                    .ibdev_path = "/sys/class/infiniband/mrc0"}};

/* Programs cancel threads that poll. One that was cancelled while it waited in here would keep the lock. */
static _Thread_local int cancel_state;

struct context *lock(struct ibv_context *verbs)
{
    struct context *context = context_of(verbs);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&context->lock);
    return context;
}

void unlock(struct context *context)
{
    pthread_mutex_unlock(&context->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

struct ibv_device **ibv_get_device_list(int *count)
{
    struct ibv_device **list = calloc(2, sizeof *list);
    if (list)
        list[0] = &mrc0.verbs;
    if (count)
        *count = list ? 1 : 0;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

/* A local address, then "mrc", then the host's number. */
__be64 ibv_get_device_guid(struct ibv_device *device)
{
    (void)device;
    const char *host = getenv("MRCLAB_HOST");
    return htobe64(0x026d726300000000 | (host && *host ? strtoul(host + 1, NULL, 10) : 0));
}

/* The kernel has no index for it. */
int ibv_get_device_index(struct ibv_device *device)
{
    (void)device;
    return -1;
}

/* Verbs programs spin, some on their own memory, where no call of ours can stop them. The fabric must come first. */
static void stand_back(void)
{
    if (getpriority(PRIO_PROCESS, 0) < NICENESS)
        setpriority(PRIO_PROCESS, 0, NICENESS);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (device != &mrc0.verbs)
        return refuse_to_make(ENODEV, "a host of the lab has no other device.");
    struct context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    pthread_mutex_init(&context->lock, NULL);
    pthread_cond_init(&context->news, NULL);
    context->verbs.sz = sizeof context->verbs;
    context->verbs.context = (struct ibv_context){
        .device = device,
        .ops = {.post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq, .req_notify_cq = req_notify_cq},
        .cmd_fd = -1,
        .num_comp_vectors = 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .abi_compat = __VERBS_ABI_IS_EXTENDED,
    };
    refuse_extensions(&context->verbs);
    int error = events_open(&context->async_events);
    if (!error && (error = line_open(context)))
        events_close(&context->async_events);
    if (error) {
        free(context);
        errno = error;
        return NULL;
    }
    context->verbs.context.async_fd = context->async_events.fd;
    stand_back();
    return &context->verbs.context;
}

int ibv_close_device(struct ibv_context *verbs)
{
    struct context *context = context_of(verbs);
    line_close(context);
    events_close(&context->async_events);
    free(context);
    return 0;
}

int ibv_query_device(struct ibv_context *verbs, struct ibv_device_attr *attributes)
{
    *attributes = (struct ibv_device_attr){
        .fw_ver = "mrclab",
        .node_guid = ibv_get_device_guid(verbs->device),
        .sys_image_guid = ibv_get_device_guid(verbs->device),
        .max_mr_size = SIZE_MAX,
        .page_size_cap = 4096,
        .max_qp = QPNS_PER_PROGRAM,
        .max_qp_wr = MAX_REQUESTS,
        .max_sge = MAX_PIECES,
        .max_cq = INT_MAX,
        .max_cqe = MAX_COMPLETIONS,
        .max_mr = INT_MAX,
        .max_pd = INT_MAX,
        .atomic_cap = IBV_ATOMIC_NONE,
        .max_pkeys = 1,
        .phys_port_cnt = 1,
    };
    return 0;
}

static int check_entry(uint32_t port, uint32_t index, uint32_t entries)
{
    if (port != PORT)
        return refuse(EINVAL, "there is no port %u. Port %d stands for all of the host's ports.", port, PORT);
    if (index >= entries)
        return refuse(EINVAL, "the port's table has no index %u. The last is %u.", index, entries - 1);
    return 0;
}

/* A program that was built long ago has a shorter struct, so this writes nothing beyond `link_layer`. */
int ibv_query_port(struct ibv_context *verbs, uint8_t port, struct _compat_ibv_port_attr *out)
{
    if (check_entry(port, 0, 1))
        return EINVAL;
    enum ibv_mtu mtu = IBV_MTU_256;
    for (uint32_t bytes = 256; bytes < context_of(verbs)->welcome.mtu; bytes *= 2)
        mtu++;
    struct ibv_port_attr attributes = {
        .state = IBV_PORT_ACTIVE,
        .max_mtu = mtu,
        .active_mtu = mtu,
        .gid_tbl_len = GIDS,
        .max_msg_sz = MAX_WRITE_BYTES,
        .pkey_tbl_len = 1,
        .max_vl_num = 1,
        .active_width = 1, /* the least that verbs can express: one lane of 2.5 Gb/s */
        .active_speed = 1,
        .phys_state = LINK_UP,
        .link_layer = IBV_LINK_LAYER_ETHERNET,
    };
    memcpy(out, &attributes, offsetof(struct ibv_port_attr, link_layer) + sizeof attributes.link_layer);
    return 0;
}

int ibv_query_gid(struct ibv_context *verbs, uint8_t port, int index, union ibv_gid *gid)
{
    if (check_entry(port, index, GIDS))
        return -1;
    memcpy(gid->raw, context_of(verbs)->welcome.address, sizeof gid->raw);
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *verbs, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t entry_size)
{
    if (flags || entry_size < sizeof *entry)
        return refuse(EINVAL, "a query of GIDs takes no flags, and needs room for a whole entry.");
    if (check_entry(port, index, GIDS))
        return EINVAL;
    *entry = (struct ibv_gid_entry){.gid_index = index, .port_num = port, .gid_type = IBV_GID_TYPE_ROCE_V2};
    return ibv_query_gid(verbs, port, index, &entry->gid);
}

ssize_t _ibv_query_gid_table(struct ibv_context *verbs, struct ibv_gid_entry *entries, size_t most,
                             uint32_t flags, size_t entry_size)
{
    if (most < GIDS)
        return -refuse(EINVAL, "the table of GIDs has %d entries.", GIDS);
    for (uint32_t index = 0; index < GIDS; index++)
        if (_ibv_query_gid_ex(verbs, PORT, index, (void *)((char *)entries + index * entry_size), flags, entry_size))
            return -EINVAL;
    return GIDS;
}

/* This is private to rdma-core, whose ibv_devinfo calls it. */
int ibv_query_gid_type(struct ibv_context *verbs, uint8_t port, unsigned index, int *type)
{
    (void)verbs;
    *type = SYSFS_ROCE_V2;
    return check_entry(port, index, GIDS) ? -1 : 0;
}

int ibv_query_pkey(struct ibv_context *verbs, uint8_t port, int index, __be16 *pkey)
{
    (void)verbs;
    *pkey = DEFAULT_PKEY;
    return check_entry(port, index, 1) ? -1 : 0;
}

int ibv_get_pkey_index(struct ibv_context *verbs, uint8_t port, __be16 pkey)
{
    (void)verbs;
    if (pkey != DEFAULT_PKEY) {
        refuse(ENOENT, "there is only the default partition, 0xffff.");
        return -1;
    }
    return check_entry(port, 0, 1) ? -1 : 0;
}
