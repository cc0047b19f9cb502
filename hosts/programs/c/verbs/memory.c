/* Protection domains and registered memory. The agent hears only of regions that peers may write. */
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "objects.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* Programs ask for Read and atomic access out of habit. That does no harm, since no peer can post either. */
static const unsigned KNOWN_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                     IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_OPTIONAL_RANGE;

struct ibv_pd *ibv_alloc_pd(struct ibv_context *verbs)
{
    struct domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return NULL;
    domain->verbs.context = verbs;
    return &domain->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    struct context *context = lock(pd->context);
    int users = ((struct domain *)pd)->users;
    unlock(context);
    if (users)
        return refuse(EBUSY, "that protection domain still has regions or queue pairs.");
    free(pd);
    return 0;
}

static bool is_mapped(void *start, size_t length)
{
    uintptr_t into_page = (uintptr_t)start % sysconf(_SC_PAGESIZE);
    return length <= UINTPTR_MAX - (uintptr_t)start &&
           msync((char *)start - into_page, into_page + length, MS_ASYNC) == 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t length, uint64_t address, unsigned access)
{
    if (access & ~KNOWN_ACCESS)
        return refuse_to_make(EOPNOTSUPP, "the access flags %#x are not supported.", access & ~KNOWN_ACCESS);
    if ((access & IBV_ACCESS_REMOTE_WRITE) && !(access & IBV_ACCESS_LOCAL_WRITE))
        return refuse_to_make(EINVAL, "IBV_ACCESS_REMOTE_WRITE needs IBV_ACCESS_LOCAL_WRITE too.");
    if (!is_mapped(start, length))
        return refuse_to_make(EFAULT, "the %zu bytes at %p are not all this program's memory.", length, start);
    uint32_t key;
    if (getrandom(&key, sizeof key, 0) != sizeof key)
        return NULL;
    struct region *region = calloc(1, sizeof *region);
    if (!region)
        return NULL;
    region->verbs =
        (struct ibv_mr){.context = pd->context, .pd = pd, .addr = start, .length = length, .lkey = key, .rkey = key};
    region->address = (access & IBV_ACCESS_ZERO_BASED) ? 0 : address;
    region->peers_may_write = access & IBV_ACCESS_REMOTE_WRITE;

    struct context *context = lock(pd->context);
    int error = 0;
    if (region->peers_may_write) {
        struct register_fields fields = {
            .key = key, .address = region->address, .size = length, .pointer = (uintptr_t)start};
        line_send(context, KIND_REGISTER, &fields, sizeof fields, NULL, 0);
        error = line_sync(context);
    }
    if (!error) {
        LIST_INSERT_HEAD(&context->regions, region, link);
        ((struct domain *)pd)->users++;
    }
    unlock(context);
    if (error) {
        free(region);
        return NULL;
    }
    return &region->verbs;
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *start, size_t length, uint64_t address, int access)
{
    return ibv_reg_mr_iova2(pd, start, length, address, access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *start, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, start, length, (uintptr_t)start, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    struct region *region = (struct region *)mr;
    struct context *context = lock(mr->context);
    LIST_REMOVE(region, link);
    ((struct domain *)mr->pd)->users--;
    if (region->peers_may_write) {
        struct deregister_fields fields = {.key = mr->rkey};
        line_send(context, KIND_DEREGISTER, &fields, sizeof fields, NULL, 0);
        line_sync(context); /* if the agent has gone, nothing more can land either */
    }
    unlock(context);
    free(region);
    return 0;
}

/* Where a piece of a gather list lies, or NULL if its key does not cover all of it. */
void *find_registered(struct ibv_pd *pd, const struct ibv_sge *piece)
{
    struct region *region;
    LIST_FOREACH(region, &context_of(pd->context)->regions, link) {
        uint64_t offset = piece->addr - region->address, length = region->verbs.length;
        bool is_inside = offset <= length && piece->length <= length - offset;
        if (region->verbs.lkey == piece->lkey && region->verbs.pd == pd && is_inside)
            return (char *)region->verbs.addr + offset;
    }
    return NULL;
}
